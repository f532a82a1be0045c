"""Sets of integer pairs, and loop-free ways to walk their rows."""

import itertools
from collections.abc import Iterator

import numpy as np


class Pairs:
    """The distinct (row, column) pairs of a sparse table, sorted, with how often each was given.

    A look-up is always a binary search, whereas SciPy's may scan a hub's whole row.
    """

    def __init__(self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> None:
        self._width = max(shape[1], 1)
        self._keys, counts = np.unique(self._key(rows, columns), return_counts=True)
        self.counts = counts.astype(np.int32)
        self.rows = (self._keys // self._width).astype(np.int32)
        self.columns = (self._keys % self._width).astype(np.int32)
        self.lengths = np.bincount(self.rows, minlength=shape[0])
        self.starts = np.cumsum(self.lengths) - self.lengths

    def find(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The position of each pair, or -1."""
        if not len(self._keys):
            return np.full(len(rows), -1)
        keys = self._key(rows, columns)
        positions = np.minimum(self._search(keys), len(self._keys) - 1)
        return np.where(self._keys[positions] == keys, positions, -1)

    def count(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """How often each pair was given."""
        if not len(self._keys):
            return np.zeros(len(rows), np.int32)
        positions = self.find(rows, columns)
        return np.where(positions >= 0, self.counts[positions], 0)

    def count_up_to(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """How many of each row's columns are at most the given one."""
        counts: np.ndarray = self._search(self._key(rows, columns) + 1) - self.starts[rows]
        return counts

    def expand(
        self, rows: np.ndarray, limit: int | np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first `limit` columns of each of `rows`, as (index into `rows`, column)."""
        lengths = self.lengths[rows] if limit is None else np.minimum(self.lengths[rows], limit)
        starts = self.starts[rows]
        owners, positions = expand_ranges(starts, starts + lengths)
        return owners, self.columns[positions]

    def _search(self, keys: np.ndarray) -> np.ndarray:
        # Searching in order stays in the cache, which repays the sort.
        order = np.argsort(keys)
        positions = np.empty_like(order)
        positions[order] = np.searchsorted(self._keys, keys[order])
        return positions

    def _key(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        keys: np.ndarray = rows.astype(np.int64) * self._width + columns
        return keys


def linked_pairs(triples: np.ndarray, entities: int) -> Pairs:
    """The entities that triples join, either way round, with the number that join each two."""
    ends = triples[:, ::2]
    return Pairs(ends.ravel(), ends[:, ::-1].ravel(), (entities, entities))


def places(groups: np.ndarray) -> np.ndarray:
    """Each item's place within its run of equal `groups`: [4, 4, 7, 7, 7] -> [0, 1, 0, 1, 2]."""
    positions = np.arange(len(groups))
    is_first = np.diff(groups, prepend=-1) != 0
    within: np.ndarray = positions - np.maximum.accumulate(positions * is_first)
    return within


def blocks(costs: np.ndarray, budget: int = 1 << 20) -> Iterator[np.ndarray]:
    """Cuts the indices of `costs` into runs that cost about `budget` each, to bound memory."""
    cuts = np.flatnonzero(np.diff(np.cumsum(costs) // budget)) + 1
    for start, stop in itertools.pairwise([0, *cuts, len(costs)]):
        yield np.arange(start, stop)


def expand_ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every position in each range [start, end): the range's index, and the position."""
    lengths = ends - starts
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(lengths) + lengths)[owners]


def distinct(keys: np.ndarray) -> np.ndarray:
    """Sorted, without repeats. Many times faster than `np.unique`, which hashes."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]
