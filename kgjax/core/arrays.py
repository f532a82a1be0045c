"""Padding arrays, and reading and writing the rows of a table, which may be sharded."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

# Ids from here up are padding: beyond every table, and still so after subtracting an offset.
NO_ROW = 2**30


def round_up(size: int, multiple: int) -> int:
    """The least multiple that is at least `size`."""
    return -(-size // multiple) * multiple


def pad_rows(x: Any, size: int, axis: int = 0) -> Any:
    """`x` with zeros appended along `axis` up to `size`."""
    if x.shape[axis] == size:
        return x
    if isinstance(x, np.ndarray):  # `np.pad` would take a twentieth of a single query's time.
        padded = np.zeros((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)
        padded[*map(slice, x.shape)] = x
        return padded
    return jnp.pad(x, [(0, size - x.shape[axis] if i == axis else 0) for i in range(x.ndim)])


def local_shard(x: Array, axis_name: str | None, groups: int = 1) -> Array:
    """This device's equal slice of each of `groups` equal runs of rows, padded with zeros."""
    runs = pad_rows(x, round_up(len(x), groups)).reshape(groups, -1, *x.shape[1:])
    if axis_name is not None and (count := jax.lax.axis_size(axis_name)) > 1:
        size = round_up(runs.shape[1], count) // count
        start = jax.lax.axis_index(axis_name) * size
        runs = jax.lax.dynamic_slice_in_dim(pad_rows(runs, size * count, 1), start, size, 1)
    return runs.reshape(-1, *x.shape[1:])


def take_rows(table: Array, rows: Array) -> Array:
    """table[rows] for `rows` that are all in the table, with no check of them."""
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def add_rows(table: Array, rows: Array, values: Array) -> Array:
    """`table` with `values` added to its `rows`, which may repeat and are not checked."""
    return table.at[rows].add(values, mode="promise_in_bounds", wrap_negative_indices=False)


@jax.custom_vjp
def take_each(table: Array, rows: tuple[Array | None, ...]) -> Any:
    """`take_rows` for each of `rows`. The gradients are added into one table, not one each."""
    return jax.tree.map(lambda x: take_rows(table, x), rows)


def _add_each(saved: tuple[Array, tuple[Array, ...]], cotangents: Any) -> tuple[Array, None]:
    total = jnp.zeros_like(saved[0])
    for rows, values in zip(*map(jax.tree.leaves, (saved[1], cotangents)), strict=True):
        total = add_rows(total, rows, values)
    return total, None


take_each.defvjp(lambda table, rows: (take_each(table, rows), (table, rows)), _add_each)


def _local(table: Array, rows: Array, sharded_over: str | None) -> Array:
    if sharded_over is None:
        return rows
    local = rows - jax.lax.axis_index(sharded_over) * len(table)
    # A negative index would wrap round, so other devices' rows go past the end.
    return jnp.where(local < 0, NO_ROW, local)


def gather_rows(table: Array, rows: Array | None, sharded_over: str | None = None) -> Array:
    """table[rows], with zeros for padding. No `rows` means all, of a table that is not sharded."""
    if rows is None:
        return table
    values = table.at[_local(table, rows, sharded_over)].get(mode="fill", fill_value=0)
    return values if sharded_over is None else jax.lax.psum(values, sharded_over)


def update_rows(
    table: Array, rows: Array | None, values: Array, sharded_over: str | None = None
) -> Array:
    """`table` with its distinct `rows` replaced by `values`; padding is dropped."""
    if rows is None:
        return values
    return table.at[_local(table, rows, sharded_over)].set(values, mode="drop")
