"""Tables that stand beside the triples and are keyed by label: text, types and attributes."""

import dataclasses
import functools
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.entity_types import entity_ids, listed_types
from kgjax.data.labelled import attribute_rows, constant_column, counted
from kgjax.data.options import ReadOptions
from kgjax.data.readers.layout import ExpectedTable
from kgjax.data.readers.source import open_source
from kgjax.data.schema.entity_columns import TYPE_WORDS, id_space, type_in_name
from kgjax.data.schema.headers import header_word, header_words, is_neo4j_nodes
from kgjax.data.table import Table, count_true, excerpt, sample_values
from kgjax.data.values import is_value, value_kind
from kgjax.errors import KgjaxError

# The names of columns, best first.
_KEYS = (":id", "id", "identifier", "key", "iri", "uri", "node", "nodeid")
_INDEXES = ("nodeindex", "entityindex", "index", "idx")
_NAMES = ("name", "entityname", "nodename", "relationname", "title", "label")
_DESCRIPTIONS = ("description", "desc", "definition", "gloss", "abstract", "comment", "text")
_TYPES = (":label", *TYPE_WORDS)
_DESCRIBING = _NAMES + _DESCRIPTIONS + _TYPES
_ATTRIBUTES = ("attribute", "attr", "property", "variable", "feature", "relation", "predicate")
_VALUES = ("value", "val", "literal", "object", "tail")
_TYPED_LITERAL = r'^"?(.*?)"?\^\^\S+$'


@dataclasses.dataclass
class Annotations:
    """What one side table says. Its text may cover labels that the graph lacks."""

    names: dict[str, str] = dataclasses.field(default_factory=dict)
    descriptions: dict[str, str] = dataclasses.field(default_factory=dict)
    # Pairs of an entity's id and a type's label.
    types: list[tuple[int, str]] = dataclasses.field(default_factory=list)
    # Tables from `attribute_rows`.
    attributes: list[pa.Table] = dataclasses.field(default_factory=list)
    # The key and the key's type, or "", of each row that has some text and matches no label.
    unmatched: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    sources: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)


def read_annotations(
    source: object, options: ReadOptions, kind: str, labels: pa.Array
) -> Annotations:
    """The text in an `entities` or `relations` table; `kind` is "entity" or "relation"."""
    if isinstance(source, Annotations):  # A benchmark's text has its own reader.
        return source
    expected = ExpectedTable(
        width=2,
        is_header=functools.partial(_is_text_header, (kind, f"{kind}id", *_KEYS), labels),
        example_header=(kind, "name", "description"),
        sheets=("entities", "nodes"),
        optional_fields=True,
        has_options=False,
    )
    table = _open_table(source, expected, options, f"the {kind} text")
    key = _key_column(table, kind, labels)
    columns = _text_columns(table, key)
    if not columns and len(table.header) <= 3:  # With no known names, the order is the usual one.
        others = [at for at in range(len(table.columns)) if at != key]
        columns = dict(zip(("name", "description"), others, strict=False))
    if not len(table) or not columns:
        note = f"{table.origin} gave no text: it needs the columns {kind}, name and description."
        return Annotations(sources=[f"{table.origin}: {table.form}."], notes=[*table.notes, note])
    found = _annotations(table, kind, labels, key, columns)
    names, descriptions = (sum(map(bool, x.values())) for x in (found.names, found.descriptions))
    found.sources.append(
        f"{table.summary()}; {counted(names, f'{kind} name')} and "
        f"{counted(descriptions, 'description')}."
    )
    return found


def node_annotations(table: Table, entities: pa.Array) -> Annotations:
    """The text, types and attributes in a table of nodes that came with the triples."""
    key = _key_column(table, "entity", entities)
    found = _annotations(table, "entity", entities, key, _text_columns(table, key))
    found.attributes = _wide_attributes(table, key, skipped=_DESCRIBING)
    return found


def read_attributes(source: object, options: ReadOptions, entities: pa.Array) -> Annotations:
    """The attributes in the columns entity, attribute and value, or in a column for each."""
    is_header = functools.partial(_is_attributes_header, entities)
    example = ("entity", "attribute", "value")
    expected = ExpectedTable(2, is_header, example, sheets=("attributes",), has_options=False)
    table = _open_table(source, expected, options, "the attributes")
    rows = _attributes(table, entities, options.skip_bad_rows) if len(table) else []
    summary = f"{table.origin}: {table.form}; {counted(len(table), 'row')} of attributes."
    return Annotations(attributes=rows, sources=[summary], notes=table.notes)


def _open_table(
    source: object, expected: ExpectedTable, options: ReadOptions, origin: str
) -> Table:
    table = open_source(source, expected, options, origin)
    if not isinstance(table, Table):
        raise KgjaxError(
            f"{source} is RDF, and {origin} must be a table. List the file "
            "with the triples instead: --dataset=FIRST,SECOND."
        )
    return table


def _annotations(
    table: Table, kind: str, labels: pa.Array, key: int, columns: dict[str, int]
) -> Annotations:
    found = Annotations(notes=table.notes)
    keys = table.values(key), _key_types(table, key)
    ids = entity_ids(*keys, labels)
    shown = (*keys, *map(table.values, columns.values()))
    unmatched = zip(*(x.filter(ids < 0).to_pylist() for x in shown), strict=True)
    found.unmatched = [(label, kind) for label, kind, *texts in unmatched if label and any(texts)]
    rows = np.unique(ids, return_index=True)[1]
    rows = rows[ids[rows] >= 0]
    matched = labels.take(ids[rows]).to_pylist()
    for role, texts in (("name", found.names), ("description", found.descriptions)):
        if role in columns:
            cells = table.values(columns[role]).take(rows).to_pylist()
            texts.update(zip(matched, cells, strict=True))
    if "type" in columns:  # A list of types is read from its text.
        found.types = listed_types(ids, table.columns[columns["type"]])
    elif id_space(table.heading(key)):
        found.types = listed_types(ids, _key_types(table, key))

    left_out = {f"matching no {kind}": np.flatnonzero(ids < 0)}
    if found.names or found.descriptions:  # A table of only types may give an entity several rows.
        left_out["repeating a label"] = np.setdiff1d(np.flatnonzero(ids >= 0), rows)
    for why, left in left_out.items():
        if len(left):
            found.notes.append(
                f"Left out {counted(len(left), 'row')} of text {why}; the first is "
                f"{excerpt([table.row(left[0])[key]])} in {table.place(left[0])}."
            )
    return found


def _attributes(table: Table, entities: pa.Array, skip_bad_rows: bool) -> list[pa.Table]:
    if not table.header and len(table.columns) != 3:
        raise KgjaxError(
            f"{table.origin} needs a header: entity, attribute and value, or entity and the name "
            "of each attribute."
        )
    name, value = _find_column(table, _ATTRIBUTES), _find_column(table, _VALUES)
    has_names = len(table.columns) == 3 and value_kind(sample_values(table.columns[1])) == "text"
    if not table.header or (has_names and value == 2):
        name, value = 1, 2
    if name is None or value is None:
        return _wide_attributes(table, _key_column(table, "entity", entities), skipped=("type",))
    key = _key_column(table, "entity", entities, taken=(name, value))
    table.reject(pc.equal(table.values(name), ""), "the attribute is missing", skip_bad_rows)
    labels, names, cells = map(table.values, (key, name, value))
    cells = pc.replace_substring_regex(cells, _TYPED_LITERAL, r"\1")
    return [attribute_rows(labels, names, cells, _key_types(table, key))]


def _wide_attributes(table: Table, key: int, skipped: tuple[str, ...]) -> list[pa.Table]:
    """Each column as an attribute, but for the key and those with a `skipped` name."""
    labels, types = table.values(key), _key_types(table, key)
    return [
        attribute_rows(labels, name, table.columns[at], types)
        for at, name in enumerate(table.header)
        if name and at != key and header_word(name) not in skipped and at not in table.nested
    ]


def _text_columns(table: Table, key: int) -> dict[str, int]:
    """The positions of the `name`, `description` and `type`, as far as the header names them."""
    choices = {"name": _NAMES, "description": _DESCRIPTIONS, "type": _TYPES}
    found = {role: _find_column(table, words, [key]) for role, words in choices.items()}
    return {role: at for role, at in found.items() if at is not None}


def _key_column(table: Table, kind: str, labels: pa.Array, taken: Collection[int] = ()) -> int:
    """The position of the labels. Of several columns of ids, it is the one that holds the most."""
    if (named := _find_column(table, (kind,), taken)) is not None:
        return named
    keys = [_find_column(table, (word,), taken) for word in (f"{kind}id", *_KEYS, *_INDEXES)]
    # `label` is the key in "label, name". An unnamed first column may only number the rows.
    first = [0, 1] if header_words(table.header)[:1] in ([""], ["unnamed0"]) else [0]
    found = [at for at in (*keys, *first) if at is not None and at < len(table.columns)]

    def held(at: int) -> int:
        return count_true(pc.is_in(labels, table.columns[at].combine_chunks()))

    return max(found, key=held, default=0)


def _key_types(table: Table, key: int) -> pa.ChunkedArray:
    """The type under which each row's id is numbered, as far as the table tells."""
    name = table.heading(key)
    if not id_space(name) and (at := _find_column(table, _TYPES, [key])) is not None:
        return table.columns[at]
    return constant_column(id_space(name) or type_in_name(name), len(table))


def _find_column(table: Table, choices: tuple[str, ...], taken: Collection[int] = ()) -> int | None:
    """The position of the column that has the first possible name among `choices`."""
    words = header_words(table.header)
    found = (at for word in choices for at in range(len(words)) if words[at] == word)
    return next((at for at in found if at not in taken), None)


def _is_text_header(
    keys: tuple[str, ...], labels: pa.Array, cells: list[str], below: list[list[str]], first: bool
) -> bool:
    words = header_words(cells)
    if len(words) < 2 or not (is_neo4j_nodes(cells) or any(x in _DESCRIBING for x in words)):
        return False
    is_label = labels.index(cells[0]).as_py() >= 0
    if all(word in keys + _DESCRIBING for word in words):
        return first or not is_label
    # A sentence split at its spaces must not pass for a header, so this needs the first row.
    return first and (not is_label or words[1:3] == ["name", "description"])


def _is_attributes_header(
    entities: pa.Array, cells: list[str], below: list[list[str]], first: bool
) -> bool:
    words = header_words(cells)
    if set(words) & set(_ATTRIBUTES) and set(words) & set(_VALUES):
        return True
    if not first or entities.index(cells[0]).as_py() >= 0:
        return False
    # Three columns may be rows with no header, of which the first is about an unknown entity.
    is_row = len(cells) == 3 and any(row[1:2] == cells[1:2] for row in below)
    return not is_row and not (len(cells) == 3 and is_value(pa.array(cells[2:]))[0].as_py())
