"""The arrays of the training graph that batches are sampled from, on the device."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from kgjax.errors import KgjaxError
from kgjax.graph.answers import answers_per_query
from kgjax.graph.graph import Graph
from kgjax.graph.neighbours import Memory
from kgjax.training.plan import Plan

if TYPE_CHECKING:
    from kgjax.config import Config


class GraphIndex(NamedTuple):
    """What each part that samples has asked for. One that the run lacks has None.

    Attributes:
      triples: (n, 3), sorted by relation if the encoder reads edges.
      sampler: the result of `Sampler.index`.
      edges: that of `Subgraph.index`.
      memory: each entity's cells.
      head_probability: (relations,) how often Bernoulli sampling asks for the head.
    """

    triples: Any
    sampler: Any
    edges: Any
    memory: Any
    head_probability: Any


def index_graph(plan: Plan, graph: Graph | np.ndarray, memory: Memory | None) -> GraphIndex:
    """Indexes a graph, or its (n, 3) triples, with the `memory` that its encoder reads."""
    if not isinstance(graph, Graph):
        graph = Graph.of_ids(graph, plan.sizes.entities, plan.sizes.relations)
    subgraph, edges, head_probability = plan.network().subgraph, None, None
    if subgraph is not None:
        edges, graph = subgraph.index(graph), graph.by_relation
    if plan.config.bernoulli:
        tails, heads = answers_per_query(graph.triples, plan.sizes.relations).reshape(2, -1)
        head_probability = tails / np.maximum(tails + heads, 1)
    return GraphIndex(graph.triples, plan.sampler().index(graph), edges, memory, head_probability)


def check_sampler(plan: Plan, graph: Graph, runs: Sequence[Config]) -> None:
    """Refuses an index that depends on a setting in which the runs differ, since they share one."""
    sampler = plan.sampler()
    for name in set(plan.varied) & set(sampler.settings()):
        values = sorted(getattr(run, name) for run in runs)
        low, high = (plan.sampler({name: x}).index(graph) for x in (values[0], values[-1]))
        pairs = zip(jax.tree.leaves(low), jax.tree.leaves(high), strict=False)
        if not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
            raise KgjaxError(
                f"{type(sampler).__name__}.index reads {name}, but runs that are vmapped share one "
                "index. Declare it without traced=True, or read it only in sample."
            )
