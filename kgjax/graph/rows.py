"""Fixed-shape sets of ids: the distinct table rows that a batch names."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from kgjax.core.arrays import NO_ROW


class RowSet(NamedTuple):
    """Distinct ids in ascending order, then padding. No `ids` stands for every row."""

    ids: Array | None

    def find(self, ids: Array) -> Array:
        """The positions of `ids`, which are all in the set."""
        return ids if self.ids is None else jnp.searchsorted(self.ids, ids).astype(jnp.int32)

    def listed(self, size: int) -> Array:
        """The ids, spelled out for a table of `size` rows."""
        return jnp.arange(size) if self.ids is None else self.ids


def unique_rows(size: int, *ids: Array) -> RowSet:
    """The set of `ids` in a table of `size` rows; the whole table, if it is no larger."""
    flat = jnp.concatenate([part.ravel() for part in ids])
    if len(flat) >= size:
        return RowSet(None)
    # Two sorts of bare values are several times faster on CPU than `jnp.unique`'s one with indices.
    flat = jnp.sort(flat)
    repeated = jnp.concatenate([jnp.zeros(1, bool), flat[1:] == flat[:-1]])
    return RowSet(jnp.sort(jnp.where(repeated, NO_ROW, flat)))
