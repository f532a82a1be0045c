"""The variational latent: a Gaussian posterior, an optional flow, and a learned prior."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, override

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core import randomness
from kgjax.core.products import matmul
from kgjax.core.settings import conflict, is_off, setting
from kgjax.latent.base import Draw, Latent
from kgjax.step_context import StepContext

if TYPE_CHECKING:
    from kgjax.config import Config
    from kgjax.latent._distrax import distrax
    from kgjax.latent.prior import GaussianMixture

_INITIAL_POSTERIOR_SCALE = 0.05
_INITIAL_PRIOR_SCALE = 0.3
# A component that holds one entity could otherwise shrink onto it without end.
_LEAST_PRIOR_SCALE = 0.01
# Any other value of these asks for a Gaussian latent.
_UNUSED = {"mixture_components": 1, "flow_layers": 0, "latent_relations": False}


def draw(
    means: Array,
    log_scales: Array,
    noise: Array,
    flow: distrax.Bijector | None,
    prior: distrax.Distribution,
) -> Draw:
    """GCN-VAE Eq. 5: z_K from standard normal `noise`, with log q(z_K) - log p(z_K)."""
    z = means + jnp.exp(log_scales) * noise
    log_q = -(0.5 * noise**2 + log_scales + 0.5 * math.log(2 * math.pi)).sum(-1)
    if flow is not None:
        z, log_det = flow.forward_and_log_det(z)
        log_q = log_q - log_det
    return Draw(z, log_q - prior.log_prob(z))


class Point(Latent):
    """No latent: the encoder's vectors are scored as they are."""

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        if changed := _changed(config.to_dict()):
            raise conflict(
                "latent=none leaves nothing for mixture_components, flow_layers or "
                "latent_relations to act on",
                {"latent": "gaussian"},
                {name: _UNUSED[name] for name in changed},
            )


class Gaussian(Latent):
    """A Gaussian posterior whose means are the encoder's vectors.

    Its log scales are linear in them, plus a `spread` that each row learns for itself.
    """

    mixture_components: int = setting(1, "Learned Gaussians in the prior.", minimum=1)
    flow_layers: int = setting(0, "Inverse autoregressive flow layers after the posterior.")
    flow_hidden: int = setting(
        16, "Hidden units in each flow layer.", minimum=1, needs={"flow_layers": True}
    )
    latent_relations: bool = setting(False, "Relations are latent variables too.")
    kl_weight: float = setting(
        0.1, "Beta: the mean KL is weighted by beta x entities / training queries.", traced=True
    )
    kl_warmup: float = setting(
        0.8,
        "The share of the steps over which the KL's weight rises, quadratically.",
        below=1,
        needs={"kl_weight": True},
    )

    @classmethod
    @override
    def implied(cls, given: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
        if given.get("latent") == "none":
            return _UNUSED
        return {"latent": "gaussian"} if _changed(given) else {}

    @nn.nowrap
    @override
    def by_table(self) -> dict[str, Latent]:
        if self.latent_relations:
            return {"entity": self, "relation": self.copy(flow_layers=0, parent=None)}
        return {"entity": self}

    @override
    def setup(self) -> None:
        zeros, shape = nn.initializers.zeros, (self.mixture_components, self.dim)
        self.scale_layer = nn.Dense(self.dim, kernel_init=zeros, dot_general=matmul)
        self.prior_means = self.param("prior_means", nn.initializers.normal(0.02), shape)
        self.prior_log_scales = self.param("prior_log_scales", zeros, shape)
        dim, hidden = self.dim, self.flow_hidden
        # A zero output layer makes each flow start as the identity.
        self.flow_weights = [
            (
                self.param(f"flow_{i}_hidden", nn.initializers.lecun_normal(), (dim, hidden)),
                self.param(f"flow_{i}_hidden_bias", zeros, (hidden,)),
                self.param(f"flow_{i}_output", zeros, (hidden, 2 * dim)),
                self.param(f"flow_{i}_output_bias", zeros, (2 * dim,)),
            )
            for i in range(self.flow_layers)
        ]

    @override
    def __call__(self, means: Array, spread: Array, noise: Array | None) -> Draw:
        noise = jnp.zeros_like(means) if noise is None else noise
        return draw(means, self.log_scales(means, spread), noise, self.flow(), self.prior())

    @override
    def weight(self, context: StepContext) -> Any:
        if is_off(self.kl_weight) or not self.kl_warmup:
            return self.kl_weight
        # At its full weight from the start, the KL shuts off dimensions before they find a use.
        return self.kl_weight * jnp.minimum(1, context.progress / self.kl_warmup) ** 2

    def summary(self, means: Array, spread: Array, samples: int) -> dict[str, Array]:
        """Describes each row's posterior, after the flow, from a fixed set of samples.

        Returns:
          variance: (n, dim).
          component: (n,) the prior component most likely to have produced the row's vector.
          relative_scale: (n,) the median ratio of its standard deviations to that component's.
          flow_shift: (n,) how far the flow moves the mean, relative to the mean's length.
        """
        log_scales, flow, prior = self.log_scales(means, spread), self.flow(), self.prior()
        centres = means if flow is None else flow.forward(means)
        variance = jnp.exp(2 * log_scales)
        if flow is not None:

            def add_sample(index: Array, total: Array) -> Array:
                bits = randomness.grid(randomness.fold(0, index), jnp.zeros(1, jnp.int32), self.dim)
                z = flow.forward(means + jnp.exp(log_scales) * randomness.normal(bits))
                return total + (z - centres) ** 2

            variance = jax.lax.fori_loop(0, samples, add_sample, jnp.zeros_like(means)) / samples
        component = prior.component_log_probs(centres).argmax(1)
        return {
            "variance": variance,
            "component": component,
            "relative_scale": jnp.median(jnp.sqrt(variance) / prior.scales[component], 1),
            "flow_shift": jnp.linalg.norm(centres - means, axis=1)
            / jnp.maximum(jnp.linalg.norm(means, axis=1), 1e-12),
        }

    def log_scales(self, means: Array, spread: Array) -> Array:
        """(n, dim) log standard deviations before the flow, within a factor e^5 of their start."""
        raw = self.scale_layer(means) + spread[:, None]
        return math.log(_INITIAL_POSTERIOR_SCALE) + 5 * jnp.tanh(raw / 5)

    def flow(self) -> distrax.Bijector | None:
        """The layers, composed."""
        from kgjax.latent.flow import chain

        return chain(self.flow_weights) if self.flow_layers else None

    def prior(self) -> GaussianMixture:
        """The learned mixture."""
        from kgjax.latent.prior import GaussianMixture

        scales = _LEAST_PRIOR_SCALE + _INITIAL_PRIOR_SCALE * jnp.exp(self.prior_log_scales)
        return GaussianMixture(self.prior_means, scales)


def _changed(values: Mapping[str, Any]) -> list[str]:
    return [name for name, unused in _UNUSED.items() if values.get(name, unused) != unused]
