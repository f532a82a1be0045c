"""What the commands that use a trained model share."""

import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

import kgjax
from experiments.cli import data_flags, output
from kgjax.core.locations import local_path
from kgjax.display import tables
from kgjax.errors import KgjaxError
from kgjax.presets import INSTANT

if TYPE_CHECKING:
    from kgjax.answers.model import Model
    from kgjax.answers.rows import Rows
    from kgjax.data.dataset import Dataset

_REASONS = ("paths", "text_paths")
_REASON_COLUMNS = ("path", "confidence", "support", "reached", "fixed")


def define_model(options: flags.FlagValues) -> None:
    """Adds --workdir and --seed."""
    flags.DEFINE_string("workdir", None, "The folder of a finished run or a saved model.", options)
    flags.DEFINE_integer("seed", None, "Only this seed of the run.", 0, flag_values=options)


def define_model_or_data(options: flags.FlagValues) -> None:
    """Adds those of `define_model`, and --dataset with the flags for reading it."""
    define_model(options)
    data_flags.define(options, None, "In place of --workdir, a graph for instant to answer from. ")


def define_assumptions(options: flags.FlagValues) -> None:
    """Adds --missing and --base_rate."""
    flags.DEFINE_float(
        "missing",
        None,
        "The share of the true facts that the graph lacks. Without it, a search gives each "
        "probability as a range.",
        flag_values=options,
    )
    flags.DEFINE_float(
        "base_rate",
        None,
        "The share of true triples that a given triple's probability assumes: by default 0.1 or, "
        "with verified false triples, the share in validation. A search takes it in place of "
        "--missing.",
        flag_values=options,
    )


def define_explain(options: flags.FlagValues) -> None:
    """Adds --explain."""
    flags.DEFINE_bool("explain", False, "Show the strongest paths behind each row.", options)


def define_overwrite(options: flags.FlagValues, what: str) -> None:
    """Adds --overwrite, which lets the command replace `what`."""
    flags.DEFINE_bool("overwrite", False, f"Replace {what} that kgjax wrote there.", options)


def load(options: flags.FlagValues) -> Model:
    """The model that the flags name."""
    return kgjax.load_model(path(options.workdir), options.seed)


def load_or_count(options: flags.FlagValues, *others: str) -> Model:
    """The model in --workdir, or `instant` on --dataset. The flags `others` also read a file."""
    if options.dataset is None:
        if not options.workdir:
            raise KgjaxError("Give --workdir for a trained model, or --dataset for a graph's file.")
        data_flags.load_if_given(options, *others)
        return load(options)
    from experiments.cli import progress, training

    refuse(options, "with --dataset", "workdir", "seed")
    data, config = _data_to_answer_from(options), kgjax.Config(model=INSTANT)
    training.introduce(data, [config])
    with progress.Display() as show:
        return kgjax.train(data, config, progress=show)


def _data_to_answer_from(options: flags.FlagValues) -> Dataset:
    """Here facts are held out only for the probabilities, so none are if too few could be."""
    from kgjax.calibration.calibrator import obstacle
    from kgjax.data.split import SplitError

    try:
        data = data_flags.load(options)
    except SplitError as error:
        if options.holdout is not None:
            raise
        notes = tuple(x for x in error.unsplit.notes if x != str(error))
        rule = {"names": ["valid"], "fraction": 0, "seed": options.split_seed}
        return copy.replace(error.unsplit, notes=notes, split_rule=rule)
    if options.holdout is not None or not data.split_rule or not obstacle(data):
        return data
    fields: dict[str, Any] = dict.fromkeys(data.split_rule["names"], data.train[:0])
    note = "The held-out triples are too few to give probabilities, so they are evidence after all."
    return copy.replace(data, train=data.before_splitting(), notes=(*data.notes, note), **fields)


def path(text: str) -> Path:
    """A path given in a flag, where the shell leaves `~` as it is."""
    return local_path(text)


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


def show(format: str, rows: Rows, hidden: tuple[str, ...] = ()) -> None:
    """Prints rows and their notes. A table puts names beside labels, and drops `hidden` columns.

    Reasons go under their row in a table, and make one row each in CSV.
    """
    flat = [name for name in rows.columns if name not in _REASONS]
    notes = rows.notes if rows else ["There is nothing to list.", *rows.notes]
    if format == "table":
        filled = {name for row in rows for name in flat if row[name] not in ("", None)}
        filled -= {*hidden, "probability_of"}  # The notes under a table say that.
        columns = [x for x in flat if x in filled and not x.endswith("_name")]
        table = tables.aligned([{name: _cell(row, name) for name in columns} for row in rows])
        lines = table.split("\n")[:-1]
        for row, line in zip([{}] * (len(lines) - len(rows)) + rows, lines, strict=True):
            print(line)
            if "paths" in row:
                for reason in [_spelled(x) for x in _reasons(row)] or ["no path was found"]:
                    output.line(f"      {reason}")
        for note in notes:
            output.line(note)
    elif format == "csv" and flat != rows.columns:
        each = [
            {name: row[name] for name in flat} | {name: x.get(name) for name in _REASON_COLUMNS}
            for row in rows
            for x in _reasons(row) or [{}]
        ]
        output.results(format, each, columns=[*flat, *_REASON_COLUMNS], footnotes=notes)
    else:
        output.results(format, rows, columns=rows.columns, footnotes=notes)


def _reasons(row: dict[str, Any]) -> list[dict[str, Any]]:
    return sorted((x for name in _REASONS for x in row[name]), key=lambda x: -x["confidence"])


def _spelled(reason: dict[str, Any]) -> str:
    counts = f"{reason['support']:,} of {reason['reached']:,}"
    fixed = "" if reason["fixed"] is None else f" through {reason['fixed']}"
    return f"{reason['path']}  (confidence {reason['confidence']:.2g}: {counts}{fixed})"


def _cell(row: dict[str, Any], column: str) -> Any:
    value, name = row[column], row.get(f"{column}_name")
    return f"{name} ({value})" if name and name != value else value
