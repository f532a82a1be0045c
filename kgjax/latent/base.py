"""The contract of a latent: a distribution around each of the encoder's vectors."""

from typing import Any, NamedTuple, override

import flax.linen as nn
from jax import Array

from kgjax.core.stage import Stage
from kgjax.step_context import StepContext


class Draw(NamedTuple):
    """(n, dim) latent vectors, and each one's (n,) estimate of KL(posterior || prior)."""

    vectors: Array
    kl: Array


class Latent(Stage):
    """Draws the vectors that the decoder scores."""

    @nn.nowrap
    def by_table(self) -> dict[str, Latent]:
        """The latent of the "entity" table and of the "relation" table, if they have one."""
        return {}

    @override
    def __call__(self, means: Array, spread: Array, noise: Array | None) -> Draw:
        """A sample, from (n, dim) standard normal `noise`; without that, the posterior's centre."""
        raise NotImplementedError

    def weight(self, context: StepContext) -> Any:
        """The KL's weight in this step's loss."""
        raise NotImplementedError
