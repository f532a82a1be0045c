"""What a model's parts need to know during a training step. At prediction there is none."""

import copy
import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.config import SETTINGS
from kgjax.core import randomness
from kgjax.errors import KgjaxError

_RATES = tuple(name for name in SETTINGS if name.endswith("dropout"))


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
    x: Array,
    context: StepContext | None,
    rate: str | float | Array,
    name: str,
    channels: int | None = None,
) -> Array:
    """Zeroes a random share of `x` in training, and scales the rest up to keep the mean.

    Args:
      x: (n, ...), with a row for each of the context's rows.
      context: None outside training, where nothing is dropped.
      rate: the share to drop, or the name of the dropout setting that holds it.
      name: of this use. Uses with different names drop independently.
      channels: if given, a row's numbers whose places are equal modulo this are dropped together.
    """
    if isinstance(rate, str) and rate not in _RATES:
        raise KgjaxError(
            f"{rate!r} is no dropout setting: give dropout its rate as a number, such as 0.1, "
            f"or as one of {', '.join(map(repr, _RATES))}."
        )
    if not isinstance(rate, str | Array):
        SETTINGS["dropout"].checked("A dropout rate", rate)
    if context is None or (isinstance(rate, str) and rate not in context.traced):
        return x
    if len(x) != len(context.rows):
        raise KgjaxError(
            f"The dropout {name!r} got {len(x)} rows, and its part was given {len(context.rows)}: "
            "apply it to an array with a row for each of the part's input vectors."
        )
    share = context.traced[rate] if isinstance(rate, str) else rate
    flat = x.reshape(len(x), -1)
    kept = randomness.uniform(context.bits(name, channels or flat.shape[1])) >= share
    scales = jnp.tile(kept / (1 - share), (1, flat.shape[1] // kept.shape[1]))
    return (flat * scales).reshape(x.shape)
