"""The edges that an encoder sees: a sample of the graph in each step, and then all of it."""

from typing import TYPE_CHECKING, Any, NamedTuple, override

import jax.numpy as jnp
from jax import Array

from kgjax.core import randomness
from kgjax.core.parts import Part
from kgjax.core.settings import is_off, rate, setting
from kgjax.graph import subgraphs
from kgjax.graph.edges import Edges, to_edges
from kgjax.graph.graph import Graph
from kgjax.graph.rows import RowSet, unique_rows

if TYPE_CHECKING:
    from kgjax.config import Config


class EdgeIndex(NamedTuple):
    """The arrays of a graph that its edges are made from.

    Attributes:
      triples: (n, 3), sorted by relation.
      pairs: see `to_edges`; only under symmetric normalisation.
      incidence: see `Graph.incidence`; only for local subgraphs.
    """

    triples: Any
    pairs: Any = None
    incidence: Any = None

    def edges(self, num_entities: int, num_relations: int) -> Edges:
        """The edges of all the triples."""
        present = jnp.ones(len(self.triples), bool)
        return to_edges(jnp.asarray(self.triples), present, num_entities, num_relations, self.pairs)


class TripleSample(NamedTuple):
    """Ids of triples, and a mask that is false for padding."""

    ids: Array
    present: Array


class Subgraph(Part):
    """Samples a step's edges, for any encoder that `uses_edges`."""

    normalisation: str = setting(
        "in_degree",
        "Divide messages by the receiver's degree, or symmetrically within each relation.",
        choices=("in_degree", "symmetric"),
    )
    subgraph: str = setting(
        "auto",
        "How a step samples the encoder's graph: uniformly, breadth first, or from the edges around"
        " the batch. auto is uniform, and local on graphs of over 8 x subgraph_edges triples.",
        choices=("auto", "uniform", "bfs", "local"),
    )
    subgraph_edges: int = setting(65_536, "Most triples in a step's graph.", minimum=1)
    subgraph_entities: int = setting(
        5000, "Entities that breadth-first search takes.", minimum=2, needs={"subgraph": "bfs"}
    )
    edge_dropout: float = rate(0.0, "Share of the sampled triples hidden from the encoder.")
    hide_targets: bool = setting(
        True, "Keep the triples being scored out of the encoder's graph and the neighbour lists."
    )
    batch_size: int
    num_entities: int
    num_relations: int

    @classmethod
    @override
    def automatic(cls, config: Config, num_entities: int, num_triples: int) -> dict[str, Any]:
        if config.subgraph != "auto":
            return {}
        return {"subgraph": "local" if num_triples > 8 * config.subgraph_edges else "uniform"}

    @classmethod
    @override
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        return ["fewer --subgraph_edges"]

    def index(self, graph: Graph) -> EdgeIndex:
        """What `edges` reads. Triple ids are positions in `graph.by_relation`."""
        graph = graph.by_relation
        pairs = graph.answer_ranges[1] if self.normalisation == "symmetric" else None
        return EdgeIndex(
            graph.triples, pairs, graph.incidence if self.subgraph == "local" else None
        )

    def own_targets(self, key: Array, index: EdgeIndex) -> TripleSample | None:
        """The triples that a breadth-first step scores, in place of the next ones of its epoch."""
        if self.subgraph != "bfs":
            return None
        return TripleSample(*(x[: self.batch_size] for x in self._sample(key, index, [])))

    def _sample(self, key: Array, index: EdgeIndex, around: list[Array]) -> TripleSample:
        """The triples of a step's graph, with room for any targets to add."""
        if self.subgraph == "bfs":
            size = max(self.subgraph_edges, self.batch_size)
            sizes = self.num_entities, self.subgraph_entities, size
            return TripleSample(*subgraphs.breadth_first(key, index.triples, *sizes))
        key, size, count = randomness.fold(key, "subgraph"), self.subgraph_edges, len(index.triples)
        reserved = self.batch_size if self._adds_targets(count) else 0
        if self.subgraph == "local":
            entities, (offsets, incident) = jnp.concatenate(around), index.incidence
            size = min(size, max(2 * count, len(entities) + reserved))
            ids = subgraphs.local(key, entities, offsets, incident, max(0, size - reserved))
        else:
            ids = subgraphs.uniform(key, count, max(0, size - reserved))
        return TripleSample(ids, jnp.ones(len(ids), bool))

    def edges(
        self, key: Array, index: EdgeIndex, targets: TripleSample, named: list[Array], scored: Array
    ) -> tuple[RowSet, Edges]:
        """The entities that a step encodes, and the edges between their positions in that set.

        Args:
          key: of the step's batch.
          index: from `index`.
          targets: the triples being scored.
          named: all the candidates and sources, with repeats. A local sample lies around them,
            and not around the answers alone, which would give those away.
          scored: the same without repeats.
        """
        sample = self._sample(key, index, named)
        ids, present = self._edited(key, sample, targets, len(index.triples))
        heads, relations, tails = index.triples[ids].T
        nodes = unique_rows(self.num_entities, scored, heads, tails)
        pairs = None
        if index.pairs is not None:
            pairs = unique_rows(index.pairs.size, index.pairs[ids]).find(index.pairs[ids])
        triples = jnp.stack([nodes.find(heads), relations, nodes.find(tails)], 1)
        count = len(nodes.listed(self.num_entities))
        return nodes, to_edges(triples, present, count, self.num_relations // 2, pairs)

    def _is_whole(self, num_triples: int) -> bool:
        return self.subgraph == "uniform" and num_triples <= self.subgraph_edges

    def _adds_targets(self, num_triples: int) -> bool:
        """Whether a step's targets belong in its graph, and its sample may lack them."""
        return not (self.hide_targets or self.subgraph == "bfs" or self._is_whole(num_triples))

    def _edited(
        self, key: Array, sample: TripleSample, targets: TripleSample, num_triples: int
    ) -> TripleSample:
        """The sample in ascending order, without or with the targets, after edge dropout."""
        ids, present = sample
        is_target = jnp.zeros(num_triples, bool).at[targets.ids].max(targets.present)
        if self.hide_targets:
            present &= ~is_target[ids]
        elif self._adds_targets(num_triples):
            present = jnp.concatenate([targets.present, present & ~is_target[ids]])
            ids = jnp.concatenate([targets.ids, ids])
        if not is_off(self.edge_dropout):
            present &= randomness.uniform(randomness.fold(key, "edges", ids)) >= self.edge_dropout
        if self._is_whole(num_triples):
            return TripleSample(ids, present)
        packed = jnp.sort(2 * ids + present)
        return TripleSample(packed // 2, packed % 2 == 1)
