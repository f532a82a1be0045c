"""Batch normalisation over all devices, with padding left out of the statistics."""

from typing import override

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from kgjax.step_context import StepContext, psum

_MOMENTUM = 0.9
_EPSILON = 1e-5


def moments(x: Array, channels: int, context: StepContext) -> tuple[Array, Array]:
    """Each channel's mean and variance over the real rows of (n, width) `x` on all devices."""

    def total(values: Array) -> Array:
        return psum((values * context.mask[:, None]).sum(0).reshape(-1, channels).sum(0), context)

    count = jnp.maximum(psum(context.mask.sum(), context), 1) * (x.shape[1] // channels)
    mean = total(x) / count
    return mean, jnp.maximum(total(x**2) / count - mean**2, 0)


class BatchNorm(nn.Module):
    """Normalises (n, width) arrays in which column j belongs to channel j mod `channels`.

    One that feeds another through linear layers must not be `learned`: its scale and bias would
    have only rounding errors for gradients, which Adam turns into full steps.
    """

    channels: int
    learned: bool = True

    @nn.compact
    @override
    def __call__(self, x: Array, context: StepContext | None) -> Array:
        shape = (self.channels,)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_variance = self.variable("batch_stats", "variance", jnp.ones, shape)
        mean, variance = running_mean.value, running_variance.value
        if context is not None:
            mean, variance = moments(x, self.channels, context)
            running_mean.value += (1 - _MOMENTUM) * (mean - running_mean.value)
            running_variance.value += (1 - _MOMENTUM) * (variance - running_variance.value)
        scale, bias = jax.lax.rsqrt(variance + _EPSILON), jnp.zeros(shape)
        if self.learned:
            scale *= self.param("scale", nn.initializers.ones, shape)
            bias = self.param("bias", nn.initializers.zeros, shape)
        shift = bias - mean * scale
        repeats = (1, x.shape[1] // self.channels)
        return x * jnp.tile(scale, repeats) + jnp.tile(shift, repeats)


class Centre(nn.Module):
    """Takes each column's mean off an (n, width) array: the batch's, or else a running one."""

    @nn.compact
    @override
    def __call__(self, x: Array, context: StepContext | None) -> Array:
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, x.shape[1:])
        mean = running_mean.value
        if context is not None:
            mean, _ = moments(x, x.shape[1], context)
            running_mean.value += (1 - _MOMENTUM) * (mean - running_mean.value)
        return x - mean[None]
