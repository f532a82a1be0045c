"""A model's calibrations, fitted to validation triples."""

from typing import Any, NamedTuple

import numpy as np

from kgjax.calibration import query_calibration, search_calibration, triple_calibration
from kgjax.calibration.query_calibration import QueryCalibration
from kgjax.calibration.search_calibration import Finds, Shares
from kgjax.calibration.triple_calibration import GUESSED_PLACES, TripleCalibration
from kgjax.data.dataset import Dataset
from kgjax.data.split import sufficient_fraction
from kgjax.evaluation.division import LEAST_CALIBRATING, fixed_sample
from kgjax.evaluation.triple_scores import gather_evidence, ranks_of
from kgjax.graph.answers import KnownAnswers, contains
from kgjax.graph.queries import as_queries
from kgjax.graph.roles import Roles
from kgjax.model.scorer import Scorer

SAMPLED_BASE_RATE = 0.1
# Triples x entities bounds the time, between these numbers of triples.
_MOST_SCORES = 2**28
_FEWEST_TRIPLES, _MOST_TRIPLES = 100, 5000
# With its corruptions, a triple costs five queries in place of two.
_TRUE_SHARE = 0.4
_CORRUPTIONS = 3
# Guesses for each true triple, and how many times more there may be where true ones are few.
_GUESSES, _MOST_GUESSES_EACH = 1.5, 4


class Calibration(NamedTuple):
    """Probabilities within a query, and of stand-alone triples.

    Attributes:
      queries: within a query.
      triples: across queries, of given triples.
      searches: across queries, of the triples that a search finds. Hardly any corruption scores
        as well as those, so `triples` would believe them all.
      finds: the sample of such triples that `searches` learnt from. Format 1 has none.
      verified: `triples` was fitted against verified false triples, not sampled corruptions.
      base_rate: the share of true triples that its probabilities assume by default.
    """

    queries: QueryCalibration
    triples: TripleCalibration
    searches: TripleCalibration
    finds: Finds | None
    verified: bool
    base_rate: float

    def to_arrays(self) -> dict[str, Any]:
        """Nested arrays, for storage."""
        parts = {name: x for name, x in self._asdict().items() if x is not None}
        return {name: x._asdict() if hasattr(x, "_asdict") else x for name, x in parts.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Calibration:
        """The inverse of `to_arrays`."""
        return cls(
            QueryCalibration(**arrays["queries"]),
            TripleCalibration(**arrays["triples"]),
            TripleCalibration(**arrays["searches"]),
            Finds(**arrays["finds"]) if "finds" in arrays else None,
            bool(arrays["verified"]),
            float(arrays["base_rate"]),
        )


def obstacle(data: Dataset) -> str | None:
    """Why no model of this data set can be calibrated, if that is so, and what would help."""
    least = 2 * LEAST_CALIBRATING
    if len(data.valid) >= least:
        return None
    if not data.split_rule.get("names"):
        remedy = "Give a validation file that has so many"
        if not len(data.valid):
            remedy += ", and drop --holdout=0"
    elif fraction := sufficient_fraction(data, least):
        remedy = f"--holdout={fraction} holds out enough"
    else:
        remedy = "The graph cannot spare so many: it needs more facts about its entities"
    return (
        f"No probabilities: calibration needs {least} validation triples, and {data.name} has "
        f"{len(data.valid)}. {remedy}."
    )


def _some(triples: np.ndarray, most: int) -> np.ndarray:
    return triples[fixed_sample(len(triples), most, seed=2)]


class Calibrator:
    """Calibrates any number of models of one data set. It reads nothing of the test split.

    Args:
      data: the data set.
      valid: those of its validation triples that the models were not fitted to.
    """

    def __init__(self, data: Dataset, valid: np.ndarray) -> None:
        self._sizes = entities, relations = len(data.entities), len(data.relations)
        self._train = Roles(data.train, entities, relations)
        most = int(np.clip(_MOST_SCORES // entities, _FEWEST_TRIPLES, _MOST_TRIPLES))
        held_out = _some(valid, most)
        self._facts = facts = np.concatenate([data.train, data.valid])
        self._queries = as_queries(held_out, relations)

        most_true = max(int(most * _TRUE_SHARE), _FEWEST_TRIPLES)
        self._true = true = _some(held_out, most_true)
        self._true_weight = len(valid) / len(true)
        self._shares = Shares(len(valid) / len(facts), len(data.valid) / len(facts))
        self._verified = len(data.valid_negatives) >= LEAST_CALIBRATING
        if self._verified:
            self._false = _some(data.valid_negatives, _CORRUPTIONS * len(true))
            self._base_rate = len(data.valid) / (len(data.valid) + len(data.valid_negatives))
        else:
            false = triple_calibration.corrupt(true, self._train, _CORRUPTIONS)
            unknown = ~contains(facts, false)
            # In a graph that holds every possible triple, nothing tells true from corrupted.
            self._false = false[unknown] if unknown.any() else true
            self._base_rate = SAMPLED_BASE_RATE
        guesses = int(_GUESSES * min(_MOST_GUESSES_EACH * len(true), most_true))
        self._searched = triple_calibration.search_queries(self._train, guesses)
        asked = np.concatenate([held_out, self._searched[:, [0, 1, 0]]])
        self._known = KnownAnswers(facts, relations, asked)

    def __call__(self, scorer: Scorer) -> Calibration:
        entities, relations = self._sizes
        queries = query_calibration.fit(scorer, self._queries, self._known, entities)
        guesses = triple_calibration.guess(scorer, self._searched, self._known, self._train)
        is_new = ~contains(self._facts, guesses)
        triples = np.concatenate([self._true, self._false, guesses[is_new]])
        evidence = gather_evidence(scorer, triples, self._train, queries)
        truth = np.arange(len(triples)) < len(self._true)

        some = slice(len(self._true) + len(self._false))
        given = triple_calibration.fit(evidence[some], triples[some, 1], truth[some], relations)
        of_true, of_guesses = self._weights(evidence[truth], evidence[some.stop :], is_new)
        weights = np.r_[of_true, np.zeros(len(self._false)), of_guesses]
        # Where every possible triple is a fact, a search finds nothing else.
        found = weights > 0 if weights.any() else truth
        sample = evidence[found], triples[found], truth[found], weights[found]
        finds, searches = search_calibration.learn(*sample, self._shares, relations)
        return Calibration(queries, given, searches, finds, self._verified, self._base_rate)

    def _weights(
        self, of_true: np.ndarray, of_guesses: np.ndarray, is_new: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """How many finds each true triple and each new guess stands for, given their evidence.

        The finds are the first few answers to every query that training answers, and to a random
        share of the others. Those are so many that no sample of guesses could stand for them all.
        """
        (entities, relations), answered = self._sizes, len(self._train.queries())
        is_answered = self._train.counts(self._searched) > 0
        queries_each = answered / is_answered.sum()
        share = queries_each * (~is_answered).sum() / max(2 * entities * relations - answered, 1)
        has_answers = self._train.counts(as_queries(self._true, relations)).reshape(2, -1).T > 0
        times_found = (ranks_of(of_true) <= GUESSED_PLACES) * np.where(has_answers, 1, share)
        # Guessing skips validation facts, which can push a guess out of the first few places.
        ranks = np.choose(self._searched[is_new, 1] // relations, ranks_of(of_guesses).T)
        return (
            self._true_weight * times_found.sum(1),
            GUESSED_PLACES * queries_each * (ranks <= GUESSED_PLACES),
        )
