"""Writes one self-contained HTML page on a run: its learning, accuracy, calibration and answers.

kgjax report --workdir=W --output=report.html
"""

import sys

from absl import flags

from experiments.cli import answering, output
from experiments.cli.command import Command
from kgjax.errors import KgjaxError


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    flags.DEFINE_string("output", None, "An .html file; by default WORKDIR/report.html.", options)
    answering.define_overwrite(options, "a report")


def run(options: flags.FlagValues) -> None:
    from kgjax.core import ownership, storage
    from kgjax.display import report
    from kgjax.runs.workdir import read_history

    path = answering.output_path(options, "report.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise KgjaxError(f"The report is a web page: end --output={path} in .html.")
    ownership.require_free(path, options.overwrite)
    model = answering.load(options)
    with storage.replacing(path) as temporary:
        page = report.page(model, read_history(answering.folder(options)))
        temporary.write_text(page, encoding="utf-8")
    output.note(f"Wrote {path}.")


main = Command(__doc__, define, run, required=("workdir",))

if __name__ == "__main__":
    sys.exit(main())
