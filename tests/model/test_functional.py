"""`init` and `score` under each of JAX's transformations."""

import jax
import numpy as np
import optax
import pytest

import kgjax
from kgjax import KgjaxError, Queries
from tests import planted
from tests.support import assert_close, graph, settings

GRAPH = graph().graph
QUERIES, ANSWERS = GRAPH.queries(GRAPH.triples[:4])
init, score = kgjax.functional(settings(encoder="rgcn", decoder="complex"))


@pytest.fixture(scope="module")
def params():
    return jax.jit(init)(jax.random.key(0), GRAPH)


def loss(params):
    scores = score(params, GRAPH, QUERIES)
    return optax.softmax_cross_entropy_with_integer_labels(scores, ANSWERS).mean()


def test_vmapped_keys_and_parameters_equal_each_alone(params):
    keys = jax.vmap(jax.random.key)(np.arange(2))
    both = jax.jit(jax.vmap(init, (0, None)))(keys, GRAPH)
    scores = jax.jit(jax.vmap(score, (0, None, None)))(both, GRAPH, QUERIES)
    assert_close(scores[0], jax.jit(score)(params, GRAPH, QUERIES))
    assert not np.allclose(*scores)


def test_pmap_splits_the_queries(params):
    split = jax.tree.map(lambda x: x.reshape(4, -1), QUERIES)
    scores = jax.pmap(score, in_axes=(None, None, 0), devices=jax.devices("cpu"))(
        params, GRAPH, split
    )
    assert_close(np.asarray(scores).reshape(8, -1), jax.jit(score)(params, GRAPH, QUERIES))


def test_vmap_maps_over_single_queries(params):
    scores = jax.jit(jax.vmap(score, (None, None, 0)))(params, GRAPH, QUERIES)
    assert_close(scores, jax.jit(score)(params, GRAPH, QUERIES))


def test_ids_in_place_of_a_mask_are_refused(params):
    scorer = kgjax.FunctionScorer(lambda graph, queries: np.zeros((1, 23)), GRAPH)
    for scores_of in (scorer.scores, lambda queries: score(params, GRAPH, queries)):
        with pytest.raises(KgjaxError, match="true or false for every entity"):
            scores_of(Queries([0], [0], [3]))


def test_both_modes_of_differentiation_agree(params):
    gradient = jax.jit(jax.grad(loss))(params)
    _, slope = jax.jit(lambda x, along: jax.jvp(loss, (x,), (along,)))(params, gradient)
    assert slope > 0
    assert_close(slope, optax.tree.norm(gradient, squared=True))


def test_another_graph_gives_other_scores_and_one_of_other_counts_is_refused(params):
    head, relation, tail = GRAPH.triples[0]
    fewer = GRAPH.without([(f"e{head:03}", f"r{relation}", f"e{tail:03}")])
    assert not np.allclose(*(jax.jit(score)(params, x, QUERIES) for x in (GRAPH, fewer)))
    with pytest.raises(KgjaxError, match="23 entities and 3 relations"):
        score(params, GRAPH.extend(entities=["new"]), QUERIES)
    with pytest.raises(KgjaxError, match=r"such as data\.graph"):
        score(params, graph(), QUERIES)


def test_no_score_stands_for_a_candidate_that_is_not_allowed_or_an_id_that_is_none(params):
    queries = Queries(np.array([0, 23, -1, 0]), np.array([0, 0, 0, 6]), np.arange(23) > 0)
    scores = np.asarray(jax.jit(score)(params, GRAPH, queries))
    assert np.isneginf(scores[:, 0]).all() and np.isfinite(scores[0, 1:]).all()
    assert np.isnan(scores[1:, 1:]).all()


def test_a_models_parameters_give_its_scores_with_its_candidates_fused():
    model = planted.build(planted.data(), encoder="memory", fusion="both", shared_negatives=False)
    pure = jax.jit(kgjax.functional(model.config).score)
    scores = pure(model.params, model.graph, Queries(np.array([3, 4]), np.array([0, 2])))
    assert_close(scores, model.score_tails(["e003", "e004"], ["r0", "r2"]))
