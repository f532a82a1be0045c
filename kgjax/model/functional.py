"""An embedding model as two pure functions, for use under JAX's transformations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core.devices import in_32_bits
from kgjax.errors import KgjaxError
from kgjax.graph.graph import Graph, require_graph
from kgjax.graph.neighbours import Memory
from kgjax.graph.queries import Queries
from kgjax.model import forward
from kgjax.model.network import Network, Sizes, memory_for
from kgjax.model.scorer import checked_mask
from kgjax.model.weights import Weights

if TYPE_CHECKING:
    from kgjax.config import Config

# A graph holds text, and builds its indexes on the host, so it is a pytree with no leaves. It can
# be an argument of a transformed function, which is then traced once for each graph.
jax.tree_util.register_static(Graph)


class Functional(NamedTuple):
    """A model's `init(key, graph)` and `score(params, graph, queries)`."""

    init: Callable[[Array, Graph], Weights]
    score: Callable[[Weights, Graph, Queries], Array]


def functional(config: Config) -> Functional:
    """The embedding model of `config`, with no ranker, as pure functions.

    `init(key, graph)` gives new parameters. `score(params, graph, queries)` gives (queries,
    entities) scores, with -inf for a candidate that is not allowed. Both work under `jit`, `vmap`
    and `pmap`, and `score` under `grad` and `jvp`.
    """
    config.require_parts()

    @in_32_bits
    def init(key: Array, graph: Graph) -> Weights:
        return _network(config, graph)[0].new_weights(jax.random.bits(key, dtype=jnp.uint32))

    def score(params: Weights, graph: Graph, queries: Queries) -> Array:
        return _score(*_network(config, graph), params, graph, queries)

    return Functional(init, score)


def _network(config: Config, graph: Graph) -> tuple[Network, Memory | None]:
    require_graph(graph)
    memory = memory_for(config, graph)
    return Network.of(config, Sizes.of(graph, memory)), memory


def _score(
    network: Network, memory: Memory | None, params: Weights, graph: Graph, queries: Queries
) -> Array:
    counts = len(params.entity.vector), len(params.relation.vector) // 2
    if counts != network.sizes[:2]:
        raise KgjaxError(
            f"These parameters have {counts[0]:,} entities and {counts[1]:,} relations, so they do "
            f"not fit {graph}. A trained model's scorer.on(graph) matches its weights by label."
        )
    params = jax.tree.map(jnp.asarray, params)
    params = params._replace(batch_stats=jax.lax.stop_gradient(params.batch_stats))
    allowed = checked_mask(queries, graph, jnp)
    ids = jnp.broadcast_arrays(*map(jnp.asarray, queries[:2]))
    queries = Queries(*map(jnp.ravel, ids))
    # Without the barrier, XLA would work the graph's constant arrays out slowly while compiling.
    index, memory = jax.lax.optimization_barrier((forward.edge_index(network, graph), memory))
    tables = params.with_vectors(forward.encode(network, params, jnp.arange(counts[0]), index))

    def scores_of(queries: Queries, candidates: Array) -> Array:
        return forward.scores(network, tables, memory, queries, candidates, forward.rows_or_nan)

    def under_own_relation(query: Queries) -> Array:
        candidates = forward.fused_candidates(network, tables, memory, query.relations)
        return scores_of(jax.tree.map(lambda x: x[None], query), candidates)[0]

    if network.fuses_candidates:
        scores = jax.lax.map(under_own_relation, queries)
    else:
        scores = scores_of(queries, tables.entity.vector)
    scores = scores.reshape(*ids[0].shape, counts[0])
    if allowed is None:
        return scores
    return jnp.where(jnp.broadcast_to(allowed, scores.shape), scores, -jnp.inf)
