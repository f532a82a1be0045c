"""What NKGE's memory reads for a query: the attention at each hop, and the gate."""

import jax
import numpy as np

from kgjax.answers.ensemble import Ensemble
from kgjax.answers.rows import Rows
from kgjax.encoders.base import Cells
from kgjax.errors import KgjaxError
from kgjax.graph import neighbours
from kgjax.model.network import Network, flax_variables, memory_table

_KINDS = {
    neighbours.TOPOLOGICAL: "topological",
    neighbours.SEMANTIC: "semantic",
    neighbours.TOPOLOGICAL | neighbours.SEMANTIC: "both",
    neighbours.WORD: "word",
}


@jax.default_matmul_precision("highest")
def explain(model: Ensemble, head: str | None, relation: str, tail: str | None) -> Rows:
    """`Model.explain`: a row for each hop and filled cell, the most attended first."""
    memory = model.contents.memory
    if memory is None:
        raise KgjaxError(
            f"explain shows what a memory attends to, and this {model.config.model} has none: "
            "train nkge_transe or nkge_conve, or set encoder=memory."
        )
    if (head is None) == (tail is None) or relation is None:
        raise KgjaxError("explain needs a query: a relation, with either a head or a tail.")
    source = model.entity_vocabulary.id(str(tail) if head is None else head)
    directed = model.relation_vocabulary.id(relation) + len(model.relations) * (head is None)
    ids, kinds = memory.ids[source], memory.kinds[source]
    network = Network(model.config, len(model.relations), vectors_given=True)

    gates, attentions = [], []
    for _, weights, vectors in model.contents.members:
        own = slice(source, source + 1)
        table = memory_table(weights, vectors["entity"]["vector"])
        cells = Cells(table[ids][None], kinds[None] > 0, weights["entity"]["gate"][own])
        inputs = vectors["entity"]["vector"][own], vectors["relation"]["vector"][directed][None]
        _, state = network.apply(
            flax_variables(weights), *inputs, cells, None, method="fuse", mutable="intermediates"
        )
        sown = jax.device_get(state["intermediates"]["encoder"])
        gates.append(sown["openness"][0].mean())
        # CBOW sums its cells, which is one hop that weighs each by 1.
        attentions.append(np.concatenate(sown.get("attention", [np.ones((1, len(ids)))])))

    attention, gate = np.mean(attentions, 0), float(np.mean(gates))
    hops, slots = np.nonzero(np.broadcast_to(kinds > 0, attention.shape))
    slots = slots[np.lexsort((-attention[hops, slots], hops))]
    labels, names = model.entities, model.data.entity_names
    if model.config.memory == "words":
        labels = neighbours.word_memory(model.data.graph, model.config.memory_size)[1]
        names = [""] * len(labels)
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
