import jax
import numpy as np
import pytest

from kgjax.graph.edges import to_edges
from kgjax.graph.graph import Graph

TRIPLES = np.int32([[0, 0, 1], [0, 0, 2], [0, 0, 3], [0, 1, 1]])
PRESENT = np.array([True, True, False, True])
ROOT_HALF = 0.5**0.5


@pytest.mark.parametrize(
    "pairs, weights",
    [
        (None, [1 / 3, 1 / 3, 0, 1 / 3, 1 / 2, 1, 0, 1 / 2]),
        (Graph.of_ids(TRIPLES, 4, 2).answer_ranges[1], [ROOT_HALF, ROOT_HALF, 0, 1] * 2),
    ],
)
def test_degrees_count_only_the_triples_present(pairs, weights):
    edges = jax.jit(to_edges, static_argnums=(2, 3))(TRIPLES, PRESENT, 4, 2, pairs)
    assert edges.senders.tolist() == [1, 2, 3, 1, 0, 0, 0, 0]
    assert edges.receivers.tolist() == [0, 0, 0, 0, 1, 2, 3, 1]
    assert edges.relations.tolist() == [0, 0, 0, 1, 2, 2, 2, 3]
    np.testing.assert_allclose(edges.weights, weights, rtol=1e-6)
