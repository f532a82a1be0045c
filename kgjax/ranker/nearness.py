"""How near each entity is to a source, by any relations, and how much that says of an answer.

A unit of mass spreads out from the source, a level at a time, and never flows back. It stops where
it is too thin to matter, which bounds the work and keeps it out of hubs.
"""

from typing import NamedTuple

import numpy as np

from kgjax.paths.adjacency import Adjacency, group_range
from kgjax.paths.kernels import inlined, int64, kernel

_LEAST_MASS, _FARTHEST = 1e-4, 8
# An entity's nearness is three classes: of its distance, of the mass that reaches it, and of the
# part of that which came along the relation. The first of each is for no mass at all.
CLASSES = _DISTANCES, _MASSES, _PARTS = 6, 11, 4

# The mass that arrives at an entity's distance, and one step later. `along` is the part of each
# that has taken the query's relation once, not counting steps that it has undone.
_MASS_FIELDS = ("first", "second", "first_along", "second_along")
_ARRIVAL = np.dtype([("distance", np.int32), *((name, np.float32) for name in _MASS_FIELDS)])


class Nearness(NamedTuple):
    """One thread's workspace."""

    arrivals: np.ndarray  # (entities + 1,) The source's distance is -1, and the last stays blank.
    queue: np.ndarray  # (entities + 1,) how many are reached, and then those, nearest first


def new_nearness(entities: int) -> Nearness:
    """An empty workspace."""
    return Nearness(np.zeros(entities + 1, _ARRIVAL), np.zeros(entities + 1, np.int32))


@inlined
def reached(near: Nearness) -> np.ndarray:
    """The source, and then the entities that it reaches."""
    return near.queue[1 : near.queue[0] + 1]


@kernel
def spread_from(index: Adjacency, near: Nearness, source: int, relation: int, hidden: int) -> None:
    """Fills `near` for a query, as if the graph lacked its answer `hidden`."""
    arrivals, queue = near
    for entity in reached(near):
        arrivals[entity] = arrivals[-1]
    arrivals[source].distance, arrivals[source].first = -1, 1
    queue[1], count, place = source, 1, 0
    while place < count:
        place += 1
        node = queue[place]
        level, mass = max(arrivals[node].distance, 0), arrivals[node].first
        if mass < 4 * _LEAST_MASS or level == _FARTHEST:
            continue
        for group in range(index.first_groups[node], index.first_text_groups[node]):
            share = mass * index.flows[group]
            if share < _LEAST_MASS and level:
                continue
            step, along = index.steps[group], arrivals[node].first_along * index.flows[group]
            if step == relation:
                along = max(share - along, np.float32(0))
            elif step == index.inverses[relation]:
                along = np.float32(0)
            skipped = hidden if level == 0 and step == relation else -1
            for member in index.members[index.starts[group] : index.starts[group + 1]]:
                there = arrivals[member]
                if member == skipped:
                    continue
                if there.distance == 0:
                    count += 1
                    queue[count], there.distance = member, level + 1
                if there.distance > level:
                    there.first += share
                    there.first_along += along
                elif there.distance == level:
                    there.second += share
                    there.second_along += along
    queue[0] = count


@kernel
def classes(index: Adjacency, near: Nearness, entity: int) -> tuple[int, int, int]:
    """An entity's `CLASSES`. Its mass counts for less, the more edges it has."""
    there = near.arrivals[entity]
    if there.distance <= 0:
        return 0, 0, 0
    edges = index.starts[index.first_text_groups[entity]] - index.starts[index.first_groups[entity]]
    mass, along = there.first + there.second, there.first_along + there.second_along
    halvings = -np.log2(mass / np.sqrt(np.float32(edges)))
    part = 1 + (along > 0) + (along > mass / 2)
    return min(there.distance, _DISTANCES - 1), min(1 + int(halvings / 1.5), _MASSES - 1), part


@kernel
def count_answers(
    index: Adjacency,
    near: Nearness,
    examples: np.ndarray,
    prior: np.ndarray,
    found: np.ndarray,
    expected: np.ndarray,
) -> None:
    """Hides each of the (source, relation, answer) `examples` in turn, and adds to two tables of
    `CLASSES`: where its answer is `found`, and where the `prior` had `expected` it."""
    for i in range(len(examples)):
        source, relation, answer = examples[i, 0], examples[i, 1], examples[i, 2]
        spread_from(index, near, source, relation, answer)
        start, end = group_range(index, source, relation)
        others = 1.0 + 1e-4 - prior[source]
        for known in index.members[start:end]:
            others -= prior[known] * (known != source)
        found[classes(index, near, answer)] += 1
        expected[0, 0, 0] += 1
        for sign, entities in ((1, reached(near)), (-1, index.members[start:end])):
            for entity in entities:
                share = sign * prior[entity] / others
                expected[classes(index, near, int64(entity))] += share
                expected[0, 0, 0] -= share
