"""The inverse autoregressive flow of GCN-VAE section 3.3.2."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.core.products import matmul
from kgjax.latent._distrax import distrax


class FlowWeights(NamedTuple):
    """A masked network with h hidden units: (d, h), (h,), (h, 2d) and (2d,)."""

    hidden: Array
    hidden_bias: Array
    output: Array
    output_bias: Array


def ordering(layer: int, dim: int) -> np.ndarray:
    """Each dimension's place in a layer's fixed random ordering.

    Stored models rely on it, hence `RandomState`, whose stream NumPy promises never to change.
    """
    return np.random.RandomState(layer).permutation(dim)


class InverseAutoregressive(distrax.Bijector):
    """GCN-VAE Eq. 4: y_i = x_i sigma_i + mu_i, where both depend only on the dimensions before i.

    The masks are MADE's (Germain et al., 2015). log sigma is kept within -1 and 1 by a tanh.
    """

    def __init__(self, weights: FlowWeights, places: np.ndarray) -> None:
        super().__init__(event_ndims_in=1)
        dim, hidden = weights.hidden.shape
        last_seen = np.arange(hidden) * max(dim - 1, 1) // hidden
        self._weights = weights._replace(
            hidden=weights.hidden * (places[:, None] <= last_seen),
            output=weights.output * np.tile(last_seen[:, None] < places, 2),
        )

    def _shift_and_log_scale(self, x: Array) -> tuple[Array, Array]:
        def affine(inputs: Array, matrix: Array, bias: Array) -> Array:
            return matmul(inputs, matrix) + jnp.expand_dims(bias, range(x.ndim - 1))

        hidden = jax.nn.relu(affine(x, *self._weights[:2]))
        # A product for each half, since splitting the results would copy them in both passes.
        halves = zip(*(jnp.split(part, 2, -1) for part in self._weights[2:]), strict=True)
        shift, raw_scale = (affine(hidden, *half) for half in halves)
        return shift, jnp.tanh(raw_scale)

    def forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        shift, log_scale = self._shift_and_log_scale(x)
        return x * jnp.exp(log_scale) + shift, log_scale.sum(-1)

    def inverse_and_log_det(self, y: Array) -> tuple[Array, Array]:
        def settle_next_dimension(_: int, x: Array) -> Array:
            shift, log_scale = self._shift_and_log_scale(x)
            return (y - shift) * jnp.exp(-log_scale)

        x = jax.lax.fori_loop(0, y.shape[-1], settle_next_dimension, jnp.zeros_like(y))
        return x, -self._shift_and_log_scale(x)[1].sum(-1)


def chain(layers: Sequence[Sequence[Array]]) -> distrax.Bijector:
    """The flows with each layer's `FlowWeights`, composed."""
    dim = len(layers[0][0])
    flows = [InverseAutoregressive(FlowWeights(*x), ordering(i, dim)) for i, x in enumerate(layers)]
    return distrax.Chain(flows[::-1])
