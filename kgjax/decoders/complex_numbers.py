"""Vectors of complex numbers, stored as their real parts followed by their imaginary parts."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array

from kgjax.core.settings import conflict
from kgjax.decoders.base import root

if TYPE_CHECKING:
    from kgjax.config import Config


def multiply(a: Array, b: Array, conjugate_a: bool = False) -> Array:
    """The elementwise product."""
    (a_re, a_im), (b_re, b_im) = jnp.split(a, 2, -1), jnp.split(b, 2, -1)
    a_im = -a_im if conjugate_a else a_im
    return jnp.concatenate([a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re], -1)


def moduli(a: Array) -> Array:
    """The absolute values: half as many numbers."""
    real, imaginary = jnp.split(a, 2, -1)
    return root(real**2 + imaginary**2)


def require_even_dim(config: Config) -> None:
    """Refuse a dimension that cannot be halved."""
    if config.dim % 2:
        raise conflict(
            f"decoder={config.decoder} pairs real and imaginary parts, so dim must be even, "
            f"not {config.dim}",
            {"dim": config.dim + 1},
        )
