"""Ranks both ends of every triple of a split against all entities, and prints the metrics.

kgjax evaluate --workdir=runs/world-auto --split=valid --by=relation
"""

import os
import sys

from absl import flags

import kgjax
from experiments.cli import data_flags, output
from experiments.cli.command import Command
from kgjax.errors import KgjaxError


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("workdir", None, "The folder of a finished run or a saved model.", options)
    flags.DEFINE_enum("split", "test", ["test", "valid", "train"], "What to rank.", options)
    flags.DEFINE_enum(
        "by", None, ["direction", "category", "relation"], "Break the metrics down.", options
    )
    flags.DEFINE_integer("seed", None, "Only this seed of the run.", 0, flag_values=options)
    output.define_format(options)
    data_flags.define(options, None, "Other data than the model's own, matched by label. ")


def run(options: flags.FlagValues) -> None:
    from experiments.cli import results
    from kgjax import api
    from kgjax.training.warm_start import count_shared

    split, other = options.split, data_flags.load_if_given(options)
    model = kgjax.load_model(os.path.expanduser(options.workdir), options.seed)
    data = model.data if other is None else api.in_ids_of(model, other)
    if not len(data.split(split)):
        raise KgjaxError(
            f"{data.name} has no {split} triples: choose another --split, or a --dataset with some."
        )
    if other is not None and split != "train":
        known = count_shared(data.split(split), model.data.train)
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
