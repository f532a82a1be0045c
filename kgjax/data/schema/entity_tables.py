"""Names, descriptions and types of entities and relations, from a table keyed by label."""

import dataclasses
import functools
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.core.text import canonical
from kgjax.data.entity_types import entity_ids, listed_types
from kgjax.data.labelled import counted, repeated
from kgjax.data.read import read_table
from kgjax.data.readers.layout import ExpectedTable
from kgjax.data.reading import Reading
from kgjax.data.schema.entity_columns import TYPE_WORDS, id_space, type_in_name
from kgjax.data.schema.headers import header_words, is_neo4j_nodes
from kgjax.data.table import Table, excerpt

# Best first.
_KEYS = (":id", "id", "identifier", "key", "iri", "uri", "node", "nodeid")
_INDEXES = ("nodeindex", "entityindex", "index", "idx")
_NAMES = ("name", "entityname", "nodename", "relationname", "title", "label")
_DESCRIPTIONS = ("description", "desc", "definition", "gloss", "abstract", "comment", "text")
_TYPES = (":label", *TYPE_WORDS)
DESCRIBING_WORDS = _NAMES + _DESCRIPTIONS + _TYPES

# The columns of the label, the name, the description and the type.
type _Positions = tuple[int, int | None, int | None, int | None]


@dataclasses.dataclass
class Naming:
    """Text by label, which may cover labels that the graph lacks, and types by id."""

    names: dict[str, str] = dataclasses.field(default_factory=dict)
    descriptions: dict[str, str] = dataclasses.field(default_factory=dict)
    sources: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    types: list[tuple[int, str]] = dataclasses.field(default_factory=list)


def aligned(labels: list[str], texts: list[dict[str, str]]) -> list[str]:
    """Each label's text from the first of `texts` that has any, on one line; else ""."""
    merged = {canonical(x): text for each in reversed(texts) for x, text in each.items() if text}
    if not merged:
        return [""] * len(labels)
    return [" ".join(merged.get(canonical(label), "").split()) for label in labels]


def read_naming(source: object, kind: str, labels: pa.Array, reading: Reading) -> Naming:
    """The text in an `entities` or `relations` table; `kind` is "entity" or "relation"."""
    is_header = functools.partial(_is_header, (kind, f"{kind}id", *_KEYS), labels)
    example = (kind, "name", "description")
    expected = ExpectedTable(2, is_header, example, optional_fields=True, has_options=False)
    table = read_table(source, expected, reading, f"the {kind} text", ("entities", "nodes"))
    if not len(table) or (columns := _guess_columns(table, kind, labels))[1:] == (None,) * 3:
        needs = f"{table.origin} gave no text: it needs the columns {kind}, name and description."
        return Naming(sources=[f"{table.origin}: {table.form}."], notes=[*table.notes, needs])
    naming = _naming(table, kind, labels, columns)
    names, descriptions = (sum(map(bool, t.values())) for t in (naming.names, naming.descriptions))
    naming.sources.append(
        f"{table.origin}: {table.form}, {'with a' if table.header else 'no'} header; "
        f"{counted(names, f'{kind} name')} and {counted(descriptions, 'description')}."
    )
    return naming


def node_naming(table: Table, labels: pa.Array) -> Naming:
    """The text and types in a table of nodes that came with the triples."""
    return _naming(table, "entity", labels, _named_columns(table, "entity", labels))


def _naming(table: Table, kind: str, labels: pa.Array, columns: _Positions) -> Naming:
    naming = Naming(notes=table.notes)
    key, name, description, types = columns
    ids = entity_ids(table.values(key), key_types(table, key), labels)
    rows = np.unique(ids, return_index=True)[1]
    rows = rows[ids[rows] >= 0]
    found = labels.take(ids[rows]).to_pylist()
    for at, texts in ((name, naming.names), (description, naming.descriptions)):
        if at is not None:
            texts.update(zip(found, table.values(at).take(rows).to_pylist(), strict=True))
    if types is not None:
        naming.types = listed_types(ids, table.columns[types])  # A list is read from its text.
    elif table.header and id_space(table.header[key]):
        naming.types = listed_types(ids, key_types(table, key))

    # A table of only types may give an entity several rows.
    has_text = naming.names or naming.descriptions
    again = np.delete(np.arange(len(ids)), rows) if has_text else rows[:0]
    for left, why in (
        (np.flatnonzero(ids < 0), f"matching no {kind}"),
        (again[ids[again] >= 0], "repeating a label"),
    ):
        if len(left):
            naming.notes.append(
                f"Left out {counted(len(left), 'row')} of text {why}; the first is "
                f"{excerpt([table.row(left[0])[key]])} in {table.place(left[0])}."
            )
    return naming


def key_column(table: Table, kind: str, labels: pa.Array, taken: Collection[int] = ()) -> int:
    """The position of the labels. Of several columns of ids, it is the one that holds the most."""
    if (named := find_column(table, (kind,), taken)) is not None:
        return named
    keys = [find_column(table, (word,), taken) for word in (f"{kind}id", *_KEYS, *_INDEXES)]
    # `label` is the key in "label, name". An unnamed first column may only number the rows.
    first = [0, 1] if header_words(table.header)[:1] in ([""], ["unnamed0"]) else [0]
    found = [at for at in (*keys, *first) if at is not None and at < len(table.columns)]

    def held(at: int) -> int:
        return pc.sum(pc.is_in(labels, table.columns[at].combine_chunks())).as_py() or 0

    return max(found, key=held, default=0)


def key_types(table: Table, key: int) -> pa.ChunkedArray:
    """The type under which each row's id is numbered, as far as the table tells."""
    name = table.header[key] if table.header else ""
    if not id_space(name) and (at := find_column(table, _TYPES, [key])) is not None:
        return table.columns[at]
    return repeated(id_space(name) or type_in_name(name), len(table))


def find_column(table: Table, choices: tuple[str, ...], taken: Collection[int] = ()) -> int | None:
    """The position of the column that has the first possible name among `choices`."""
    words = header_words(table.header)
    found = (at for word in choices for at in range(len(words)) if words[at] == word)
    return next((at for at in found if at not in taken), None)


def _is_header(
    keys: tuple[str, ...], labels: pa.Array, cells: list[str], below: list[list[str]], first: bool
) -> bool:
    words = header_words(cells)
    if len(words) < 2 or not (is_neo4j_nodes(cells) or any(x in DESCRIBING_WORDS for x in words)):
        return False
    is_label = labels.index(cells[0]).as_py() >= 0
    if all(word in keys + DESCRIBING_WORDS for word in words):
        return first or not is_label
    # A sentence split at its spaces must not pass for a header, so this needs the first row.
    return first and (not is_label or words[1:3] == ["name", "description"])


def _named_columns(table: Table, kind: str, labels: pa.Array) -> _Positions:
    key = key_column(table, kind, labels)
    name, text, types = (find_column(table, x, [key]) for x in (_NAMES, _DESCRIPTIONS, _TYPES))
    return key, name, text, types


def _guess_columns(table: Table, kind: str, labels: pa.Array) -> _Positions:
    """Where no name is known, the columns stand in the usual order."""
    columns = _named_columns(table, kind, labels)
    if columns[1:] != (None,) * 3 or len(table.header or ()) > 3:
        return columns
    others = (at for at in range(len(table.columns)) if at != columns[0])
    return columns[0], next(others, None), next(others, None), None
