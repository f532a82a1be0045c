"""Suggests new facts: around an entity, over the whole graph, or for an invented entity.

kgjax suggest --dataset=facts.csv --explain
kgjax suggest --workdir=W --entity=France --hops=2 --picture=france.svg
kgjax suggest --workdir=W --top=100 --missing=0.2
kgjax suggest --workdir=W --new_entity --sample_seed=3
"""

import sys

from absl import flags

from experiments.cli import answering, output
from experiments.cli.command import Command
from kgjax.errors import KgjaxError


def define(options: flags.FlagValues) -> None:
    answering.define_model_or_data(options)
    flags.DEFINE_string("entity", None, "Its label or name. Without one, the whole graph.", options)
    flags.DEFINE_integer(
        "hops", 1, "2 goes on to a few of its known neighbours.", 1, 2, flag_values=options
    )
    flags.DEFINE_integer("top", 10, "How many new facts.", 1, flag_values=options)
    flags.DEFINE_string("picture", None, "Draw the links in this .svg or .png file.", options)
    answering.define_overwrite(options, "a picture")
    flags.DEFINE_bool("new_entity", False, "Draw an entity from the learned prior.", options)
    flags.DEFINE_integer(
        "sample_seed", 0, "The seed of the sampled latents.", 0, flag_values=options
    )
    answering.define_explain(options)
    answering.define_assumptions(options)
    output.define_format(options)


def run(options: flags.FlagValues) -> None:
    if options.new_entity:
        answering.refuse(
            options,
            "with --new_entity",
            "entity",
            "hops",
            "missing",
            "base_rate",
            "explain",
            "dataset",
        )
    elif options.entity is None:
        for name in ("hops", "picture", "sample_seed"):
            if options[name].present:
                raise KgjaxError(f"--{name} is for the links of one entity: give --entity.")
    if options.picture is not None:
        from kgjax.core import ownership
        from kgjax.display import picture

        path = answering.path(options.picture)
        picture.format_of(path)
        ownership.require_free(path, options.overwrite)
    model = answering.load_or_count(options)
    shared = {"top": options.top, "sample_seed": options.sample_seed}
    if options.new_entity:
        rows = model.sample_entity(**shared)
    else:
        rows = model.suggest(
            options.entity,
            hops=options.hops,
            missing=options.missing,
            base_rate=options.base_rate,
            explain=options.explain,
            **shared,
        )
    if options.picture is not None:
        rows.draw(answering.path(options.picture), options.overwrite)
        output.note(f"Wrote {options.picture}.")
    answering.show(options.format, rows, hidden=("around",))


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
