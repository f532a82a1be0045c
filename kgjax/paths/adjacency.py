"""The training graph, laid out for walking.

A step is a relation or its inverse, numbered as in queries, or after those a kind of text link or
its inverse. A group is all the nodes that one step leads to from one node.
"""

from typing import NamedTuple

import numpy as np

from kgjax.graph.graph import Graph
from kgjax.graph.queries import as_queries, inverse
from kgjax.paths.kernels import int64, kernel
from kgjax.paths.text_links import KINDS, NO_TEXT, TextLinks


class Adjacency(NamedTuple):
    """Edges sorted by node, step and member. Nodes are the entities, and then the words."""

    entities: int
    first_text_step: int
    has_text: bool
    inverses: np.ndarray  # (steps,)
    first_groups: np.ndarray  # (nodes + 1,) where each node's groups start
    first_text_groups: np.ndarray  # (nodes,) where its groups of text links start
    signatures: np.ndarray  # (nodes,) bit (step % 64) is set for each of its groups
    steps: np.ndarray  # (groups,)
    owners: np.ndarray  # (groups,) the node that each leads from
    starts: np.ndarray  # (groups + 1,) where each group's edges start
    flows: np.ndarray  # (groups,) the share of a flow from its node that each of its edges takes
    members: np.ndarray  # (edges,) the node that each edge leads to
    twins: np.ndarray  # (edges,) the group that holds the same edge, walked backwards


def index_edges(graph: Graph, text: TextLinks = NO_TEXT) -> Adjacency:
    """Indexes a graph's triples and text links, each in both directions."""
    train, entities, relations = graph.triples, len(graph.entities), len(graph.relations)
    kinds, nodes = len(KINDS), entities + len(text.words)
    text_inverses = 2 * relations + inverse(np.arange(2 * kinds), kinds)
    inverses = np.concatenate([graph.inverse(np.arange(2 * relations)), text_inverses])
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
    starts = np.flatnonzero(np.append(is_first, True)).astype(np.int32)
    # The groups of a node's triples share a flow by the roots of their sizes.
    roots = np.sqrt(np.diff(starts))
    totals = np.bincount(owners, roots * (group_steps < 2 * relations))
    return Adjacency(
        entities=entities,
        first_text_step=2 * relations,
        has_text=len(text.triples) > 0,
        inverses=inverses.astype(np.int32),
        first_groups=np.searchsorted(group_keys, node_keys).astype(np.int32),
        first_text_groups=np.searchsorted(group_keys, node_keys[:-1] + 2 * relations).astype("i4"),
        signatures=signatures,
        steps=group_steps.astype(np.int32),
        owners=owners.astype(np.int32),
        starts=starts,
        flows=(1 / (roots * np.maximum(totals[owners], 1))).astype(np.float32),
        members=members[order].astype(np.int32),
        twins=twins[order],
    )


@kernel
def group_range(index: Adjacency, node: int, step: int) -> tuple[int, int]:
    """Where the edges of one step from one node start and end."""
    if not (index.signatures[node] >> (step & 63)) & 1:
        return 0, 0
    group = int64(index.first_groups[node])
    count = index.first_groups[node + 1] - group
    while count > 1:
        half = count >> 1
        group += half * (index.steps[group + half] <= step)
        count -= half
    if index.steps[group] != step:
        return 0, 0
    return index.starts[group], index.starts[group + 1]


@kernel
def group_size(index: Adjacency, group: int) -> int:
    """How many edges a group has."""
    return index.starts[group + 1] - index.starts[group]


@kernel
def edge_range(index: Adjacency, node: int, text: bool) -> tuple[int, int]:
    """Where a node's text links, or else its triples, start and end."""
    middle = index.starts[index.first_text_groups[node]]
    if text:
        return middle, index.starts[index.first_groups[node + 1]]
    return index.starts[index.first_groups[node]], middle


@kernel
def spread(start: int, end: int, most: int, salt: int) -> range:
    """At most `most` evenly spaced positions of a range. `salt` chooses which."""
    if end - start <= most:
        return range(int64(start), int64(end), 1)
    stride = (end - start + most - 1) // most
    return range(start + salt % stride, int64(end), stride)
