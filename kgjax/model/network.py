"""The one forward pass: embeddings -> encoder -> latent -> memory -> decoder -> scores.

Training runs it on the rows that a batch names, and `forward.py` on a whole graph.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, override

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.core import FrozenDict
from jax import Array

from kgjax.core import randomness
from kgjax.core.arrays import NO_ROW, gather_rows, round_up
from kgjax.core.parts import Part
from kgjax.core.settings import rate, setting
from kgjax.decoders import DECODERS
from kgjax.decoders.base import Decoder, root
from kgjax.encoders import ENCODERS
from kgjax.encoders.base import Cells, Encoder
from kgjax.encoders.neighbours import Neighbours
from kgjax.encoders.subgraph import Subgraph
from kgjax.errors import KgjaxError
from kgjax.graph.edges import Edges
from kgjax.graph.graph import Graph
from kgjax.graph.neighbours import Memory
from kgjax.latent import LATENTS
from kgjax.latent.base import Latent
from kgjax.model.weights import EmbeddingTable, Encoded, Vectors, Weights
from kgjax.step_context import StepContext, dropout, log

if TYPE_CHECKING:
    from kgjax.config import Config


class Architecture(Part):
    """The embeddings, and the choice of each stage."""

    dim: int = setting(256, "Real numbers in each entity and relation vector.", minimum=1)
    init_scale: float = setting(0.1, "Standard deviation of new embeddings.", positive=True)
    unit_norm: bool = setting(False, "Scale each entity's embedding to length 1.")
    dropout: float = rate(0.0, "Dropout on a query's entity and relation vectors.")
    encoder: str = ENCODERS.choice("lookup", "How embeddings become the vectors that are scored.")
    latent: str = LATENTS.choice(
        "none",
        "Entities are points, or have a Gaussian posterior. A mixture, a flow or latent "
        "relations imply gaussian.",
    )
    decoder: str = DECODERS.choice("complex", "The score of a triple.")

    @classmethod
    @override
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        return ["a lower --dim"]


class Sizes(NamedTuple):
    """Counts of entities, relations (without inverses) and rows of the memory table."""

    entities: int
    relations: int
    memory: int = 0

    @classmethod
    def of(cls, graph: Graph, memory: Memory | None) -> Sizes:
        """Of a model of `graph`."""
        return cls(len(graph.entities), len(graph.relations), memory.size if memory else 0)


class View(NamedTuple):
    """The part of a graph that one forward pass sees.

    Attributes:
      ids: (n,) the entity in each row of the entity table that is given, and then padding.
      edges: between those rows, if the encoder reads any.
      scored: (m,) the entities to score, if not all n are.
      slots: (m,) their rows.
    """

    ids: Array
    edges: Edges | None = None
    scored: Array | None = None
    slots: Array | None = None


def memory_for(config: Config, graph: Graph) -> Memory | None:
    """The neighbour or word lists, if the encoder reads any."""
    return Neighbours.of(config).lists(graph) if ENCODERS[config.encoder].uses_memory else None


class Network(nn.Module):
    """The stages of a model. The tables are passed in, so that a step can give it a few rows.

    Equal networks share their compiled programs. A user's stage may have changed since another run,
    through whatever it refers to, so `run` then keeps each run's network apart.
    """

    sizes: Sizes
    architecture: Architecture
    encoder: Encoder
    latents: Mapping[str, Latent]
    decoder: Decoder
    subgraph: Subgraph | None
    neighbours: Neighbours | None
    run: object

    @classmethod
    def of(cls, config: Config, sizes: Sizes, traced: Mapping[str, Any] | None = None) -> Network:
        """The network that `config` describes; inside a step, with one run's `traced` values."""

        def build[P: Part](part: type[P]) -> P:
            whole = None if part.is_builtin() else config
            counts = {"num_entities": sizes.entities, "num_relations": 2 * sizes.relations}
            return part.of(config, traced, config=whole, parent=None, **counts)

        encoder, decoder = build(ENCODERS[config.encoder]), build(DECODERS[config.decoder])
        return cls(
            sizes,
            build(Architecture),
            encoder,
            FrozenDict(build(LATENTS[config.latent]).by_table()),
            decoder,
            build(Subgraph) if encoder.uses_edges else None,
            build(Neighbours) if encoder.uses_memory else None,
            None if encoder.is_builtin() and decoder.is_builtin() else config.identity,
        )

    @property
    def is_lookup(self) -> bool:
        """Whether `encode` gives the embeddings as they are."""
        return not (self.architecture.unit_norm or self.encoder.encodes() or self.latents)

    @property
    def fuses_candidates(self) -> bool:
        """Whether candidates, like sources, are fused with their memory under the relation."""
        return self.neighbours is not None and self.neighbours.fuses_candidates

    @nn.nowrap
    def new_weights(self, seed: Array, shards: int = 1) -> Weights:
        """Untrained weights. The entity and memory tables get a multiple of `shards` rows."""
        dim = self.architecture.dim

        def table(name: str, rows: int) -> EmbeddingTable:
            bits = randomness.grid(randomness.fold(seed, name), jnp.arange(rows), dim)
            return EmbeddingTable(
                vector=self.architecture.init_scale * randomness.normal(bits),
                spread=jnp.zeros(rows) if name in self.latents else None,
            )

        entity = table("entity", round_up(self.sizes.entities, shards))
        if self.decoder.entity_bias:
            entity = entity._replace(bias=jnp.zeros(len(entity.vector)))
        memory = None
        if self.neighbours is not None:
            entity = entity._replace(gate=jnp.zeros_like(entity.vector))
            if self.neighbours.has_table:
                memory = table("memory", round_up(self.sizes.memory, shards))
        tables = Weights(entity, table("relation", 2 * self.sizes.relations), memory, {}, {})
        variables = self.init(jax.random.key(seed), tables, method="score_one")
        return tables._replace(
            network=variables.get("params", {}), batch_stats=variables.get("batch_stats", {})
        )

    def score_one(self, weights: Weights) -> Array:
        """Runs every stage on the first entity, so that `init` creates all the variables."""
        first, no_ids = jax.tree.map(lambda x: x[:1], weights.entity), jnp.zeros(0, jnp.int32)
        edges = Edges(no_ids, no_ids, no_ids, jnp.zeros(0)) if self.subgraph else None
        view = View(jnp.zeros(1, jnp.int32), edges)
        vectors, _ = self.encode(weights._replace(entity=first), view, None)
        x, relation = vectors.entity.vector, vectors.relation.vector[:1]
        cells = Cells(x[None], jnp.ones((1, 1), bool), x) if self.neighbours else None
        return self.scores(self.query(self.fuse(x, relation, cells, None), relation, None), x, None)

    def encode(
        self, weights: Weights, view: View, context: StepContext | None
    ) -> tuple[Vectors, Any]:
        """The vectors of the scored entities and of all relations; and the graph's weighted KL.

        Training samples from a latent, and prediction passes its mean through the flow.
        """
        given = weights.entity.vector, weights.relation.vector
        entities, relations = given
        if self.architecture.unit_norm:
            entities = entities / root((entities**2).sum(1, keepdims=True))
        ids, of_rows = view.ids * (view.ids < NO_ROW), context and context.about("rows", view.ids)
        encoded = self.encoder.encode(entities, relations, ids, view.edges, of_rows)
        if (shapes := jax.tree.map(jnp.shape, encoded)) != tuple(x.shape for x in given):
            raise KgjaxError(
                f"The encoder {type(self.encoder).__name__} must give entity and relation vectors "
                f"of the shapes that it got, {given[0].shape} and {given[1].shape}, not {shapes}."
            )
        means, spread = jax.tree.map(
            lambda x: gather_rows(x, view.slots), (encoded[0], weights.entity.spread)
        )
        scored = view.ids if view.scored is None else view.scored
        of_entities = context and context.about("entities", scored)
        of_relations = context and context.about("relations", jnp.arange(len(relations)))
        entity, entity_kl = self._draw("entity", means, spread, of_entities)
        relation, relation_kl = self._draw(
            "relation", encoded[1], weights.relation.spread, of_relations
        )
        if context is None or not self.latents:
            return Vectors(entity, relation), 0.0
        log(context, "kl", entity_kl)
        total = self.sizes.entities * entity_kl + len(relations) * relation_kl
        return Vectors(entity, relation), self.latents["entity"].weight(context) * total

    def _draw(
        self, table: str, means: Array, spread: Array, context: StepContext | None
    ) -> tuple[Encoded, Any]:
        """A table's latent vectors, and in training the mean KL of its rows."""
        if table not in self.latents:
            return Encoded(means), 0.0
        if context is None:
            return Encoded(self.latents[table](means, spread, None).vectors, means), 0.0
        noise = randomness.normal(context.bits("noise", means.shape[1]))
        vectors, kl = self.latents[table](means, spread, noise)
        return Encoded(vectors, means), (kl * context.mask).sum() / context.mask.sum()

    def fuse(
        self, entities: Array, relations: Array, cells: Cells | None, context: StepContext | None
    ) -> Array:
        """(n, dim) entities as seen under their (n, dim) relations."""
        return entities if cells is None else self.encoder.fuse(entities, relations, cells, context)

    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        """(n, dim) query vectors."""
        entities = dropout(entities, context, self.architecture.dropout, "source")
        relations = dropout(relations, context, self.architecture.dropout, "relation")
        return self.decoder.query(entities, relations, context)

    def scores(self, queries: Array, candidates: Array, bias: Array | None) -> Array:
        """(n, m) scores of shared (m, dim) or per-query (n, m, dim) candidates."""
        scores = self.decoder.compare(queries, candidates)
        return scores if bias is None else scores + jnp.atleast_2d(bias)
