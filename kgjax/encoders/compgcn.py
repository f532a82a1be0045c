"""CompGCN (Vashishth et al., 2020). It uses only what docs/extending.md offers to any encoder."""

from collections.abc import Callable
from typing import ClassVar, override

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from kgjax.core.settings import setting
from kgjax.encoders.base import Encoder
from kgjax.encoders.messages import pass_messages
from kgjax.graph.edges import Edges
from kgjax.step_context import StepContext, dropout, psum


def correlate(entities: Array, relations: Array) -> Array:
    """Circular correlation along the last axis, as in HolE (Nickel et al., 2016)."""
    spectrum = jnp.conj(jnp.fft.rfft(entities)) * jnp.fft.rfft(relations)
    return jnp.fft.irfft(spectrum, entities.shape[-1])


_COMPOSITIONS: dict[str, Callable[..., Array]] = {
    "multiply": jnp.multiply,
    "subtract": jnp.subtract,
    "correlate": correlate,
}


class CompGCN(Encoder):
    """Eq. 2 and 4: h_v = tanh(sum of W_direction phi(x_u, z_r)), and z_r' = W_relation z_r."""

    compgcn_layers: int = setting(1, "CompGCN layers.", minimum=1)
    composition: str = setting(
        "multiply",
        "How CompGCN combines a neighbour with its relation.",
        choices=tuple(_COMPOSITIONS),
    )
    encoder_dropout: float

    uses_edges: ClassVar[bool] = True

    @nn.compact
    @override
    def encode(
        self,
        entities: Array,
        relations: Array,
        ids: Array,
        edges: Edges | None,
        context: StepContext | None,
    ) -> tuple[Array, Array]:
        assert edges is not None
        # The paper's self-loop composes with a learned relation too, which a matrix absorbs.
        # Starting at the identity, it and the relations' matrix keep what the embeddings hold.
        identity = nn.initializers.constant(jnp.eye(self.dim))
        for layer in range(self.compgcn_layers):
            messages = self._messages(entities, relations, edges, context)
            messages = dropout(messages, context, self.encoder_dropout, f"messages_{layer}")
            own = nn.Dense(self.dim, kernel_init=identity, name=f"self_{layer}")(entities)
            entities = jnp.tanh(own + nn.Dense(self.dim, False, name=f"edges_{layer}")(messages))
            project = nn.Dense(self.dim, False, kernel_init=identity, name=f"relations_{layer}")
            relations = project(relations)
        return entities, relations

    def _messages(
        self, entities: Array, relations: Array, edges: Edges, context: StepContext | None
    ) -> Array:
        """(n, 2 dim): each row's sum of phi over its edges of each direction, side by side.

        A direction's matrix is linear, so it can be applied to that sum, not to every edge.
        """
        count, phi = len(entities), _COMPOSITIONS[self.composition]
        is_inverse = edges.relations >= self.num_relations // 2
        sums = pass_messages(
            lambda relation, senders: phi(senders, relation[:, None]),
            relations,
            jnp.tile(entities, (2, 1)),
            edges._replace(receivers=edges.receivers + count * is_inverse),
        )
        return psum(jnp.concatenate([sums[:count], sums[count:]], 1), context)
