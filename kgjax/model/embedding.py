"""An embedding model as a scorer. It encodes its graph once, so that a query is only a look-up.

The entities are split by rows across the devices.
"""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, override

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from kgjax.core import devices
from kgjax.core.arrays import gather_rows, pad_rows, round_up
from kgjax.core.devices import BATCH, in_32_bits
from kgjax.core.settings import unknown
from kgjax.graph.graph import Graph, require_graph
from kgjax.graph.neighbours import Memory
from kgjax.graph.queries import Queries
from kgjax.model import forward, transfer
from kgjax.model.network import Network, Sizes, memory_for
from kgjax.model.scorer import Chunk, Scorer
from kgjax.model.weights import EmbeddingTable, Encoded, RowMasks, Vectors, Weights

if TYPE_CHECKING:
    from kgjax.config import Config

_CHUNK_ROWS = 2**15
_MOST_SCORES = 2**28
_MOST_QUERIES, _MOST_ON_AN_ACCELERATOR = 256, 1024
_FEW_QUERIES = 4
# When queries go by relation, most relations have few.
_MOST_OF_A_RELATION = 32
_POSTERIOR_SAMPLES = 16
_BY_ROW: Any = P(BATCH)
_WHOLE: Any = P()
_SPECS = Weights(_BY_ROW, _WHOLE, _BY_ROW, _WHOLE, _WHOLE)


class Member(NamedTuple):
    """One seed's weights, and the vectors that they give on the graph."""

    seed: int
    weights: Weights
    vectors: Vectors


@dataclasses.dataclass(frozen=True, eq=False)
class EmbeddingScorer(Scorer):
    """The mean score of `members`: one or more seeds of a model with the settings `config`.

    Once it has moved to another graph, `trained` marks the rows that are still training's own.
    """

    config: Config
    graph: Graph
    members: Sequence[Member]
    memory: Memory | None
    trained: RowMasks | None = None
    mesh: Mesh = dataclasses.field(default_factory=devices.make_mesh)

    @classmethod
    def of(cls, config: Config, graph: Graph, weights: Mapping[int, Weights]) -> EmbeddingScorer:
        """Encodes `graph` with each seed's weights."""
        empty = cls(config, graph, [], memory_for(config, graph))
        return empty.with_members(
            [Member(seed, x, _encode_graph(empty.network, x, graph)) for seed, x in weights.items()]
        )

    @functools.cached_property
    def network(self) -> Network:
        """The stages, without their weights."""
        return Network.of(self.config, Sizes.of(self.graph, self.memory))

    @property
    def seeds(self) -> tuple[int, ...]:
        """Of the members."""
        return tuple(member.seed for member in self.members)

    @functools.cached_property
    def unit_vectors(self) -> np.ndarray:
        """A row for each entity. The product of two rows is the mean of the seeds' cosines."""
        tables = [x.vectors.entity.vector for x in self.members]
        units = [x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-20) for x in tables]
        return np.hstack(units, dtype=np.float32) / np.float32(len(units) ** 0.5)

    def member(self, seed: int) -> EmbeddingScorer:
        """The scorer of one seed."""
        if seed not in self.seeds:
            raise unknown("seed", seed, self.seeds)
        return self.with_members([self.members[self.seeds.index(seed)]])

    def with_members(self, members: Sequence[Member]) -> EmbeddingScorer:
        """This model with other weights or vectors. Its network is not built again."""
        other = copy.replace(self, members=members)
        vars(other)["network"] = self.network
        return other

    @override
    def on(self, graph: Graph) -> EmbeddingScorer:
        """New entities and relations get vectors from their facts: see `fold_in`."""
        require_graph(graph)
        memory = memory_for(self.config, graph)
        network = Network.of(self.config, Sizes.of(graph, memory))
        moving = transfer.Transfer(self.network, self.graph, network, graph)
        weights = {x.seed: moving.whole(x.weights) for x in self.members}
        new, trained = moving.masks(self.trained)
        if any(x.any() for x in new):
            from kgjax.model.fold_in import FoldIn  # SciPy is slow to import.

            fold_in = FoldIn(self.config, network, graph, memory, new, trained)
            for own in weights.values():
                fold_in(own, moving, functools.partial(_encode_graph, network, graph=graph))
        return copy.replace(self.of(self.config, graph, weights), trained=trained)

    @override
    def chunks(self, queries: Queries) -> Iterator[Chunk]:
        pairs = np.stack([queries.sources, queries.relations], 1).astype(np.int32)
        size = _FEW_QUERIES if len(pairs) <= _FEW_QUERIES else self.chunk_size
        groups = pairs[:, 1] * self.network.fuses_candidates
        for group in np.unique(groups):
            candidates = [self._candidates(tables, group) for tables in self._placed_tables]
            in_group = np.flatnonzero(groups == group)
            for start in range(0, len(in_group), size):
                indices = in_group[start : start + size]
                yield indices, self._chunk(candidates, pad_rows(pairs[indices], size))

    @property
    def chunk_size(self) -> int:
        """The most queries in a chunk."""
        most = _MOST_QUERIES if devices.on_cpu() else _MOST_ON_AN_ACCELERATOR
        most = _MOST_OF_A_RELATION if self.network.fuses_candidates else most
        return int(np.clip(_MOST_SCORES // len(self.graph.entities), _FEW_QUERIES, most))

    @in_32_bits
    def posterior(self, table: str, rows: Any = slice(None)) -> dict[str, np.ndarray]:
        """The first seed's `Gaussian.summary` of some rows of a table; nothing, for points.

        It adds each row's `spread`: the root mean square of its standard deviations.
        """
        if table not in self.network.latents:
            return {}
        _, weights, vectors = self.members[0]
        summarise = functools.partial(_summarise, self.network, table, weights.variables)
        means, spread = getattr(vectors, table).mean, getattr(weights, table).spread
        found = dict(in_chunks(summarise, means[rows], spread[rows]))
        return found | {"spread": np.sqrt(found["variance"].mean(1))}

    @functools.cached_property
    def _compiled(self) -> _Programs:
        return _programs(self.network, self.mesh)

    @functools.cached_property
    def _placed_tables(self) -> list[Weights]:
        def placed(member: Member) -> Any:
            tables = member.weights.with_vectors(member.vectors)
            # A score reads no spread.
            entity, relation = (x._replace(spread=None) for x in (tables.entity, tables.relation))
            entity, memory = self._split((entity, tables.memory))
            tables = tables._replace(entity=entity, relation=relation, memory=memory)
            return devices.place(tables, self.mesh, _SPECS)

        return list(map(placed, self.members))

    @functools.cached_property
    def _placed_memory(self) -> Any:
        if self.memory is None:
            return None
        # The devices add up their shares of a row, and its kinds too. A count has no rows.
        lists = self.memory._replace(kinds=self.memory.kinds.astype(np.int32), size=None)  # type: ignore[arg-type]
        return devices.place(self._split(lists), self.mesh, _BY_ROW)

    def _split(self, tables: Any) -> Any:
        """Padded, so that the devices get equally many rows."""
        count = self.mesh.shape[BATCH]
        return jax.tree.map(lambda x: pad_rows(x, round_up(len(x), count)), tables)

    @in_32_bits
    def _candidates(self, tables: Weights, relation: Any) -> Any:
        if not self.network.fuses_candidates:
            return tables.entity.vector
        return self._compiled.fuse(tables, self._placed_memory, relation)

    @in_32_bits
    def _chunk(self, candidates: Sequence[Array], pairs: np.ndarray) -> Any:
        score = self._compiled.score
        scores = [
            score(tables, self._placed_memory, own, pairs)
            for tables, own in zip(self._placed_tables, candidates, strict=True)
        ]
        return scores[0] if len(scores) == 1 else _mean(scores)


def in_chunks(function: Callable[..., Any], *tables: Any) -> Any:
    """A row-wise `function` of host tables, in chunks of one shape."""
    count = len(tables[0])
    size = min(count, _CHUNK_ROWS)

    def chunk(start: int) -> Any:
        some = jax.tree.map(lambda x: pad_rows(x[start : start + size], size), tables)
        return jax.device_get(function(*some))

    return jax.tree.map(lambda *x: np.concatenate(x)[:count], *map(chunk, range(0, count, size)))


_encode = jax.jit(forward.encode, static_argnums=0)
_mean = jax.jit(lambda members: sum(members) / len(members))


@in_32_bits
def _encode_graph(network: Network, weights: Weights, graph: Graph) -> Vectors:
    if network.is_lookup:
        return Vectors(Encoded(weights.entity.vector), Encoded(weights.relation.vector))
    index, ids = forward.edge_index(network, graph), np.arange(len(graph.entities), dtype=np.int32)

    def encode(ids: np.ndarray, entity: EmbeddingTable) -> Any:
        return _encode(network, weights._replace(entity=entity, memory=None), ids, index)

    if index is not None or len(ids) <= _CHUNK_ROWS:
        return Vectors(*jax.device_get(encode(ids, weights.entity)))
    first = jax.tree.map(lambda x: x[:_CHUNK_ROWS], (ids, weights.entity))
    entity = in_chunks(lambda *rows: encode(*rows).entity, ids, weights.entity)
    return Vectors(entity, jax.device_get(encode(*first).relation))


@functools.partial(jax.jit, static_argnums=(0, 1))
@forward.precise
def _summarise(network: Network, table: str, variables: Any, means: Array, spread: Array) -> Any:
    return network.bind(variables).latents[table].summary(means, spread, _POSTERIOR_SAMPLES)


class _Programs(NamedTuple):
    score: Callable[..., Array]
    fuse: Callable[..., Array]


@functools.lru_cache
def _programs(network: Network, mesh: Mesh) -> _Programs:
    """`forward`'s functions for tables that are split by rows."""

    def score(tables: Weights, memory: Memory | None, candidates: Array, pairs: Array) -> Array:
        take = functools.partial(gather_rows, sharded_over=BATCH)
        return forward.scores(network, tables, memory, Queries(*pairs.T), candidates, take)

    def fuse(tables: Weights, memory: Memory, relation: Array) -> Array:
        whole = jax.lax.all_gather((tables.memory or tables.entity).vector, BATCH, tiled=True)
        return forward.fused_candidates(
            network, tables._replace(memory=EmbeddingTable(whole)), memory, relation
        )

    def compiled(function: Callable[..., Array], others: tuple[P, ...], out: P) -> Any:
        specs: Any = {"in_specs": (_SPECS, _BY_ROW, *others), "out_specs": out}
        return jax.jit(jax.shard_map(function, mesh=mesh, check_vma=False, **specs))

    return _Programs(
        compiled(score, (_BY_ROW, _WHOLE), P(None, BATCH)), compiled(fuse, (_WHOLE,), _BY_ROW)
    )
