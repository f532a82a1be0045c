"""Saves a model of a changed graph without training again, and says what changed and drifted.

kgjax update --workdir=runs/week1 --add=new.csv --remove=wrong.csv --output=runs/week2
"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from absl import flags

import kgjax
from experiments.cli import answering, arguments, data_flags, output
from experiments.cli.command import Command

if TYPE_CHECKING:
    from kgjax.answers.updating import Update

_SOURCES = {
    "add": "Files of facts to add, by label or by name.",
    "remove": "Files of facts to remove.",
    "entities": "Files of names, descriptions and types, of new entities or old ones.",
}


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    for name, text in _SOURCES.items():
        flags.DEFINE_string(name, None, text, options)
    data_flags.define_layout(options)
    flags.DEFINE_bool("retrain", False, "Go on to train every weight briefly.", options)
    flags.DEFINE_string("output", None, "Another folder, for the updated model.", options)
    answering.define_overwrite(options, "a model or a run")
    output.define_format(options)


def run(options: flags.FlagValues) -> None:
    from experiments.cli import progress
    from kgjax.core import ownership
    from kgjax.runs import workdir

    folder = answering.path(options.output)
    ownership.refuse_inputs(workdir.run_files(folder), arguments.flagfiles_read(options))
    names = (*data_flags.LAYOUT, "retrain", "seed", "overwrite")
    given: dict[str, Any] = {name: options[name].value for name in names}
    given |= {name: options[name].value or None for name in _SOURCES}
    with progress.Display() as show:
        update = kgjax.update(options.workdir, folder, **given, progress=show)
    rows = [x._asdict() for x in update.drift]
    document = {"changes": update.changes._asdict(), "drift": rows}
    shown = [row | {"drifted": "yes" if row["drifted"] else "no"} for row in rows]
    footnotes = _footnotes(update, options.retrain)
    output.results(options.format, rows, document=document, shown=shown, footnotes=footnotes)
    output.note(f"The model is in {folder}.")


def _footnotes(update: Update, retrained: bool) -> Iterator[str]:
    from kgjax.calibration.drift import CONFIDENCE, LEAST_DRIFT

    counts = (f"{x.replace('_', ' ')} {count:,}" for x, count in update.changes._asdict().items())
    yield f"Changes: {', '.join(counts)}."
    if not update.drift:
        yield "Drift was not checked, since there are too few validation triples."
        return
    yield (
        f"On validation triples, a measure has drifted if it moved by over {LEAST_DRIFT} and the "
        f"{CONFIDENCE:.0%} interval of its change excludes 0."
    )
    if not retrained and any(x.drifted for x in update.drift):
        weights = "the embeddings and " * update.model.has_embedding
        yield f"--retrain fits {weights}the probabilities to the changed graph."
    if update.changes.removed_facts:
        yield "A removed fact is no longer known, so it may be suggested like any other."


main = Command(__doc__, define, run, required=("workdir", "output"))

if __name__ == "__main__":
    sys.exit(main())
