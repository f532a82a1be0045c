"""Writes a model's labelled entity and relation vectors, and any posterior variances.

kgjax export --workdir=W --output=vectors.parquet
"""

import sys

from absl import flags

from experiments.cli import answering, output
from experiments.cli.command import Command


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    flags.DEFINE_string(
        "output", None, "A .parquet or .npz file; by default WORKDIR/vectors.parquet.", options
    )
    answering.define_overwrite(options, "an export")


def run(options: flags.FlagValues) -> None:
    from kgjax.display.headings import first_seed_note

    model = answering.load(options)
    path = answering.output_path(options, "vectors.parquet")
    model.export(path, options.overwrite)
    output.note(f"Wrote {path}.")
    if note := first_seed_note(model.seeds):
        output.note(f"{note} --seed chooses another.")


main = Command(__doc__, define, run, required=("workdir",))

if __name__ == "__main__":
    sys.exit(main())
