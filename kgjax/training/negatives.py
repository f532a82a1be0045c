"""Sampling entities as negatives."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax import randomness

_TRIES = 3


def proposal(degrees: np.ndarray, power: float) -> tuple[np.ndarray, np.ndarray]:
    """The distribution in proportion to (degree + 1)^power: its uint32 thresholds and its logs."""
    chances = (degrees + 1.0) ** power
    chances /= chances.sum()
    thresholds = np.minimum(np.cumsum(chances[:-1]) * 2.0**32, 2**32 - 1)
    return thresholds.astype(np.uint32), np.log(chances).astype(np.float32)


def draw(bits: Array, thresholds: Array) -> Array:
    """One entity for each random uint32."""
    return jnp.searchsorted(thresholds, bits, side="right").astype(jnp.int32)


def is_answer(entities: Array, answers: Array, starts: Array, ends: Array, most: int) -> Array:
    """Whether each of (n, m) entities is in its row's sorted answers[start:end], up to `most`."""
    ends = jnp.broadcast_to(ends[:, None], entities.shape)

    def halve(_: int, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = low + (high - low) // 2
        before = (low < high) & (answers.at[middle].get(mode="clip") < entities)
        return jnp.where(before, middle + 1, low), jnp.where(before, high, middle)

    bounds = (jnp.broadcast_to(starts[:, None], entities.shape), ends)
    first, _ = jax.lax.fori_loop(0, most.bit_length(), halve, bounds)
    return (first < ends) & (answers.at[first].get(mode="clip") == entities)


def draw_non_facts(
    key: Array, count: int, thresholds: Array, answers: Array, starts: Array, ends: Array, most: int
) -> tuple[Array, Array]:
    """(n, count) negatives for n queries, and a mask of those that are no training fact.

    A draw that is a fact is repeated a few times, and then left to the mask.
    """

    def redraw(attempt: Array, drawn: tuple[Array, Array]) -> tuple[Array, Array]:
        bits = randomness.grid(randomness.fold(key, attempt), jnp.arange(len(starts)), count)
        entities = jnp.where(drawn[1], drawn[0], draw(bits, thresholds))
        return entities, ~is_answer(entities, answers, starts, ends, most)

    shape = (len(starts), count)
    return jax.lax.fori_loop(
        0, _TRIES, redraw, (jnp.zeros(shape, jnp.int32), jnp.zeros(shape, bool))
    )
