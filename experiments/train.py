"""Trains a model, keeps its best weights on validation, and prints its metrics.

    kgjax train --dataset=facts.csv --model=rotate --seeds=0,1,2
    kgjax train --flagfile=world/gcn_gmvae_iaf

Ctrl-C saves a checkpoint, and the same command resumes from it. A setting comes from the command
line, or else a flagfile, or else the --model preset, or else its default.
"""

import json
import sys
from typing import TYPE_CHECKING

from absl import flags

import kgjax
from experiments.cli import arguments, data_flags, host_flags, output, setting_flags, training
from experiments.cli.command import Command
from kgjax import events
from kgjax.config import Config, refuse_unread

if TYPE_CHECKING:
    from kgjax.runs.workdir import Run


def define(options: flags.FlagValues) -> None:
    training.define(options, "runs/DATASET-MODEL")


def run(options: flags.FlagValues) -> None:
    config = Config(**setting_flags.given(options))
    workdir = training.workdir(options, config.model)
    if options["model"].present > 1:
        _warn_if_preset_is_overridden(config)

    from experiments.cli import progress, records, results
    from kgjax import hosts
    from kgjax.core.ownership import RUN_RECORD
    from kgjax.runs.workdir import METRICS, Run

    refuse_unread([config])
    reports = host_flags.join(options)
    with hosts.together():
        data = data_flags.load(options)
        job = Run(workdir, config, data, options.overwrite)
        flagfile = _flagfile(options, job) if reports else ""
    if not reports:
        kgjax.train(data, config, workdir=workdir, overwrite=options.overwrite)
        return
    training.introduce(data, [config], None if options.overwrite else workdir / RUN_RECORD)
    record = records.Recorder(job.place, config.seeds, flagfile)
    with progress.Display() as show:

        def report(event: events.Event) -> None:
            record(event)
            show(event)

        kgjax.train(data, config, workdir=workdir, overwrite=options.overwrite, progress=report)
    metrics = json.loads((workdir / METRICS).read_text(encoding="utf-8"))
    results.show(options.format, metrics, document=metrics)
    if not len(data.valid) + len(data.test):
        output.note("No triples were held out, so there are no metrics.")
    output.note(f"The model is in {workdir}.")


def _flagfile(options: flags.FlagValues, job: Run) -> str:
    """The text of the run's flagfile. If the command reads that very file, it stays as it is."""
    from kgjax.core import ownership
    from kgjax.runs.workdir import FLAGFILE

    def text_of(options: flags.FlagValues) -> str:
        config = Config(**setting_flags.given(options))
        return training.flagfile(options, config, "Reruns this run or, in its workdir, resumes it:")

    path, inputs = job.folder / FLAGFILE, arguments.flagfiles_read(options)
    if path.exists() and any(map(path.samefile, inputs)):
        is_resumed = job.holds_work(job.folder) and not job.overwrite
        if not is_resumed and text_of(main.parse([f"--flagfile={path}"])) != text_of(options):
            ownership.refuse_inputs([path], inputs)
        return path.read_bytes().decode()
    if job.overwrite or not job.has_finished(job.folder):
        ownership.require_own([path])
    return text_of(options)


def _warn_if_preset_is_overridden(config: Config) -> None:
    """A run's flagfile gives every setting, which leaves another --model nothing to change."""
    preset = Config(model=config.model)
    kept = [
        f"{name}={getattr(config, name)}"
        for name in ("encoder", "latent", "mixture_components", "flow_layers", "decoder")
        if getattr(config, name) != getattr(preset, name)
    ]
    if kept:
        output.note(f"Warning: other flags override --model={config.model}: {', '.join(kept)}.")


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
