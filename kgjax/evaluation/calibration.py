"""A model's calibrations, fitted to the validation triples that did not stop its training."""

from typing import Any, NamedTuple

import numpy as np

from kgjax.data.dataset import Dataset
from kgjax.evaluation import query_calibration, triple_calibration
from kgjax.evaluation.division import LEAST_CALIBRATING, divide, fixed_sample
from kgjax.evaluation.query_calibration import QueryCalibration
from kgjax.evaluation.triple_calibration import TripleCalibration
from kgjax.evaluation.triple_scores import gather_evidence
from kgjax.graph.answers import KnownAnswers, as_queries, contains
from kgjax.graph.roles import Roles
from kgjax.model.scoring import ScoreChunks

SAMPLED_BASE_RATE = 0.1
# Triples x entities bounds the time, between these numbers of triples.
_MOST_SCORES = 2**28
_FEWEST_TRIPLES, _MOST_TRIPLES = 100, 5000
# With its corruptions, a triple costs five queries in place of two.
_TRUE_SHARE = 0.4
_CORRUPTIONS = 3
_GUESSES = 1.5


class Calibration(NamedTuple):
    """Probabilities within a query, and of stand-alone triples.

    Attributes:
      queries: within a query.
      triples: across queries, of given triples.
      searches: across queries, of the triples that a search finds. Hardly any corruption scores
        as well as those, so `triples` would believe them all. Here the model's own best guesses
        join the corruptions. Verified false triples are plausible already, and serve for both.
      verified: `triples` was fitted against verified false triples, not sampled corruptions.
      base_rate: the share of true triples that its probabilities assume by default.
    """

    queries: QueryCalibration
    triples: TripleCalibration
    searches: TripleCalibration
    verified: bool
    base_rate: float

    def to_arrays(self) -> dict[str, Any]:
        """Nested arrays, for storage."""
        parts = {name: getattr(self, name)._asdict() for name in ("queries", "triples", "searches")}
        return self._asdict() | parts

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Calibration:
        """The inverse of `to_arrays`."""
        return cls(
            QueryCalibration(**arrays["queries"]),
            TripleCalibration(**arrays["triples"]),
            TripleCalibration(**arrays["searches"]),
            bool(arrays["verified"]),
            float(arrays["base_rate"]),
        )


def obstacle(data: Dataset) -> str | None:
    """Why no model of this data set can be calibrated, if that is so."""
    if len(divide(data.valid).calibrating):
        return None
    return (
        f"No probabilities: calibration needs {2 * LEAST_CALIBRATING} validation "
        f"triples, and {data.name} has {len(data.valid)}. Hold out more, as with --holdout=0.1."
    )


def _some(triples: np.ndarray, most: int) -> np.ndarray:
    return triples[fixed_sample(len(triples), most, seed=2)]


class Calibrator:
    """Calibrates any number of models of one data set. It reads nothing of the test split."""

    def __init__(self, data: Dataset) -> None:
        self._sizes = entities, relations = len(data.entities), len(data.relations)
        self._train = Roles(data.train, entities, relations)
        most = int(np.clip(_MOST_SCORES // entities, _FEWEST_TRIPLES, _MOST_TRIPLES))
        held_out = _some(divide(data.valid).calibrating, most)
        self._facts = facts = np.concatenate([data.train, data.valid])
        self._queries = as_queries(held_out, relations)

        true = _some(held_out, max(int(most * _TRUE_SHARE), _FEWEST_TRIPLES))
        self._verified = len(data.valid_negatives) >= LEAST_CALIBRATING
        if self._verified:
            false = _some(data.valid_negatives, _CORRUPTIONS * len(true))
            self._base_rate = len(data.valid) / (len(data.valid) + len(data.valid_negatives))
        else:
            false = triple_calibration.corrupt(true, self._train, _CORRUPTIONS)
            unknown = ~contains(facts, false)
            # In a graph that holds every possible triple, nothing tells true from corrupted.
            false = false[unknown] if unknown.any() else true
            self._base_rate = SAMPLED_BASE_RATE
        self._searched = triple_calibration.search_queries(self._train, int(_GUESSES * len(true)))
        asked = np.concatenate([held_out, self._searched[:, [0, 1, 0]]])
        self._known = KnownAnswers(facts, relations, asked)
        self._triples = np.concatenate([true, false])
        self._num_true = len(true)

    def __call__(self, score_chunks: ScoreChunks) -> Calibration:
        entities, relations = self._sizes
        queries = query_calibration.fit(score_chunks, self._queries, self._known, entities)
        triples = self._triples
        if not self._verified:
            guesses = triple_calibration.guess(
                score_chunks, self._searched, self._known, self._train
            )
            triples = np.concatenate([triples, guesses[~contains(self._facts, guesses)]])
        evidence = gather_evidence(score_chunks, triples, self._train, queries)
        truth = np.arange(len(triples)) < self._num_true
        fitted = {
            n: triple_calibration.fit(evidence[:n], triples[:n, 1], truth[:n], relations)
            for n in {len(self._triples), len(triples)}
        }
        given, searches = fitted[len(self._triples)], fitted[len(triples)]
        return Calibration(queries, given, searches, self._verified, self._base_rate)
