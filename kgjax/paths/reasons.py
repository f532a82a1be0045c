"""The strongest paths from a query's source to some candidates."""

from typing import NamedTuple

import numpy as np

from kgjax.paths.adjacency import Adjacency, edge_range, group_range, spread
from kgjax.paths.kernels import int64, kernel
from kgjax.paths.rules import MOST_EDGES, MOST_PEERS, PSEUDO_COUNT, Rules, advance
from kgjax.paths.walks import Walk, begin, new_walk


class Reason(NamedTuple):
    """A path, and the counts of its rule."""

    nodes: tuple[int, ...]
    steps: tuple[int, ...]  # one fewer than the nodes
    support: int  # the cases in which the rule is right
    reached: int  # all those in which it applies
    fixed: int = -1  # the inner node that the rule holds fixed, if it has one

    @property
    def confidence(self) -> float:
        """As `Rules.confidence`."""
        return self.support / (self.reached + PSEUDO_COUNT)

    def reversed(self, index: Adjacency) -> Reason:
        """The same path, from its other end."""
        steps = tuple(index.inverses[list(self.steps[::-1])].tolist())
        return self._replace(nodes=self.nodes[::-1], steps=steps)


@kernel
def _trace(
    index: Adjacency, rules: Rules, walk: Walk, source: int, relation: int, out: np.ndarray
) -> None:
    """For each target, marked in `walk.places`, and each rule: the nodes of one path."""
    first, last = rules.starts[relation], rules.starts[relation + 1]
    begin(walk, source)
    rule = advance(index, rules, walk, first, last)
    while rule < last:
        length = rules.lengths[rule]
        for path in range(walk.counts[length] if rules.support[rule] else 0):
            target, place = walk.places[walk.nodes[length, path]] - 1, path
            for level in range(length if target >= 0 else -1, -1, -1):
                out[target, rule - first, level] = walk.nodes[level, place]
                place = walk.parents[level, place]
        rule = advance(index, rules, walk, rule + 1, last)


@kernel
def _best_fixed(index: Adjacency, source: int, relation: int, target: int) -> tuple[int, ...]:
    """The source's edge whose peers most often have this answer: its twin, their votes, their
    number, and one of them."""
    best, found = 0.0, (0, 0, 0, 0)
    first, last = edge_range(index, source, False)
    for edge in spread(first, last, MOST_EDGES, relation):
        group, fixed = int64(index.twins[edge]), index.members[edge]
        votes = voters = witness = 0
        for place in spread(index.starts[group], index.starts[group + 1], MOST_PEERS, source):
            peer = int64(index.members[place])
            start, end = group_range(index, peer, relation)
            if end > start and peer != source and peer != fixed and peer != target:
                voters += 1
                answer = start + np.searchsorted(index.members[start:end], target)
                if answer < end and index.members[answer] == target:
                    votes, witness = votes + 1, peer
        is_simple = fixed != source and fixed != target and source != target
        if is_simple and votes / (voters + PSEUDO_COUNT) > best:
            best, found = votes / (voters + PSEUDO_COUNT), (group, votes, voters, witness)
    return found


class Tracer:
    """Finds reasons on one graph, from one thread."""

    def __init__(self, index: Adjacency) -> None:
        self._index, self._walk = index, new_walk(index)

    def by_rules(
        self, rules: Rules, source: int, relation: int, targets: np.ndarray
    ) -> list[list[Reason]]:
        """For each of the distinct `targets`, a path for every rule that reaches it."""
        first, last = rules.starts[relation : relation + 2]
        out = np.full((len(targets), last - first, rules.paths.shape[1] + 1), -1, np.int32)
        self._walk.places[targets] = 1 + np.arange(len(targets))
        _trace(self._index, rules, self._walk, source, relation, out)
        self._walk.places[targets] = 0
        reasons: list[list[Reason]] = [[] for _ in targets]
        for target, rule in np.argwhere(out[..., 0] >= 0).tolist():
            length = rules.lengths[first + rule]
            nodes, steps = out[target, rule, : length + 1], rules.paths[first + rule, :length]
            counts = int(rules.support[first + rule]), int(rules.reached[first + rule])
            reasons[target].append(Reason(tuple(nodes.tolist()), tuple(steps.tolist()), *counts))
        return reasons

    def by_peers(self, source: int, relation: int, target: int) -> list[Reason]:
        """The best rule with a fixed entity, if there is one, seen from each end."""
        inverse = int(self._index.inverses[relation])
        mirrored = [x.reversed(self._index) for x in self._fixed(target, inverse, source)]
        return self._fixed(source, relation, target) + mirrored

    def _fixed(self, source: int, relation: int, target: int) -> list[Reason]:
        index = self._index
        group, votes, voters, peer = _best_fixed(index, source, relation, target)
        fixed, step = int(index.owners[group]), int(index.steps[group])
        steps = int(index.inverses[step]), step, relation
        reason = Reason((source, fixed, peer, target), steps, votes, voters, fixed)
        return [reason] if votes else []
