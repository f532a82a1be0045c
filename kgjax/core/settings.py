"""How a setting is declared and checked, and how a mistyped name or a conflict is answered."""

import copy
import dataclasses
import difflib
import functools
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kgjax.errors import KgjaxError


@dataclasses.dataclass(frozen=True)
class Setting:
    """A setting's default, help text and allowed values. Its type is the default's."""

    default: Any
    help: str
    choices: tuple[Any, ...] = ()
    minimum: float = 0
    below: float = 2**31
    positive: bool = False
    # A traced setting is an array in the training state, so runs that differ in it can be vmapped.
    traced: bool = False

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
    """A dataclass field that holds its `Setting` until a value is given or filled in."""
    return dataclasses.field(default=Setting(default, help, **allowed))


def unknown(what: str, value: Any, choices: Iterable[Any]) -> KgjaxError:
    """The error for a value outside `choices`."""
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(value), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    listing = f" Choose from: {', '.join(names)}." if len(names) <= 20 else ""
    return KgjaxError(f"Unknown {what} {value!r}.{guess}{listing}")


def conflict(cause: str, *remedies: Mapping[str, Any]) -> KgjaxError:
    """The error for settings that cannot work together. Each remedy is a whole set of changes."""
    spelled = (
        " and ".join(f"{name}={str(value).lower()}" for name, value in remedy.items())
        for remedy in remedies
    )
    return KgjaxError(f"{cause}: set {', or else '.join(spelled)}.")


def by_name_only[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A dataclass's method that takes fields by name, with a KgjaxError for any other argument."""

    @functools.wraps(function)
    def checked(*values: P.args, **named: P.kwargs) -> R:
        instance: Any = values[0]
        if len(values) > 1:
            raise KgjaxError(
                f"Settings are given by name, and {values[1]!r} has none: write, for example, "
                'model="transe" or epochs=3, or put ** before a dict.'
            )
        names = [field.name for field in dataclasses.fields(instance)]
        for name in named:
            if name not in names:
                raise unknown("setting", name, names)
        return function(*values, **named)

    return checked
