"""How a setting is declared and checked, and how a mistyped name or a conflict is answered."""

import copy
import dataclasses
import difflib
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.core.parts import Registry


@dataclasses.dataclass(frozen=True)
class Setting:
    """A setting's default, help text and allowed values. Its type is the default's.

    Attributes:
      choices: the only values, if there are few.
      minimum, below, positive: the bounds of a number.
      traced: it is an array in a step, so runs that differ only in it are vmapped together.
      needs: it is read only if these settings have these values; True stands for any but zero,
        and a tuple for any of its values.
      registry: the parts of which it names one.
    """

    default: Any
    help: str
    choices: tuple[Any, ...] = ()
    minimum: float = 0
    below: float = 2**31
    positive: bool = False
    traced: bool = False
    needs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    registry: Registry[Any] | None = None

    def checked(self, name: str, value: Any) -> Any:
        """`value` in the setting's own type, or an error that names it."""
        kind = type(self.default)
        if kind is tuple:
            return self._checked_list(name, value)
        accepted = {int: numbers.Integral, float: numbers.Real}.get(kind, kind)
        if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
            wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
            raise KgjaxError(f"{name} must be {wanted[kind]}, not {value!r}.")
        value = kind(value)
        if self.choices and value not in self.choices:
            raise unknown(name, value, self.choices)
        if kind in (int, float):
            if not math.isfinite(value):
                raise KgjaxError(f"{name} must be a finite number, not {value}.")
            if self.positive and value <= 0:
                raise KgjaxError(f"{name} must be above 0, not {value}.")
            if value < self.minimum:
                raise KgjaxError(f"{name} must be at least {self.minimum}, not {value}.")
            if value >= self.below:
                raise KgjaxError(f"{name} must be below {self.below}, not {value}.")
        return value

    def _checked_list(self, name: str, value: Any) -> tuple[int, ...]:
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        element = copy.replace(self, default=0)
        values = tuple(element.checked(name, item) for item in (value if is_list else [value]))
        if not values or len(set(values)) < len(values):
            raise KgjaxError(f"{name} must list one or more different numbers, not {values}.")
        return values


def setting(default: Any, help: str, **allowed: Any) -> Any:
    """Declares a field of a part as a setting: a flag, and an argument of `Config`.

    Args:
      default: a bool, int, float or str, whose type is the setting's.
      help: one or two sentences for `--help`.
      allowed: `choices`, `minimum` (0 by default), `below`, `positive`, `traced` or `needs`, as
        `Setting` describes them.
    """
    declared = Setting(default, help, **allowed)
    return dataclasses.field(default=default, metadata={"setting": declared})


def rate(default: float, help: str) -> Any:
    """A traced `setting` from 0 to below 1, such as a dropout rate."""
    return setting(default, help, below=1, traced=True)


def is_off(value: Any) -> bool:
    """Whether a traced setting is zero in every run of the program, so its work can be skipped."""
    return isinstance(value, int | float) and value == 0


def listed(text: str) -> list[str]:
    """The distinct names in a setting that lists them with commas."""
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def unknown(what: str, value: Any, choices: Iterable[Any]) -> KgjaxError:
    """The error for a value outside `choices`."""
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(value), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    listing = f" Choose from: {', '.join(names)}." if len(names) <= 20 else ""
    return KgjaxError(f"Unknown {what} {value!r}.{guess}{listing}")


def conflict(cause: str, *remedies: Mapping[str, Any]) -> KgjaxError:
    """The error for settings that cannot work together. Each remedy is a whole set of changes."""
    return KgjaxError(f"{cause}: set {', or else '.join(map(in_words, remedies))}.")


def in_words(values: Mapping[str, Any]) -> str:
    """`flow_layers=3 and residual=true`."""
    return " and ".join(f"{name}={str(value).lower()}" for name, value in values.items())
