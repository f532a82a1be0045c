"""Following a sequence of steps from one source, with bounded work.

Paths are simple: none visits a node twice. So a path of two steps or more never uses a triple
that joins its own ends, and a training triple is never evidence for itself.
"""

from typing import NamedTuple

import numpy as np

from kgjax.paths import LONGEST_PATH
from kgjax.paths.adjacency import Adjacency, group_range, spread
from kgjax.paths.kernels import kernel

# A step extends at most this many paths, into at most this many; past that, an even sample.
MOST_EXTENDED, MOST_PATHS = 32, 256


class Walk(NamedTuple):
    """One thread's workspace. Level k holds the paths of the first k steps."""

    counts: np.ndarray  # (levels,)
    nodes: np.ndarray  # (levels, paths) where each path ends
    parents: np.ndarray  # (levels, paths) its place in the level before
    probabilities: np.ndarray  # (levels, paths) that a random walk along the steps takes it
    ranges: np.ndarray  # (extended, 3) a parent, and its edges
    places: np.ndarray  # (nodes,) 1 + a node's place among `ends`; all 0 between calls
    ends: np.ndarray  # (paths,) the distinct ends of one level
    paths_to: np.ndarray  # (paths,) each end's number of paths
    probability_of: np.ndarray  # (paths,) their total probability
    is_answer: np.ndarray  # (nodes,) of the query, in training


def new_walk(index: Adjacency) -> Walk:
    """An empty workspace."""
    shape, nodes = (LONGEST_PATH + 1, MOST_PATHS), len(index.signatures)
    return Walk(
        np.zeros(LONGEST_PATH + 1, np.int64),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.float32),
        np.zeros((MOST_EXTENDED, 3), np.int32),
        np.zeros(nodes, np.int32),
        np.zeros(MOST_PATHS, np.int32),
        np.zeros(MOST_PATHS, np.float32),
        np.zeros(MOST_PATHS, np.float32),
        np.zeros(nodes, np.uint8),
    )


@kernel
def begin(walk: Walk, source: int) -> None:
    """Makes `source` the one path of no steps."""
    walk.counts[0], walk.nodes[0, 0], walk.probabilities[0, 0] = 1, source, 1


@kernel
def mark_answers(index: Adjacency, walk: Walk, source: int, relation: int, mark: int) -> None:
    """Sets `is_answer` to `mark` for the query's training answers."""
    start, end = group_range(index, source, relation)
    for edge in range(start, end):
        walk.is_answer[index.members[edge]] = mark


@kernel
def extend(index: Adjacency, walk: Walk, level: int, step: int) -> int:
    """Fills `level` by taking `step` from the level before, and returns its number of paths."""
    source, before = walk.nodes[0, 0], walk.counts[level - 1]
    groups = edges = tried = 0
    for parent in spread(0, before, len(walk.ranges), source):
        start, end = group_range(index, walk.nodes[level - 1, parent], step)
        walk.ranges[groups, 0], walk.ranges[groups, 1], walk.ranges[groups, 2] = parent, start, end
        groups += end > start
        edges += end - start
        tried += 1
    most, count = len(walk.ends), 0
    quota = most if edges <= most else most // groups
    for i in range(groups):
        parent, start, end = walk.ranges[i, 0], walk.ranges[i, 1], walk.ranges[i, 2]
        probability = walk.probabilities[level - 1, parent] * before / (tried * (end - start))
        first = count
        for edge in spread(start, end, quota, source + i):
            node, place, is_new = index.members[edge], parent, True
            for earlier in range(level - 1, -1, -1):
                is_new &= walk.nodes[earlier, place] != node
                place = walk.parents[earlier, place]
            walk.nodes[level, count] = node
            count += is_new
        for path in range(first, count):
            walk.parents[level, path], walk.probabilities[level, path] = parent, probability
    walk.counts[level] = count
    return count


@kernel
def gather_ends(walk: Walk, level: int) -> tuple[int, int]:
    """Fills `ends` and their totals. Returns how many there are, and how many are answers."""
    count = answers = 0
    for path in range(walk.counts[level]):
        node = walk.nodes[level, path]
        if walk.places[node] == 0:
            walk.ends[count], walk.paths_to[count], walk.probability_of[count] = node, 0, 0
            count += 1
            walk.places[node] = count
            answers += walk.is_answer[node]
        walk.paths_to[walk.places[node] - 1] += 1
        walk.probability_of[walk.places[node] - 1] += walk.probabilities[level, path]
    for i in range(count):
        walk.places[walk.ends[i]] = 0
    return count, answers
