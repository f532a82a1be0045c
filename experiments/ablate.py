"""Trains a grid of settings with the same seeds, and compares each arm with the first.

    kgjax ablate --model=gcn_gmvae --seeds=0,1,2,3,4 --vary=flow_layers=0,3 --vary=kl_weight=0.1,1

The workdir gets the results as CSV, Markdown and a plot, a run for each arm, and the flagfile of
the arm that is best on validation. The same command again skips the arms that have finished.
"""

import copy
import sys

from absl import flags

from experiments.cli import arguments, data_flags, host_flags, output, setting_flags, training
from experiments.cli.command import Command
from kgjax.core import ownership
from kgjax.errors import KgjaxError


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
    from experiments.cli import excuses, progress
    from kgjax import api, hosts
    from kgjax.runs.grid import make_arms
    from kgjax.runs.study import RESULTS, Study

    vary, settings = setting_flags.varied(options.vary), setting_flags.given(options)
    folder = training.workdir(options, "-".join(["ablation", *sorted(vary)]))
    excused = excuses.excused(main, options) - vary.keys()
    arms = [copy.replace(x, config=x.config.excusing(excused)) for x in make_arms(settings, vary)]
    study = Study(folder, settings, arms, options.overwrite)
    replaced = study.files(folder) if options.overwrite else study.outputs()
    ownership.refuse_inputs(replaced, arguments.flagfiles_read(options))
    reports = host_flags.join(options)
    with hosts.together():
        data = data_flags.load(options)
    if not reports:
        api.compare_arms(study, data, options.split)
        return
    resumed = None if options.overwrite else folder / study.record_name
    training.introduce(data, study.configs.values(), resumed)
    with progress.Display() as show:
        comparison = api.compare_arms(study, data, options.split, show)
    rows, table = comparison.rows(), comparison.table()
    output.results(options.format, rows, shown=table, footnotes=comparison.notes())
    if comparison.best is None:
        raise KgjaxError("Every arm diverged, so none is best.")
    output.note(f"Wrote {', '.join(RESULTS[:-1])} and {RESULTS[-1]} in {folder}.")


main = Command(__doc__, define, run, required=("vary",), saved_help="ablate.txt")

if __name__ == "__main__":
    sys.exit(main())
