"""The network's forward pass on a whole graph, outside training, as pure functions.

`tables` are weights whose embeddings have been replaced by encoded vectors.
"""

from collections.abc import Callable
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core import devices
from kgjax.encoders.base import Cells
from kgjax.encoders.subgraph import EdgeIndex
from kgjax.graph.graph import Graph
from kgjax.graph.neighbours import Memory
from kgjax.graph.queries import Queries
from kgjax.model.network import Network, View
from kgjax.model.weights import Vectors, Weights

# (table, ids) -> its rows. It differs for a table that is split across devices.
type Take = Callable[[Any, Any], Array]


def precise[F: Callable[..., Any]](function: F) -> F:
    """`function` with float32 products. An accelerator's coarser default makes false ties."""
    return cast(F, jax.default_matmul_precision("highest")(function))


def edge_index(network: Network, graph: Graph) -> EdgeIndex | None:
    """What `encode` reads of the graph."""
    return network.subgraph.index(graph)._replace(incidence=None) if network.subgraph else None


@precise
def encode(network: Network, weights: Weights, ids: Array, index: EdgeIndex | None) -> Vectors:
    """The vectors of the entities `ids`, whose rows `weights` has. Edges need all the entities."""
    view = View(ids, None if index is None else index.edges(*network.sizes[:2]))
    encoded: Any = network.apply(weights.variables, weights, view, None, method="encode")
    return Vectors(*encoded[0])


def cells(tables: Weights, memory: Memory | None, ids: Any, take: Take) -> Cells | None:
    """The memories of the entities `ids`, if the model has any."""
    if memory is None:
        return None
    vectors = take((tables.memory or tables.entity).vector, take(memory.ids, ids))
    return Cells(vectors, take(memory.kinds, ids) > 0, take(tables.entity.gate, ids))


@precise
def scores(
    network: Network,
    tables: Weights,
    memory: Memory | None,
    queries: Queries,
    candidates: Array,
    take: Take,
) -> Array:
    """(n, m) scores of the (m, dim) `candidates`, which are the rows of `tables.entity`."""
    bound = network.bind(tables.variables)
    sources = take(tables.entity.vector, queries.sources)
    relations = rows_or_nan(tables.relation.vector, queries.relations)
    fused = bound.fuse(sources, relations, cells(tables, memory, queries.sources, take), None)
    return bound.scores(bound.query(fused, relations, None), candidates, tables.entity.bias)


@precise
def fused_candidates(network: Network, tables: Weights, memory: Memory, relation: Array) -> Array:
    """NKGE Eq. 8: each row of `tables.entity`, fused with its memory under one relation."""

    def fuse(row: Array) -> Array:
        own = cells(tables, memory, row[None], rows_or_nan)
        vectors = tables.entity.vector[row][None], tables.relation.vector[relation][None]
        return network.bind(tables.variables).fuse(*vectors, own, None)[0]

    count, dim = tables.entity.vector.shape
    size = devices.chunk_elements() // (memory.ids.shape[1] * dim)
    return jax.lax.map(fuse, jnp.arange(count), batch_size=max(1, size))


def rows_or_nan(table: Array, ids: Array) -> Array:
    """table[ids]. An id outside the table gives NaN, and not some other row."""
    return table.at[ids].get(mode="fill", wrap_negative_indices=False)
