"""NKGE's deep memory network, its CBOW baseline, and the gate that both share.

Shapes: n entities, K cells, d dimensions. Cells are (n, K, d), masks (n, K), queries (n, d).
"""

from typing import ClassVar, override

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from kgjax.core.products import matmul
from kgjax.core.settings import setting
from kgjax.encoders.base import Cells, Encoder
from kgjax.step_context import StepContext, dropout


def additive_logits(cells: Array, query: Array, weight: Array, bias: Array) -> Array:
    """NKGE Eq. 1: ReLU(W [cell; query] + b), with W of shape (2d,)."""
    cell_weight, query_weight = jnp.split(weight, 2)
    return nn.relu(cells @ cell_weight + (query @ query_weight)[:, None] + bias)


def dot_logits(cells: Array, query: Array, weight: Array) -> Array:
    """Scaled dot-product attention: cell . (query W) / sqrt(d), with W of shape (d, d)."""
    return jnp.einsum("nkd,nd->nk", cells, matmul(query, weight)) / cells.shape[-1] ** 0.5


def attend(logits: Array, mask: Array) -> Array:
    """NKGE Eq. 2 over the filled cells. An empty memory gets zeros."""
    return nn.softmax(jnp.where(mask, logits, -1e30)) * mask


def hop(cells: Array, attention: Array, query: Array, weight: Array, bias: Array) -> Array:
    """NKGE Eq. 3-5: the weighted sum of the cells, plus the query's review tanh(query W + b)."""
    return jnp.einsum("nk,nkd->nd", attention, cells) + jnp.tanh(matmul(query, weight) + bias[None])


def gated(structure: Array, read: Array, logits: Array) -> Array:
    """NKGE Eq. 7: sigmoid(g) x structure + (1 - sigmoid(g)) x read."""
    return read + nn.sigmoid(logits) * (structure - read)


class CBOW(Encoder):
    """Reads the plain sum of the cells."""

    gate: str = setting(
        "context",
        "The gate is the entity's own, or also sees the relation and the memory's read.",
        choices=("context", "entity"),
    )
    encoder_dropout: float

    uses_memory: ClassVar[bool] = True

    @nn.compact
    @override
    def fuse(
        self, entities: Array, relations: Array, cells: Cells, context: StepContext | None
    ) -> Array:
        read = dropout(self._read(relations, cells), context, self.encoder_dropout, "read")
        logits = cells.gates
        if self.gate == "context":
            zeros = nn.initializers.zeros
            layer = nn.Dense(self.dim, kernel_init=zeros, dot_general=matmul, name="gate")
            logits = logits + layer(jnp.concatenate([relations, read], 1))
        self.sow("intermediates", "openness", nn.sigmoid(logits))
        return gated(entities, read, logits)

    def _read(self, relations: Array, cells: Cells) -> Array:
        return (cells.vectors * cells.mask[..., None]).sum(1)


class MemoryNetwork(CBOW):
    """Reads by attention hops that share their weights; the first query is the relation."""

    hops: int = setting(1, "Attention hops over the memory (L).", minimum=1)
    attention: str = setting(
        "dot",
        "Scaled dot-product attention, or NKGE's additive form, which barely sees the query.",
        choices=("dot", "additive"),
    )

    @override
    def _read(self, relations: Array, cells: Cells) -> Array:
        dim, zeros = self.dim, nn.initializers.zeros
        matrix = nn.initializers.lecun_normal()
        review = self.param("review", matrix, (dim, dim)), self.param("review_bias", zeros, (dim,))
        if self.attention == "dot":
            weight, bias = self.param("attention", matrix, (dim, dim)), None
        else:
            weight = self.param("attention", nn.initializers.normal(dim**-0.5), (2 * dim,))
            bias = self.param("attention_bias", zeros, ())
        query = relations
        for _ in range(self.hops):
            if bias is None:
                logits = dot_logits(cells.vectors, query, weight)
            else:
                logits = additive_logits(cells.vectors, query, weight, bias)
            attention = attend(logits, cells.mask)
            self.sow("intermediates", "attended", attention)
            query = hop(cells.vectors, attention, query, *review)
        return query
