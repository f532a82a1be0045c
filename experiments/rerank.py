"""Adds a re-ranker to a trained model, saves the result, and prints its metrics.

kgjax rerank --workdir=runs/iaf --output=runs/iaf-reranked --rerank_with=transe
"""

import sys

from absl import flags

import kgjax
from experiments.cli import answering, output, setting_flags
from experiments.cli.command import Command
from kgjax.config import RERANKING
from kgjax.errors import KgjaxError


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    flags.DEFINE_string("output", None, "A new folder for the re-ranked model.", options)
    output.define_format(options)
    setting_flags.define(options, RERANKING)


def run(options: flags.FlagValues) -> None:
    from experiments.cli import progress, results
    from kgjax import api
    from kgjax.training import workdir
    from kgjax.training.workdir import read_history

    model, folder = answering.load(options), answering.path(options.output)
    with workdir.provisional(folder, workdir.holds_work):
        if workdir.holds_work(folder):
            raise KgjaxError(f"{folder} holds a model or a run: choose another --output.")
        with progress.Display() as show:
            model = kgjax.add_reranker(model, progress=show, **setting_flags.given(options))
        metrics = api.finish(model, read_history(answering.folder(options)), folder)
    results.show(options.format, metrics, document=metrics)
    output.note(f"The model is in {folder}.")


main = Command(__doc__, define, run, required=("workdir", "output"))

if __name__ == "__main__":
    sys.exit(main())
