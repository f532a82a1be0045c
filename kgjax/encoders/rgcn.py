"""The relational graph convolutional network of GCN-VAE section 3.3.1."""

import functools
import math
from typing import TYPE_CHECKING, ClassVar, override

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from kgjax.core.gradients import with_gradient
from kgjax.core.products import product
from kgjax.core.settings import conflict, rate, setting
from kgjax.encoders.base import Encoder
from kgjax.encoders.messages import pass_messages
from kgjax.graph.edges import Edges
from kgjax.step_context import StepContext, dropout, psum

if TYPE_CHECKING:
    from kgjax.config import Config

_SMALL_BLOCK = 16
_SMALL_BLOCK_TILE = 16
_sum = functools.partial(functools.reduce, jnp.add)


def apply_weights(weights: Array, x: Array) -> Array:
    """x W for t tiles (t, m, dim), with W diagonal (t, dim), full (t, dim, dim) or
    block-diagonal (t, blocks, size, size)."""
    if weights.ndim == 2:
        return x * weights[:, None]
    if weights.ndim == 3:
        return product("tmi,tio->tmo", x, weights)
    blocks = x.reshape(*x.shape[:2], *weights.shape[1:3])
    return product("tmbi,tbio->tmbo", blocks, weights).reshape(x.shape)


def _small_blocks_gradients(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    weights, x = saved
    d_weights = _sum(x[:, i, :, None] * cotangent[:, i, None] for i in range(x.shape[1]))
    return d_weights, _apply_small_blocks(weights.swapaxes(1, 2), cotangent)


@with_gradient(_small_blocks_gradients)
def _apply_small_blocks(weights: Array, x: Array) -> Array:
    """`apply_weights` with the blocks along the last axis: (t, size, size, blocks) weights and
    (t, m, size, blocks) vectors. Spelled out, the sums are elementwise work on whole rows of
    blocks, where a product of such small matrices would leave the vector units idle."""
    return _sum(x[:, :, i, None] * weights[:, None, i] for i in range(x.shape[2]))


def _messages(weights: Array, x: Array, edges: Edges) -> Array:
    if weights.ndim < 4 or weights.shape[2] > _SMALL_BLOCK:
        return pass_messages(apply_weights, weights, x, edges)
    by_place = x.reshape(len(x), *weights.shape[1:3]).swapaxes(1, 2)
    weights = jnp.moveaxis(weights, 1, 3)
    total = pass_messages(_apply_small_blocks, weights, by_place, edges, _SMALL_BLOCK_TILE)
    return total.swapaxes(1, 2).reshape(x.shape)


def convolve(
    x: Array,
    edges: Edges,
    weights: Array,
    bias: Array,
    context: StepContext | None = None,
) -> Array:
    """GCN-VAE Eq. 3 before its activation: B + the sum over relations r of A_r H W_r.

    The last of `weights` belongs to the self-edges.
    """
    messages = psum(_messages(weights[:-1], x, edges), context)
    rows = jnp.arange(len(x))
    loops = Edges(rows, rows, jnp.zeros_like(rows), jnp.ones(len(x)))
    # A diagonal weight needs no gathering or scattering.
    own = x * weights[-1:] if weights.ndim == 2 else _messages(weights[-1:], x, loops)
    return bias[None] + own + messages


class RGCN(Encoder):
    """Layers of `convolve`, with a ReLU after all but the last."""

    rgcn_layers: int = setting(2, "R-GCN layers.", minimum=1)
    rgcn_weights: str = setting(
        "diagonal",
        "The form of each relation's R-GCN weight.",
        choices=("diagonal", "block", "basis", "full"),
    )
    rgcn_blocks: int = setting(
        16,
        "Blocks in a block-diagonal weight; divides dim.",
        minimum=1,
        needs={"rgcn_weights": "block"},
    )
    rgcn_bases: int = setting(
        8, "Matrices that basis weights combine.", minimum=1, needs={"rgcn_weights": "basis"}
    )
    residual: bool = setting(True, "Add each R-GCN layer's input to its output.")
    encoder_dropout: float = rate(0.0, "Dropout on each layer's output, or on the memory's read.")

    uses_edges: ClassVar[bool] = True

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        if config.rgcn_weights == "block" and config.dim % config.rgcn_blocks:
            raise conflict(
                f"rgcn_blocks={config.rgcn_blocks} must divide dim={config.dim}",
                {"rgcn_blocks": math.gcd(config.rgcn_blocks, config.dim)},
            )

    @classmethod
    @override
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        return [] if config.rgcn_weights == "diagonal" else ["--rgcn_weights=diagonal"]

    @nn.compact
    @override
    def __call__(
        self, embeddings: Array, edges: Edges | None, context: StepContext | None
    ) -> Array:
        assert edges is not None
        x = embeddings
        for layer in range(self.rgcn_layers):
            bias = self.param(f"bias_{layer}", nn.initializers.zeros, (self.dim,))
            update = convolve(x, edges, self._weights(layer), bias, context)
            if layer < self.rgcn_layers - 1:
                update = nn.relu(update)
            update = dropout(update, context, self.encoder_dropout, f"layer_{layer}")
            x = x + update if self.residual else update
        return x

    def _weights(self, layer: int) -> Array:
        count, dim, size = self.num_relations + 1, self.dim, self.dim // self.rgcn_blocks
        # A residual layer starts near the identity; any other keeps its input's scale.
        gain = 0.1 if self.residual else 1.0

        def new(name: str, variance: float, *shape: int) -> Array:
            return self.param(f"{name}_{layer}", nn.initializers.normal(variance**0.5), shape)

        if self.rgcn_weights == "diagonal":
            return new("diagonals", gain**2, count, dim)
        if self.rgcn_weights == "block":
            return new("blocks", gain**2 / size, count, self.rgcn_blocks, size, size)
        if self.rgcn_weights == "full":
            return new("matrices", gain**2 / dim, count, dim, dim)
        coefficients = new("coefficients", gain**2 / self.rgcn_bases, count, self.rgcn_bases)
        return jnp.tensordot(coefficients, new("bases", 1 / dim, self.rgcn_bases, dim, dim), 1)
