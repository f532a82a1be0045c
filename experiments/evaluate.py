"""Ranks both ends of every triple of a split against all entities, and prints the metrics.

kgjax evaluate --workdir=runs/world-auto --split=valid --by=relation
"""

import sys

from absl import flags

from experiments.cli import answering, data_flags, output
from experiments.cli.command import Command


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    flags.DEFINE_enum("split", "test", ["test", "valid", "train"], "What to rank.", options)
    flags.DEFINE_multi_enum(
        "by",
        [],
        ["direction", "category", "relation"],
        "Break the metrics down. Repeat it for several groupings.",
        options,
    )
    output.define_format(options)
    data_flags.define(options, None, "Other data than the model's own, matched by label. ")


def run(options: flags.FlagValues) -> None:
    from experiments.cli import results
    from kgjax.answers import model_metrics

    split, other = options.split, data_flags.load_if_given(options)
    model = answering.load(options)
    data = model_metrics.data_to_evaluate(model, other, split)
    metrics = model_metrics.run_metrics(model, (split,), data)
    results.show(options.format, metrics, model_metrics.of_split(metrics, split), options.by)


main = Command(__doc__, define, run, required=("workdir",))

if __name__ == "__main__":
    sys.exit(main())
