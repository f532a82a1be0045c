"""A check of a user's encoder for a mistake that would otherwise only lower its accuracy."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.core.devices import in_32_bits
from kgjax.errors import KgjaxError
from kgjax.graph.edges import Edges
from kgjax.model import forward, transfer
from kgjax.model.network import Network, View

_ROWS = 5


@in_32_bits
def check_encoder(network: Network) -> None:
    """Refuses an encoder whose result for an entity depends on which row that entity is in.

    A step gives it only the entities that the step needs, so row i is seldom entity i.
    """
    if network.encoder.is_builtin() or not network.encoder.encodes():
        return
    count, random = min(_ROWS, network.sizes.entities), np.random.default_rng(0)
    shapes = transfer.shapes(network)
    entity = jax.tree.map(lambda x: x.update(shape=(count, *x.shape[1:])), shapes.entity)
    weights = jax.tree.map(
        lambda x: random.uniform(0.01, 0.2, x.shape).astype(x.dtype),
        shapes._replace(entity=entity, memory=None),
    )
    rows = np.arange(count, dtype=np.int32)
    in_order, turned = (
        np.asarray(_by_entity(network, weights, x)) for x in (rows, np.roll(rows, 1))
    )
    if not np.allclose(in_order, turned, rtol=1e-3, atol=1e-4, equal_nan=True):
        raise KgjaxError(
            f"The encoder {type(network.encoder).__name__} takes row i to be entity i, but a step "
            "gives it only some entities. Override encode(entities, relations, ids, edges, "
            "context), and look an entity's own data up by ids."
        )


@functools.partial(jax.jit, static_argnums=0)
@forward.precise
def _by_entity(network: Network, weights: Any, ids: Array) -> Array:
    """The first entities' vectors, when they lie in the order `ids` and form a chain."""
    row_of, edges = jnp.argsort(ids), None
    if network.subgraph:
        ones = jnp.ones(len(ids) - 1)
        edges = Edges(row_of[:-1], row_of[1:], jnp.zeros_like(row_of[1:]), ones)
    weights = weights._replace(entity=jax.tree.map(lambda x: x[ids], weights.entity))
    vectors, _ = network.bind(weights.variables).encode(weights, View(ids, edges), None)
    return jnp.asarray(vectors.entity.vector[row_of])
