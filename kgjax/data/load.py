"""Loading a data set from anything that holds triples."""

import os
from collections.abc import Mapping

import numpy as np

from kgjax.data.assemble import make_splits
from kgjax.data.attributes import measured_relations, move_to_attributes
from kgjax.data.builtin import builtin_files
from kgjax.data.dataset import Dataset
from kgjax.data.download import OnProgress
from kgjax.data.entity_types import separate_ids
from kgjax.data.index import LabelIndex, index_labels
from kgjax.data.labelled import LabelledTriples
from kgjax.data.metadata import metadata_fields
from kgjax.data.names import builtin_name, builtin_names, dataset_name, portable, several_files
from kgjax.data.negatives import negative_fields, take_false_rows
from kgjax.data.options import Columns, ReadOptions
from kgjax.data.read import read_splits
from kgjax.data.readers.folder import STANDARD_NAMES, find_files
from kgjax.data.readers.source import as_path
from kgjax.data.spelling import note_look_alikes
from kgjax.errors import KgjaxError

_FIRST_ROWS = 5


def load_dataset(
    source: object,
    *,
    columns: Columns = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    header: bool | None = None,
    edge_relation: str | None = None,
    unpivot: str | int | None = None,
    end_types: Columns = None,
    skip_bad_rows: bool = False,
    entities: object = None,
    attributes: object = None,
    holdout: float | None = None,
    split_seed: int = 0,
    progress: OnProgress | None = None,
) -> Dataset:
    """Read, index and split triples.

    Args:
        source: a built-in name, a folder, a file, several files (a list, "a.csv,b.csv" or
            "edges/*.csv"), a DataFrame, an array, a NetworkX graph, a list of triples, or a mapping
            from "train", "valid" and "test" to any of these but the first two.
        columns: the head, relation and tail columns, by name or by position from 1, as
            "HEAD,RELATION,TAIL" or a sequence. Needed only where they are ambiguous.
        encoding: of text files.
        separator: of the fields of text, such as "tab" or ";". Needed only where it is ambiguous.
        header: whether the first row is a header. Needed only where that is ambiguous.
        edge_relation: the relation of an edge list that has no column for it. "{file}" stands
            for the file's name. `columns` then gives only the head and the tail.
        unpivot: the key column of a wide table, whose other columns are relations and attributes.
        end_types: the types of all heads and of all tails, where each has its own ids.
        skip_bad_rows: leave out, with a note, the rows that would be refused.
        entities: files or a table of names, descriptions and types, in place of the source's own.
        attributes: files or a table of entities' attributes, in place of a folder's own.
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
    asked = ReadOptions.parse(
        columns=columns,
        encoding=encoding,
        separator=separator,
        header=header,
        edge_relation=edge_relation,
        unpivot=unpivot,
        end_types=end_types,
        skip_bad_rows=skip_bad_rows,
    )
    options = ReadOptions(columns=["1", "2", "3"]) if builtin_name(source) else asked
    notes: list[str] = []  # Each step adds what the user should know of it.
    files = _locate(source, progress, notes)
    side_tables = {name: (file, options.for_side_table()) for name, file in files.items()}
    for name, table in (("entities", entities), ("attributes", attributes)):
        if table is not None and not (isinstance(table, str) and not table):
            side_tables[name] = table, asked.for_side_table()

    splits = read_splits(files, options)
    sources = [line for split in splits.values() for line in split.sources]
    notes += [note for split in splits.values() for note in split.notes]
    has_typed_ids = separate_ids(list(splits.values()), notes)
    false = take_false_rows(splits, holdout != 0, notes)
    index, keys = _index(splits, notes)
    # Tails that the user has given a type are entities.
    if not options.end_types and (measured := measured_relations(index, keys["train"], notes)):
        splits = {name: move_to_attributes(split, measured) for name, split in splits.items()}
        index, keys = _index(splits, notes)
    note_look_alikes(index.entities, notes)
    note_look_alikes(index.relations, notes)

    first_rows = splits["train"].rows(_FIRST_ROWS)
    trained_on = list(splits.values()) if holdout == 0 else [splits["train"]]
    use_name_columns = has_typed_ids or bool(options.edge_relation)
    last_notes: list[str] = []
    fields = metadata_fields(index, trained_on, side_tables, use_name_columns, sources, last_notes)
    del splits, trained_on  # To spare memory while splitting.
    triples, split_error = make_splits(index, keys, holdout, split_seed, notes)
    negatives = negative_fields(false, index, triples, notes)
    data = Dataset(
        name=dataset_name(source),
        sources=tuple(dict.fromkeys(sources)),
        notes=(*notes, *last_notes),
        first_rows=first_rows,
        **(fields | triples | negatives),
    )
    if split_error:
        split_error.unsplit = data
        raise split_error
    paths = {"dataset": source, "entities": entities, "attributes": attributes}
    paths = {name: portable(x) for name, x in paths.items() if x is not None}
    if None not in paths.values():
        paths["dataset"] = builtin_name(source) or paths["dataset"]
        data.arguments.update(paths | vars(asked), holdout=holdout, split_seed=split_seed)
    return data


def _locate(source: object, progress: OnProgress | None, notes: list[str]) -> Mapping[str, object]:
    """The source of each split and side table, by its standard name."""
    if name := builtin_name(source):
        if os.path.exists(str(source)):
            notes.append(f"Read the built-in {name}. For the one in this folder, pass ./{source}.")
        return builtin_files(name, progress)
    if isinstance(source, Mapping):
        files = {STANDARD_NAMES.get(str(key).lower(), ""): value for key, value in source.items()}
        if "" in files or len(files) < len(source) or files.get("train") is None:
            raise KgjaxError(
                f"A mapping of splits has the key train, and may have valid and test; this one has "
                f"{repr(list(source))[:200]}."
            )
        return {name: value for name, value in files.items() if value is not None}
    if (path := as_path(source)) and not several_files(source):
        if source == "" or not os.path.exists(path):
            raise KgjaxError(
                f"There is no file or folder {str(source)[:300]!r}. Check the path, or choose a "
                f"built-in data set: {', '.join(builtin_names())}."
            )
        if path.is_dir():
            return find_files(path, notes)
    return {"train": source}


def _index(
    splits: dict[str, LabelledTriples], notes: list[str]
) -> tuple[LabelIndex, dict[str, np.ndarray]]:
    """`index_labels`, unless there is nothing to train on, which the notes so far may explain."""
    if not len(splits["train"]):
        context = " ".join([*splits["train"].sources, *notes][:10])
        raise KgjaxError(f"Found no triples. {context} A triple is a head, a relation and a tail.")
    return index_labels(splits)
