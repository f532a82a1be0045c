"""Loading a data set from anything that holds triples."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from kgjax.data.assemble import make_splits
from kgjax.data.columns import Columns, parse_columns
from kgjax.data.dataset import NEGATIVES, SPLITS, Dataset
from kgjax.data.folder import PARTS, find_parts
from kgjax.data.index import distinct, index, without
from kgjax.data.labelled import LabelledTriples, counted
from kgjax.data.names import builtin_name, builtin_names, dataset_name
from kgjax.data.naming import Naming, aligned, read_naming
from kgjax.data.read import as_path, read_triples
from kgjax.errors import KgjaxError

_FIRST_ROWS = 5


def load_dataset(
    source: object,
    *,
    columns: Columns = None,
    encoding: str = "utf-8",
    entities: object = None,
    holdout: float | None = None,
    split_seed: int = 0,
    progress: Callable[[str, int, int], None] | None = None,
) -> Dataset:
    """Read, index and split triples.

    Args:
        source: a built-in name, a folder, a file, a DataFrame, an array, a list of triples, or a
            mapping from "train", "valid" and "test" to any of the last four.
        columns: the head, relation and tail columns, by name or by position from 1, as
            "HEAD,RELATION,TAIL" or a sequence. Needed only where they are ambiguous.
        encoding: of text files.
        entities: a file or table of names and descriptions, in place of the source's own.
        holdout: the fraction for each of validation and test, where the source has no validation
            split. By default 5%, at most 10,000 triples. 0 trains on every triple of every split.
        split_seed: chooses the held-out triples.
        progress: called with a description, the bytes done and the total, during a download.

    Raises:
        KgjaxError: for input that is bad or ambiguous; its subclass `SplitError` if the triples
            are sound but cannot be split.
    """
    if holdout is not None and not 0 <= holdout < 0.5:
        raise KgjaxError(
            f"--holdout={holdout} must be at least 0 and below 0.5: it is the fraction that goes "
            "to each of validation and test, such as 0.05."
        )
    wanted, own_encoding = parse_columns(columns), encoding
    if builtin_name(source):
        wanted, own_encoding = ["1", "2", "3"], "utf-8"
    given, notes = _find_parts(source, progress)
    parts = _read_parts(given, wanted, own_encoding)
    sources = [part.source for part in parts.values()]
    notes += [note for part in parts.values() for note in part.notes]
    negatives = {name: parts.pop(name) for name in NEGATIVES if name in parts}

    vocabulary, keys = index(parts)
    # Text in a held-out file is held out too.
    beside = [part for name, part in parts.items() if name == "train" or holdout == 0]
    names, descriptions = [p.names for p in beside], [p.descriptions for p in beside]
    first_rows = parts["train"].rows(_FIRST_ROWS)
    del parts, beside
    arrays, split_notes, split_error = make_splits(vocabulary, keys, holdout, split_seed)
    notes += split_notes

    for name, part in negatives.items() if holdout != 0 else ():
        false = distinct(vocabulary.known_keys(part))
        for split in SPLITS[: 2 if name == "valid_negatives" else 3]:
            false = without(false, vocabulary.pack(*arrays[split].T))
        arrays[name] = vocabulary.unpack(false)
        if dropped := len(part) - len(false):
            notes.append(
                f"Left out {counted(dropped, 'row')} of {name}: repeated, known to be true, or "
                "with a label that the graph lacks."
            )

    entity_labels = vocabulary.entities.to_pylist()
    relation_labels = vocabulary.relations.to_pylist()
    if entities is None or (isinstance(entities, str) and not entities):
        entities, encoding = given.get("entities"), own_encoding
    entity_text = _naming(entities, "entity", entity_labels, encoding)
    relation_text = _naming(given.get("relations"), "relation", relation_labels, own_encoding)
    data = Dataset(
        name=dataset_name(source),
        entities=entity_labels,
        relations=relation_labels,
        entity_names=aligned(entity_labels, [entity_text.names, *names]),
        entity_descriptions=aligned(entity_labels, [entity_text.descriptions, *descriptions]),
        relation_names=aligned(relation_labels, [relation_text.names, *names]),
        sources=(*sources, *entity_text.sources, *relation_text.sources),
        notes=(*notes, *entity_text.notes, *relation_text.notes),
        first_rows=first_rows,
        **arrays,
    )
    if split_error:
        split_error.unsplit = data
        raise split_error
    return data


def _find_parts(
    source: object, progress: Callable[[str, int, int], None] | None
) -> tuple[Mapping[str, object], list[str]]:
    """Where each part of the data set is, and notes."""
    if name := builtin_name(source):
        shadowed = f"Read the built-in {name}. For the one in this folder, pass ./{source}."
        notes = [shadowed] * os.path.exists(str(source))
        if name == "world":
            return find_parts(Path(__file__).parent / "world")[0], notes
        from kgjax.data.builtin import benchmark_parts

        return benchmark_parts(name, progress), notes
    if isinstance(source, Mapping):
        parts = {PARTS.get(str(key).lower(), ""): value for key, value in source.items()}
        if "" in parts or len(parts) < len(source) or parts.get("train") is None:
            raise KgjaxError(
                f"A mapping of splits has the key train, and may have valid and test; this one has "
                f"{repr(list(source))[:200]}."
            )
        return {name: value for name, value in parts.items() if value is not None}, []
    if path := as_path(source):
        if source == "" or not os.path.exists(path):
            raise KgjaxError(
                f"There is no file or folder {str(source)[:300]!r}. Check the path, or choose a "
                f"built-in data set: {', '.join(builtin_names())}."
            )
        if path.is_dir():
            return find_parts(path)
    return {"train": source}, []


def _read_parts(
    given: Mapping[str, object], wanted: list[str] | None, encoding: str
) -> dict[str, LabelledTriples]:
    parts = {
        name: read_triples(given[name], wanted, encoding, name if len(given) > 1 else "the triples")
        for name in SPLITS + NEGATIVES
        if name in given
    }
    train = parts["train"]
    if not len(train):
        raise KgjaxError(
            f"Found no triples. {train.source} A triple is a head, a relation and a tail."
        )
    # A held-out file is a thin sample of the graph, so its first row may well stand alone.
    for doubt in filter(None, [train.header_doubt, *(p.refusal for p in parts.values())]):
        raise KgjaxError(doubt)
    assumed = [name for name, part in parts.items() if part.order_assumed]
    reordered = [name for name, part in parts.items() if list(part.order) != sorted(part.order)]
    if assumed and reordered:
        raise KgjaxError(
            f"The header of {reordered[0]} is not in the order head, relation, tail, and "
            f"{assumed[0]} has no header. Give it one, or pass --columns with positions."
        )
    return parts


def _naming(source: object, kind: str, labels: list[str], encoding: str) -> Naming:
    if source is None:
        return Naming()
    return source if isinstance(source, Naming) else read_naming(source, kind, labels, encoding)
