"""TransE (Bordes et al., 2013) and RotatE (Sun et al., 2019): scores are negated distances."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, override

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core.devices import chunk_elements, on_cpu
from kgjax.core.settings import setting
from kgjax.decoders import complex_numbers
from kgjax.decoders.base import Decoder, dot, root
from kgjax.step_context import StepContext

if TYPE_CHECKING:
    from kgjax.config import Config

_MOST_DIFFERENCES = 2**24


def l2_distances(queries: Array, candidates: Array) -> Array:
    """Euclidean distances, in the shapes of `Decoder.compare`; one product for shared ones."""
    if candidates.ndim == 3:
        return root(((queries[:, None] - candidates) ** 2).sum(-1))
    lengths = (queries**2).sum(1)[:, None] + (candidates**2).sum(1)[None]
    return root(lengths - dot(2 * queries, candidates))


def l1_distances(queries: Array, candidates: Array, magnitudes: Callable[[Array], Array]) -> Array:
    """Sums of the differences' magnitudes. Shared candidates meet a few queries at a time."""
    if candidates.ndim == 3:
        return magnitudes(queries[:, None] - candidates).sum(-1)
    to_all = jax.checkpoint(lambda query: magnitudes(query[None] - candidates).sum(-1))
    most = _MOST_DIFFERENCES if on_cpu() else 4 * chunk_elements()
    return jax.lax.map(to_all, queries, batch_size=max(1, most // candidates.size))


class TransE(Decoder):
    """NKGE Eq. 6 and 8: the distance from head + relation to tail."""

    norm: int = setting(2, "TransE's and RotatE's distance: L1 or L2.", choices=(1, 2))
    distance_scale: float = setting(8.0, "What distances are multiplied by.", positive=True)

    is_distance: ClassVar[bool] = True

    @override
    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        return entities + relations

    @override
    def compare(self, queries: Array, candidates: Array) -> Array:
        if self.norm == 2:
            return -self.distance_scale * l2_distances(queries, candidates)
        return -self.distance_scale * l1_distances(queries, candidates, self.magnitudes)

    @override
    def relation_scores(self, heads: Array, tails: Array, relations: Array) -> Array:
        return self.compare(tails - heads, relations)


def _rotations(relations: Array) -> Array:
    return relations / jnp.tile(complex_numbers.moduli(relations), (1, 2))


class RotatE(TransE):
    """The distance from the head, turned by the relation's phases, to the tail."""

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        complex_numbers.require_even_dim(config)

    @override
    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        return complex_numbers.multiply(entities, _rotations(relations))

    @override
    def relation_scores(self, heads: Array, tails: Array, relations: Array) -> Array:
        """By the L2 distance under either norm, since only that is one product."""
        lengths = (heads**2 + tails**2).sum(1, keepdims=True)
        turns = complex_numbers.multiply(heads, tails, conjugate_a=True)
        return -self.distance_scale * root(lengths - 2 * dot(turns, _rotations(relations)))

    @override
    def magnitudes(self, vectors: Array) -> Array:
        return complex_numbers.moduli(vectors)
