"""Adds a re-ranker to a trained model, saves the result, and prints its metrics.

kgjax rerank --workdir=runs/iaf --output=runs/iaf-reranked --rerank_with=transe
"""

import sys

from absl import flags

import kgjax
from experiments.cli import answering, arguments, output, setting_flags
from experiments.cli.command import Command
from kgjax.ranker.settings import RERANKING


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    flags.DEFINE_string("output", None, "Another folder, for the re-ranked model.", options)
    answering.define_overwrite(options, "a model or a run")
    output.define_format(options)
    setting_flags.define(options, RERANKING)


def run(options: flags.FlagValues) -> None:
    from experiments.cli import progress, results
    from kgjax.core import ownership
    from kgjax.runs import workdir

    folder, settings = answering.path(options.output), setting_flags.given(options)
    ownership.refuse_inputs(workdir.run_files(folder), arguments.flagfiles_read(options))
    with progress.Display() as show:
        kgjax.rerank(
            options.workdir,
            folder,
            seed=options.seed,
            overwrite=options.overwrite,
            progress=show,
            **settings,
        )
    results.show_stored(options.format, folder)
    output.note(f"The model is in {folder}.")


main = Command(__doc__, define, run, required=("workdir", "output"))

if __name__ == "__main__":
    sys.exit(main())
