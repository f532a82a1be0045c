"""Entities' attributes: from a file of them, and from relations whose tails are measurements."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.core.pairs import distinct
from kgjax.data import values
from kgjax.data.entity_types import entity_ids
from kgjax.data.index import LabelIndex
from kgjax.data.labelled import attribute_rows, counted
from kgjax.data.read import read_table
from kgjax.data.readers.layout import ExpectedTable
from kgjax.data.reading import Reading
from kgjax.data.schema.entity_tables import DESCRIBING_WORDS, find_column, key_column, key_types
from kgjax.data.schema.headers import header_word, header_words
from kgjax.data.table import Table, all_match, excerpt, matches, sample_values
from kgjax.errors import KgjaxError

_ATTRIBUTE_WORDS = ("attribute", "attr", "property", "variable", "feature", "relation", "predicate")
_VALUE_WORDS = ("value", "val", "literal", "object", "tail")
_HEADER = ("entity", "attribute", "value")
_TYPED_LITERAL = r'^"?(.*?)"?\^\^\S+$'
# Fewer ids than this may all look like years by chance.
_FEWEST_YEARS = 3


def measured_relations(index: LabelIndex, keys: np.ndarray, notes: list[str]) -> list[str]:
    """The relations whose tails are measurements or dates. Adds to `notes` what it decided.

    Where most heads are numbers, and wherever a tail is also a head, numbers are ids. So are whole
    numbers and codes with a point, unless they are years or the relation is named for a measure.
    """
    is_value = values.is_value(index.entities).to_numpy(zero_copy_only=False)
    if not is_value.any():
        return []
    heads, relations, tails = index.unpack(keys).T
    is_head = np.bincount(heads, minlength=len(is_value)) > 0
    if is_value[is_head].mean() > 0.5:
        return []
    found: dict[str, list[str]] = {"measures": [], "whole": [], "text": []}
    is_likely = 2 * np.bincount(relations, is_value[tails]) >= np.maximum(np.bincount(relations), 1)
    rows = np.flatnonzero(is_likely[relations])
    rows = rows[np.argsort(relations[rows], kind="stable")]
    for own in np.split(rows, np.flatnonzero(np.diff(relations[rows])) + 1) if len(rows) else ():
        name, ends = index.relations[relations[own[0]]].as_py(), distinct(tails[own])
        if not (is_head & is_value)[ends].any() and not values.names_ids(name):
            labels = index.entities.take(tails[own])
            kind = "whole" if values.are_codes(labels) else values.value_kind(labels)
            is_years = len(ends) >= _FEWEST_YEARS and all_match(labels, values.YEAR)
            if kind == "whole" and (is_years or values.names_measure(name)):
                kind = "measures"
            found[kind].append(name)
    if found["measures"]:
        notes.append(
            f"Read as attributes, for their numbers or dates: {excerpt(found['measures'])}. If "
            "they are entities, pass --end_types=entity,entity, or end a relation's name in _id."
        )
    if found["whole"]:
        notes.append(
            f"The numbers after {excerpt(found['whole'])} were read as ids of entities. If "
            "they are measurements, move those rows to a file for --attributes."
        )
    return found["measures"]


def read_attributes(
    source: object, entities: pa.Array, reading: Reading
) -> tuple[Table, list[pa.Table]]:
    """A table with the columns entity, attribute and value, or with a column for each attribute."""
    finder = functools.partial(_is_header, entities)
    expected = ExpectedTable(2, finder, _HEADER, has_options=False)
    table = read_table(source, expected, reading, "the attributes", ("attributes",))
    if not len(table):
        return table, []
    if not table.header and len(table.columns) != 3:
        raise KgjaxError(
            f"{table.origin} needs a header: entity, attribute and value, or entity and the name "
            "of each attribute."
        )
    name, value = find_column(table, _ATTRIBUTE_WORDS), find_column(table, _VALUE_WORDS)
    has_names = (
        len(table.columns) == 3 and values.value_kind(sample_values(table.columns[1])) == "text"
    )
    if not table.header or (has_names and value == 2):
        name, value = 1, 2
    if name is None or value is None:
        return table, column_attributes(table, entities)
    key = key_column(table, "entity", entities, (name, value))
    table.reject(
        pc.equal(table.values(name), ""), "the attribute is missing", reading.skip_bad_rows
    )
    labels, names, cells = map(table.values, (key, name, value))
    cells = pc.replace_substring_regex(cells, _TYPED_LITERAL, r"\1")
    return table, [attribute_rows(labels, names, cells, key_types(table, key))]


def column_attributes(table: Table, entities: pa.Array, skip_text: bool = False) -> list[pa.Table]:
    """Each column as an attribute, but for the key and the type."""
    key = key_column(table, "entity", entities)
    skipped = DESCRIBING_WORDS if skip_text else ("type",)
    labels, types = table.values(key), key_types(table, key)
    return [
        attribute_rows(labels, name, table.columns[at], types)
        for at, name in enumerate(table.header or ())
        if name and at != key and header_word(name) not in skipped and at not in table.nested
    ]


def attribute_fields(
    tables: Sequence[pa.Table], entities: pa.Array
) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `Dataset` for tables from `attribute_rows`, and notes."""
    if not any(map(len, tables)):
        return {}, []
    rows = _without_missing(pa.concat_tables(tables))
    ids = entity_ids(rows["entity"], rows["type"], entities)
    notes = []
    if len(absent := rows["entity"].filter(ids < 0)):
        notes.append(
            f"Left out {counted(len(absent), 'attribute value')} of entities that are in no "
            f"triple, such as {excerpt([absent[0].as_py()])}."
        )
    order = ["attribute", "id", "value"]
    rows = rows.append_column("id", pa.array(ids, pa.int32())).filter(ids >= 0)
    rows = rows.group_by(order).aggregate([]).sort_by([(name, "ascending") for name in order])
    encoded = rows["attribute"].combine_chunks().dictionary_encode()
    names, attributes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    given = rows["value"].combine_chunks()
    bounds = itertools.pairwise(np.searchsorted(attributes, np.arange(len(names) + 1)))
    columns = [values.standardised(given[start:end]) for start, end in bounds]
    unclear = [
        name
        for name, (kind, column) in zip(names, columns, strict=True)
        if kind == "text" and values.value_kind(column) != "text"
    ]
    if unclear:
        notes.append(
            f"Kept as text, since not every value is plainly one number or date: {excerpt(unclear)}. "
            "Write numbers as 1234.5, with no unit, and dates as 2024-12-31."
        )
    fields = {
        "attributes": names,
        "attribute_kinds": [kind for kind, _ in columns],
        "entity_attributes": np.stack([rows["id"].to_numpy(), attributes], 1, dtype=np.int32),
        "attribute_values": [value for _, column in columns for value in column.to_pylist()],
    }
    return fields, notes


def _without_missing(rows: pa.Table) -> pa.Table:
    """Among numbers and dates NA is a missing value, but among words it may be Namibia."""
    rows = rows.filter(pc.field("value") != "")
    if not pc.any(is_missing := matches(rows["value"], values.MISSING)).as_py():
        return rows
    is_word = pc.invert(pc.or_(is_missing, values.is_value(rows["value"])))
    has_words = pc.is_in(rows["attribute"], pc.unique(rows["attribute"].filter(is_word)))
    return rows.filter(pc.or_(has_words, pc.invert(is_missing)))


def _is_header(entities: pa.Array, cells: list[str], below: list[list[str]], first: bool) -> bool:
    words = header_words(cells)
    if set(words) & set(_ATTRIBUTE_WORDS) and set(words) & set(_VALUE_WORDS):
        return True
    if not first or entities.index(cells[0]).as_py() >= 0:
        return False
    # Three columns may be rows with no header, of which the first is about an unknown entity.
    is_row = len(cells) == 3 and any(row[1:2] == cells[1:2] for row in below)
    return not is_row and not (len(cells) == 3 and values.is_value(pa.array(cells[2:]))[0].as_py())
