"""A fitted re-ranker: from the scores of its base models to scores of its own."""

import copy
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, override

import jax
import numpy as np

from kgjax.config import Config
from kgjax.core.arrays import pad_rows
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.scorer import Chunk, Scorer
from kgjax.ranker.counts import Counts
from kgjax.ranker.evidence import Base, Evidence
from kgjax.ranker.network import Orderer, log_chances
from kgjax.ranker.settings import Reranking

# Log probabilities below this are drawn closer together, so that one candidate that is ruled out
# does not push all those off the list far down.
_SLIM = -9.0
_MARGIN = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Ranker(Scorer):
    """Re-orders the best candidates of an embedding model.

    Attributes:
      settings: those that it was fitted with.
      models: the embedding model, and then the advisers, whose scores it also reads.
      evidence: what describes the candidates, on the graph.
      weights: the network's.
      fitted_on: the validation triples that it was fitted on.
    """

    settings: Reranking
    models: Sequence[EmbeddingScorer]
    evidence: Evidence
    weights: dict[str, Any]
    fitted_on: np.ndarray
    graph: Graph = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "graph", self.models[0].graph)

    @property
    @override
    def fitted(self) -> np.ndarray:
        return self.fitted_on

    def with_model(self, model: EmbeddingScorer) -> Ranker:
        """This ranker on top of another embedding model of the same graph."""
        return copy.replace(self, models=[model, *self.models[1:]])

    @override
    def on(self, graph: Graph) -> Ranker:
        raise NotImplementedError

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """For storage: what was learned, and what was counted on the graph."""
        return {"weights": self.weights, "fitted": self.fitted}, self.evidence.counts.to_arrays()

    @classmethod
    def from_arrays(
        cls,
        learned: dict[str, Any],
        counted: dict[str, Any],
        models: Sequence[EmbeddingScorer],
        config: Config,
    ) -> Ranker:
        """The inverse of `to_arrays`."""
        evidence = Evidence(models[0].graph, Counts.from_arrays(counted), config.shortlist)
        return cls(Reranking.of(config), models, evidence, learned["weights"], learned["fitted"])

    @functools.cached_property
    def _bases(self) -> list[Base]:
        return list(map(Base.of, self.models))

    @override
    def chunks(self, queries: Queries) -> Iterator[Chunk]:
        """Scores that put the training answers first, then the shortlist, then the rest.

        Training answers score above 0. The shortlist scores its log probabilities. The rest come
        below that. The first and the last keep the model's order.
        """
        graph, (sources, relations, _) = self.evidence.graph, queries
        network = Orderer(graph.first_text_step, len(self.weights["params"]["Dense_0"]["bias"]))
        for indices, base, found in self.evidence.chunks(self._bases, sources, relations):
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
