"""What a model's parts need to know during a training step. At prediction there is none."""

import copy
import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jax import Array

from kgjax import randomness


@dataclasses.dataclass(frozen=True)
class StepContext:
    """Randomness, traced settings and the rows of the arrays at hand.

    Attributes:
      key: from the seed and the step.
      traced: the traced settings that are not zero in every run of the program.
      rows: (n,) what each row is: an entity's id, or an example's place in the whole batch.
      mask: (n,) 1.0 for real rows and 0.0 for padding.
      axis_name: the device axis that the batch is split over.
    """

    key: Array
    traced: Mapping[str, Array]
    rows: Array
    mask: Array
    axis_name: str | None

    def about(self, name: str, rows: Array, mask: Array) -> StepContext:
        """The context for other rows, with randomness of its own."""
        return copy.replace(self, key=randomness.fold(self.key, name), rows=rows, mask=mask)

    def bits(self, name: str, width: int) -> Array:
        """(n, width) random bits for the use called `name`."""
        return randomness.grid(randomness.fold(self.key, name), self.rows, width)

    def total(self, x: Array) -> Array:
        """The sum of `x` over the devices."""
        return x if self.axis_name is None else jax.lax.psum(x, self.axis_name)


def dropout(
    x: Array, context: StepContext | None, rate: str, name: str, channels: int | None = None
) -> Array:
    """Dropout on (n, width) `x`, at the traced setting called `rate`.

    With `channels`, columns that are equal modulo `channels` are dropped together.
    """
    if context is None or rate not in context.traced:
        return x
    chance = context.traced[rate]
    kept = randomness.uniform(context.bits(name, channels or x.shape[1])) >= chance
    return x * jnp.tile(kept / (1 - chance), (1, x.shape[1] // kept.shape[1]))
