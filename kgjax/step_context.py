"""What a part needs to know during a training step. At prediction there is no context."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core import randomness
from kgjax.core.arrays import NO_ROW
from kgjax.core.parts import SETTINGS
from kgjax.core.settings import Setting, is_off
from kgjax.errors import KgjaxError

_RATE = Setting(0.0, "", below=1)
# The history's own columns.
_RESERVED = ("seed", "epoch", "step", "seconds", "loss", "valid_mrr")


@dataclasses.dataclass(frozen=True)
class StepContext:
    """Randomness, traced settings and the rows of the arrays at hand.

    Attributes:
      key: a uint32 from the seed and the step.
      traced: the traced settings that are not zero in every run of the program.
      rows: (n,) what each row is: an entity's id, or an example's place in the whole batch.
      mask: (n,) 1.0 for real rows and 0.0 for padding.
      axis_name: the device axis that the batch is split over.
      progress: the share of the run's steps that have been taken.
      logs: what the step's parts have given to `log`.
    """

    key: Array
    traced: Mapping[str, Array]
    rows: Array
    mask: Array
    axis_name: str | None
    progress: Any = 0.0
    logs: dict[str, Array] = dataclasses.field(default_factory=dict)

    def about(self, name: str, rows: Array, mask: Array | None = None) -> StepContext:
        """The context for other rows, with randomness of its own."""
        mask = (rows < NO_ROW).astype(jnp.float32) if mask is None else mask
        return copy.replace(self, key=randomness.fold(self.key, name), rows=rows, mask=mask)

    def bits(self, name: str, width: int) -> Array:
        """(n, width) random bits for the use called `name`."""
        return randomness.grid(randomness.fold(self.key, name), self.rows, width)

    def random_key(self, name: str) -> Array:
        """A key for `jax.random`, for the use called `name`. It is the same on every device."""
        return jax.random.key(randomness.fold(self.key, name))

    def total(self, x: Array) -> Array:
        """The sum of `x` over the devices."""
        return x if self.axis_name is None else jax.lax.psum(x, self.axis_name)


def psum(x: Array, context: StepContext | None) -> Array:
    """The sum of `x` over the devices, each of which has a part of a step's edges and queries."""
    return x if context is None else context.total(x)


def log(context: StepContext | None, name: str, value: Any) -> None:
    """Gives the history a column: the mean of `value` over each epoch's steps.

    An array with a row for each of the part's inputs is averaged over those that are no padding.
    """
    if name in _RESERVED:
        raise KgjaxError(f"The history already has a column {name!r}: log under another name.")
    if context is None:
        return
    value = jax.lax.stop_gradient(jnp.asarray(value, jnp.float32))
    total, count = value.mean(), jnp.ones(())
    if value.shape[:1] == context.mask.shape:
        means = value.reshape(len(value), -1).mean(1)
        total, count = jnp.where(context.mask > 0, means, 0).sum(), context.mask.sum()
    context.logs[name] = psum(total, context) / jnp.maximum(psum(count, context), 1)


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
    if isinstance(rate, str):
        rates = [x for x in SETTINGS if x.endswith("dropout") and SETTINGS[x].traced]
        if rate not in rates:
            raise KgjaxError(
                f"{rate!r} is no dropout setting: give dropout its rate as a number, such as 0.1, "
                f"or as one of {', '.join(map(repr, rates))}."
            )
        rate = 0.0 if context is None else context.traced.get(rate, 0.0)
    if not isinstance(rate, Array):
        _RATE.checked("A dropout rate", rate)
    if context is None or is_off(rate):
        return x
    if len(x) != len(context.rows):
        raise KgjaxError(
            f"The dropout {name!r} got {len(x)} rows, and its part was given {len(context.rows)}: "
            "apply it to an array with a row for each of the part's input vectors."
        )
    flat = x.reshape(len(x), -1)
    kept = randomness.uniform(context.bits(name, channels or flat.shape[1])) >= rate
    scales = jnp.tile(kept / (1 - rate), (1, flat.shape[1] // kept.shape[1]))
    return (flat * scales).reshape(x.shape)
