import jax
import numpy as np
import pytest

import kgjax
from kgjax.config import Config
from kgjax.core import devices
from kgjax.decoders import DECODERS
from kgjax.encoders import ENCODERS
from kgjax.model.network import Sizes
from kgjax.training.plan import make_plan
from tests.support import assert_close, graph, set_up, settings, weights_of

# Parts that have to compose with no code of their own. Compiling a pair takes seconds, so these
# are pairs that no preset has.
PAIRS = {
    ("lookup", "conve"): {"mixture_components": 2, "flow_layers": 1, "latent_relations": True},
    ("rgcn", "rotate"): {"rgcn_weights": "basis", "subgraph": "bfs", "subgraph_entities": 20},
    ("compgcn", "complex"): {"composition": "correlate", "compgcn_layers": 2},
    ("memory", "distmult"): {"latent": "gaussian", "attention": "additive", "hops": 2},
    ("cbow", "transe"): {"memory": "words", "norm": 1, "unit_norm": True},
    ("cbow", "rotate"): {"memory": "semantic"},
}


def check_training(**changes):
    """The loss falls, and every gradient is finite, or else Adagrad's weights would not be."""
    setup = set_up(graph(), settings(epochs=20, **changes))
    run = jax.jit(lambda state: jax.lax.scan(lambda x, _: setup.step(x), state, length=60))
    state, metrics = jax.device_get(run(setup.init()))
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(state))
    assert metrics["loss"][-9:].mean() < 0.95 * metrics["loss"][:9].mean()
    return setup, weights_of(state)


@pytest.mark.parametrize("encoder, decoder", PAIRS)
def test_any_encoder_trains_and_scores_with_any_decoder(encoder, decoder):
    extras = PAIRS[encoder, decoder]
    setup, weights = check_training(encoder=encoder, decoder=decoder, negatives=0, **extras)
    scorer = setup.scorer(weights, devices.make_mesh(devices=jax.devices()[:1]))
    queries, _ = setup.data.graph.queries(setup.data.test)
    score = kgjax.functional(setup.plan.config).score
    pure, derivative = jax.jit(
        lambda x: jax.jvp(lambda x: score(x, setup.data.graph, queries), (x,), (x,))
    )(weights)
    assert_close(pure, scorer.scores(queries))
    assert np.isfinite(derivative).all() and derivative.any()


def test_the_pairs_cover_every_encoder_and_decoder():
    for names, registry in zip(zip(*PAIRS, strict=True), (ENCODERS, DECODERS), strict=True):
        assert set(names) == set(registry)


@pytest.mark.parametrize(
    "negatives, shared, decoder",
    [(0, True, "distmult"), (8, True, "transe"), (4, False, "complex")],
)
@pytest.mark.parametrize("objective", ["softmax", "bce", "margin", "self_adversarial"])
def test_every_objective_trains_with_every_kind_of_negatives(objective, negatives, shared, decoder):
    check_training(
        objective=objective, negatives=negatives, shared_negatives=shared, decoder=decoder
    )


def first_update(step=0, **changes):
    setup = set_up(graph(), settings(optimizer="sgd", network_optimizer="sgd", **changes))
    state = setup.init()._replace(step=np.int32(step))
    after, _ = jax.jit(setup.step)(state)
    before, after = (
        jax.tree.leaves(jax.device_get(x.weights._replace(batch_stats={}))) for x in (state, after)
    )
    return np.concatenate([(b - a).ravel() for a, b in zip(before, after, strict=True)])


def test_clipping_and_the_schedule_scale_the_update():
    """Half way through the 12 steps, the cosine schedule has halved the rate."""
    update = first_update(step=6, learning_rate=100.0, clip_norm=0.001)
    assert np.linalg.norm(update) == pytest.approx(0.5 * 100 * 0.001, rel=1e-3)


def test_the_rate_rises_with_the_square_of_the_warm_up():
    update = first_update(
        step=2, learning_rate=100.0, clip_norm=0.001, warmup=0.5, schedule="constant"
    )
    assert np.linalg.norm(update) == pytest.approx(0.25 * 100 * 0.001, rel=1e-3)


@pytest.mark.parametrize(
    "model, entities, triples, start",
    [
        ("complex", 150_000, 960_000, (0.5, 0.25)),
        ("rgcn", 150_000, 960_000, (0.5, 0.25)),
        ("transe", 150_000, 960_000, (0, 0)),
        ("complex", 150_000, 9_000_000, (0, 0)),
        ("complex", 1500, 9600, (0, 0)),
    ],
)
def test_adagrad_starts_gently_on_a_large_sparse_graph(model, entities, triples, start):
    config = make_plan([Config(model=model)], Sizes(entities, 535), triples).config
    assert (config.warmup, config.penalty_cap) == start


def test_a_cap_keeps_the_penalty_from_erasing_the_model():
    def final_size(cap):
        setup = set_up(graph(), settings(epochs=40, n3=3.0, penalty_cap=cap))
        run = jax.jit(lambda state: jax.lax.scan(lambda x, _: setup.step(x), state, length=120))
        return float(np.abs(run(setup.init())[0].weights.entity.vector).mean())

    assert final_size(0.0) < 0.05 and final_size(0.25) > 0.2


def test_bfloat16_rounds_the_products_and_keeps_float32_weights():
    model = {"encoder": "rgcn", "rgcn_weights": "full", "decoder": "conve", "negatives": 0}
    exact, coarse = (first_update(precision=name, **model) for name in ("float32", "bfloat16"))
    assert coarse.dtype == np.float32
    assert 1e-4 < np.linalg.norm(coarse - exact) / np.linalg.norm(exact) < 0.1


def test_with_sampled_negatives_a_step_does_not_grow_with_the_entities():
    def temporary_bytes(entities):
        setup = set_up(graph(entities), settings(dim=64))
        state = jax.eval_shape(setup.init)
        step = jax.jit(lambda x, index: setup._replace(index=index).step(x), donate_argnums=0)
        return step.lower(state, setup.index).compile().memory_analysis().temp_size_in_bytes

    assert temporary_bytes(2001) < 1.1 * temporary_bytes(201)
