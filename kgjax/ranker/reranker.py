"""A fitted re-ranker: from the scores of its base models to scores of its own."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from kgjax.core.arrays import pad_rows
from kgjax.data.dataset import Dataset
from kgjax.ranker.counts import Counts
from kgjax.ranker.evidence import Base, Evidence
from kgjax.ranker.network import Orderer, log_chances

# Log probabilities below this are drawn closer together, so that one candidate that is ruled out
# does not push all those off the list far down.
_SLIM = -9.0
_MARGIN = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Reranker:
    """Attributes:
    evidence: what describes the candidates, on the training graph.
    weights: the network's.
    fitted: the validation triples that it was fitted on.
    """

    evidence: Evidence
    weights: dict[str, Any]
    fitted: np.ndarray

    def to_arrays(self) -> dict[str, Any]:
        """Nested arrays, for storage."""
        counts = self.evidence.counts.to_arrays()
        return {"counts": counts, "weights": self.weights, "fitted": self.fitted}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], data: Dataset, size: int) -> Reranker:
        """The inverse of `to_arrays`, given the data set and the length of a shortlist."""
        evidence = Evidence(data, Counts.from_arrays(arrays["counts"]), size)
        return cls(evidence, arrays["weights"], arrays["fitted"])

    def chunks(
        self, bases: list[Base], sources: np.ndarray, relations: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Array]]:
        """Bound to the model and then its advisers, this is a `ScoreChunks`.

        Training answers score above 0. The shortlist scores its log probabilities. The rest come
        below that. The first and the last keep the model's order.
        """
        graph = self.evidence.graph
        network = Orderer(graph.first_text_step, len(self.weights["params"]["Dense_0"]["bias"]))
        for indices, base, found in self.evidence.chunks(bases, sources, relations):
            inputs = found.features, relations[indices], found.candidates >= 0
            logs = np.asarray(
                log_chances(network, self.weights, *(pad_rows(x, len(base)) for x in inputs))
            )
            logs = np.maximum(logs, _SLIM) - np.log1p(np.maximum(_SLIM - logs, 0))
            rows, places = np.nonzero(found.candidates >= 0)
            listed, logs = (rows, found.candidates[rows, places]), logs[rows, places]
            known = self.evidence.known.of(sources[indices], relations[indices])
            scores = np.array(base[:, : graph.entities])
            scores[listed] = scores[known] = base.min()
            scores += (_least(rows, logs, len(base), 0) - _MARGIN - scores.max(1))[:, None]
            scores[listed] = logs
            least = _least(known[0], base[known], len(base), np.inf)
            scores[known] = base[known] - least[known[0]] + _MARGIN
            yield indices, jax.device_put(scores)


def _least(rows: np.ndarray, values: np.ndarray, count: int, most: float) -> np.ndarray:
    least = np.full(count, most, np.float32)
    np.minimum.at(least, rows, values)
    return least
