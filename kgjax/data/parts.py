"""The parts of a data set, such as its splits: where each is, and its triples by label."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from kgjax.data.dataset import NEGATIVES, SPLITS
from kgjax.data.labelled import LabelledTriples
from kgjax.data.names import builtin_name, builtin_names, several_files
from kgjax.data.read import as_path, read_triples
from kgjax.data.readers.folder import STANDARD_NAMES, find_files
from kgjax.data.reading import Reading
from kgjax.errors import KgjaxError


def locate_parts(
    source: object, progress: Callable[[str, int, int], None] | None
) -> tuple[Mapping[str, object], list[str]]:
    """Where each part of the data set is, and notes."""
    if name := builtin_name(source):
        shadowed = f"Read the built-in {name}. For the one in this folder, pass ./{source}."
        notes = [shadowed] if os.path.exists(str(source)) else []
        if name == "world":
            return find_files(Path(__file__).parent / "world")[0], notes
        from kgjax.data.builtin import benchmark_files

        return benchmark_files(name, progress), notes
    if isinstance(source, Mapping):
        parts = {STANDARD_NAMES.get(str(key).lower(), ""): value for key, value in source.items()}
        if "" in parts or len(parts) < len(source) or parts.get("train") is None:
            raise KgjaxError(
                f"A mapping of splits has the key train, and may have valid and test; this one has "
                f"{repr(list(source))[:200]}."
            )
        return {name: value for name, value in parts.items() if value is not None}, []
    if (path := as_path(source)) and not several_files(source):
        if source == "" or not os.path.exists(path):
            raise KgjaxError(
                f"There is no file or folder {str(source)[:300]!r}. Check the path, or choose a "
                f"built-in data set: {', '.join(builtin_names())}."
            )
        if path.is_dir():
            return find_files(path)
    return {"train": source}, []


def read_parts(given: Mapping[str, object], reading: Reading) -> dict[str, LabelledTriples]:
    """The splits and the files of false triples, unless there is doubt about how to read them."""
    parts = {
        name: read_triples(given[name], reading, name if len(given) > 1 else "the triples")
        for name in SPLITS + NEGATIVES
        if name in given
    }
    train = parts["train"]
    # A held-out file is a thin sample of the graph, so its first row may well stand alone.
    for doubt in filter(None, [train.header_error, *(p.error for p in parts.values())]):
        raise KgjaxError(doubt)
    assumed = [name for name, part in parts.items() if part.order_assumed]
    reordered = [name for name, part in parts.items() if list(part.order) != sorted(part.order)]
    if assumed and reordered:
        raise KgjaxError(
            f"The header of {reordered[0]} is not in the order head, relation, tail, and "
            f"{assumed[0]} has no header. Give it one, or pass --columns with positions."
        )
    return parts
