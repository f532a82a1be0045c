"""Trains a model, keeps its best weights on validation, and prints its metrics.

    kgjax train --dataset=facts.csv --model=rotate --seeds=0,1,2
    kgjax train --flagfile=world/gcn_gmvae_iaf

Ctrl-C saves a checkpoint, and the same command resumes from it. More --epochs continue a run that
has finished. A setting comes from the command line, or else a flagfile, or else the record of the
run that is resumed, or else the --model preset, or else its default.
"""

import sys
from pathlib import Path

from absl import flags

import kgjax
from experiments.cli import arguments, data_flags, host_flags, output, setting_flags, training
from experiments.cli.command import Command
from kgjax.core import ownership


def define(options: flags.FlagValues) -> None:
    training.define(options, "runs/DATASET-MODEL")


def run(options: flags.FlagValues) -> None:
    from experiments.cli import excuses, progress, results
    from kgjax import api, hosts
    from kgjax.runs.run import Run

    config = kgjax.Config(**setting_flags.given(options)).excusing(excuses.excused(main, options))
    folder = training.workdir(options, config.model)
    if options["model"].present > 1:
        _warn_if_preset_is_overridden(config)
    job = Run(folder, config, options.overwrite, _keeps_flagfile(options, folder))
    reports = host_flags.join(options)
    with hosts.together():
        data = data_flags.load(options)
    if not reports:
        api.train_run(job, data)
        return
    training.introduce(data, [config], None if options.overwrite else folder / job.record_name)
    with progress.Display() as show:
        api.train_run(job, data, show)
    results.show_stored(options.format, folder)
    if not len(data.valid) + len(data.test):
        output.note("No triples were held out, so there are no metrics.")
    output.note(f"The model is in {folder}.")


def _keeps_flagfile(options: flags.FlagValues, folder: Path) -> bool:
    """Whether the command reads the workdir's own flagfile, which is then to stay as it is."""
    from kgjax.runs import workdir

    path, inputs = folder / workdir.FLAGFILE, arguments.flagfiles_read(options)
    if not (path.exists() and any(map(path.samefile, inputs))):
        return False
    alone = main.parse([f"--flagfile={path}"])
    names = [*data_flags.NAMES, *setting_flags.given(options)]
    if all(alone[name].value == options[name].value for name in names):
        return True
    if options.overwrite or not workdir.holds_work(folder):
        ownership.refuse_inputs([path], inputs)
    return not ownership.is_own(path)  # The one that kgjax wrote is to show any further epochs.


def _warn_if_preset_is_overridden(config: kgjax.Config) -> None:
    """A run's flagfile gives every setting, which leaves another --model nothing to change."""
    preset = kgjax.Config(model=config.model)
    kept = [
        f"{name}={getattr(config, name)}"
        for name in ("encoder", "latent", "mixture_components", "flow_layers", "decoder")
        if getattr(config, name) != getattr(preset, name)
    ]
    if kept:
        output.note(f"Warning: other flags override --model={config.model}: {', '.join(kept)}.")


main = Command(__doc__, define, run, saved_help="train.txt")

if __name__ == "__main__":
    sys.exit(main())
