"""ConvE (Dettmers et al., 2018), as in NKGE Eq. 11."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.core.products import product
from kgjax.core.settings import conflict, rate, setting
from kgjax.decoders.base import Decoder
from kgjax.decoders.batch_norm import BatchNorm, Centre
from kgjax.step_context import StepContext, dropout

if TYPE_CHECKING:
    from kgjax.config import Config

_KERNEL = 3
# Under `passthrough`: the noise in the copying filters and in the projection; the query's scale.
_KERNEL_NOISE, _PROJECTION_NOISE = 0.05, 0.3
_QUERY_GAIN = 0.3


def vector_height(dim: int) -> int:
    """Rows of one vector's image, so that two stacked are nearly square: 10 for 200 dimensions."""
    return max(rows for rows in range(1, max(1, math.isqrt(dim // 2)) + 1) if dim % rows == 0)


def convolve(images: Array, kernel: Array) -> Array:
    """The unpadded cross-correlation of (n, height, width) images with a (3, 3, filters) kernel,
    flattened from (n, height - 2, width - 2, filters).

    Three image rows times one banded matrix give an output row. On CPU that product is many
    times faster than XLA's convolution of a single channel.
    """
    count, height, width = images.shape
    rows = [images[:, top : top + height - _KERNEL + 1] for top in range(_KERNEL)]
    shifts = np.stack([np.eye(width, width - _KERNEL + 1, -left) for left in range(_KERNEL)])
    band = jnp.einsum("ijf,jwx->iwxf", kernel, shifts).reshape(_KERNEL * width, -1)
    windows = jnp.concatenate(rows, 2).reshape(-1, _KERNEL * width)
    return product("nw,wf->nf", windows, band).reshape(count, -1)


def copying_kernel(filters: int) -> np.ndarray:
    """Up to four filters that copy a window's first pixel or its last, each with either sign, so
    that a ReLU loses nothing. Any other filters are zero."""
    kernel = np.zeros((_KERNEL, _KERNEL, filters), np.float32)
    for index in range(min(filters, 4)):
        corner = -(index // 2)
        kernel[corner, corner, index] = (-1) ** index
    return kernel


def _passing_kernel(key: Array, shape: tuple[int, ...]) -> Array:
    copying = copying_kernel(shape[-1])
    noise = np.where(copying.any((0, 1), keepdims=True), _KERNEL_NOISE, 1 / _KERNEL)
    return copying + noise * jax.random.normal(key, shape)


def _passing_projection(key: Array, shape: tuple[int, ...], filters: int) -> Array:
    """Sends each copied pixel back to its dimension. The entity's signs alternate, or else each
    entity would be its own best answer."""
    dim = shape[1]
    images = jnp.concatenate([jnp.diag((-1.0) ** np.arange(dim)), jnp.eye(dim)], 1)
    images = images.reshape(dim, 2 * vector_height(dim), -1)
    passing = convolve(images, jnp.asarray(copying_kernel(filters))).T
    return passing + _PROJECTION_NOISE * nn.initializers.lecun_normal()(key, shape)


class ConvE(Decoder):
    """Convolves the stacked entity and relation, and projects the features to a query.

    `passthrough` leaves the scores that it can express as they are: a query's mean, dotted with a
    candidate, is a part of that candidate's bias. But uncentred queries are all positive, so that
    the first steps would move every answer in the same direction.
    """

    filters: int = setting(4, "ConvE's 3 x 3 filters.", minimum=1)
    feature_dropout: float = rate(0.0, "Dropout on ConvE's channels.")
    hidden_dropout: float = rate(0.3, "Dropout on ConvE's projection.")
    passthrough: bool = setting(
        False,
        "ConvE starts by passing its inputs through to the query, which it centres. "
        "It then learns in far fewer steps.",
    )

    entity_bias: ClassVar[bool] = True

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        if vector_height(config.dim) < 2:
            raise conflict(
                f"decoder=conve folds each vector into an image of at least 2 x 4, which "
                f"dim={config.dim} does not allow",
                {"dim": max(8, config.dim + 1)},
            )

    @nn.compact
    @override
    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        dim, filters = self.dim, self.filters
        new_kernel: Callable[..., Array] = nn.initializers.normal(1 / _KERNEL)
        new_projection: Callable[..., Array] = nn.initializers.lecun_normal()
        if self.passthrough:
            new_kernel = _passing_kernel
            new_projection = functools.partial(_passing_projection, filters=filters)
        kernel = self.param("kernel", new_kernel, (_KERNEL, _KERNEL, filters))
        x = jnp.concatenate([entities, relations], 1)
        x = BatchNorm(1, learned=False, name="input_norm")(x, context)
        x = convolve(x.reshape(len(x), 2 * vector_height(dim), -1), kernel)
        x = nn.relu(BatchNorm(filters, name="feature_norm")(x, context))
        x = dropout(x, context, self.feature_dropout, "features", channels=filters)
        projection = self.param("projection", new_projection, (x.shape[1], dim))
        x = dropout(product("nf,fd->nd", x, projection), context, self.hidden_dropout, "hidden")
        x = nn.relu(BatchNorm(dim, name="hidden_norm")(x, context))
        return _QUERY_GAIN * Centre(name="centre")(x, context) if self.passthrough else x
