"""One flag for each setting of `kgjax.Config`."""

from collections.abc import Iterable, Iterator
from typing import Any, override

from absl import flags

from experiments.cli import arguments
from kgjax.core.locations import absolute
from kgjax.core.parts import OWNERS, SETTINGS, Part
from kgjax.core.settings import unknown
from kgjax.errors import KgjaxError
from kgjax.runs.flagfile import spelled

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
        value = absolute(text)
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


def by_part() -> dict[type[Part], list[str]]:
    """Every setting, under the part that declares it. A part follows the one that brings it in."""
    from kgjax.config import ROOTS, Config

    def in_order(parts: Iterable[type[Part]]) -> Iterator[type[Part]]:
        for part in parts:
            yield from reversed([x for x in part.__mro__ if issubclass(x, Part)])
            for name in part.settings():
                yield from in_order(Config().parts(list((SETTINGS[name].registry or {}).values())))

    owners = [part for part in (*in_order(ROOTS), *OWNERS.values()) if part in OWNERS.values()]
    return {part: [name for name, x in OWNERS.items() if x is part] for part in owners}


def define(options: flags.FlagValues, names: Iterable[str]) -> None:
    """Adds the flags, after the command's own. They have no defaults, which a preset fills in."""
    for name in names:
        if name in (*options, *arguments.EARLY_FLAGS, "help", "list_flagfiles", "undefok"):
            raise KgjaxError(
                f"{OWNERS[name].__name__} declares the setting {name}, but --{name} is a flag of "
                "this command. Give the setting another name."
            )
        setting = SETTINGS[name]
        allowed = setting.choices or setting.registry
        choices = f" One of: {', '.join(map(str, allowed))}." if allowed else ""
        default = f" Default: {text}." if (text := spelled(setting.default)) else ""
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
    present = [options[name] for name in options if options[name].present]
    return {flag.name: flag.value for flag in present if isinstance(flag.parser, _Parser)}


def varied(texts: Iterable[str]) -> dict[str, list[Any]]:
    """The values of each setting that a --vary lists."""
    vary: dict[str, list[Any]] = {}
    for text in texts:
        name, equals, values = text.partition("=")
        if not equals:
            raise KgjaxError(f"--vary={text} has no values: write --vary={text}=A,B.")
        if name in vary:
            raise KgjaxError(f"--vary names {name} twice: list all its values in one.")
        try:
            vary[name] = [parse(name, value.strip()) for value in values.split(",")]
        except KgjaxError as error:
            raise KgjaxError(f"--vary={text}: {error}") from None
    return vary
