"""The learned mixture prior of GCN-VAE section 3.4.1."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.latent._distrax import distrax


class GaussianMixture(distrax.MixtureSameFamily):
    """k diagonal Gaussians of equal weight, with (k, dim) means and scales."""

    def __init__(self, means: Array, scales: Array) -> None:
        weights = distrax.Categorical(logits=jnp.zeros(len(means)))
        super().__init__(weights, distrax.MultivariateNormalDiag(means, scales))
        self.means, self.scales = means, scales

    def component_log_probs(self, z: Array) -> Array:
        """(n, k) log densities of (n, dim) points, by products that avoid an (n, k, dim) array."""
        centre = jax.lax.stop_gradient(self.means.mean(0, keepdims=True))
        z, means, precisions = z - centre, self.means - centre, self.scales**-2
        # The expanded square cancels, which a coarser product would not survive.
        with jax.default_matmul_precision("highest"):
            quadratic = z**2 @ precisions.T - 2 * z @ (means * precisions).T
        constant = (means**2 * precisions + 2 * jnp.log(self.scales) + math.log(2 * math.pi)).sum(1)
        return -0.5 * (quadratic + constant[None])

    def log_prob(self, value: Array) -> Array:
        components = self.component_log_probs(value.reshape(-1, value.shape[-1]))
        return jax.nn.logmeanexp(components, 1).reshape(value.shape[:-1])
