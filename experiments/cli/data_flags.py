"""The flags that say which data set to load, and how."""

from typing import TYPE_CHECKING, Any

from absl import flags

import kgjax
from experiments.cli import downloads
from kgjax.data import names
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.data.dataset import Dataset

# How to read a file of triples.
LAYOUT = (
    *("columns", "encoding", "separator", "header"),
    *("edge_relation", "unpivot", "end_types", "skip_bad_rows"),
)
_READING = (*LAYOUT, "entities", "attributes", "holdout", "split_seed")
NAMES = ("dataset", *_READING)


def define(options: flags.FlagValues, default: str | None = "world", purpose: str = "") -> None:
    """Adds --dataset, whose help begins with `purpose`, and the flags for reading it."""
    flags.DEFINE_string(
        "dataset",
        default,
        f"{purpose}A folder with train, valid and test files, a file to split, several files "
        f"(A,B or 'edges/*.csv'), or a built-in name: {', '.join(names.builtin_names())}.",
        options,
    )
    define_layout(options)
    flags.DEFINE_string(
        "entities", None, "Files of entities' names, descriptions and types.", options
    )
    flags.DEFINE_string(
        "attributes", None, "Files of entities' numbers, dates and other values.", options
    )
    flags.DEFINE_float(
        "holdout",
        None,
        "Where the data has no splits, the share of triples held out for validation, and again "
        "for test: by default 0.05, and at most 10,000 triples. 0 trains on everything.",
        flag_values=options,
    )
    flags.DEFINE_integer("split_seed", 0, "The seed of that split.", 0, flag_values=options)


def define_layout(options: flags.FlagValues) -> None:
    """Adds the flags of `LAYOUT`."""
    flags.DEFINE_list(
        "columns", None, "The HEAD,RELATION,TAIL columns: names, or positions from 1.", options
    )
    flags.DEFINE_string("encoding", "utf-8", "The encoding of text files.", options)
    flags.DEFINE_string(
        "separator",
        None,
        "What divides the fields, if that is unclear: tab, comma, semicolon, bar, space, or the "
        "mark itself.",
        options,
    )
    flags.DEFINE_bool("header", None, "Whether the first row is a header, if unclear.", options)
    flags.DEFINE_string(
        "edge_relation",
        None,
        "The relation of an edge list that has no column for it; {file} is the file's name. "
        "--columns then gives HEAD,TAIL.",
        options,
    )
    flags.DEFINE_string(
        "unpivot",
        None,
        "The key column of a wide table, whose other columns are relations and attributes.",
        options,
    )
    flags.DEFINE_list(
        "end_types", None, "HEAD_TYPE,TAIL_TYPE, where heads and tails have separate ids.", options
    )
    flags.DEFINE_bool("skip_bad_rows", None, "Leave out the rows that would be refused.", options)


def load(options: flags.FlagValues) -> Dataset:
    """The data set that the flags name."""
    if not options.dataset:
        raise KgjaxError("--dataset is empty: give a file, a folder or a built-in name.")
    reading: dict[str, Any] = {name: options[name].value for name in _READING}
    with downloads.shown() as progress:
        return kgjax.load_dataset(options.dataset, **reading, progress=progress)


def load_if_given(options: flags.FlagValues, *others: str) -> Dataset | None:
    """As `load`, where --dataset has no default. The flags `others` have a use without it."""
    if options.dataset is not None:
        return load(options)
    for name in _READING:
        if options[name].present and name not in others:
            raise KgjaxError(f"--{name} says how to read a --dataset: give one, or drop the flag.")
    return None
