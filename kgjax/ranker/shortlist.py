"""Choosing a query's candidates: the best of each model and of the evidence, in turn."""

from typing import NamedTuple

import numpy as np

from kgjax.paths.kernels import kernel


class Shortlist(NamedTuple):
    """A query, and the candidates that were chosen for it."""

    source: int
    relation: int
    candidates: np.ndarray


@kernel
def insert(ids: np.ndarray, values: np.ndarray, item: int, value: float) -> None:
    """Into a descending list, after its equals. The last drops off."""
    place = len(ids) - 1
    while place and values[place - 1] < value:
        ids[place], values[place] = ids[place - 1], values[place - 1]
        place -= 1
    ids[place], values[place] = item, value


@kernel
def keep_best(
    scores: np.ndarray, among: np.ndarray, hidden: np.ndarray, ids: np.ndarray, values: np.ndarray
) -> None:
    """Fills `ids` with the best of `among` that are not `hidden`, and then with -1."""
    ids[:], values[:] = -1, -np.inf
    least = values[-1]
    for item in among:
        if scores[item] > least and not hidden[item]:
            insert(ids, values, item, scores[item])
            least = values[-1]


@kernel
def interleave(lists: np.ndarray, taken: np.ndarray, out: np.ndarray) -> int:
    """Takes from each list in turn until `out` is full, and returns how many it holds.

    `taken` marks those that it holds meanwhile.
    """
    count = 0
    for place in range(lists.shape[1]):
        for item in lists[:, place]:
            if item >= 0 and count < len(out) and not taken[item]:
                out[count], taken[item] = item, 1
                count += 1
    for item in out[:count]:
        taken[item] = 0
    return count
