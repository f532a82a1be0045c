"""A wide table: a row for each entity, and a column for each of its relations and attributes."""

import functools
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data import limits, values
from kgjax.data.entity_types import qualified
from kgjax.data.labelled import (
    LabelledTriples,
    attribute_rows,
    constant_column,
    counted,
    joined,
    no_rows,
)
from kgjax.data.names import stem_and_extension
from kgjax.data.options import ReadOptions
from kgjax.data.readers.layout import ExpectedTable
from kgjax.data.schema.columns import column_position
from kgjax.data.schema.entity_columns import type_in_name
from kgjax.data.schema.headers import header_word, header_words
from kgjax.data.schema.triples import check_labels
from kgjax.data.table import Table, all_match, any_true, excerpt, matches, sample_values
from kgjax.errors import KgjaxError

_TEXT_WORDS = {"name": "name", "title": "name", "description": "description"}
_GAP = r"^(|NULL|null|NaN|nan|#?N/A|n/a|\\N|\?|-)$"
# From this many rows on, text that never repeats is taken to describe its row.
_FEWEST_ROWS = 20


def expected_wide(key: str) -> ExpectedTable:
    """What the text of a wide table looks like. It always has a header."""
    return ExpectedTable(2, functools.partial(_is_header, key.lower()), (key, "name"))


def _is_header(key: str, cells: list[str], below: list[list[str]], first: bool) -> bool:
    return first or (len(cells) > 1 and not key.isdecimal() and key in map(str.lower, cells))


def wide_triples(table: Table, options: ReadOptions) -> LabelledTriples:
    """A triple or an attribute's value for each cell that is not empty."""
    if not table.header:
        raise KgjaxError(f"{table.origin} needs a header to be read with --unpivot. Add one.")
    key = column_position(table, str(options.unpivot), "--unpivot")
    check_labels(table, [key], options.skip_bad_rows)
    own_type = type_in_name(table.header[key]) or stem_and_extension(Path(table.origin))[0].lower()
    own_types = constant_column(own_type, len(table))
    keys = _labels(table.columns[key], own_types)

    pieces, texts = [no_rows("")], {"entity": keys, "type": own_types}
    used: dict[str, list[str]] = {"relations": [], "attributes": [], "text": []}
    for at, name in enumerate(table.header):
        if at == key or not name or not len(sample := sample_values(table.values(at))):
            continue
        column = table.columns[at]
        text = _TEXT_WORDS.get(header_word(name).removeprefix(own_type))
        if text and text not in texts:
            use, texts[text] = "text", column
        elif tail_type := _tail_type(name, column, sample, table.columns[key], own_type):
            use, types = "relations", constant_column(tail_type, len(table))
            piece = LabelledTriples(
                keys, constant_column(name, len(table)), _labels(column, types), []
            )
            piece.extra["tail_type"] = types
            pieces.append(piece.where(pc.invert(matches(column, _missing(sample)))))
        else:
            use = "attributes"
            pieces[0].attributes.append(attribute_rows(keys, name, column))
        used[use].append(name)

    triples = joined(pieces)
    uses = "; ".join(f"{use} from {excerpt(names)}" for use, names in used.items() if names)
    rows = counted(len(table), "row")
    triples.sources = [f"{table.origin}: {table.form}; {rows}, by {table.name(key)}; {uses}."]
    triples.notes += table.notes
    triples.entity_tables.append(_entity_table(table, texts))
    if "type" in (words := header_words(table.header)):
        stated = {"entity": keys, "type": table.columns[words.index("type")]}
        triples.entity_tables.append(_entity_table(table, stated))
    return triples


def _entity_table(table: Table, columns: dict[str, pa.ChunkedArray]) -> Table:
    """Columns about the rows of `table`, in the form of an entities file."""
    names, cells = list(columns), list(columns.values())
    return Table(table.origin, "", names, cells, table.positions, table.locate)


def _labels(column: pa.ChunkedArray, types: pa.ChunkedArray) -> pa.ChunkedArray:
    """The labels in a column, with numbers as `TYPE:ID`: track 2 is not album 2."""
    column = _without_point(column)
    return qualified(column, types, matches(column, r"^\d+$"))


def _without_point(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """The ids with 2 for 2.0, which pandas writes in a column that has gaps."""
    return pc.replace_substring_regex(ids, r"^(\d+)\.0+$", r"\1")


def _missing(sample: pa.Array) -> str:
    """The pattern of a column's missing values. Among short codes, NA may be Namibia."""
    if values.value_kind(sample) != "text":
        return values.MISSING
    is_codes = all_match(sample.filter(pc.invert(matches(sample, _GAP))), "^[A-Z]{2,3}$")
    return _GAP if is_codes else f"{_GAP}|^NA$"


def _tail_type(
    name: str, column: pa.ChunkedArray, sample: pa.Array, keys: pa.ChunkedArray, own_type: str
) -> str:
    """The type of the entities in a column, or "" if it holds the values of an attribute."""
    named, kind = type_in_name(name), values.value_kind(sample)
    given = sample.filter(pc.invert(matches(sample, _missing(sample))))
    is_key = pc.is_in(_without_point(given), _without_point(keys).combine_chunks())
    is_inner = (pc.mean(is_key).as_py() or 0) > 0.5
    if any_true(limits.long_labels(column)) or all_match(sample, values.FLAG):
        return ""
    if kind == "text" and is_inner:
        return own_type
    if values.names_ids(name) or (kind == "whole" and not named and is_inner):
        # `manager_id` and `parent_track_id` lead to other rows of this table.
        return own_type if not named or own_type in named.split("_") else named
    cells = column.filter(pc.not_equal(column, ""))
    is_unique = _FEWEST_ROWS <= len(cells) == pc.count_distinct(cells).as_py()
    return "" if kind != "text" or is_unique else named or name
