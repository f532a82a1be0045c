import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.linalg import block_diag

from kgjax.core.gradients import hand_written
from kgjax.encoders import messages, rgcn
from kgjax.encoders.rgcn import RGCN, apply_weights
from kgjax.graph.edges import Edges, to_edges
from kgjax.graph.graph import Graph
from tests.support import assert_close, normals, random_like, random_triples, settings, stage

ENTITIES, RELATIONS, DIM = 9, 4, 8
# Relation 1 and entity 8 have no triple.
TRIPLES = Graph.of_ids(random_triples(8, 3, 70), 8, 3).by_relation.triples
TRIPLES[:, 1] += TRIPLES[:, 1] > 0
PRESENT = np.arange(len(TRIPLES)) % 5 > 0


def adjacency(normalisation):
    """(relations, receivers, senders)."""
    a = np.zeros((2 * RELATIONS, ENTITIES, ENTITIES), np.float32)
    for head, relation, tail in TRIPLES[PRESENT]:
        a[relation, head, tail] = a[relation + RELATIONS, tail, head] = 1
    if normalisation == "in_degree":
        return a / np.maximum(a.sum((0, 2), keepdims=True), 1)
    return a / np.sqrt(np.maximum(a.sum(2, keepdims=True) * a.sum(1, keepdims=True), 1))


def matrices(params, form, layer):
    if form == "diagonal":
        return jax.vmap(jnp.diag)(params[f"diagonals_{layer}"])
    if form == "block":
        return jax.vmap(lambda blocks: block_diag(*blocks))(params[f"blocks_{layer}"])
    if form == "basis":
        return jnp.einsum("rb,bio->rio", params[f"coefficients_{layer}"], params[f"bases_{layer}"])
    return params[f"matrices_{layer}"]


@pytest.mark.parametrize("normalisation, residual", [("in_degree", True), ("symmetric", False)])
@pytest.mark.parametrize("form", ["diagonal", "block", "large block", "basis", "full"])
def test_values_and_gradients_equal_dense_adjacency(form, normalisation, residual, monkeypatch):
    monkeypatch.setattr(messages, "chunk_elements", lambda: 200)
    if form == "large block":
        form = "block"
        monkeypatch.setattr(rgcn, "_SMALL_BLOCK", 3)
    config = settings(rgcn_layers=2, rgcn_weights=form, residual=residual)
    encoder = stage(RGCN, config, num_relations=2 * RELATIONS)
    pairs = (
        Graph.of_ids(TRIPLES, ENTITIES, RELATIONS).answer_ranges[1]
        if normalisation == "symmetric"
        else None
    )
    edges = jax.jit(to_edges, static_argnums=(2, 3))(TRIPLES, PRESENT, ENTITIES, RELATIONS, pairs)
    x, cotangent = normals((ENTITIES, DIM), (ENTITIES, DIM))
    params = random_like(jax.eval_shape(encoder.init, jax.random.key(0), x, edges, None)["params"])

    def sparse(params, x):
        return encoder.apply({"params": params}, x, edges, None)

    def dense(params, x):
        for layer in range(2):
            w = matrices(params, form, layer)
            update = jnp.einsum("rij,jd,rde->ie", adjacency(normalisation), x, w[:-1])
            update += x @ w[-1] + params[f"bias_{layer}"][None]
            update = jnp.maximum(update, 0) if layer == 0 else update
            x = x + update if residual else update
        return x

    @jax.jit
    @hand_written()
    @jax.default_matmul_precision("highest")
    def measure(params, x, cotangent):
        results = [jax.vjp(function, params, x) for function in (sparse, dense)]
        return [(value, pull(cotangent)) for value, pull in results]

    assert_close(*measure(params, x, cotangent))


def test_an_edgeless_graph_passes_no_messages():
    ids = np.zeros(0, np.int32)
    weights, x = normals((2, DIM), (3, DIM))
    total = messages.pass_messages(apply_weights, weights, x, Edges(ids, ids, ids, np.zeros(0)))
    assert_close(total, np.zeros((3, DIM)), 0)


@pytest.mark.parametrize("gradients", [hand_written, contextlib.nullcontext])
@pytest.mark.parametrize("weight", [(500,), (100, 5, 5)])
def test_half_a_million_edges_at_500_dimensions_need_bounded_memory(weight, gradients):
    def loss(weights, x, edges):
        return (rgcn._messages(weights, x, edges) ** 2).sum()

    def array(*shape, dtype=np.float32):
        return jax.ShapeDtypeStruct(shape, dtype)

    ids = array(500_000, dtype=np.int32)
    arguments = array(474, *weight), array(15_000, 500), Edges(ids, ids, ids, array(500_000))
    with gradients():
        compiled = jax.jit(jax.grad(loss, (0, 1))).lower(*arguments).compile()
    all_messages = 500_000 * 500 * 4
    chunks = 4 * 4 * messages.chunk_elements()
    assert compiled.memory_analysis().temp_size_in_bytes < all_messages / 5 + chunks
