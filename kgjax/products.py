"""The large matrix products, which follow the `precision` setting on every back end."""

import contextlib

import jax
import jax.numpy as jnp
from jax import Array

_JAX_NAMES = {"float32": "highest", "bfloat16": "bfloat16"}


def precision(name: str) -> contextlib.AbstractContextManager[None]:
    """Products traced inside take `float32` or `bfloat16` inputs. Their sums are float32."""
    return jax.default_matmul_precision(_JAX_NAMES[name])


def product(subscripts: str, a: Array, b: Array) -> Array:
    """`jnp.einsum`. JAX's own "bfloat16" precision means that only on a TPU, so this casts."""
    if jax.config.jax_default_matmul_precision == "bfloat16":  # type: ignore[attr-defined]
        a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return jnp.einsum(subscripts, a, b, preferred_element_type=jnp.float32)
