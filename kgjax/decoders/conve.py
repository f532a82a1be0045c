"""ConvE (Dettmers et al., 2018), as in NKGE Eq. 11."""

import math
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.config import Config
from kgjax.decoders.base import Decoder
from kgjax.decoders.batch_norm import BatchNorm
from kgjax.errors import KgjaxError
from kgjax.products import product
from kgjax.step_context import StepContext, dropout

_KERNEL = 3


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


class ConvE(Decoder):
    """Convolves the stacked entity and relation, and projects the features to a query."""

    entity_bias: ClassVar[bool] = True

    @classmethod
    def check(cls, config: Config) -> None:
        if vector_height(config.dim) < 2:
            raise KgjaxError(
                f"decoder=conve folds each vector into an image of at least 2 x 4, which "
                f"dim={config.dim} does not allow: use an even dim of 8 or more."
            )

    @nn.compact
    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        dim, filters = self.config.dim, self.config.filters
        kernel = self.param("kernel", nn.initializers.normal(1 / 3), (_KERNEL, _KERNEL, filters))
        x = jnp.concatenate([entities, relations], 1)
        x = BatchNorm(1, learned=False, name="input_norm")(x, context)
        x = convolve(x.reshape(len(x), 2 * vector_height(dim), -1), kernel)
        x = nn.relu(BatchNorm(filters, name="feature_norm")(x, context))
        x = dropout(x, context, "feature_dropout", "features", channels=filters)
        projection = self.param("projection", nn.initializers.lecun_normal(), (x.shape[1], dim))
        x = dropout(product("nf,fd->nd", x, projection), context, "hidden_dropout", "hidden")
        return nn.relu(BatchNorm(dim, name="hidden_norm")(x, context))
