"""Entities' attributes: the relations that are really attributes, and the values of all."""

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
from kgjax.data.labelled import LabelledTriples, attribute_rows, counted
from kgjax.data.spelling import label_ids
from kgjax.data.table import all_match, any_true, excerpt, matches

# Fewer ids than this may all look like years by chance.
_FEWEST_YEARS = 3


def measured_relations(index: LabelIndex, keys: np.ndarray, notes: list[str]) -> list[str]:
    """The relations whose tails are measurements or dates.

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
    starts = np.flatnonzero(np.diff(relations[rows], prepend=-1))
    for own in np.split(rows, starts)[1:]:  # The rows of one relation.
        name, answers = index.relations[relations[own[0]]].as_py(), distinct(tails[own])
        if not (is_head & is_value)[answers].any() and not values.names_ids(name):
            labels = index.entities.take(tails[own])
            kind = "whole" if values.are_codes(labels) else values.value_kind(labels)
            is_years = len(answers) >= _FEWEST_YEARS and all_match(labels, values.YEAR)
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


def move_to_attributes(triples: LabelledTriples, relations: list[str]) -> LabelledTriples:
    """The triples of the other relations, with those of `relations` as attributes."""
    is_moved = label_ids(triples.relations, pa.array(relations, pa.large_string())) >= 0
    rows, rest = triples.where(is_moved), triples.where(~is_moved)
    rest.attributes = [*triples.attributes, attribute_rows(rows.heads, rows.relations, rows.tails)]
    return rest


def attribute_fields(
    tables: Sequence[pa.Table], entities: pa.Array, notes: list[str]
) -> dict[str, Any]:
    """The fields of a `Dataset` for tables from `attribute_rows`."""
    if not any(map(len, tables)):
        return {}
    rows = _without_missing(pa.concat_tables(tables))
    ids = entity_ids(rows["entity"], rows["type"], entities)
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
    columns = [values.parse_values(given[start:end]) for start, end in bounds]
    unclear = [
        name
        for name, (kind, column) in zip(names, columns, strict=True)
        if kind == "text" and values.value_kind(column) != "text"
    ]
    if unclear:
        notes.append(
            "Kept as text, since not every value is plainly one number or date: "
            f"{excerpt(unclear)}. Write numbers as 1234.5, with no unit, and dates as 2024-12-31."
        )
    return {
        "attributes": names,
        "attribute_kinds": [kind for kind, _ in columns],
        "entity_attributes": np.stack([rows["id"].to_numpy(), attributes], 1, dtype=np.int32),
        "attribute_values": [value for _, column in columns for value in column.to_pylist()],
    }


def _without_missing(rows: pa.Table) -> pa.Table:
    """The rows with a value. Among numbers and dates NA is none; among words it may be Namibia."""
    rows = rows.filter(pc.field("value") != "")
    if not any_true(is_missing := matches(rows["value"], values.MISSING)):
        return rows
    is_word = pc.invert(pc.or_(is_missing, values.is_value(rows["value"])))
    has_words = pc.is_in(rows["attribute"], pc.unique(rows["attribute"].filter(is_word)))
    return rows.filter(pc.or_(has_words, pc.invert(is_missing)))
