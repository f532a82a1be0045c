"""The contract of a decoder."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from kgjax.core.products import product
from kgjax.core.stage import Stage
from kgjax.step_context import StepContext


class Decoder(Stage):
    """Turns (entity, relation) into a query vector, and compares queries with candidates.

    Only `query` is required. One triple, sampled negatives and all entities are all scored by
    `compare`. Higher scores are likelier.
    """

    required_method: ClassVar[str] = "query"
    # Each candidate's own learned number is added to its score.
    entity_bias: ClassVar[bool] = False
    # Scores are never positive, so an objective that takes their sigmoid adds the margin first.
    is_distance: ClassVar[bool] = False

    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        """(n, dim) query vectors from (n, dim) entity and relation vectors."""
        raise NotImplementedError

    def compare(self, queries: Array, candidates: Array) -> Array:
        """(n, m) scores, against shared (m, dim) or each query's own (n, m, dim) candidates."""
        return dot(queries, candidates)

    def relation_scores(self, heads: Array, tails: Array, relations: Array) -> Array:
        """(n, r) scores of all (r, dim) relations for n pairs; `relation_weight` needs it."""
        raise NotImplementedError

    def magnitudes(self, vectors: Array) -> Array:
        """The sizes of the components, whose cubes are the N3 penalty."""
        return jnp.abs(vectors)


def dot(queries: Array, candidates: Array) -> Array:
    """Dot products, in the shapes of `Decoder.compare`."""
    if candidates.ndim == 2:
        return product("nd,md->nm", queries, candidates)
    return jnp.einsum("nd,nmd->nm", queries, candidates)


def root(squares: Array) -> Array:
    """The square root, with a finite gradient at zero."""
    return jnp.sqrt(jnp.maximum(squares, 1e-12))
