"""The terms that are added to each query's objective."""

import jax
import jax.numpy as jnp
from jax import Array


def n3(*magnitudes: Array) -> Array:
    """Lacroix et al. (2018): the sum of the cubed components of a query's vectors."""
    return jnp.stack([(x**3).sum(1) for x in magnitudes]).sum(0)


def dura(queries: Array, answers: Array) -> Array:
    """Zhang, Cai and Wang (2020): the squared lengths of the two vectors that a score compares.

    Unlike N3, it cannot be dodged by a decoder that rescales its inputs, as batch norm does.
    """
    return (queries**2 + answers**2).sum(1)


def capped(penalty: Array, most: Array) -> Array:
    """`penalty`, with its weight lowered so that it is at most `most`.

    A trilinear score and N3 are both cubic, so where a graph's patterns are faint a fixed weight
    makes all-zero vectors the optimum. Held to a share of the gain over chance, it never does.
    """
    weight = jnp.clip(most / jnp.maximum(penalty, 1e-30), 0, 1)
    return jax.lax.stop_gradient(weight) * penalty
