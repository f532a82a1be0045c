"""A model's calibrations, fitted to validation triples."""

from typing import Any, NamedTuple

import numpy as np

from kgjax.calibration.queries import QueryCalibration, calibrate_queries
from kgjax.calibration.searches import Finds, Shares, calibrate_search
from kgjax.calibration.triple_evidence import gather_evidence, ranks_of
from kgjax.calibration.triples import TripleCalibration, calibrate_triples, corrupt
from kgjax.core.memo import once_each
from kgjax.data.dataset import Dataset
from kgjax.data.split import sufficient_fraction
from kgjax.evaluation.candidates import Candidates, sweep
from kgjax.evaluation.division import LEAST_CALIBRATING, fixed_sample
from kgjax.evaluation.metrics import known_answers
from kgjax.graph.answers import KnownAnswers, contains
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.model.scorer import Scorer

SAMPLED_BASE_RATE = 0.1
# Enough validation triples for a model that is to be ready in seconds.
QUICK_TRIPLES = 2000
# Triples x entities bounds the time, between these numbers of triples.
_MOST_SCORES = 2**28
_FEWEST_TRIPLES, _MOST_TRIPLES = 100, 5000
# With its corruptions, a triple costs five queries in place of two.
_TRUE_SHARE = 0.4
_CORRUPTIONS = 3
# Guesses for each true triple, and how many times more there may be where true ones are few.
_GUESSES, _MOST_GUESSES_EACH = 1.5, 4
_GUESSED_PLACES = 3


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


@once_each  # Finding the remedy splits the whole graph again.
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


def _search_queries(graph: Graph, count: int) -> Queries:
    """Queries like a search's: two thirds have an answer, and the rest are any."""
    random, answered = np.random.RandomState(0), graph.roles.queries()
    bounds = len(graph.entities), len(graph.directed_relations)
    unseen = random.randint(bounds, size=(count // 3, 2))
    seen = answered.take(random.randint(len(answered.sources), size=count - count // 3))
    return Queries(np.r_[seen.sources, unseen[:, 0]], np.r_[seen.relations, unseen[:, 1]])


def guess(scorer: Scorer, queries: Queries, known: KnownAnswers) -> np.ndarray:
    """A triple for each query, from the model's best few answers that are not known."""

    def pick(among: Candidates) -> tuple[np.ndarray, ...]:
        wanted = among.score_at(among.rows, among.indices % _GUESSED_PLACES)
        return among.indices, (among.open_scores == wanted[:, None]).argmax(1)

    return scorer.graph.triples_of(queries, sweep(scorer, queries, known, pick)[1])


class Calibrator:
    """Calibrates any number of models of one data set. It reads nothing of the test split.

    Args:
      data: the data set.
      valid: those of its validation triples that the models were not fitted to.
      limit: the most of those to use, where time is short.
    """

    def __init__(self, data: Dataset, valid: np.ndarray, limit: int | None = None) -> None:
        self._graph = graph = data.graph
        affordable = _MOST_SCORES // len(graph.entities)
        most = int(np.clip(affordable, _FEWEST_TRIPLES, limit or _MOST_TRIPLES))
        self._held_out = held_out = _some(valid, most)
        self._facts = facts = np.concatenate([data.train, data.valid])

        most_true = max(int(most * _TRUE_SHARE), _FEWEST_TRIPLES)
        self._true = true = _some(held_out, most_true)
        self._true_weight = len(valid) / len(true)
        self._shares = Shares(len(valid) / len(facts), len(data.valid) / len(facts))
        self._verified = len(data.valid_negatives) >= LEAST_CALIBRATING
        if self._verified:
            self._false = _some(data.valid_negatives, _CORRUPTIONS * len(true))
            self._base_rate = len(data.valid) / (len(data.valid) + len(data.valid_negatives))
        else:
            false = corrupt(true, graph, _CORRUPTIONS)
            unknown = ~contains(facts, false)
            # In a graph that holds every possible triple, nothing tells true from corrupted.
            self._false = false[unknown] if unknown.any() else true
            self._base_rate = SAMPLED_BASE_RATE
        guesses = int(_GUESSES * min(_MOST_GUESSES_EACH * len(true), most_true))
        self._searched = searched = _search_queries(graph, guesses)
        asked = np.concatenate([held_out, graph.triples_of(searched, searched.sources)])
        self._known = known_answers(data, "valid", asked)

    def __call__(self, scorer: Scorer) -> Calibration:
        queries = calibrate_queries(scorer, self._held_out, self._known)
        guesses = guess(scorer, self._searched, self._known)
        is_new = ~contains(self._facts, guesses)
        triples = np.concatenate([self._true, self._false, guesses[is_new]])
        evidence = gather_evidence(scorer, triples, queries)
        truth = np.arange(len(triples)) < len(self._true)

        some = slice(len(self._true) + len(self._false))
        given = calibrate_triples(self._graph, triples[some], evidence[some], truth[some])
        of_true, of_guesses = self._weights(evidence[truth], evidence[some.stop :], is_new)
        weights = np.r_[of_true, np.zeros(len(self._false)), of_guesses]
        # Where every possible triple is a fact, a search finds nothing else.
        found = weights > 0 if weights.any() else truth
        sample = triples[found], evidence[found], truth[found], weights[found]
        finds, searches = calibrate_search(self._graph, *sample, self._shares)
        return Calibration(queries, given, searches, finds, self._verified, self._base_rate)

    def _weights(
        self, of_true: np.ndarray, of_guesses: np.ndarray, is_new: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """How many finds each true triple and each new guess stands for, given their evidence.

        The finds are the first few answers to every query that training answers, and to a random
        share of the others. Those are so many that no sample of guesses could stand for them all.
        """
        graph, answered = self._graph, len(self._graph.roles.queries().sources)
        unanswered = len(graph.entities) * len(graph.directed_relations) - answered
        is_answered = graph.roles.counts(self._searched) > 0
        queries_each = answered / is_answered.sum()
        share = queries_each * (~is_answered).sum() / max(unanswered, 1)
        has_answers = graph.roles.counts(graph.queries(self._true)[0]).reshape(2, -1) > 0
        times_found = (ranks_of(of_true) <= _GUESSED_PLACES) * np.where(has_answers, 1, share)
        # Guessing skips validation facts, which can push a guess out of the first few places.
        ranks = np.choose(graph.is_inverse(self._searched.relations[is_new]), ranks_of(of_guesses))
        return (
            self._true_weight * times_found.sum(0),
            _GUESSED_PLACES * queries_each * (ranks <= _GUESSED_PLACES),
        )
