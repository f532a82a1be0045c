"""The training graph, laid out for walking.

A step is a relation or its inverse, numbered as in queries, or after those a kind of text link or
its inverse. A group is all the nodes that one step leads to from one node.
"""

from typing import NamedTuple

import numpy as np

from kgjax.graph.queries import as_queries
from kgjax.paths.kernels import kernel, whole
from kgjax.paths.text import KINDS, Text


class Graph(NamedTuple):
    """Edges sorted by node, step and member. Nodes are the entities, and then the words."""

    entities: int
    first_text_step: int
    inverses: np.ndarray  # (steps,)
    first_groups: np.ndarray  # (nodes + 1,) where each node's groups start
    first_text_groups: np.ndarray  # (nodes,) where its groups of text links start
    signatures: np.ndarray  # (nodes,) bit (step % 64) is set for each of its groups
    steps: np.ndarray  # (groups,)
    owners: np.ndarray  # (groups,) the node that each leads from
    starts: np.ndarray  # (groups + 1,) where each group's edges start
    members: np.ndarray  # (edges,) the node that each edge leads to
    twins: np.ndarray  # (edges,) the group that holds the same edge, walked backwards


def build_graph(train: np.ndarray, entities: int, relations: int, text: Text) -> Graph:
    """Indexes training triples and text links, each in both directions."""
    kinds, nodes = len(KINDS), entities + len(text.words)
    inverses = np.concatenate(
        [
            np.roll(np.arange(2 * relations), relations),
            2 * relations + np.roll(np.arange(2 * kinds), kinds),
        ]
    )
    links = as_queries(text.triples, kinds) + np.array([0, 2 * relations, 0], np.int32)
    sources, steps, members = np.concatenate([as_queries(train, relations), links]).T
    keys = sources.astype(np.int64) * len(inverses) + steps
    order = np.argsort(keys * nodes + members)
    is_first = np.diff(keys[order], prepend=-1) != 0
    groups = np.empty(len(keys), np.int32)
    groups[order] = np.cumsum(is_first) - 1
    halves = np.split(groups, np.cumsum([len(train), len(train), len(text.triples)]))
    twins = np.concatenate([halves[i] for i in (1, 0, 3, 2)])

    distinct = is_first | (np.diff(members[order], prepend=-1) != 0)
    order, is_first = order[distinct], is_first[distinct]
    group_keys = keys[order[is_first]]
    owners, group_steps = np.divmod(group_keys, len(inverses))
    signatures = np.zeros(nodes, np.int64)
    np.bitwise_or.at(signatures, owners, 1 << (group_steps & 63))
    node_keys = np.arange(nodes + 1) * len(inverses)
    return Graph(
        entities=entities,
        first_text_step=2 * relations,
        inverses=inverses.astype(np.int32),
        first_groups=np.searchsorted(group_keys, node_keys).astype(np.int32),
        first_text_groups=np.searchsorted(group_keys, node_keys[:-1] + 2 * relations).astype("i4"),
        signatures=signatures,
        steps=group_steps.astype(np.int32),
        owners=owners.astype(np.int32),
        starts=np.flatnonzero(np.append(is_first, True)).astype(np.int32),
        members=members[order].astype(np.int32),
        twins=twins[order],
    )


@kernel
def group_range(graph: Graph, node: int, step: int) -> tuple[int, int]:
    """Where the edges of one step from one node start and end."""
    if not (graph.signatures[node] >> (step & 63)) & 1:
        return 0, 0
    group = whole(graph.first_groups[node])
    count = graph.first_groups[node + 1] - group
    while count > 1:
        half = count >> 1
        group += half * (graph.steps[group + half] <= step)
        count -= half
    if graph.steps[group] != step:
        return 0, 0
    return graph.starts[group], graph.starts[group + 1]


@kernel
def edge_range(graph: Graph, node: int, of_text: bool) -> tuple[int, int]:
    """Where a node's text links, or else its triples, start and end."""
    middle = graph.starts[graph.first_text_groups[node]]
    if of_text:
        return middle, graph.starts[graph.first_groups[node + 1]]
    return graph.starts[graph.first_groups[node]], middle


@kernel
def spread(start: int, end: int, most: int, salt: int) -> range:
    """At most `most` evenly spaced positions of a range. `salt` chooses which."""
    if end - start <= most:
        return range(whole(start), whole(end), 1)
    stride = (end - start + most - 1) // most
    return range(start + salt % stride, whole(end), stride)
