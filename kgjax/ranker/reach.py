"""Evidence that spreads out from a query's source, and so can also find candidates.

Each function adds to the rows of `Reached.table` of the entities that it reaches.
"""

from typing import NamedTuple

import numpy as np

from kgjax.paths.adjacency import Graph, edge_range, group_range, spread
from kgjax.paths.kernels import inlined, kernel, whole
from kgjax.paths.rules import DOUBT, Rules, advance
from kgjax.paths.walks import Walk, begin, gather_ends
from kgjax.ranker.ease import Alike

PATH_COLUMNS = (
    *("best", "second", "third", "sum", "repeated"),
    *("own_best", "own_sum", "walk_best", "walk_sum", "two_steps", "three_steps", "longer"),
)
FIXED_COLUMNS = ("best", "second", "third", "sum", "lift", "alike_best", "alike_sum")
LINEAR_COLUMNS = ("sum", "source", "answers", "pair")
DIRECT, PATHS = 0, 1
TEXT_PATHS = PATHS + len(PATH_COLUMNS)
FIXED = TEXT_PATHS + len(PATH_COLUMNS)
TEXT_FIXED = FIXED + len(FIXED_COLUMNS)
LINEAR = TEXT_FIXED + len(FIXED_COLUMNS)
WIDTH = LINEAR + len(LINEAR_COLUMNS)

# The most of the source's edges, of the peers that share one, and of a peer's answers.
MOST_EDGES, MOST_PEERS, _MOST_ANSWERS = 48, 96, 24
_MOST_WEIGHED = 256


class Tally(NamedTuple):
    """Sums by id, which can be listed and cleared in the time of the ids in use."""

    sums: np.ndarray  # (ids,)
    ids: np.ndarray  # (ids + 1,) how many are in use, and then those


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
def listed(tally: Tally) -> np.ndarray:
    """The ids in use."""
    return tally.ids[1 : tally.ids[0] + 1]


@kernel
def clear(tally: Tally) -> None:
    """Empties the tally."""
    for item in listed(tally):
        tally.sums[item] = 0
    tally.ids[0] = 0


class Reached(NamedTuple):
    """One thread's workspace."""

    table: np.ndarray  # (entities, WIDTH)
    strength: Tally  # of all the evidence for each entity that has a row in use
    votes: Tally
    peers: Tally


def new_reached(graph: Graph) -> Reached:
    """An empty workspace."""
    tallies = (new_tally(graph.entities) for _ in range(3))
    return Reached(np.zeros((graph.entities, WIDTH), np.float32), *tallies)


@kernel
def note(row: np.ndarray, first: int, confidence: float) -> None:
    """Keeps the three best confidences, and their sum, in four columns."""
    row[first + 2] = max(row[first + 2], min(row[first + 1], confidence))
    row[first + 1] = max(row[first + 1], min(row[first], confidence))
    row[first] = max(row[first], confidence)
    row[first + 3] += confidence


@kernel
def follow_paths(
    graph: Graph, rules: Rules, walk: Walk, reached: Reached, source: int, relation: int
) -> None:
    """Path rules. A rule's `own` confidence also counts how it fares on this source's answers."""
    last = rules.starts[relation + 1]
    begin(walk, source)
    rule = advance(graph, rules, walk, rules.starts[relation], last)
    while rule < last:
        if rules.support[rule]:
            length = whole(rules.lengths[rule])
            confidence = rules.support[rule] / (rules.reached[rule] + DOUBT)
            ends, answers = gather_ends(walk, length)
            own = (answers + DOUBT * confidence) / (ends + DOUBT)
            first = TEXT_PATHS if rules.has_text[rule] else PATHS
            for i in range(ends):
                row, paths = reached.table[walk.ends[i]], walk.totals[i, 0]
                walked = rules.accuracy[rule] * walk.totals[i, 1]
                if length == 1 and first == PATHS:
                    row[DIRECT] = max(row[DIRECT], confidence)
                    add(reached.strength, walk.ends[i], 1e-9)
                    continue
                add(reached.strength, walk.ends[i], confidence * confidence + walked * walked)
                note(row, first, confidence)
                row[first + 4] += confidence * (np.sqrt(paths) - 1)
                row[first + 5] = max(row[first + 5], own)
                row[first + 6] += own * own
                row[first + 7] = max(row[first + 7], walked)
                row[first + 8] += walked
                by_length = first + 9 + min(max(length - 2, 0), 2)
                row[by_length] += confidence * confidence
        rule = advance(graph, rules, walk, rule + 1, last)


@kernel
def poll(graph: Graph, reached: Reached, source: int, relation: int, group: int) -> int:
    """Fills `votes` with the answers of the source's peers in `group`; returns how many voted."""
    voters, size = 0, graph.starts[group + 1] - graph.starts[group]
    for place in spread(graph.starts[group], graph.starts[group + 1], MOST_PEERS, source):
        peer = graph.members[place]
        start, end = group_range(graph, peer, relation)
        if peer != source and end > start:
            voters += 1
            add(reached.peers, peer, size**-0.5)
            for edge in spread(start, end, _MOST_ANSWERS, peer):
                add(reached.votes, graph.members[edge], 1.0)
    return voters


@kernel
def follow_peers(graph: Graph, reached: Reached, source: int, relation: int, of_text: bool) -> None:
    """Rules with a fixed entity: whoever has this edge of the source's tends to have that answer.

    Peers that share many of the source's edges, and rare ones, are `alike` and vote again.
    """
    first = TEXT_FIXED if of_text else FIXED
    start, end = edge_range(graph, source, of_text)
    for edge in spread(start, end, MOST_EDGES, relation):
        group = graph.twins[edge]
        voters = poll(graph, reached, source, relation, group)
        for answer in listed(reached.votes):
            if answer != graph.owners[group]:
                votes = reached.votes.sums[answer]
                confidence = votes / (voters + DOUBT)
                add(reached.strength, answer, confidence * confidence)
                note(reached.table[answer], first, confidence)
                reached.table[answer, first + 4] += confidence * confidence
        clear(reached.votes)
    for peer in listed(reached.peers):
        peer_start, peer_end = edge_range(graph, peer, of_text)
        alike = reached.peers.sums[peer] ** 2 / np.sqrt((end - start) * (peer_end - peer_start))
        answers_start, answers_end = group_range(graph, peer, relation)
        for edge in spread(answers_start, answers_end, _MOST_ANSWERS, peer):
            add(reached.strength, graph.members[edge], 1e-9)
            row = reached.table[graph.members[edge]]
            row[first + 5] = max(row[first + 5], alike)
            row[first + 6] += alike
    clear(reached.peers)


@inlined
def _weigh(reached: Reached, entity: int, column: int, weight: float) -> None:
    add(reached.strength, entity, 1e-9)
    reached.table[entity, LINEAR + column] += weight
    reached.table[entity, LINEAR] += weight


@kernel
def follow_weights(
    graph: Graph, alike: Alike, transposed: Alike, reached: Reached, source: int, relation: int
) -> None:
    """The linear model: the answers of the source's peers, and the peers of its answers."""
    for i in range(alike.starts[source], alike.starts[source + 1]):
        add(reached.strength, alike.peers[i], 1e-9)
        reached.table[alike.peers[i], LINEAR + 3] = alike.weights[i]
        start, end = group_range(graph, alike.peers[i], relation)
        for edge in spread(start, end, _MOST_WEIGHED, source):
            _weigh(reached, graph.members[edge], 1, alike.weights[i])
    start, end = group_range(graph, source, relation)
    answers = spread(start, end, _MOST_WEIGHED, source)
    for edge in answers:
        answer = graph.members[edge]
        for i in range(transposed.starts[answer], transposed.starts[answer + 1]):
            _weigh(reached, transposed.peers[i], 2, transposed.weights[i] * answers.step)
