"""One flag for each setting of `kgjax.Config`."""

import os
from collections.abc import Iterable
from typing import Any, override

from absl import flags

from experiments.cli import flagfiles
from kgjax import config  # noqa: F401 (It declares the built-in settings.)
from kgjax.core.locations import local_path
from kgjax.core.parts import SETTINGS
from kgjax.core.settings import unknown

_PARSERS: dict[type, flags.ArgumentParser] = {
    bool: flags.BooleanParser(),
    int: flags.IntegerParser(),
    float: flags.FloatParser(),
    str: flags.ArgumentParser(),
}


def parse(name: str, text: str) -> Any:
    """The checked value of a setting, from its text."""
    if name not in SETTINGS:
        raise unknown("setting", name, SETTINGS)
    kind = type(SETTINGS[name].default)
    value: Any
    if kind is tuple:
        value = [_typed(int, item) for item in text.split(",")]
    elif name == "init_from" and text:
        # So that the run's flagfile means the same in any directory.
        value = os.path.abspath(local_path(text))
    else:
        value = _typed(kind, text)
    return SETTINGS[name].checked(name, value)


def _typed(kind: type, text: str) -> Any:
    try:
        return _PARSERS[kind].parse(text)
    except ValueError:
        return text  # The setting refuses it, and says what it wants.


class _Parser(flags.ArgumentParser):
    def __init__(self, name: str) -> None:
        self._name = name

    @override
    def parse(self, argument: str) -> Any:
        return parse(self._name, argument)


def define(options: flags.FlagValues, names: Iterable[str] = SETTINGS) -> None:
    """Adds the flags. They have no defaults, so that a preset can fill in those not given."""
    for name in names:
        setting = SETTINGS[name]
        allowed = setting.choices or setting.registry
        choices = f" One of: {', '.join(map(str, allowed))}." if allowed else ""
        default = f" Default: {text}." if (text := flagfiles.spelled(setting.default)) else ""
        flags.DEFINE(
            _Parser(name),
            name,
            None,
            setting.help + choices + default,
            options,
            boolean=isinstance(setting.default, bool),
        )


def given(options: flags.FlagValues) -> dict[str, Any]:
    """The settings that the user gave: the arguments of `Config`."""
    return {
        name: options[name].value for name in options if name in SETTINGS and options[name].present
    }
