"""An encoder's view of triples: weighted directed edges."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Edges(NamedTuple):
    """Flat arrays, sorted by relation. An edge of weight zero is padding."""

    senders: Array
    receivers: Array
    relations: Array
    weights: Array


def to_edges(
    triples: Array,
    present: Array,
    num_entities: int,
    num_relations: int,
    pairs: Array | None = None,
) -> Edges:
    """Each triple's edge to its head, and the edge to its tail under the inverse relation.

    Args:
      triples: (n, 3), sorted by relation.
      present: (n,) whether the triple is in the graph; degrees count only these.
      num_entities: a bound on the entity ids.
      num_relations: relations, without their inverses.
      pairs: (n, 2) for GCN-VAE's symmetric normalisation (Eq. 3): ids, from 0 to 2n - 1, of each
        triple's (head, relation) and (tail, inverse relation). Without them, each message is
        divided by its receiver's in-degree.
    """
    heads, relations, tails = triples.T
    receivers = jnp.concatenate([heads, tails])
    weights = jnp.tile(present.astype(jnp.float32), 2)

    def degrees(groups: Array, count: int) -> Array:
        return jnp.maximum(jax.ops.segment_sum(weights, groups, count), 1)[groups]

    if pairs is None:
        divisors = degrees(receivers, num_entities)
    else:
        divisors = jnp.tile(
            jnp.sqrt(degrees(pairs.T.ravel(), pairs.size).reshape(2, -1).prod(0)), 2
        )
    return Edges(
        senders=jnp.concatenate([tails, heads]),
        receivers=receivers,
        relations=jnp.concatenate([relations, relations + num_relations]),
        weights=weights / divisors,
    )
