"""From a command line to the values of absl flags.

absl parses each flag. This module adds what it lacks: the order of flagfiles, flags that add up,
and the refusal of slips that it would take in silence.
"""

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
from kgjax.runs.flagfile import spelled
from kgjax.runs.imports import import_parts

_FLAG = re.compile(r"--?(?P<name>[^\W\d][\w-]*)(?:=(?P<value>.*))?", re.DOTALL)
# These decide which other flags there are, and what else is given.
EARLY_FLAGS = ("flagfile", "import")
_FILE_FLAGS = ("dataset", "entities", "attributes", "triples", "add", "remove")
_WANTED = {"int": "a whole number", "float": "a number", "bool": "true or false"}


def read_files(words: Sequence[str]) -> tuple[list[Argument], list[str]]:
    """Reads each --flagfile and runs each --import. Gives the files' flags, and other words."""
    early, others, remaining = [], [], list(words)
    while remaining:
        word = remaining.pop(0)
        flag = _FLAG.fullmatch(word)
        if flag and flag["name"] in EARLY_FLAGS:
            early.append(_with_value(flag, remaining))
        else:
            others.append(word)
    in_files = [x for flag in early if flag.name == "flagfile" for x in flagfiles.read(flag)]
    for argument in (*in_files, *early):
        if argument.name == "import":
            with argument.named_in_errors():
                import_parts(_file_to_import(argument))
    return [x for x in in_files if x.name != "import"], others


def _file_to_import(argument: Argument) -> Path:
    if not argument.value:
        raise KgjaxError("--import needs a value: write --import=FILE.")
    path = local_path(argument.value)
    if argument.file and (beside := argument.file.parent / path).exists():
        return beside
    return path


def parse(options: flags.FlagValues, in_files: Sequence[Argument], words: Sequence[str]) -> None:
    """Sets `options`. The command line's `words` win over its flagfiles, wherever it names them.

    A list such as --candidates that is repeated on the command line, or within one flagfile, has
    all the values given. So has a flag for files, such as --dataset, on the command line. Of any
    other flag, --seeds among them, the last one wins.
    """
    arguments = [*in_files, *_split(options, words)]
    lists: dict[tuple[Path | None, str], list[str]] = {}
    for argument in arguments:
        with argument.named_in_errors():
            value = argument.value
            values = lists.setdefault((argument.file, argument.name), [])
            if value is not None and _is_list(_flag(options, argument.name)):
                values.append(value)
                value = ",".join(filter(None, values))
            elif value is not None and argument.name in _FILE_FLAGS and not argument.file:
                values.append(value)
                value = _all_files(argument.name, values)
            _set(options, argument.name, value)
    options.mark_as_parsed()
    # absl takes any attribute that is set in the usual way for a flag.
    vars(options)["arguments"] = arguments


def given(options: flags.FlagValues) -> list[Argument]:
    """The flags that `parse` was given, in order."""
    return list(vars(options)["arguments"])


def flagfiles_read(options: flags.FlagValues) -> set[Path]:
    """The files from which `parse` took flags."""
    return {file for argument in given(options) for file in argument.files}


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
    return spelled([file for x in values for file in names.several_files(x) or [x]])


def _split(options: flags.FlagValues, words: Sequence[str]) -> Iterator[Argument]:
    remaining, hint = list(words), "write flags as --name=value"
    while remaining:
        word = remaining.pop(0)
        flag = _FLAG.fullmatch(word)
        if not flag:
            raise KgjaxError(f"Unexpected argument {word!r}: {hint}.")
        if (known := _flag(options, flag["name"])).boolean:
            hint = f"write --{known.name}=true or =false, with no space"
            yield Argument(flag["name"], flag["value"])
        else:
            hint = "write flags as --name=value, with quotes around a value that has spaces"
            yield _with_value(flag, remaining)


def _with_value(flag: re.Match[str], remaining: list[str]) -> Argument:
    """Takes the next word as the value of `--name value`. absl would take even a flag for it."""
    if flag["value"] is None and remaining and not remaining[0].startswith("--"):
        return Argument(flag["name"], remaining.pop(0))
    return Argument(flag["name"], flag["value"])


def _flag(options: flags.FlagValues, name: str) -> flags.Flag:
    if name in options:
        return options[name]
    if name.startswith("no") and name[2:] in options and options[name[2:]].boolean:
        return options[name[2:]]
    close = difflib.get_close_matches(name.lower(), [*options, *EARLY_FLAGS], n=1)
    remedy = f"Did you mean --{close[0]}?" if close else "--help lists the flags."
    if "dim" in options:
        remedy += " A setting of your own part needs --import=FILE."
    raise KgjaxError(f"Unknown flag --{name}. {remedy}")


def _set(options: flags.FlagValues, name: str, value: str | None) -> None:
    flag = _flag(options, name)
    try:
        options(["kgjax", f"--{name}" if value is None else f"--{name}={value}"])
    except flags.IllegalFlagValueError as error:
        raise KgjaxError(f"--{name}={value}: {_reason(flag, error)}") from None
    except flags.Error:
        raise KgjaxError(f"--{name} needs a value: write --{name}=VALUE.") from None
    except ValueError:
        raise KgjaxError(f"--{name} takes no value: write --{flag.name}=true or =false.") from None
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
