"""A fitted ranker as a scorer: from the scores of its embedding models to scores of its own."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, override

import jax
import numpy as np

from kgjax.core.arrays import pad_rows
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.graph.vocabulary import renumbered
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.scorer import Chunk, Scorer
from kgjax.paths.rules import Rules
from kgjax.paths.text_links import TextLinks
from kgjax.ranker.ease import EaseWeights
from kgjax.ranker.evidence import GraphEvidence, text_for
from kgjax.ranker.features import feature_columns
from kgjax.ranker.network import Layers, RankingNetwork, log_probabilities
from kgjax.ranker.settings import Reranking

# Log probabilities below this are drawn closer together, so that one candidate that is ruled out
# does not push all those off the list far down.
_SLIM = -9.0
_MARGIN = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Ranker(Scorer):
    """Re-orders the best candidates of an embedding model, by evidence from the graph."""

    models: Sequence[EmbeddingScorer]  # that model, and then the auxiliary ones
    evidence: GraphEvidence
    features: Sequence[str]  # the names of the network's inputs
    network: RankingNetwork
    fitted: np.ndarray

    @property
    @override
    def graph(self) -> Graph:  # type: ignore[override]
        return self.evidence.graph

    def with_model(self, model: EmbeddingScorer) -> Ranker:
        """This ranker on top of another embedding model of the same graph."""
        return copy.replace(self, models=[model, *self.models[1:]])

    @override
    def on(self, graph: Graph) -> Ranker:
        """The rules, the linear model and the text links are worked out afresh from `graph`."""
        models = [model.on(graph) for model in self.models]  # They refuse a new relation.
        old, settings = self.graph, self.evidence.settings
        rows = old.relations.positions(graph.relations.labels)
        network = self.network.for_relations(np.concatenate([rows, old.inverse(rows)]))
        entity_ids = graph.entities.positions(old.entities.labels)
        relation_ids = graph.relations.positions(old.relations.labels)
        fitted = renumbered(self.fitted, entity_ids, relation_ids)
        evidence = GraphEvidence(graph, settings, text_for(graph, settings))
        return Ranker(models, evidence, self.features, network, fitted[(fitted >= 0).all(1)])

    @override
    def chunks(self, queries: Queries) -> Iterator[Chunk]:
        """Scores that put the training answers first, then the shortlist, then the rest.

        Training answers score above 0. The shortlist scores its log probabilities. The rest come
        below that. The first and the last keep the model's order.
        """
        described = self.evidence.describe(self.models, queries, self.features)
        for indices, base, candidates, features in described:
            sources, relations = queries.sources[indices], queries.relations[indices]
            inputs = (pad_rows(x, len(base)) for x in (features, relations, candidates >= 0))
            logs = np.asarray(log_probabilities(self.network, *inputs))
            logs = np.maximum(logs, _SLIM) - np.log1p(np.maximum(_SLIM - logs, 0))
            rows, places = np.nonzero(candidates >= 0)
            listed, logs = (rows, candidates[rows, places]), logs[rows, places]
            known = self.graph.answers.of(sources, relations)
            scores = np.array(base[:, : len(self.graph.entities)])
            scores[listed] = scores[known] = base.min()
            scores += (_least(rows, logs, len(base), 0) - _MARGIN - scores.max(1))[:, None]
            scores[listed] = logs
            least = _least(known[0], base[known], len(base), np.inf)
            scores[known] = base[known] - least[known[0]] + _MARGIN
            yield indices, jax.device_put(scores)

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """For storage: what was learned, and what was counted on the graph."""
        learned = self.network._asdict() | {"layers": self.network.layers._asdict()}
        learned |= {"features": _packed(self.features), "fitted": self.fitted}
        text, rules, ease = self.evidence.text, self.evidence.rules, self.evidence.ease
        links = {"triples": text.triples, "words": _packed(text.words)}
        return learned, {"text": links, "rules": rules._asdict(), "ease": ease._asdict()}

    @classmethod
    def from_arrays(
        cls, learned: Any, counted: Any, models: Sequence[EmbeddingScorer], settings: Reranking
    ) -> Ranker:
        """The inverse of `to_arrays`."""
        features = _unpacked(learned["features"])
        feature_columns(features, len(models))  # Refuses a feature that this release lacks.
        text = TextLinks(counted["text"]["triples"], _unpacked(counted["text"]["words"]))
        counts = Rules(**counted["rules"]), EaseWeights(**counted["ease"])
        evidence = GraphEvidence(models[0].graph, settings, text, counts)
        network = RankingNetwork(learned["mean"], learned["scale"], Layers(**learned["layers"]))
        return cls(models, evidence, features, network, learned["fitted"])


def _least(rows: np.ndarray, values: np.ndarray, count: int, most: float) -> np.ndarray:
    least = np.full(count, most, np.float32)
    np.minimum.at(least, rows, values)
    return least


def _packed(words: Sequence[str]) -> np.ndarray:
    return np.frombuffer(" ".join(words).encode(), np.uint8)


def _unpacked(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split(" ") if len(packed) else []
