"""Completes a triple with its likeliest new answers, or scores a file of triples.

Give entities and relations by label or by name.

  kgjax predict --workdir=W --head=Lyon --relation=in_country    tails; --tail asks for heads
  kgjax predict --workdir=W --head=Lyon --tail=France            relations
  kgjax predict --workdir=W --head=Lyon                          new facts, by any relation
  kgjax predict --workdir=W --triples=claims.csv                 a score for each row

With --dataset=facts.csv in place of --workdir, it answers from that graph, with no training.
"""

import sys
from typing import Any

from absl import flags

from experiments.cli import answering, data_flags, output
from experiments.cli.command import Command
from kgjax.errors import KgjaxError

_PARTS = ("head", "relation", "tail")
_CHOICES = ("top", "coverage", "include_known", "seen_only")
_LISTS = ("candidates", "candidates_file")


def define(options: flags.FlagValues) -> None:
    answering.define_model_or_data(options)
    for part in _PARTS:
        flags.DEFINE_string(part, None, f"The {part}'s label or name.", options)
    flags.DEFINE_integer("top", None, "How many answers; 10 by default.", 1, flag_values=options)
    flags.DEFINE_float(
        "coverage",
        None,
        "In place of --top, a set that holds the missing answer for this share of queries.",
        flag_values=options,
    )
    flags.DEFINE_bool("include_known", False, "List known facts too, with their split.", options)
    flags.DEFINE_list("candidates", None, "The only answers to consider: A,B,C.", options)
    flags.DEFINE_string("candidates_file", None, "The same, from a file of one a line.", options)
    flags.DEFINE_bool(
        "seen_only", False, "Consider only entities that training shows in that role.", options
    )
    flags.DEFINE_enum(
        "interval", None, ["posterior", "seeds"], "Add an interval to each score.", options
    )
    answering.define_explain(options)
    flags.DEFINE_string("triples", None, "A file of triples to score.", options)
    answering.define_assumptions(options)
    output.define_format(options)


def run(options: flags.FlagValues) -> None:
    numbers: dict[str, Any] = {x: options[x].value for x in ("interval", "base_rate", "explain")}
    if options.triples is not None:
        answering.refuse(options, "with --triples", *_PARTS, *_CHOICES, *_LISTS, "missing")
        reading: dict[str, Any] = {name: options[name].value for name in data_flags.LAYOUT}
        model = answering.load_or_count(options, *data_flags.LAYOUT)
        rows = model.score_triples(options.triples, **reading, **numbers)
        answering.show(options.format, rows)
        return
    parts: dict[str, Any] = {part: options[part].value for part in _PARTS}
    if all(value is None for value in parts.values()):
        raise KgjaxError("Say what to predict: give --head, --relation, --tail or --triples.")
    for name in data_flags.LAYOUT:
        if name != "encoding" and options[name].present and options.dataset is None:
            raise KgjaxError(
                f"--{name} says how to read --triples or --dataset: give one, or drop the flag."
            )
    choices: dict[str, Any] = {name: options[name].value for name in _CHOICES}
    candidates = _candidates(options)
    model = answering.load_or_count(options, "encoding")
    rows = model.predict(
        **parts, **choices, **numbers, candidates=candidates, missing=options.missing
    )
    attention = None
    if options.explain and model.memory is not None and "rank" in rows.columns:
        attention = model.explain(**parts)
    if attention is not None and options.format == "json":
        for row in rows:
            row["explanation"] = attention
        rows.notes += attention.notes
    answering.show(options.format, rows)
    if attention is not None and options.format == "table":
        output.line()
        answering.show(options.format, attention)


def _candidates(options: flags.FlagValues) -> list[str] | None:
    if options.candidates_file is None:
        return options.candidates
    from kgjax.data.readers import files

    path = answering.path(options.candidates_file)
    text = files.to_utf8(files.read_bytes(path), options.encoding, str(path)).decode()
    return [*(options.candidates or []), *filter(None, map(str.strip, text.split("\n")))]


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
