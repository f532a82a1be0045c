"""What the commands that use a trained model share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

import kgjax
from experiments.cli import output
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.inference.model import Model
    from kgjax.inference.rows import Rows


def define_model(options: flags.FlagValues) -> None:
    """Adds --workdir and --seed."""
    flags.DEFINE_string("workdir", None, "The folder of a finished run or a saved model.", options)
    flags.DEFINE_integer("seed", None, "Only this seed of the run.", 0, flag_values=options)


def define_base_rate(options: flags.FlagValues) -> None:
    """Adds --base_rate."""
    flags.DEFINE_float(
        "base_rate",
        None,
        "The share of true triples that a stand-alone triple's probability assumes: by default "
        "0.1, or 0.05 in a search; with verified false triples, the share in validation.",
        flag_values=options,
    )


def load(options: flags.FlagValues) -> "Model":
    """The model that the flags name."""
    return kgjax.load_model(path(options.workdir), options.seed)


def path(text: str) -> Path:
    """A path given in a flag, where the shell leaves `~` as it is."""
    return Path(os.path.expanduser(text))


def folder(options: flags.FlagValues) -> Path:
    """The workdir, even if the flag names the model's file in it."""
    workdir = path(options.workdir)
    return workdir.parent if workdir.is_file() else workdir


def output_path(options: flags.FlagValues, default: str) -> Path:
    """--output, or else a file in the workdir, with a name of its own for each --seed."""
    if options.output is not None:
        return path(options.output)
    file = folder(options) / default
    return file if options.seed is None else file.with_stem(f"{file.stem}-seed{options.seed}")


def refuse(options: flags.FlagValues, cause: str, *names: str) -> None:
    """Refuses flags that `cause` would leave without effect."""
    for name in names:
        if options[name].present and options[name].value is not False:
            raise KgjaxError(f"--{name} has no meaning {cause}: drop one of them.")


def show(format: str, rows: "Rows", hidden: tuple[str, ...] = ()) -> None:
    """Prints rows and their notes. A table puts names beside labels, and drops `hidden` columns."""
    filled = {name for row in rows for name, cell in row.items() if cell not in ("", None)}
    filled -= set(hidden)
    columns = [name for name in rows.columns if name in filled and not name.endswith("_name")]
    shown = [{name: _cell(row, name) for name in columns} for row in rows if format == "table"]
    notes = rows.notes if rows else ["There is nothing to list.", *rows.notes]
    output.results(format, rows, shown=shown, columns=rows.columns, footnotes=notes)


def _cell(row: dict[str, Any], column: str) -> Any:
    value, name = row[column], row.get(f"{column}_name")
    return f"{name} ({value})" if name and name != value else value
