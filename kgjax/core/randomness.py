"""Random numbers as a hash of (key, index).

A draw depends on what it is for, such as an entity's id or an example's place in the batch, and
never on the device or on the shape of the array it lands in. It also costs a few integer
operations per element, where `jax.random`'s bits would dominate a step on CPU.
"""

import zlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

_GOLDEN = np.uint32(0x9E3779B9)
_SHUFFLE_ROUNDS = 24


def mix(x: Any) -> Any:
    """MurmurHash3's finaliser: a bijection of uint32 in which every bit affects every other."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def fold(key: ArrayLike, *words: ArrayLike | str) -> Array:
    """Random uint32s, usable as new keys, from `key` and numbers or names. Shapes broadcast."""
    bits = jnp.asarray(key).astype(jnp.uint32)
    for word in words:
        number = np.uint32(zlib.crc32(word.encode())) if isinstance(word, str) else word
        bits = mix(jnp.add(*jnp.broadcast_arrays(mix(bits + _GOLDEN), _spread(number))))
    return bits


def _spread(number: ArrayLike) -> Array:
    return jnp.asarray(number).astype(jnp.uint32) * _GOLDEN


def grid(key: Array, rows: Array, width: int) -> Array:
    """Random uint32s of shape (*rows.shape, width); equal rows get equal bits."""
    row_keys = fold(key, rows)[..., None]
    return mix(row_keys + jnp.broadcast_to(_spread(jnp.arange(width)), (*rows.shape, width)))


def uniform(bits: Array) -> Array:
    """Floats strictly between 0 and 1."""
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23


def normal(bits: Array) -> Array:
    """Standard normal floats."""
    return 2.0**0.5 * jax.lax.erf_inv(2 * uniform(bits) - 1)


def below(bits: Any, bound: Any) -> Any:
    """Integers from 0 to bound - 1. Host arrays stay on the host."""
    bound = np.uint32(bound) if isinstance(bound, int) else bound.astype(np.uint32)
    return (bits % bound).astype(np.int32)


def shuffled(key: Array, positions: Array, size: int | Array) -> Array:
    """The items at `positions` of a random permutation of range(size), which is never built.

    This is the swap-or-not shuffle (Hoang, Morris and Rogaway, 2012).
    """

    def swap_or_not(index: Array, x: Array) -> Array:
        round_key = fold(key, index)
        partner = below(round_key, size) - x
        partner = jnp.where(partner < 0, partner + size, partner)
        swap = mix(round_key ^ jnp.maximum(x, partner).astype(jnp.uint32)) >> 31
        return jnp.where(swap == 1, partner, x)

    return jax.lax.fori_loop(0, _SHUFFLE_ROUNDS, swap_or_not, positions)
