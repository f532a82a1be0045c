import jax
import numpy as np
import pytest

from kgjax import pass_messages
from kgjax.core.gradients import hand_written
from kgjax.encoders.compgcn import CompGCN
from kgjax.encoders.subgraph import EdgeIndex
from tests.support import assert_close, graph, normals, random_like, settings, stage

NAIVE = {
    "multiply": np.multiply,
    "subtract": np.subtract,
    "correlate": lambda x, z: np.array([x @ np.roll(z, -k) for k in range(len(x))]),
}


@pytest.mark.parametrize("composition", NAIVE)
def test_a_layer_equals_the_papers_sum_over_edges(composition):
    encoder = stage(CompGCN, settings(composition=composition), num_relations=6)
    edges = jax.device_get(EdgeIndex(graph().graph.by_relation.triples).edges(23, 3))
    entities, relations = normals((23, 8), (6, 8))
    inputs = entities, relations, np.arange(23), edges, None
    variables = random_like(
        jax.eval_shape(lambda *x: encoder.init(jax.random.key(0), *x, method="encode"), *inputs)
    )
    with jax.default_matmul_precision("highest"):
        found = jax.jit(lambda *x: encoder.apply(variables, *x, method="encode"))(*inputs)

    params = variables["params"]
    by_direction = np.split(params["edges_0"]["kernel"], 2)
    total = entities @ params["self_0"]["kernel"] + params["self_0"]["bias"]
    for sender, receiver, relation, weight in zip(*edges, strict=True):
        message = NAIVE[composition](entities[sender], relations[relation])
        total[receiver] += weight * message @ by_direction[relation // 3]
    assert_close(found, (np.tanh(total), relations @ params["relations_0"]["kernel"]))


def test_a_message_may_use_a_parameter_of_its_own_in_training():
    edges = jax.device_get(EdgeIndex(graph().graph.by_relation.triples).edges(23, 3))
    entities, relations = map(jax.numpy.asarray, normals((23, 8), (6, 8)))

    def total(gain):
        return pass_messages(lambda r, x: gain * x * r[:, None], relations, entities, edges).sum()

    with hand_written():
        value, slope = jax.jit(jax.value_and_grad(total))(2.0)
    assert_close(slope, value / 2)
