"""Ranks both ends of every triple of a split against all entities, and prints the metrics.

kgjax evaluate --workdir=runs/world-auto --split=valid --by=relation
"""

import sys

from absl import flags

from experiments.cli import answering, data_flags, output
from experiments.cli.command import Command
from kgjax.errors import KgjaxError


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    flags.DEFINE_enum("split", "test", ["test", "valid", "train"], "What to rank.", options)
    flags.DEFINE_enum(
        "by", None, ["direction", "category", "relation"], "Break the metrics down.", options
    )
    output.define_format(options)
    data_flags.define(options, None, "Other data than the model's own, matched by label. ")


def run(options: flags.FlagValues) -> None:
    from experiments.cli import results
    from kgjax import api
    from kgjax.graph.answers import contains

    split, other = options.split, data_flags.load_if_given(options)
    model = answering.load(options)
    data = model.data if other is None else api.in_ids_of(model, other)
    if not len(data.split(split)):
        raise KgjaxError(
            f"{data.name} has no {split} triples: choose another --split, or a --dataset with some."
        )
    if other is not None and split != "train":
        known = int(contains(model.data.train, data.split(split)).sum())
        if known:
            output.note(
                f"Warning: the model was trained on {known:,} of these {len(data.split(split)):,} "
                f"{split} triples, which inflates the metrics."
            )
    metrics = api.run_metrics(model, (split,), data)
    document = dict(metrics[split])
    if "seeds" in metrics:
        document["seeds"] = {seed: own[split] for seed, own in metrics["seeds"].items()}
        document["ensemble"] = metrics["ensemble"][split]
    results.show(options.format, metrics, document, options.by)


main = Command(__doc__, define, run, required=("workdir",))

if __name__ == "__main__":
    sys.exit(main())
