"""The held-out triples that a given split gives away through their mirror images in training."""

import numpy as np

from kgjax.core.pairs import Pairs
from kgjax.data.dataset import Dataset
from kgjax.data.mirrors import Overlap, overlaps
from kgjax.graph.answers import contains
from kgjax.graph.queries import from_queries

# An overlap is reported from this share, which is above the one at which kgjax's own splits keep
# mirror images together.
MIN_SHARE = 0.8


def find_overlaps(data: Dataset) -> tuple[list[Overlap], int]:
    """The overlapping relations, and how many held-out triples they let one copy from training."""
    count, held_out = len(data.relations), np.concatenate([data.valid, data.test])
    found = overlaps(np.concatenate([data.train, held_out]), count, MIN_SHARE)
    if not found:
        return found, 0
    first, second, inverse = np.array([x[:3] for x in found]).T
    twins = Pairs(
        np.r_[first, second], np.r_[second, first] + count * np.tile(inverse, 2), (count, 2 * count)
    )
    held_out = held_out[held_out[:, 0] != held_out[:, 2]]
    owners, directed = twins.expand(held_out[:, 1])
    images = np.stack([held_out[owners, 0], directed, held_out[owners, 2]], 1)
    is_copied = contains(data.train, from_queries(images, count))
    return found, len(np.unique(owners[is_copied]))
