"""The one division of the validation triples, between fitting a model and judging it."""

from typing import NamedTuple

import numpy as np

# Each triple gives two queries. Below this, all of validation goes to stopping.
LEAST_CALIBRATING = 50


class Division(NamedTuple):
    """Disjoint triples: `stopping` chooses weights and fits the re-ranker; `calibrating` judges."""

    stopping: np.ndarray
    calibrating: np.ndarray


def calibrates(count: int) -> np.ndarray:
    """Marks a random half of `count` triples, the same in every run and for every seed."""
    size = count // 2 if count // 2 >= LEAST_CALIBRATING else 0
    return np.random.RandomState(1).permutation(count) < size


def divide(valid: np.ndarray) -> Division:
    """The two halves."""
    return Division(valid[~calibrates(len(valid))], valid[calibrates(len(valid))])


def fixed_sample(count: int, size: int, seed: int = 0) -> np.ndarray:
    """Up to `size` ascending indices below `count`, the same in every run."""
    return np.sort(np.random.RandomState(seed).permutation(count)[:size])
