"""Samplers of the triples that an R-GCN sees in one step. Each returns triple ids."""

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core import randomness


def uniform(key: Array, num_triples: int, size: int) -> Array:
    """`size` distinct triples, or all if there are no more."""
    if size >= num_triples:
        return jnp.arange(num_triples)
    return randomness.shuffled(key, jnp.arange(size), num_triples)


def local(key: Array, entities: Array, offsets: Array, incident: Array, size: int) -> Array:
    """`size` triples drawn with replacement, around each of `entities` in turn.

    The triples that touch entity e are incident[offsets[e]:offsets[e + 1]]. An entity that has
    none takes no turn, and at least one must have some. If there are fewer draws than entities,
    the turns are in random order.
    """
    draws = jnp.arange(size)
    is_linked = offsets[entities + 1] > offsets[entities]
    turns = draws % is_linked.sum()
    if size < len(entities):
        turns = randomness.shuffled(randomness.fold(key, "turns"), turns, is_linked.sum())
    centres = entities[jnp.flatnonzero(is_linked, size=len(entities))[turns]]
    starts = offsets[centres]
    degrees = offsets[centres + 1] - starts
    picks = starts + randomness.below(randomness.fold(key, draws), degrees)
    return incident.at[picks].get(mode="clip")


def breadth_first_entities(key: Array, triples: Array, num_entities: int, count: int) -> Array:
    """GCN-VAE section 3.2: a mask of up to `count` entities, reached level by level from a random
    root, with a jump to a new root whenever a component ends."""
    heads, _, tails = triples.T
    nothing = jnp.zeros(num_entities, bool)
    linked = nothing.at[heads].set(True).at[tails].set(True)
    order = randomness.shuffled(key, jnp.arange(num_entities), num_entities)
    goal = jnp.minimum(count, linked.sum())

    def add_level(visited: Array) -> Array:
        level = nothing.at[heads].max(visited[tails]).at[tails].max(visited[heads]) & ~visited
        room = jnp.where(level.any(), goal - visited.sum(), 1)
        offered = jnp.where(level.any(), level, linked & ~visited)[order]
        return visited.at[order].max(offered & (jnp.cumsum(offered) <= room))

    return jax.lax.while_loop(lambda visited: visited.sum() < goal, add_level, nothing)


def breadth_first(
    key: Array, triples: Array, num_entities: int, count: int, size: int
) -> tuple[Array, Array]:
    """Up to `size` of the triples among `count` breadth-first entities, in random order, and a
    mask that is false for the padding after them."""
    visited = breadth_first_entities(key, triples, num_entities, count)
    order = randomness.shuffled(
        randomness.fold(key, "order"), jnp.arange(len(triples)), len(triples)
    )
    inside = (visited[triples[:, 0]] & visited[triples[:, 2]])[order]
    size = min(size, len(triples))
    return order[jnp.nonzero(inside, size=size)[0]], jnp.arange(size) < inside.sum()
