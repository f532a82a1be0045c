"""Relations that repeat each other, and the held-out triples that they give away."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from kgjax.data.dataset import Dataset

# Two relations overlap when each has this share of its triples, and at least two, in the other.
MIN_SHARE = 0.8


class Overlap(NamedTuple):
    """Two relations that join the same pairs of entities, in any split."""

    first: int
    second: int  # equal to `first` for a symmetric relation
    inverse: bool  # whether they run in opposite directions
    share: float  # of the larger one's triples


def find_overlaps(data: Dataset) -> tuple[list[Overlap], int]:
    """The overlapping relations, and how many held-out triples they let one copy from training.

    Self-loops are left out: they have no direction.
    """
    relations = len(data.relations)
    trained, held_out, sizes = _incidence(data)
    everything = trained + held_out
    together = everything.T @ everything
    # Turning a pair round swaps the two halves of the columns.
    turned = np.roll(np.arange(2 * relations), relations)
    shared = (together + together[turned][:, turned])[:relations].tocoo()
    first, column = shared.coords
    inverse, second = np.divmod(column, relations)
    share = shared.data / np.maximum(sizes[first], sizes[second])
    found = (share >= MIN_SHARE) & (shared.data >= 2) & (first != column)

    ends = np.stack([first[found], column[found]])
    ends = np.hstack([ends, turned[ends]])
    implies = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=together.shape)
    pairs = np.flatnonzero(np.diff(held_out.indptr))
    given_away = (trained[pairs] @ implies).multiply(held_out[pairs]).count_nonzero()

    listed = found & (first <= second)
    columns = (column[listed].tolist() for column in (first, second, inverse == 1, share))
    return sorted(map(Overlap, *columns, strict=True)), int(given_away)


def _incidence(data: Dataset) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray]:
    """Which relations join which pairs, in training and held out; and each relation's size.

    A row is an unordered pair of entities with several triples. Column r is relation r from the
    lower id to the higher, and column r + relations the other way.
    """
    entities, relations = len(data.entities), len(data.relations)
    heads, kinds, tails = np.concatenate([data.train, data.valid, data.test]).T
    keep = heads != tails
    codes = 2 * (kinds + relations * (heads > tails).astype(np.int32))
    codes[len(data.train) :] += 1
    width = 4 * relations
    # One counting sort and many short ones, with no key that could overflow.
    by_pair = sparse.csr_array(
        (
            np.ones(np.count_nonzero(keep), bool),
            (
                np.minimum(heads, tails)[keep],
                (np.maximum(heads, tails).astype(np.int64) * width + codes)[keep],
            ),
        ),
        shape=(entities, entities * width),
    )
    is_first = np.ones(by_pair.nnz + 1, bool)
    higher = by_pair.indices // width
    is_first[1:-1] = higher[1:] != higher[:-1]
    is_first[by_pair.indptr] = True
    several = ~(is_first[:-1] & is_first[1:])
    rows = np.cumsum(is_first[:-1][several]) - 1
    columns, is_held_out = np.divmod(by_pair.indices[several] % width, 2)
    trained, held_out = (
        sparse.csr_array(
            (np.ones(np.count_nonzero(part), np.int32), (rows[part], columns[part])),
            shape=(rows.max(initial=0) + 1, 2 * relations),
        )
        for part in (is_held_out == 0, is_held_out == 1)
    )
    return trained, held_out, np.bincount(kinds[keep], minlength=relations)
