import jax
import numpy as np
import pytest
from scipy.special import expit, softmax

from kgjax.encoders import ENCODERS
from kgjax.encoders.base import Cells
from tests.support import assert_close, normals, random_like, settings, stage

DIM = 8
# The last entity has no neighbours.
MASK = np.arange(4)[None] < np.array([4, 2, 1, 0])[:, None]


def naive_fuse(config, params, entity, relation, cells, gate):
    """One entity, given only its filled cells."""
    read = cells.sum(0) if config.encoder == "cbow" else relation
    for _ in range(config.hops * (config.encoder == "memory")):
        w = params["attention"]
        if config.attention == "dot":
            logits = [cell @ (read @ w) / np.sqrt(DIM) for cell in cells]
        else:
            logits = [max(0, w @ np.append(c, read) + params["attention_bias"]) for c in cells]
        attended = softmax(logits) @ cells if len(cells) else 0
        read = attended + np.tanh(read @ params["review"] + params["review_bias"])
    if config.gate == "context":
        gate = gate + np.append(relation, read) @ params["gate"]["kernel"] + params["gate"]["bias"]
    return expit(gate) * entity + (1 - expit(gate)) * read


@pytest.mark.parametrize(
    "encoder, attention, hops, gate",
    [
        ("memory", "additive", 1, "entity"),
        ("memory", "additive", 3, "context"),
        ("memory", "dot", 2, "entity"),
        ("memory", "dot", 1, "context"),
        ("cbow", "dot", 1, "entity"),
        ("cbow", "dot", 1, "context"),
    ],
)
def test_fusion_equals_numpy_and_ignores_padding(encoder, attention, hops, gate):
    config = settings(encoder=encoder, attention=attention, hops=hops, gate=gate)
    module = stage(ENCODERS[encoder], config)
    entities, relations, gates, vectors = normals(*[(4, DIM)] * 3, (4, 4, DIM))
    inputs = entities, relations, Cells(vectors, MASK, gates), None
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), *inputs, method="fuse"))
    params = random_like(shapes.get("params", {}))

    def total(vectors):
        cells = Cells(vectors, MASK, gates)
        fused = module.apply({"params": params}, entities, relations, cells, None, method="fuse")
        return fused.sum(), fused

    with jax.default_matmul_precision("highest"):
        gradient, fused = jax.device_get(jax.jit(jax.grad(total, has_aux=True))(vectors))
    expected = [
        naive_fuse(config, params, entities[i], relations[i], vectors[i][MASK[i]], gates[i])
        for i in range(4)
    ]
    assert_close(fused, np.stack(expected))
    assert np.isfinite(gradient).all()
    np.testing.assert_array_equal(gradient.any(2), MASK)
