"""Encoding the whole training graph once, so that queries need only a look-up."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.config import Config
from kgjax.core.arrays import pad_rows
from kgjax.core.devices import in_32_bits
from kgjax.graph.answers import answer_ranges
from kgjax.graph.edges import by_relation, to_edges
from kgjax.model.network import Network, Sizes, Weights, flax_variables, parts

_CHUNK_ROWS = 2**15
_POSTERIOR_SAMPLES = 16

# For "entity" and "relation": the "vector"s that the decoder scores and, where the group is
# latent, the posterior "mean"s before the flow.
type Vectors = dict[str, dict[str, np.ndarray]]


def in_chunks(function: Callable[..., Any], *tables: np.ndarray) -> Any:
    """A row-wise `function` of host tables, in chunks of one shape."""
    count = len(tables[0])
    size = min(count, _CHUNK_ROWS)
    results = [
        jax.device_get(function(*(pad_rows(table[start : start + size], size) for table in tables)))
        for start in range(0, count, size)
    ]
    return jax.tree.map(lambda *chunks: np.concatenate(chunks)[:count], *results)


class GraphEncoder:
    """Turns weights into `Vectors`. It is given training triples only."""

    @in_32_bits
    def __init__(self, config: Config, sizes: Sizes, train: np.ndarray) -> None:
        self._config, self._sizes = config, sizes
        self._network = Network(config, sizes.relations)
        self._graph = None
        if parts(config)[0].uses_edges:
            triples, pairs = by_relation(train), None
            if config.normalisation == "symmetric":
                pairs = answer_ranges(triples, sizes.relations)[1]
            self._graph = jax.device_put((triples, pairs))
        self._encode = jax.jit(self._encode_rows)
        self._draw = jax.jit(self._draw_rows, static_argnums=0)
        self._posterior = jax.jit(self._posterior_rows, static_argnums=0)

    @in_32_bits
    def __call__(self, weights: Weights) -> Vectors:
        variables = flax_variables(weights)
        vectors = {group: {"vector": weights[group]["vector"]} for group in ("entity", "relation")}
        entities = vectors["entity"]
        encode = functools.partial(self._encode, variables, self._graph)
        if self._graph is not None:
            entities["vector"] = np.asarray(encode(entities["vector"]))
        elif self._config.unit_norm or parts(self._config)[0].encodes():
            entities["vector"] = in_chunks(encode, entities["vector"])
        for group, tables in vectors.items():
            if "spread" in weights[group]:
                draw = functools.partial(self._draw, group, variables)
                tables["mean"] = tables["vector"]
                tables["vector"] = in_chunks(draw, tables["mean"], weights[group]["spread"])
        return vectors

    @in_32_bits
    def posterior(
        self, weights: Weights, vectors: Vectors, group: str, rows: Any = slice(None)
    ) -> dict[str, np.ndarray]:
        """`kgjax.latent.posterior.Latent.summary` for some `rows` of a latent group."""
        summarise = functools.partial(self._posterior, group, flax_variables(weights))
        return dict(
            in_chunks(summarise, vectors[group]["mean"][rows], weights[group]["spread"][rows])
        )

    @jax.default_matmul_precision("highest")
    def _encode_rows(self, variables: Any, graph: Any, embeddings: Array) -> Any:
        edges = None
        if graph is not None:
            triples, pairs = graph
            present = jnp.ones(len(triples), bool)
            edges = to_edges(triples, present, self._sizes.entities, self._sizes.relations, pairs)
        return self._network.apply(variables, embeddings, edges, None, method="encode")

    @jax.default_matmul_precision("highest")
    def _draw_rows(self, group: str, variables: Any, means: Array, spread: Array) -> Any:
        return self._network.apply(variables, group, means, spread, None, method="draw")[0]

    @jax.default_matmul_precision("highest")
    def _posterior_rows(self, group: str, variables: Any, means: Array, spread: Array) -> Any:
        def summarise(network: Network) -> Any:
            return network.latents[group].summary(means, spread, _POSTERIOR_SAMPLES)

        return self._network.apply(variables, method=summarise)
