"""Sums by id, for kernels. They can be listed and cleared in the time of the ids in use."""

from typing import NamedTuple

import numpy as np

from kgjax.paths.kernels import inlined, kernel


class Tally(NamedTuple):
    """A sum for every id, and a list of those that are not zero."""

    sums: np.ndarray  # (ids,)
    ids: np.ndarray  # (ids + 2,) how many are in use, and then those


def new_tally(size: int) -> Tally:
    """An empty tally."""
    return Tally(np.zeros(size, np.float32), np.zeros(size + 2, np.int32))


@kernel
def add(tally: Tally, item: int, amount: float) -> None:
    """Adds a positive `amount`."""
    tally.ids[tally.ids[0] + 1] = item
    tally.ids[0] += tally.sums[item] == 0
    tally.sums[item] += amount


@inlined
def in_use(tally: Tally) -> np.ndarray:
    """The ids whose sums are not zero."""
    return tally.ids[1 : tally.ids[0] + 1]


@kernel
def clear(tally: Tally) -> None:
    """Empties the tally."""
    for item in in_use(tally):
        tally.sums[item] = 0
    tally.ids[0] = 0
