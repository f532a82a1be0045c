import distrax
import jax
import numpy as np
import pytest

from kgjax.latent.prior import GaussianMixture
from tests.support import assert_close, normals


@pytest.mark.parametrize("offset", [0, 300])
def test_density_and_gradients_equal_the_mixture_of_distrax(offset):
    means, log_scales, z = normals((3, 5), (3, 5), (2, 7, 5))

    def measure(log_prob):
        def total(means, scales, z):
            values = log_prob(GaussianMixture(means, scales), z)
            return values.sum(), values

        arguments = means + offset, np.exp(0.3 * log_scales), z + offset
        return jax.jit(jax.grad(total, (0, 1, 2), has_aux=True))(*arguments)

    with jax.numpy_rank_promotion("allow"):
        expected = measure(distrax.MixtureSameFamily.log_prob)
    assert_close(measure(GaussianMixture.log_prob), expected)
