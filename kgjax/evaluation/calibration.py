"""A model's two calibrations, fitted to the validation triples that did not stop its training."""

from typing import Any, NamedTuple

import numpy as np

from kgjax.data.dataset import Dataset
from kgjax.evaluation import query_calibration, triple_calibration
from kgjax.evaluation.division import LEAST_CALIBRATING, divide
from kgjax.evaluation.query_calibration import QueryCalibration
from kgjax.evaluation.triple_calibration import TripleCalibration
from kgjax.evaluation.triple_scores import gather_evidence
from kgjax.graph.answers import KnownAnswers, as_queries
from kgjax.graph.roles import Roles
from kgjax.model.scoring import ScoreChunks

SAMPLED_BASE_RATE = 0.1
# Triples x entities bounds the time, between these numbers of triples.
_MOST_SCORES = 2**28
_FEWEST_TRIPLES, _MOST_TRIPLES = 100, 5000
# With its corruptions, a triple costs five queries in place of two.
_TRUE_SHARE = 0.4
_CORRUPTIONS = 3


class Calibration(NamedTuple):
    """Probabilities within a query, and of stand-alone triples.

    Attributes:
      queries: within a query.
      triples: across queries.
      verified: `triples` was fitted against verified false triples, not sampled corruptions.
      base_rate: the share of true triples that its probabilities assume by default.
    """

    queries: QueryCalibration
    triples: TripleCalibration
    verified: bool
    base_rate: float

    def to_arrays(self) -> dict[str, Any]:
        """Nested arrays, for storage."""
        parts = {"queries": self.queries._asdict(), "triples": self.triples._asdict()}
        return self._asdict() | parts

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> "Calibration":
        """The inverse of `to_arrays`."""
        parts = QueryCalibration(**arrays["queries"]), TripleCalibration(**arrays["triples"])
        return cls(*parts, bool(arrays["verified"]), float(arrays["base_rate"]))


def obstacle(data: Dataset) -> str | None:
    """Why no model of this data set can be calibrated, if that is so."""
    if len(divide(data.valid).calibrating):
        return None
    return (
        f"No probabilities: calibration needs {2 * LEAST_CALIBRATING} validation "
        f"triples, and {data.name} has {len(data.valid)}."
    )


def contains(facts: np.ndarray, triples: np.ndarray, sizes: tuple[int, int]) -> np.ndarray:
    """Whether each of `triples` is among `facts`."""
    facts = facts[np.isin(facts[:, 0], triples[:, 0], kind="table")]
    shape = sizes[0], sizes[1], sizes[0]
    asked, held = (np.ravel_multi_index(tuple(x.T), shape) for x in (triples, facts))
    return np.isin(asked, held)


def _some(triples: np.ndarray, most: int) -> np.ndarray:
    if len(triples) <= most:
        return triples
    return triples[np.sort(np.random.RandomState(2).permutation(len(triples))[:most])]


class Calibrator:
    """Calibrates any number of models of one data set. It reads nothing of the test split."""

    def __init__(self, data: Dataset) -> None:
        self._sizes = entities, relations = len(data.entities), len(data.relations)
        self._train = Roles(data.train, entities, relations)
        most = int(np.clip(_MOST_SCORES // entities, _FEWEST_TRIPLES, _MOST_TRIPLES))
        held_out = _some(divide(data.valid).calibrating, most)
        facts = np.concatenate([data.train, data.valid])
        self._queries = as_queries(held_out, relations)
        self._known = KnownAnswers(facts, relations, held_out)

        true = _some(held_out, max(int(most * _TRUE_SHARE), _FEWEST_TRIPLES))
        self._verified = len(data.valid_negatives) >= LEAST_CALIBRATING
        if self._verified:
            false = _some(data.valid_negatives, _CORRUPTIONS * len(true))
            self._base_rate = len(data.valid) / (len(data.valid) + len(data.valid_negatives))
        else:
            false = triple_calibration.corrupt(true, self._train, _CORRUPTIONS)
            unknown = ~contains(facts, false, self._sizes)
            # In a graph that holds every possible triple, nothing tells true from corrupted.
            false = false[unknown] if unknown.any() else true
            self._base_rate = SAMPLED_BASE_RATE
        self._triples = np.concatenate([true, false])
        self._truth = np.arange(len(self._triples)) < len(true)

    def __call__(self, score_chunks: ScoreChunks) -> Calibration:
        entities, relations = self._sizes
        queries = query_calibration.fit(score_chunks, self._queries, self._known, entities)
        evidence = gather_evidence(score_chunks, self._triples, self._train, queries)
        kinds = self._triples[:, 1]
        triples = triple_calibration.fit(evidence, kinds, self._truth, relations)
        return Calibration(queries, triples, self._verified, self._base_rate)
