"""The training triples as the arrays that batches are sampled from, on the device."""

from typing import Any, NamedTuple

import numpy as np

from kgjax.graph.answers import answer_ranges, answers_per_query
from kgjax.graph.edges import by_relation
from kgjax.graph.neighbours import Memory
from kgjax.model.network import parts
from kgjax.training.negatives import hash_facts, proposal
from kgjax.training.plan import Plan


class GraphIndex(NamedTuple):
    """Parts that a plan does not use are None.

    Attributes:
      triples: (n, 3), sorted by relation if an R-GCN reads them.
      proposal: the negatives' distribution.
      ranges: see `answer_ranges`.
      slots: 0, 1, ... up to the most answers that any query has.
      facts: what a query's own negatives, and its hard ones, must not be.
      head_chance: (relations,) Bernoulli sampling's chance of asking for the head.
      incidence: the offsets and triple ids of `subgraphs.local`.
      memory: each entity's cell ids, which are filled, and which rest on a single triple.
    """

    triples: Any
    proposal: Any
    ranges: Any = None
    slots: Any = None
    facts: Any = None
    head_chance: Any = None
    incidence: Any = None
    memory: Any = None


def index_graph(plan: Plan, train: np.ndarray, memory: Memory | None) -> GraphIndex:
    """Indexes a data set's sorted training triples."""
    config, sizes = plan.config, plan.sizes
    uses_edges = parts(config)[0].uses_edges
    triples = by_relation(train) if uses_edges else train
    ends = triples[:, ::2].ravel()
    degrees = np.bincount(ends, minlength=sizes.entities)
    index = GraphIndex(triples, proposal(degrees, config.negative_power))
    symmetric = uses_edges and config.normalisation == "symmetric"
    if plan.reads_answers or symmetric:
        ranges = answer_ranges(triples, sizes.relations)
        index = index._replace(ranges=ranges, slots=np.arange((ranges[2] - ranges[1]).max()))
    if plan.reads_answers and not plan.scores_all:
        index = index._replace(facts=hash_facts(*index.ranges))
    if config.bernoulli:
        tails, heads = answers_per_query(train, sizes.relations).reshape(2, -1)
        index = index._replace(head_chance=tails / np.maximum(tails + heads, 1))
    if config.neighbour_negative or (uses_edges and config.subgraph == "local"):
        offsets = np.concatenate([[0], np.cumsum(degrees)])
        index = index._replace(incidence=(offsets, np.argsort(ends, kind="stable") // 2))
    if memory is not None:
        index = index._replace(memory=(memory.ids, memory.kinds > 0, memory.sole))
    return index
