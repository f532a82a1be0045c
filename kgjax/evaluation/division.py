"""The one division of the validation triples between training and calibration."""

from typing import NamedTuple

import numpy as np

# Each triple gives two queries. Below this, all of validation goes to stopping.
LEAST_CALIBRATING = 50


class Division(NamedTuple):
    """Disjoint triples: `stopping` chooses among weights, and `calibrating` never does."""

    stopping: np.ndarray
    calibrating: np.ndarray


def divide(valid: np.ndarray) -> Division:
    """Random halves, the same in every run and for every seed."""
    half = len(valid) // 2
    size = half if half >= LEAST_CALIBRATING else 0
    calibrates = np.random.RandomState(1).permutation(len(valid)) < size
    return Division(valid[~calibrates], valid[calibrates])
