import jax
import numpy as np
import pytest

from kgjax.latent.flow import FlowWeights, InverseAutoregressive, ordering
from tests.support import assert_close, normals


@pytest.mark.parametrize("dim, hidden", [(6, 24), (6, 2), (1, 3)])
def test_log_determinant_triangular_jacobian_and_inverse(dim, hidden):
    *weights, x = normals((dim, hidden), (hidden,), (hidden, 2 * dim), (2 * dim,), (dim,))
    weights[1][::2] += 10  # Half the hidden units stay active, so that every dependence shows.
    places = ordering(1, dim)

    @jax.jit
    @jax.default_matmul_precision("highest")
    def measure(weights, x):
        flow = InverseAutoregressive(FlowWeights(*(0.3 * w for w in weights)), places)
        y, log_det = flow.forward_and_log_det(x)
        return y, log_det, jax.jacobian(flow.forward)(x), flow.inverse_and_log_det(y)

    y, log_det, jacobian, inverse = jax.device_get(measure(weights, x))
    assert np.abs(y - x).max() > 0.01
    assert_close(log_det, np.linalg.slogdet(jacobian)[1])
    assert_close(inverse, (x, -log_det))
    in_order = jacobian[np.ix_(np.argsort(places), np.argsort(places))]
    assert not np.triu(in_order, 1).any()
    if hidden > 3 * dim:
        assert in_order[np.tril_indices(dim)].all()


def test_each_layer_has_its_own_ordering_which_stored_models_rely_on():
    assert ordering(0, 6).tolist() == [5, 2, 1, 3, 0, 4]
    assert ordering(1, 6).tolist() == [2, 1, 4, 0, 3, 5]
