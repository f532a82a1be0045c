"""Relational message passing as a chunked segment sum, whose memory is bounded in both passes."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core.arrays import add_rows, pad_rows, round_up, take_rows
from kgjax.core.devices import chunk_elements
from kgjax.core.gradients import with_gradient
from kgjax.graph.edges import Edges

# (weights (t, ...), vectors (t, m, ...)) -> (t, m, ...): t tiles of m vectors, one weight each.
type Transform = Callable[[Array, Array], Array]


def pass_messages(
    transform: Transform, weights: Array, x: Array, edges: Edges, largest_tile: int = 256
) -> Array:
    """For each receiver, the sum over its edges of edge weight x transform(relation, sender).

    Args:
      transform: applies relations' weights to vectors.
      weights: (relations, ...).
      x: (n, ...) vectors.
      edges: sorted by relation.
      largest_tile: the most edges that `transform` gets with one weight.
    """
    count, dim = len(edges.weights), math.prod(x.shape[1:])
    if count == 0:
        return jnp.zeros_like(x)
    weight_size = math.prod(weights.shape[1:])
    # A weight larger than a vector is never gathered per edge: a tile of edges shares it.
    tile = 1 if weight_size <= dim else min(largest_tile, max(1, count // (2 * len(weights))))
    tiles = _tiled(edges, len(weights), tile)
    per_chunk = max(1, min(len(tiles.relations), chunk_elements() // max(tile * dim, weight_size)))
    padded = round_up(len(tiles.relations), per_chunk)
    chunks = jax.tree.map(lambda a: pad_rows(a, padded).reshape(-1, per_chunk, *a.shape[1:]), tiles)
    shapes = (1, *weights.shape[1:]), (1, tile, *x.shape[1:])
    example = (jax.ShapeDtypeStruct(shape, x.dtype) for shape in shapes)
    if any(isinstance(a, jax.core.Tracer) for a in jax.make_jaxpr(transform)(*example).consts):
        # It uses parameters of its own, for which the hand-written gradient has no place.
        return _plain_sum(transform, weights, x, chunks)
    return _sum_chunks(transform, weights, x, chunks)


def _tiled(edges: Edges, num_relations: int, tile: int) -> Edges:
    """Edges as (tiles, tile) arrays with one relation per tile, each relation's last padded."""
    if tile == 1:
        return Edges(*(a[:, None] for a in edges))._replace(relations=edges.relations)
    bounds = jnp.searchsorted(edges.relations, jnp.arange(num_relations + 1))
    tiles_each = -(-jnp.diff(bounds) // tile)
    tile_ends = jnp.cumsum(tiles_each)
    index = jnp.arange(len(edges.weights) // tile + num_relations)
    relations = jnp.minimum(jnp.searchsorted(tile_ends, index, side="right"), num_relations - 1)
    starts = bounds[relations] + (index - (tile_ends - tiles_each)[relations]) * tile
    picks = starts[:, None] + jnp.arange(tile)[None]
    real = picks < bounds[relations + 1][:, None]
    picks = jnp.where(real, picks, 0)
    return Edges(
        edges.senders[picks], edges.receivers[picks], relations, edges.weights[picks] * real
    )


def _weighted(vectors: Array, chunk: Edges) -> Array:
    return vectors * jnp.expand_dims(chunk.weights, range(2, vectors.ndim))


def _backward(
    transform: Transform, saved: tuple[Array, Array, Edges], cotangent: Array
) -> tuple[Array, Array, None]:
    """Adds each chunk's gradients into one array, where JAX would make a whole one for each."""
    weights, x, chunks = saved

    def gradients(chunk: Edges) -> Any:
        inputs = take_rows(weights, chunk.relations), take_rows(x, chunk.senders)
        pull = jax.vjp(transform, *inputs)[1]
        return pull(_weighted(take_rows(cotangent, chunk.receivers), chunk))

    def total(argument: int, like: Array, rows: Array) -> Array:
        def add_chunk(total: Array, chunk: tuple[Array, Edges]) -> tuple[Array, None]:
            return add_rows(total, chunk[0], gradients(chunk[1])[argument]), None

        return jax.lax.scan(add_chunk, jnp.zeros_like(like), (rows, chunks))[0]

    # In a loop each, the two fuse better, and can run side by side.
    return total(0, weights, chunks.relations), total(1, x, chunks.senders), None


def _plain_sum(transform: Transform, weights: Array, x: Array, chunks: Edges) -> Array:
    @jax.checkpoint
    def add_chunk(total: Array, chunk: Edges) -> tuple[Array, None]:
        messages = transform(take_rows(weights, chunk.relations), take_rows(x, chunk.senders))
        return add_rows(total, chunk.receivers, _weighted(messages, chunk)), None

    return jax.lax.scan(add_chunk, jnp.zeros_like(x), chunks)[0]


_sum_chunks = with_gradient(_backward, static=1)(_plain_sum)
