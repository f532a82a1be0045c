import jax
import numpy as np
from scipy import stats
from scipy.special import logsumexp

from kgjax.latent.posterior import Gaussian, draw
from kgjax.latent.prior import GaussianMixture
from tests.support import assert_close, normals, random_like

DIM = 4


def test_sampled_kl_averages_to_the_closed_form_for_one_gaussian():
    mean, log_scale, prior_mean, noise = normals((1, DIM), (1, DIM), (1, DIM), (100_000, DIM))
    log_scale, prior_scale = 0.3 * log_scale, np.float32([[0.7, 1, 1.5, 2]])
    sample = jax.jit(
        lambda noise: draw(mean, log_scale, noise, None, GaussianMixture(prior_mean, prior_scale))
    )
    kl = np.asarray(sample(noise).kl)
    ratio = np.exp(log_scale) / prior_scale
    exact = (0.5 * (ratio**2 + ((mean - prior_mean) / prior_scale) ** 2 - 1) - np.log(ratio)).sum()
    assert abs(kl.mean() - exact) < 4 * stats.sem(kl) < 0.02 * exact


def test_kl_through_three_flows_follows_the_change_of_variables():
    latent = Gaussian(dim=DIM, mixture_components=2, flow_layers=3, flow_hidden=8)
    mean, spread, noise = normals((1, DIM), (1,), (1, DIM))
    variables = random_like(jax.eval_shape(latent.init, jax.random.key(0), mean, spread, noise))

    @jax.jit
    @jax.default_matmul_precision("highest")
    def measure(noise):
        def vector(noise):
            return latent.apply(variables, mean, spread, noise[None]).vectors[0]

        prior = latent.apply(variables, method=lambda m: (m.prior().means, m.prior().scales))
        centres = latent.apply(variables, mean, spread, None).vectors[0], vector(0 * noise[0])
        sample = latent.apply(variables, mean, spread, noise)
        return sample, jax.jacobian(vector)(noise[0]), prior, centres

    (z, kl), jacobian, prior, centres = jax.device_get(measure(noise))
    log_q = stats.norm.logpdf(noise).sum() - np.linalg.slogdet(jacobian)[1]
    log_p = logsumexp(stats.norm.logpdf(z, *prior).sum(1)) - np.log(2)
    assert_close(kl[0], log_q - log_p)
    assert_close(*centres)


def test_summary_of_a_flow_that_only_scales_and_shifts():
    latent = Gaussian(dim=DIM, mixture_components=2, flow_layers=1, flow_hidden=2)
    means, spread = np.float32([[1] * DIM, [-1] * DIM]), np.zeros(2, np.float32)
    params = random_like(jax.eval_shape(latent.init, jax.random.key(0), means, spread, None), 0)
    params["params"]["prior_means"] = 1.5 * means[::-1]
    params["params"]["flow_0_output_bias"][DIM:] = np.arctanh(np.log(1.5))

    @jax.jit
    def measure():
        bound = latent.bind(params)
        scales = bound.log_scales(means, spread), bound.prior().scales
        return bound.summary(means, spread, 4000), scales

    summary, (log_scales, prior_scales) = jax.device_get(measure())
    scales = 1.5 * np.exp(log_scales)
    assert summary["component"].tolist() == [1, 0]
    assert_close(summary["flow_shift"], np.full(2, 0.5))
    np.testing.assert_allclose(summary["variance"], scales**2, rtol=0.1)
    np.testing.assert_allclose(summary["relative_scale"], (scales / prior_scales)[:, 0], rtol=0.05)
