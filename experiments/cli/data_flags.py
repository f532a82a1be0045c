"""The flags that say which data set to load, and how."""

import os
from typing import TYPE_CHECKING, Any

from absl import flags

import kgjax
from experiments.cli import downloads
from kgjax.data import names
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.data.dataset import Dataset

_READING = ("columns", "encoding", "entities", "holdout", "split_seed")


def define(options: flags.FlagValues, default: str | None = "world", purpose: str = "") -> None:
    """Adds --dataset, whose help begins with `purpose`, and the flags for reading it."""
    flags.DEFINE_string(
        "dataset",
        default,
        f"{purpose}A folder with train, valid and test files, one file to split, or a built-in "
        f"name: {', '.join(names.builtin_names())}.",
        options,
    )
    flags.DEFINE_list(
        "columns", None, "The HEAD,RELATION,TAIL columns: names, or positions from 1.", options
    )
    flags.DEFINE_string("encoding", "utf-8", "The encoding of text files.", options)
    flags.DEFINE_string("entities", None, "A file of entities' names and descriptions.", options)
    flags.DEFINE_float(
        "holdout",
        None,
        "Where the data has no splits, the share of triples held out for validation, and again "
        "for test: by default 0.05, and at most 10,000 triples. 0 trains on everything.",
        flag_values=options,
    )
    flags.DEFINE_integer("split_seed", 0, "The seed of that split.", 0, flag_values=options)


def load(options: flags.FlagValues) -> Dataset:
    """The data set that the flags name."""
    if not options.dataset:
        raise KgjaxError("--dataset is empty: give a file, a folder or a built-in name.")
    reading: dict[str, Any] = {name: options[name].value for name in _READING}
    with downloads.shown() as progress:
        return kgjax.load_dataset(options.dataset, **reading, progress=progress)


def load_if_given(options: flags.FlagValues) -> Dataset | None:
    """As `load`, where --dataset has no default."""
    if options.dataset is not None:
        return load(options)
    for name in _READING:
        if options[name].present:
            raise KgjaxError(f"--{name} says how to read a --dataset: give one, or drop the flag.")
    return None


def portable(options: flags.FlagValues) -> dict[str, Any]:
    """The flags' values, with paths that mean the same in any directory."""
    values = {name: options[name].value for name in ("dataset", *_READING)}
    values["dataset"] = names.builtin_name(options.dataset) or _absolute(options.dataset)
    values["entities"] = options.entities and _absolute(options.entities)
    return values


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
