import jax
import numpy as np
import pytest
from scipy.signal import correlate2d

from kgjax.decoders import DECODERS, distance
from kgjax.decoders.conve import vector_height
from kgjax.step_context import StepContext
from tests.support import assert_close, normals, random_like, settings, stage

DIM = 18


def as_complex(x):
    return x[: DIM // 2] + 1j * x[DIM // 2 :]


def distmult(head, relation, tail, *_):
    return (head * relation * tail).sum()


def complex_(head, relation, tail, *_):
    return (as_complex(head) * as_complex(relation) * as_complex(tail).conj()).sum().real


def transe(head, relation, tail, config, _):
    return -config.distance_scale * np.linalg.norm(head + relation - tail, config.norm)


def rotate(head, relation, tail, config, _):
    turned = as_complex(head) * np.exp(1j * np.angle(as_complex(relation)))
    return -config.distance_scale * np.linalg.norm(turned - as_complex(tail), config.norm)


def conve(head, relation, tail, config, variables):
    params = variables["params"]

    def norm(x, name):
        stats = variables["batch_stats"][name]
        x = (x - stats["mean"]) / np.sqrt(stats["variance"] + 1e-5)
        return x if name == "input_norm" else x * params[name]["scale"] + params[name]["bias"]

    image = norm(np.vstack([head.reshape(3, 6), relation.reshape(3, 6)]), "input_norm")
    maps = [correlate2d(image, params["kernel"][..., i], "valid") for i in range(config.filters)]
    features = np.maximum(norm(np.stack(maps, -1), "feature_norm"), 0)
    return np.maximum(norm(features.ravel() @ params["projection"], "hidden_norm"), 0) @ tail


CASES = [
    ("distmult", 2, distmult),
    ("complex", 2, complex_),
    ("transe", 1, transe),
    ("transe", 2, transe),
    ("rotate", 1, rotate),
    ("rotate", 2, rotate),
    ("conve", 2, conve),
]


@pytest.mark.parametrize("name, norm, naive", CASES)
def test_scores_equal_numpy_for_shared_and_own_candidates(name, norm, naive, monkeypatch):
    monkeypatch.setattr(distance, "_MOST_DIFFERENCES", 2 * 5 * DIM)
    config = settings(decoder=name, norm=norm, dim=DIM)
    decoder = stage(DECODERS[name], config)
    heads, relations, tails = normals((3, DIM), (3, DIM), (5, DIM))
    variables = random_like(
        jax.eval_shape(lambda: decoder.init(jax.random.key(0), heads, heads, None, method="query"))
    )
    for stats in variables.get("batch_stats", {}).values():
        stats["variance"] = np.exp(stats["variance"])

    @jax.jit
    @jax.default_matmul_precision("highest")
    def score(heads, relations, tails):
        bound = decoder.bind(variables)
        queries = bound.query(heads, relations, None)
        return bound.compare(queries, tails), bound.compare(queries, tails[None].repeat(3, 0))

    expected = np.array(
        [
            [naive(head, relation, tail, config, variables) for tail in tails]
            for head, relation in zip(heads, relations, strict=True)
        ]
    )
    assert expected.all()
    assert_close(score(heads, relations, tails), (expected, expected))


@pytest.mark.parametrize("name, norm, naive", [*CASES[:4], CASES[5]])
def test_relation_scores_are_the_scores_of_the_triples(name, norm, naive):
    config = settings(decoder=name, norm=norm, dim=DIM)
    heads, tails, relations = normals((3, DIM), (3, DIM), (5, DIM))
    with jax.default_matmul_precision("highest"):
        scores = jax.jit(stage(DECODERS[name], config).bind({}).relation_scores)(
            heads, tails, relations
        )
    expected = [
        [naive(head, relation, tail, config, None) for relation in relations]
        for head, tail in zip(heads, tails, strict=True)
    ]
    assert_close(scores, np.array(expected))


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("name, identity", [("transe", [0, 0, 0, 0]), ("rotate", [1, 1, 0, 0])])
def test_gradients_are_finite_at_distance_zero(name, identity, norm):
    decoder = stage(DECODERS[name], settings(decoder=name, norm=norm, dim=4)).bind({})
    entities = np.float32([[1, 2, 3, 4], [0, 0, 0, 0]])
    relations = np.float32([identity, [0, 0, 0, 0]])

    def total(heads, relations, tails):
        queries = decoder.query(heads, relations, None)
        own = decoder.compare(queries, tails[:, None])
        others = decoder.compare(queries, tails), decoder.relation_scores(heads, tails, relations)
        return own.sum() + sum(others).sum() + decoder.magnitudes(heads).sum(), own

    gradients, own = jax.jit(jax.grad(total, (0, 1, 2), has_aux=True))(
        entities, relations, entities
    )
    assert_close(own, np.zeros((2, 1)))
    assert all(np.isfinite(x).all() for x in gradients)


def test_200_dimensions_fold_into_the_image_of_the_paper():
    assert vector_height(200) == 10


@pytest.mark.parametrize("filters", [4, 6])
def test_passthrough_starts_as_a_centred_sum_of_entity_and_relation(filters):
    decoder = stage(
        DECODERS["conve"], settings(decoder="conve", dim=200, filters=filters, passthrough=True)
    )
    entities, relations = normals((500, 200), (500, 200))
    variables = decoder.init(jax.random.key(0), entities, relations, None, method="query")
    context = StepContext(np.uint32(0), {}, np.arange(500), np.ones(500, np.float32), None)

    @jax.jit
    def train(variables):
        queries, changed = decoder.apply(
            variables, entities, relations, context, method="query", mutable=["batch_stats"]
        )
        return queries, {**variables, **changed}

    for _ in range(100):
        queries, variables = train(variables)
    assert np.abs(queries.mean(0)).max() < 1e-5
    expected = np.maximum(entities * (-1) ** np.arange(200) + relations, 0)
    assert np.corrcoef(queries.ravel(), expected.ravel())[0, 1] > 0.85
    # Once the running statistics have settled, prediction gives the same.
    predicted = decoder.apply(variables, entities, relations, None, method="query")
    np.testing.assert_allclose(predicted, queries, atol=5e-3)
