"""A ranker as a scorer: from its network's order of each shortlist to a score for every entity."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, override

import jax
import numpy as np
from scipy import special

from kgjax.core.arrays import pad_rows
from kgjax.graph.graph import Graph, require_graph
from kgjax.graph.queries import Queries
from kgjax.graph.vocabulary import renumbered
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.scorer import Chunk, Scorer
from kgjax.paths.rules import Rules
from kgjax.paths.text_links import TextLinks
from kgjax.ranker.counts import Counts
from kgjax.ranker.ease import EaseWeights
from kgjax.ranker.evidence import GraphEvidence
from kgjax.ranker.features import feature_columns
from kgjax.ranker.network import RankingNetwork, log_probabilities
from kgjax.ranker.settings import Reranking

# Log probabilities below this are drawn closer together, so that one candidate that is ruled out
# does not push all those off the list far down.
_SLIM = -9.0
_MARGIN = 0.1
LINKS = "neighbours.links"


@dataclasses.dataclass(frozen=True, eq=False)
class Ranker(Scorer):
    """Orders each query's best candidates, by evidence from the graph and from any `models`."""

    models: Sequence[EmbeddingScorer]  # none, or one and then the auxiliary ones
    evidence: GraphEvidence
    features: Sequence[str]  # the names of the network's inputs
    network: RankingNetwork
    fitted: np.ndarray
    link_bias: float = (
        0.0  # adds to the log odds of the candidates that are the source's neighbours
    )

    @property
    @override
    def graph(self) -> Graph:  # type: ignore[override]
        return self.evidence.graph

    def with_model(self, model: EmbeddingScorer) -> Ranker:
        """This ranker on top of another embedding model of the same graph."""
        return copy.replace(self, models=[model, *self.models[1:]])

    @override
    def on(self, graph: Graph) -> Ranker:
        """The evidence is that of `graph`. A new relation has only the shared weights."""
        require_graph(graph)
        old, models = self.graph, [model.on(graph) for model in self.models]
        rows = old.relations.positions(graph.relations.labels)
        network = self.network.for_relations(np.r_[rows, np.where(rows < 0, -1, old.inverse(rows))])
        entity_ids = graph.entities.positions(old.entities.labels)
        relation_ids = graph.relations.positions(old.relations.labels)
        fitted = renumbered(self.fitted, entity_ids, relation_ids)
        fitted, evidence = fitted[(fitted >= 0).all(1)], self.evidence.on(graph)
        return Ranker(models, evidence, self.features, network, fitted, self.link_bias)

    @override
    def chunks(self, queries: Queries) -> Iterator[Chunk]:
        """Scores that put the training answers first, then the shortlist, then the rest.

        Training answers score above 0. The shortlist scores its log probabilities. The rest come
        below that. The first and the last keep the order of the model, or of the first guess.
        """
        described = self.evidence.describe(self.models, queries, self.features)
        for indices, base, candidates, features in described:
            sources, relations = queries.sources[indices], queries.relations[indices]
            inputs = features, relations.astype(np.int32), candidates >= 0
            padded = (pad_rows(x, len(base)) for x in inputs)
            logs = np.asarray(log_probabilities(self.network, *padded))[: len(indices)]
            if self.link_bias:
                is_linked = features[..., self.features.index(LINKS)] > 0
                logs = special.log_softmax(logs + np.float32(self.link_bias) * is_linked, 1)
            logs = np.maximum(logs, _SLIM) - np.log1p(np.maximum(_SLIM - logs, 0))
            rows, places = np.nonzero(candidates >= 0)
            listed, logs = (rows, candidates[rows, places]), logs[rows, places]
            known = self.graph.answers.of(sources, relations)
            of_known = base[known] - _least(known[0], base[known], len(base), np.inf)[known[0]]
            scores = np.require(base[:, : len(self.graph.entities)], requirements="W")
            scores[listed] = scores[known] = base.min()
            scores += (_least(rows, logs, len(base), 0) - _MARGIN - scores.max(1))[:, None]
            scores[listed], scores[known] = logs, of_known + _MARGIN
            yield indices, jax.device_put(scores)

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """For storage: what was learned, and what was counted on the graph."""
        learned = self.network.to_arrays() | {"features": _packed(self.features)}
        learned |= {"fitted": self.fitted, "link_bias": self.link_bias}
        text, (rules, ease, changes) = self.evidence.text, self.evidence.counts
        links = {"triples": text.triples, "words": _packed(text.words)}
        counted = {"rules": rules._asdict(), "ease": ease._asdict(), "changes": changes}
        return learned, counted | {"text": links, "lists_guesses": self.evidence.lists_guesses}

    @classmethod
    def from_arrays(
        cls,
        learned: Any,
        counted: Any,
        graph: Graph,
        models: Sequence[EmbeddingScorer],
        settings: Reranking,
    ) -> Ranker:
        """The inverse of `to_arrays`."""
        features = _unpacked(learned["features"])
        feature_columns(features, len(models))  # Refuses a feature that this release lacks.
        text = TextLinks(counted["text"]["triples"], _unpacked(counted["text"]["words"]))
        changes = counted.get("changes", np.zeros(len(graph.relations), int))
        counts = Counts(Rules(**counted["rules"]), EaseWeights(**counted["ease"]), changes)
        evidence = GraphEvidence(graph, settings, text, counts, bool(counted.get("lists_guesses")))
        network, bias = RankingNetwork.from_arrays(learned), float(learned.get("link_bias", 0))
        return cls(models, evidence, features, network, learned["fitted"], bias)


def _least(rows: np.ndarray, values: np.ndarray, count: int, most: float) -> np.ndarray:
    least = np.full(count, most, np.float32)
    np.minimum.at(least, rows, values)
    return least


def _packed(words: Sequence[str]) -> np.ndarray:
    return np.frombuffer(" ".join(words).encode(), np.uint8)


def _unpacked(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split(" ") if len(packed) else []
