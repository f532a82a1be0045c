"""From a command line to the values of absl flags."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from absl import flags

from experiments.cli import flagfiles
from experiments.cli.flagfiles import Argument
from kgjax.core.locations import local_path
from kgjax.data import names
from kgjax.errors import KgjaxError

_FLAG = re.compile(r"--?(?P<name>[^\W\d][\w-]*)(?:=(?P<value>.*))?", re.DOTALL)
_FILE_FLAGS = ("dataset", "entities", "attributes", "triples")
_WANTED = {"int": "a whole number", "float": "a number", "bool": "true or false"}


def parse(options: flags.FlagValues, words: Sequence[str]) -> None:
    """Sets `options`. The command line wins over its flagfiles, wherever it names them.

    A list such as --candidates that is repeated on the command line, or within one flagfile, has
    all the values given. So has a flag for files, such as --dataset, on the command line. Of any
    other flag, --seeds among them, the last one wins.
    """
    given = list(_split(options, words))
    in_files = [x for flag in given if flag.name == "flagfile" for x in flagfiles.read(flag)]
    lists: dict[tuple[Path | None, str], list[str]] = {}
    for argument in in_files + [flag for flag in given if flag.name != "flagfile"]:
        try:
            value = argument.value
            values = lists.setdefault((argument.file, argument.name), [])
            if value is not None and _is_list(_flag(options, argument.name)):
                values.append(value)
                value = ",".join(filter(None, values))
            elif value is not None and argument.name in _FILE_FLAGS and not argument.file:
                values.append(value)
                value = _all_files(argument.name, values)
            _set(options, argument.name, value)
        except KgjaxError as error:
            raise KgjaxError(f"{argument.origin}{error}") from None
    options.mark_as_parsed()
    # absl takes any attribute that is set in the usual way for a flag.
    vars(options)["flagfiles_read"] = {argument.file for argument in in_files}


def flagfiles_read(options: flags.FlagValues) -> set[Path]:
    """The files from which `parse` took flags."""
    return set(vars(options)["flagfiles_read"])


def _is_list(flag: flags.Flag) -> bool:
    if isinstance(flag.parser, flags.ListParser):
        return flag.name not in ("columns", "end_types")  # Each is one value of several parts.
    return flag.name in ("rerank_with", "rerank_without")


def _all_files(name: str, values: list[str]) -> str:
    """One value for all the files that a repeated flag names."""
    if len(set(values)) == 1:
        return values[0]
    if any(names.builtin_name(x) or local_path(x).is_dir() for x in values):
        raise KgjaxError(
            f"--{name} is given as {' and '.join(map(repr, values))}, but only files can be "
            "joined. Give it once."
        )
    return flagfiles.spelled([file for x in values for file in names.several_files(x) or [x]])


def _split(options: flags.FlagValues, words: Sequence[str]) -> Iterator[Argument]:
    remaining, hint = list(words), "write flags as --name=value"
    while remaining:
        word = remaining.pop(0)
        flag = _FLAG.fullmatch(word)
        if not flag:
            raise KgjaxError(f"Unexpected argument {word!r}: {hint}.")
        name, value = flag["name"], flag["value"]
        hint = "write flags as --name=value, with quotes around a value that has spaces"
        if name != "flagfile" and _flag(options, name).boolean:
            hint = f"write --{_flag(options, name).name}=true or =false, with no space"
        elif value is None and remaining and not remaining[0].startswith("--"):
            value = remaining.pop(0)
        yield Argument(name, value)


def _flag(options: flags.FlagValues, name: str) -> flags.Flag:
    if name in options:
        return options[name]
    if name.startswith("no") and name[2:] in options and options[name[2:]].boolean:
        return options[name[2:]]
    close = difflib.get_close_matches(name.lower(), [*options, "flagfile"], n=1)
    remedy = f"Did you mean --{close[0]}?" if close else "--help lists the flags."
    raise KgjaxError(f"Unknown flag --{name}. {remedy}")


def _set(options: flags.FlagValues, name: str, value: str | None) -> None:
    flag = _flag(options, name)
    if flag.name != name:
        if value is not None:
            raise KgjaxError(f"--{name} takes no value: write --{flag.name}=true or =false.")
        value = "false"
    elif value is None:
        if not flag.boolean:
            raise KgjaxError(f"--{name} needs a value: write --{name}=VALUE.")
        value = "true"
    try:
        flag.parse(value)
    except flags.IllegalFlagValueError as error:
        raise KgjaxError(f"--{name}={value}: {_reason(flag, error)}") from None
    if isinstance(flag.value, float) and not math.isfinite(flag.value):
        raise KgjaxError(f"--{name}={value}: give a finite number.")


def _reason(flag: flags.Flag, error: flags.Error) -> str:
    if isinstance(error.__context__, KgjaxError):
        return str(error.__context__)
    if isinstance(flag.parser, flags.EnumParser):
        return f"choose from {', '.join(flag.parser.enum_values)}."
    bounded = getattr(flag.parser, "lower_bound", None) is not None
    wanted = flag.parser.syntactic_help if bounded else _WANTED.get(flag.flag_type())
    return f"give {wanted}." if wanted else f"{error.__context__}."
