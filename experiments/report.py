"""Writes one self-contained HTML page on a run: its learning, accuracy, calibration and answers.

kgjax report --workdir=W --output=report.html
"""

import sys

from absl import flags

import kgjax
from experiments.cli import answering, output
from experiments.cli.command import Command


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    flags.DEFINE_string("output", None, "An .html file; by default WORKDIR/report.html.", options)
    answering.define_overwrite(options, "a report")


def run(options: flags.FlagValues) -> None:
    path = answering.output_path(options, "report.html")
    kgjax.write_report(options.workdir, path, seed=options.seed, overwrite=options.overwrite)
    output.note(f"Wrote {path}.")


main = Command(__doc__, define, run, required=("workdir",))

if __name__ == "__main__":
    sys.exit(main())
