"""DistMult (Yang et al., 2015) and ComplEx (Trouillon et al., 2016)."""

from typing import TYPE_CHECKING, override

from jax import Array

from kgjax.decoders import complex_numbers
from kgjax.decoders.base import Decoder, dot
from kgjax.step_context import StepContext

if TYPE_CHECKING:
    from kgjax.config import Config


class DistMult(Decoder):
    """GCN-VAE Eq. 6 before its sigmoid: the sum of head x relation x tail."""

    @override
    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        return entities * relations

    @override
    def relation_scores(self, heads: Array, tails: Array, relations: Array) -> Array:
        return dot(heads * tails, relations)


class ComplEx(Decoder):
    """The real part of the sum of head x relation x conjugate(tail)."""

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        complex_numbers.require_even_dim(config)

    @override
    def query(self, entities: Array, relations: Array, context: StepContext | None) -> Array:
        return complex_numbers.multiply(entities, relations)

    @override
    def relation_scores(self, heads: Array, tails: Array, relations: Array) -> Array:
        return dot(complex_numbers.multiply(heads, tails, conjugate_a=True), relations)

    @override
    def magnitudes(self, vectors: Array) -> Array:
        return complex_numbers.moduli(vectors)
