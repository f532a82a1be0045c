"""Trains a grid of settings with the same seeds, and compares each arm with the first.

    kgjax ablate --model=gcn_gmvae --seeds=0,1,2,3,4 --vary=flow_layers=0,3 --vary=kl_weight=0.1,1

The workdir gets the results as CSV, Markdown and a plot, a run for each arm, and the flagfile of
the arm that is best on validation. The same command again skips the arms that have finished.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

import kgjax
from experiments.cli import arguments, data_flags, host_flags, output, setting_flags, training
from experiments.cli.command import Command
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.runs.comparison import Comparison


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "vary", None, "A setting and its values, as NAME=A,B. Repeat it for a grid.", options
    )
    flags.DEFINE_enum(
        "split",
        "valid",
        ["valid", "test"],
        "Whose metrics to report. The best arm is always chosen on validation.",
        options,
    )
    training.define(options, "runs/DATASET-ablation-SETTINGS")


def run(options: flags.FlagValues) -> None:
    vary, settings = _varied(options.vary), setting_flags.given(options)
    workdir = training.workdir(options, "-".join(["ablation", *sorted(vary)]))

    from experiments.cli import progress
    from kgjax import hosts
    from kgjax.core import ownership
    from kgjax.runs import grid, study
    from kgjax.runs.workdir import FLAGFILE

    arms = grid.make_arms(settings, vary)
    reports = host_flags.join(options)
    with hosts.together():
        written = [workdir / study.BEST, *(study.arm_folder(workdir, x) / FLAGFILE for x in arms)]
        ownership.require_own(written)
        replaced = study.ablation_files(workdir) if options.overwrite else written
        ownership.refuse_inputs(replaced, arguments.flagfiles_read(options))
        data = data_flags.load(options)
    settings |= {"workdir": workdir, "overwrite": options.overwrite, "split": options.split}
    if not reports:
        kgjax.ablate(data, vary, **settings)
        return
    resumed = None if options.overwrite else workdir / study.RECORD
    training.introduce(data, [arm.config for arm in arms], resumed)
    with progress.Display() as show:
        comparison = kgjax.ablate(data, vary, **settings, progress=show)
    _write_flagfiles(options, comparison, workdir / study.BEST)
    rows, table = comparison.rows(), comparison.table()
    output.results(options.format, rows, shown=table, footnotes=comparison.notes())
    if comparison.best is None:
        raise KgjaxError("Every arm diverged, so none is best.")
    output.note(f"Wrote {', '.join(study.RESULTS)} and {study.BEST} in {workdir}.")


def _varied(texts: Iterable[str]) -> dict[str, list[Any]]:
    vary: dict[str, list[Any]] = {}
    for text in texts:
        name, equals, values = text.partition("=")
        if not equals:
            raise KgjaxError(f"--vary={text} has no values: write --vary={text}=A,B.")
        if name in vary:
            raise KgjaxError(f"--vary names {name} twice: list all its values in one.")
        try:
            vary[name] = [setting_flags.parse(name, value.strip()) for value in values.split(",")]
        except KgjaxError as error:
            raise KgjaxError(f"--vary={text}: {error}") from None
    return vary


def _write_flagfiles(options: flags.FlagValues, comparison: Comparison, best: Path) -> None:
    from kgjax.core import storage
    from kgjax.runs.workdir import FLAGFILE

    for result in comparison.finished:
        assert result.workdir is not None
        text = training.flagfile(options, result.arm.config, f"Trains the arm {result.arm}:")
        storage.write_text(result.workdir / FLAGFILE, text)
        if result is comparison.best:
            storage.write_text(best, text)


main = Command(__doc__, define, run, required=("vary",))

if __name__ == "__main__":
    sys.exit(main())
