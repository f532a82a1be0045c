"""Loading a data set from anything that holds triples."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from kgjax.data.assemble import make_splits
from kgjax.data.attributes import measured_relations
from kgjax.data.dataset import Dataset
from kgjax.data.details import read_details
from kgjax.data.entity_types import separate_ids
from kgjax.data.index import LabelIndex, index_labels
from kgjax.data.labelled import LabelledTriples, attribute_rows
from kgjax.data.names import builtin_name, dataset_name
from kgjax.data.negatives import negative_fields, take_false_rows
from kgjax.data.parts import locate_parts, read_parts
from kgjax.data.reading import Columns, Reading
from kgjax.data.spelling import label_ids, look_alike_notes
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
    progress: Callable[[str, int, int], None] | None = None,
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
    asked = Reading.parse(
        columns=columns,
        encoding=encoding,
        separator=separator,
        header=header,
        edge_relation=edge_relation,
        unpivot=unpivot,
        end_types=end_types,
        skip_bad_rows=skip_bad_rows,
    )
    reading = Reading(columns=["1", "2", "3"]) if builtin_name(source) else asked
    given, notes = locate_parts(source, progress)
    tables = {name: (table, reading.for_side_table()) for name, table in given.items()}
    for name, table in (("entities", entities), ("attributes", attributes)):
        if table is not None and not (isinstance(table, str) and not table):
            tables[name] = table, asked.for_side_table()

    parts = read_parts(given, reading)
    sources = [line for part in parts.values() for line in part.sources]
    notes += [note for part in parts.values() for note in part.notes]
    is_by_type, type_notes = separate_ids(list(parts.values()))
    false, false_notes = take_false_rows(parts, has_held_out=holdout != 0)
    notes += type_notes + false_notes
    index, keys = _index(parts, notes)
    # Tails that the user has given a type are entities.
    measured = [] if reading.end_types else measured_relations(index, keys["train"], notes)
    if measured:
        parts = {name: _without_relations(part, measured) for name, part in parts.items()}
        index, keys = _index(parts, notes)
    notes += look_alike_notes(index.entities) + look_alike_notes(index.relations)

    first_rows = parts["train"].rows(_FIRST_ROWS)
    trained_on = [part for name, part in parts.items() if name == "train" or holdout == 0]
    use_end_names = is_by_type or bool(reading.edge_relation)
    details, more_sources, detail_notes = read_details(index, trained_on, tables, use_end_names)
    del parts, trained_on
    splits, split_notes, split_error = make_splits(index, keys, holdout, split_seed)
    negatives, negative_notes = negative_fields(false, index, splits)
    data = Dataset(
        name=dataset_name(source),
        sources=tuple(dict.fromkeys(sources + more_sources)),
        notes=(*notes, *split_notes, *negative_notes, *detail_notes),
        first_rows=first_rows,
        **(details | splits | negatives),
    )
    if split_error:
        split_error.unsplit = data
        raise split_error
    return data


def _index(
    parts: dict[str, LabelledTriples], notes: list[str]
) -> tuple[LabelIndex, dict[str, np.ndarray]]:
    """`index_labels`, unless there is nothing to train on, which the notes so far may explain."""
    if not len(parts["train"]):
        said = " ".join([*parts["train"].sources, *notes][:10])
        raise KgjaxError(f"Found no triples. {said} A triple is a head, a relation and a tail.")
    return index_labels(parts)


def _without_relations(part: LabelledTriples, relations: list[str]) -> LabelledTriples:
    """The rows of the other relations, with these as attributes."""
    is_measure = label_ids(part.relations, pa.array(relations, pa.large_string())) >= 0
    rows, rest = part.where(is_measure), part.where(~is_measure)
    rest.attributes = [*part.attributes, attribute_rows(rows.heads, rows.relations, rows.tails)]
    return rest
