"""The large matrix products, which follow the `precision` setting on every back end."""

import contextlib
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core.devices import on_cpu
from kgjax.core.gradients import with_gradient

_JAX_NAMES = {"float32": "highest", "bfloat16": "bfloat16"}


def precision(name: str) -> contextlib.AbstractContextManager[None]:
    """Products traced inside take `float32` or `bfloat16` inputs. Their sums are float32."""
    return jax.default_matmul_precision(_JAX_NAMES[name])


def _is_bfloat16() -> bool:
    return bool(jax.config.jax_default_matmul_precision == "bfloat16")


def _einsum(subscripts: str, a: Array, b: Array) -> Array:
    # JAX's own "bfloat16" precision means that only on a TPU, so this casts.
    if _is_bfloat16():
        a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return jnp.einsum(subscripts, a, b, preferred_element_type=jnp.float32)


def _laid_out(x: Array) -> Array:
    """`x`, stored in the order of its axes: XLA cannot fold a transposition across this."""
    return jax.lax.optimization_barrier(x.ravel()).reshape(x.shape)


def _sum_over_rows(wanted: str, *operands: tuple[str, Array]) -> Array:
    """The einsum of two operands, each with its indices, whose summed index is not their last.

    XLA's bfloat16 kernels for CPUs sum over the left operand's last axis only, so the smaller
    operand is transposed to be that one.
    """
    (of_left, left), (of_right, right) = sorted(operands, key=lambda operand: operand[1].size)
    turned = "".join(sorted(of_left, key=lambda i: (i not in wanted, i not in of_right)))
    left = _laid_out(jnp.einsum(f"{of_left}->{turned}", left))
    found = "".join(index for index in dict.fromkeys(turned + of_right) if index in wanted)
    result = _laid_out(_einsum(f"{turned},{of_right}->{found}", left, right))
    return jnp.einsum(f"{found}->{wanted}", result)


def _gradients(subscripts: str, saved: tuple[Array, Array], cotangent: Array) -> Any:
    """Products of the same precision, where automatic differentiation would make them float32."""
    (a, b), (of_a, of_b, of_result) = saved, subscripts.replace("->", ",").split(",")
    d_a = _einsum(f"{of_result},{of_b}->{of_a}", cotangent, b)
    if _is_bfloat16() and on_cpu():
        return d_a, _sum_over_rows(of_b, (of_a, a), (of_result, cotangent))
    return d_a, _einsum(f"{of_result},{of_a}->{of_b}", cotangent, a)


@with_gradient(_gradients, static=1)
def product(subscripts: str, a: Array, b: Array) -> Array:
    """`jnp.einsum` of float32 arrays, in which every index occurs twice or more."""
    return _einsum(subscripts, a, b)


def matmul(a: Array, b: Array, *_: Any, **__: Any) -> Array:
    """(..., i) times (i, o). It also serves as the `dot_general` of a `flax.linen.Dense`."""
    return product("ni,io->no", a.reshape(-1, len(b)), b).reshape(*a.shape[:-1], b.shape[1])
