"""What NKGE's memory reads for a query: the attention at each hop, and the gate."""

from typing import TYPE_CHECKING

import jax
import numpy as np

from kgjax.answers.rows import Rows
from kgjax.errors import KgjaxError
from kgjax.graph import neighbours
from kgjax.model import forward

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_KINDS = {
    neighbours.TOPOLOGICAL: "topological",
    neighbours.SEMANTIC: "semantic",
    neighbours.TOPOLOGICAL | neighbours.SEMANTIC: "both",
    neighbours.WORD: "word",
}


@forward.precise
def explain(model: Model, head: str | None, relation: str, tail: str | None) -> Rows:
    """`Model.explain`: a row for each hop and filled cell, the most attended first."""
    memory = model.memory
    if memory is None:
        raise KgjaxError(
            f"explain shows what a memory attends to, and this {model.config.model} has none: "
            "train nkge_transe or nkge_conve, or set encoder=memory."
        )
    if (head is None) == (tail is None) or relation is None:
        raise KgjaxError("explain needs a query: a relation, with either a head or a tail.")
    source = model.graph.entities.id(str(tail) if head is None else head)
    directed = model.graph.relations.id(relation)
    if head is None:
        directed = model.graph.inverse(directed)
    ids, kinds = memory.ids[source], memory.kinds[source]
    network, own = model.embedding.network, np.array([source])

    gates, attentions = [], []
    for _, weights, vectors in model.embedding.members:
        tables = weights.with_vectors(vectors)
        cells = forward.cells(tables, memory, own, lambda table, rows: table[rows])
        inputs = tables.entity.vector[own], tables.relation.vector[directed][None], cells, None
        _, state = network.apply(weights.variables, *inputs, method="fuse", mutable="intermediates")
        sown = jax.device_get(state["intermediates"]["encoder"])
        gates.append(sown["openness"][0].mean())
        # CBOW sums its cells, which is one hop that weighs each by 1.
        attentions.append(np.concatenate(sown.get("attended", [np.ones((1, len(ids)))])))

    attention, gate = np.mean(attentions, 0), float(np.mean(gates))
    hops, slots = np.nonzero(np.broadcast_to(kinds > 0, attention.shape))
    slots = slots[np.lexsort((-attention[hops, slots], hops))]
    labels, names = model.entities, model.data.entity_names
    if words := network.neighbours and network.neighbours.words(model.graph):
        labels, names = words, [""] * len(words)
    columns = {
        "hop": hops + 1,
        "neighbour": [labels[i] for i in ids[slots]],
        "neighbour_name": [names[i] for i in ids[slots]],
        "kind": [_KINDS[kind] for kind in kinds[slots]],
        "attention": attention[hops, slots],
        "gate": np.full(len(slots), gate),
    }
    notes = [
        f"gate: averaged over dimensions, {gate:.0%} of the entity's vector is its own embedding, "
        "and the rest is read from its memory.",
        None if len(slots) else "This entity's memory is empty.",
        "These are means over the seeds." if len(gates) > 1 else None,
    ]
    return Rows(columns, notes)
