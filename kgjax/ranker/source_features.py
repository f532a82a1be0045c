"""Features that spread out from a query's source, and so can also find candidates.

Each `follow_` function adds to the records in `Reached.table` of the entities that it reaches.
"""

from typing import Any, NamedTuple

import numpy as np

from kgjax.paths.adjacency import Adjacency, edge_range, group_range, group_size, spread
from kgjax.paths.kernels import inlined, int64, kernel
from kgjax.paths.rules import MOST_EDGES, MOST_PEERS, PSEUDO_COUNT, Rules, advance
from kgjax.paths.walks import Walk, begin, gather_ends
from kgjax.ranker.ease import EaseWeights
from kgjax.ranker.features import SOURCE_FEATURES
from kgjax.ranker.tally import Tally, add, clear, in_use, new_tally

_MOST_ANSWERS, _MOST_WEIGHED = 24, 256
# Marks an entity as reached, by evidence that should not itself bring it onto the shortlist.
_TRACE = 1e-9


class Reached(NamedTuple):
    """One thread's workspace."""

    table: np.ndarray  # (entities + 1,) SOURCE_FEATURES; the last stays blank, to clear others with
    strength: Tally  # of all the evidence for each entity whose record is in use
    votes: Tally
    peers: Tally


def new_reached(entities: int) -> Reached:
    """An empty workspace."""
    tallies = (new_tally(entities) for _ in range(3))
    return Reached(np.zeros(entities + 1, SOURCE_FEATURES), *tallies)


@inlined
def note_confidence(block: Any, confidence: float) -> None:
    """Keeps the three best confidences, and their sum."""
    block.third = max(block.third, min(block.second, confidence))
    block.second = max(block.second, min(block.best, confidence))
    block.best = max(block.best, confidence)
    block.sum += confidence


@kernel
def follow_paths(
    index: Adjacency, rules: Rules, walk: Walk, reached: Reached, source: int, relation: int
) -> None:
    """Path rules. A rule's `own` confidence also counts how it fares on this source's answers."""
    last = rules.starts[relation + 1]
    begin(walk, source)
    rule = advance(index, rules, walk, rules.starts[relation], last)
    while rule < last:
        if rules.support[rule]:
            length, has_text = int64(rules.lengths[rule]), rules.has_text[rule]
            confidence = rules.support[rule] / (rules.reached[rule] + PSEUDO_COUNT)
            ends, answers = gather_ends(walk, length)
            own = (answers + PSEUDO_COUNT * confidence) / (ends + PSEUDO_COUNT)
            for i in range(ends):
                row, paths = reached.table[walk.ends[i]], walk.paths_to[i]
                walked = rules.accuracy[rule] * walk.probability_of[i]
                if length == 1 and not has_text:
                    row.one_step.best = max(row.one_step.best, confidence)
                    add(reached.strength, walk.ends[i], _TRACE)
                    continue
                add(reached.strength, walk.ends[i], confidence * confidence + walked * walked)
                block = row.text_paths if has_text else row.paths
                note_confidence(block, confidence)
                block.repeated += confidence * (np.sqrt(paths) - 1)
                block.own_best = max(block.own_best, own)
                block.own_sum += own * own
                block.walk_best = max(block.walk_best, walked)
                block.walk_sum += walked
                if length <= 2:
                    block.two_steps += confidence * confidence
                elif length == 3:
                    block.three_steps += confidence * confidence
                else:
                    block.longer += confidence * confidence
        rule = advance(index, rules, walk, rule + 1, last)


@kernel
def _poll(index: Adjacency, reached: Reached, source: int, relation: int, group: int) -> int:
    """Fills `votes` with the answers of the source's peers in `group`; returns how many voted."""
    voters, size = 0, group_size(index, group)
    for place in spread(index.starts[group], index.starts[group + 1], MOST_PEERS, source):
        peer = index.members[place]
        start, end = group_range(index, peer, relation)
        if peer != source and end > start:
            voters += 1
            add(reached.peers, peer, size**-0.5)
            for edge in spread(start, end, _MOST_ANSWERS, peer):
                add(reached.votes, index.members[edge], 1.0)
    return voters


@kernel
def follow_peers(
    index: Adjacency, reached: Reached, source: int, relation: int, text: bool
) -> None:
    """Rules with a fixed entity: whoever has this edge of the source's tends to have that answer.

    Peers that share many of the source's edges, and rare ones, are similar to it and vote again.
    """
    table = reached.table
    start, end = edge_range(index, source, text)
    for edge in spread(start, end, MOST_EDGES, relation):
        group = index.twins[edge]
        voters = _poll(index, reached, source, relation, group)
        for answer in in_use(reached.votes):
            if answer != index.owners[group]:
                confidence = reached.votes.sums[answer] / (voters + PSEUDO_COUNT)
                add(reached.strength, answer, confidence * confidence)
                block = table[answer].text_peers if text else table[answer].peers
                note_confidence(block, confidence)
                block.squares += confidence * confidence
        clear(reached.votes)
    for peer in in_use(reached.peers):
        first, last = edge_range(index, peer, text)
        similarity = reached.peers.sums[peer] ** 2 / np.sqrt((end - start) * (last - first))
        first, last = group_range(index, peer, relation)
        for edge in spread(first, last, _MOST_ANSWERS, peer):
            answer = index.members[edge]
            add(reached.strength, answer, _TRACE)
            block = table[answer].text_peers if text else table[answer].peers
            block.similar_best = max(block.similar_best, similarity)
            block.similar_sum += similarity
    clear(reached.peers)


@inlined
def _ease_of(reached: Reached, entity: int) -> Any:
    add(reached.strength, entity, _TRACE)
    return reached.table[entity].ease


@kernel
def follow_ease(
    index: Adjacency, ease: tuple[EaseWeights, ...], reached: Reached, source: int, relation: int
) -> None:
    """The linear model: the answers of the source's peers, and the peers of its answers."""
    rows, columns = ease
    for i in range(rows.starts[source], rows.starts[source + 1]):
        _ease_of(reached, rows.peers[i]).pair = rows.weights[i]
        start, end = group_range(index, rows.peers[i], relation)
        for edge in spread(start, end, _MOST_WEIGHED, source):
            block = _ease_of(reached, index.members[edge])
            block.source += rows.weights[i]
            block.sum += rows.weights[i]
    start, end = group_range(index, source, relation)
    answers = spread(start, end, _MOST_WEIGHED, source)
    for edge in answers:
        answer = index.members[edge]
        for i in range(columns.starts[answer], columns.starts[answer + 1]):
            block = _ease_of(reached, columns.peers[i])
            block.answers += columns.weights[i] * answers.step
            block.sum += columns.weights[i] * answers.step
