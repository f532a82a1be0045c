"""Which sequences of steps are worth counting: those that often join a relation's two ends.

Random walks start from both ends of some training triples. Where two meet, they make a path.
"""

from typing import NamedTuple

import numpy as np

from kgjax.core.pairs import expand_ranges
from kgjax.paths.adjacency import Adjacency
from kgjax.paths.walks import MOST_PATHS

_MOST_MEETINGS = 4


class _Walks(NamedTuple):
    """Distinct walks of one length, sorted by `keys`."""

    keys: np.ndarray  # (n,) the triple, and the node reached
    nodes: np.ndarray  # (n, length + 1)
    steps: np.ndarray  # (n, length)
    log_probabilities: np.ndarray  # (n, 2) of following these steps to here, and back


def _hashed(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row."""
    factors = np.random.RandomState(0).randint(2**62, size=rows.shape[1], dtype=np.int64) | 1
    return np.asarray((rows + np.int64(1)) @ factors)


def _walks(
    index: Adjacency, origins: np.ndarray, longest: int, count: int, rng: np.random.Generator
) -> list[_Walks]:
    """Of each length from 0. A walk picks one of its node's groups, and then a member."""
    triples = np.arange(len(origins))
    nodes, steps = origins[:, None], np.zeros((len(origins), 0), np.int32)
    found = [_Walks(triples << 32 | origins, nodes, steps, np.zeros((len(origins), 2), "f4"))]
    for _ in range(longest):
        last = found[-1]
        triples = last.keys >> 32
        tries = -(-count // np.bincount(triples)[triples])
        parents = np.repeat(np.arange(len(triples)), tries)
        here = last.nodes[parents, -1]
        groups = rng.integers(index.first_groups[here], index.first_groups[here + 1])
        edges = rng.integers(index.starts[groups], index.starts[groups + 1])
        _, chosen = np.unique(parents << 32 | edges, return_index=True)
        there = index.members[edges[chosen]]
        keys = triples[parents[chosen]] << 32 | there
        is_new = (last.nodes[parents[chosen]] != there[:, None]).all(1)
        order = np.flatnonzero(is_new)[np.argsort(keys[is_new], kind="stable")]
        parents, groups, edges = (x[chosen[order]] for x in (parents, groups, edges))
        both = np.stack([groups, index.twins[edges]], 1)
        sizes = index.starts[both + 1] - index.starts[both]
        found.append(
            _Walks(
                keys[order],
                np.column_stack([last.nodes[parents], there[order]]),
                np.column_stack([last.steps[parents], index.steps[groups]]),
                last.log_probabilities[parents] - np.log(sizes, dtype="f4"),
            )
        )
    return found


def discover(
    index: Adjacency, triples: np.ndarray, longest: int, walks: int, most: int, most_work: float
) -> tuple[np.ndarray, np.ndarray]:
    """The best paths from head to tail of one relation's `triples`, and from tail to head.

    Each is up to `most` rows of `longest` steps, padded with -1. A path's merit sums, over the
    triples that it joins, the root of the probability that following it arrives at the other end.
    Each list stops where its paths are likely to reach `most_work` entities from a source.
    """
    rng = np.random.default_rng(triples[0, 1])
    outward = _walks(index, triples[:, 0], -(-longest // 2), walks, rng)
    inward = _walks(index, triples[:, 2], longest // 2, walks, rng)
    paths, merits, works = [], [], []
    for length in range(1, longest + 1):
        out, back = outward[-(-length // 2)], inward[length // 2]
        starts, ends = (np.searchsorted(back.keys, out.keys, side) for side in ("left", "right"))
        left, right = expand_ranges(starts, np.minimum(ends, starts + _MOST_MEETINGS))
        simple = (out.nodes[left, :-1, None] != back.nodes[right, None, :-1]).all((1, 2))
        left, right = left[simple], right[simple]
        steps = np.hstack([out.steps[left], index.inverses[back.steps[right, ::-1]]])
        hashes = _hashed(steps)
        _, once = np.unique(hashes + (out.keys[left] >> 32), return_index=True)
        _, first, path, support = np.unique(hashes[once], True, True, True)
        logs = out.log_probabilities[left[once]] + back.log_probabilities[right[once], ::-1]
        merit = np.stack([np.bincount(path, x, len(first)) for x in np.exp(logs / 2).T], 1)
        # A path that arrives with a small probability reaches many other entities too.
        ends = np.minimum(np.exp(-logs), MOST_PATHS).T
        work = np.stack([np.bincount(path, x, len(first)) / support for x in ends], 1)
        kept = (support > 1) | (length <= 2)
        steps = steps[once[first[kept]]]
        both = np.stack([steps, index.inverses[steps[:, ::-1]]])
        paths.append(np.pad(both, [(0, 0), (0, 0), (0, longest - length)], constant_values=-1))
        # Short paths cost little to follow.
        merits.append(merit[kept] * (2 if length <= 2 else 1))
        works.append(work[kept] * np.sqrt(support[kept, None] / len(triples)))
    found, order = np.concatenate(paths, 1), np.argsort(-np.concatenate(merits), 0, kind="stable")
    work = np.take_along_axis(np.concatenate(works), order[:most], 0)
    forward, backward = (work.cumsum(0) - work < most_work).sum(0)
    return found[0, order[:forward, 0]], found[1, order[:backward, 1]]
