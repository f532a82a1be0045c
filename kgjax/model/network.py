"""An encoder, a latent and a decoder, composed. Per-entity tables are passed in, not owned."""

from typing import Any, NamedTuple, override

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from kgjax.config import Config
from kgjax.core import randomness
from kgjax.core.settings import conflict, unknown
from kgjax.decoders import DECODERS
from kgjax.decoders.base import Decoder, root
from kgjax.encoders import ENCODERS
from kgjax.encoders.base import Cells, Encoder
from kgjax.errors import KgjaxError
from kgjax.graph.edges import Edges
from kgjax.step_context import StepContext, dropout

# Nested arrays, by group: the tables of `table_shapes`, and "network" for the Flax parameters.
# A trained model's weights also hold "batch_stats".
type Weights = dict[str, Any]


class Sizes(NamedTuple):
    """Counts of entities, relations (without inverses) and rows of the memory table."""

    entities: int
    relations: int
    memory: int = 0


def parts(config: Config) -> tuple[type[Encoder], type[Decoder]]:
    """The encoder and decoder that `config` names; refuses what they cannot do."""
    encoder, decoder = _classes(config)
    if encoder.uses_memory == (encoder.fuse is Encoder.fuse):
        raise KgjaxError(
            f"The encoder {encoder.__name__} has only one of uses_memory = True and a fuse method: "
            "give it both, or neither."
        )
    if decoder.query is Decoder.query:
        raise KgjaxError(f"The decoder {decoder.__name__} has no query method: give it one.")
    encoder.check(config)
    decoder.check(config)
    if config.relation_weight and decoder.relation_scores is Decoder.relation_scores:
        raise conflict(
            f"decoder={config.decoder} cannot score all relations in one product, which the "
            "relation-prediction loss needs",
            {"relation_weight": 0},
        )
    if config.fusion == "both" and not encoder.uses_memory:
        raise conflict(
            f"fusion=both needs a memory, and encoder={config.encoder} has none",
            {"encoder": "memory"},
            {"fusion": "query"},
        )
    return encoder, decoder


def _classes(config: Config) -> tuple[type[Encoder], type[Decoder]]:
    if config.encoder not in ENCODERS:
        raise unknown("encoder", config.encoder, ENCODERS)
    if config.decoder not in DECODERS:
        raise unknown("decoder", config.decoder, DECODERS)
    return ENCODERS[config.encoder], DECODERS[config.decoder]


def table_shapes(config: Config, sizes: Sizes) -> dict[str, dict[str, tuple[int, ...]]]:
    """The embedding tables, in groups that share their rows."""
    encoder, decoder = parts(config)
    entities, relations, dim = sizes.entities, 2 * sizes.relations, config.dim
    shapes: dict[str, dict[str, tuple[int, ...]]] = {
        "entity": {"vector": (entities, dim)},
        "relation": {"vector": (relations, dim)},
    }
    if encoder.uses_memory:
        shapes["entity"]["gate"] = (entities, dim)
    if encoder.uses_memory and not config.tie_memory:
        shapes["memory"] = {"vector": (sizes.memory, dim)}
    if decoder.entity_bias:
        shapes["entity"]["bias"] = (entities,)
    if config.latent != "none":
        shapes["entity"]["spread"] = (entities,)
    if config.latent_relations:
        shapes["relation"]["spread"] = (relations,)
    return shapes


def memory_table(weights: Weights, entity_vectors: Any) -> Any:
    """The vectors that a memory's ids refer to; under `tie_memory`, the encoded entities'."""
    return weights["memory"]["vector"] if "memory" in weights else entity_vectors


def flax_variables(weights: Weights) -> dict[str, Any]:
    """The part of `weights` that `Network.apply` takes."""
    return {"params": weights.get("network", {}), "batch_stats": weights.get("batch_stats", {})}


def _latents(config: Config) -> dict[str, nn.Module]:
    # Importing distrax takes seconds, which other models and all predictions are spared.
    from kgjax.latent.posterior import Latent

    shared = (config.dim, config.mixture_components)
    latents: dict[str, nn.Module] = {
        "entity": Latent(*shared, config.flow_layers, config.flow_hidden)
    }
    if config.latent_relations:
        latents["relation"] = Latent(*shared)
    return latents


class Network(nn.Module):
    """embeddings -> encode -> latent -> fuse -> query -> scores.

    Attributes:
      config: the settings.
      num_relations: relations, without their inverses.
      vectors_given: leave the latents out, to score vectors that were drawn before.
    """

    config: Config
    num_relations: int
    vectors_given: bool = False

    @override
    def setup(self) -> None:
        config = self.config
        encoder, decoder = _classes(config)
        self.encoder = encoder(config, 2 * self.num_relations)
        self.decoder = decoder(config)
        self.latents = {} if config.latent == "none" or self.vectors_given else _latents(config)

    def encode(self, embeddings: Array, edges: Edges | None, context: StepContext | None) -> Array:
        """The encoder's (n, dim) vectors, which are the posterior means if there is a latent."""
        if self.config.unit_norm:
            embeddings = embeddings / root((embeddings**2).sum(1, keepdims=True))
        return self.encoder(embeddings, edges, context)

    def draw(
        self, group: str, means: Array, spread: Array | None, context: StepContext | None
    ) -> tuple[Array, Array]:
        """Latent vectors for rows of the "entity" or "relation" group, and each row's KL.

        Training samples; prediction passes the mean through the flow.
        """
        if spread is None:
            return means, jnp.zeros(len(means))
        noise = context and randomness.normal(context.bits("noise", self.config.dim))
        vectors, kl = self.latents[group](means, spread, noise)
        return vectors, kl

    def fuse(
        self, entities: Array, relations: Array, cells: Cells | None, context: StepContext | None
    ) -> Array:
        """(n, dim) entities as seen under their (n, dim) relations."""
        return entities if cells is None else self.encoder.fuse(entities, relations, cells, context)

    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        """(n, dim) query vectors."""
        entities = dropout(entities, context, "dropout", "source")
        relations = dropout(relations, context, "dropout", "relation")
        return self.decoder.query(entities, relations, context)

    def scores(self, queries: Array, candidates: Array, bias: Array | None) -> Array:
        """(n, m) scores of shared (m, dim) or per-query (n, m, dim) candidates."""
        scores = self.decoder.compare(queries, candidates)
        return scores if bias is None else scores + jnp.atleast_2d(bias)

    def declare(self) -> None:
        """Runs every part on one row, so that `init` creates all the variables."""
        x, no_ids = jnp.ones((1, self.config.dim)), jnp.zeros(0, jnp.int32)
        self.encode(x, Edges(no_ids, no_ids, no_ids, jnp.zeros(0)), None)
        for latent in self.latents.values():
            latent(x, x[:, 0], None)
        if self.encoder.uses_memory:
            self.fuse(x, x, Cells(x[None], jnp.ones((1, 1), bool), x), None)
        self.scores(self.query(x, x, None), x, None)
