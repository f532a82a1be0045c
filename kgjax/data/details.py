"""All that is known of entities and relations beside the triples: text, types and attributes."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.attributes import attribute_fields, column_attributes, read_attributes
from kgjax.data.entity_types import listed_types, type_fields, typed_ends
from kgjax.data.index import LabelIndex
from kgjax.data.labelled import LabelledTriples, counted
from kgjax.data.names import several_files
from kgjax.data.readers.literals import TYPE_RELATIONS
from kgjax.data.reading import Reading
from kgjax.data.schema.entity_tables import Naming, aligned, node_naming, read_naming
from kgjax.data.spelling import label_ids


def read_details(
    index: LabelIndex,
    parts: Sequence[LabelledTriples],
    tables: Mapping[str, tuple[object, Reading]],
    use_end_names: bool,
) -> tuple[dict[str, Any], list[str], list[str]]:
    """The fields of a `Dataset` other than its triples, what was read for them, and notes.

    Args:
      vocabulary: of the whole graph.
      parts: those that are trained on. What a held-out file says of entities is held out too.
      tables: the source of `entities`, `relations` and `attributes`, and how to read each.
      use_end_names: whether a column such as `head_name` gives names.
    """
    entities = index.entities
    nodes = [table for part in parts for table in part.entity_tables]
    of_entities = _read(tables.get("entities"), "entity", entities)
    of_entities += [node_naming(table, entities) for table in nodes]
    of_relations = _read(tables.get("relations"), "relation", index.relations)
    sources = [x for naming in of_entities + of_relations for x in naming.sources]
    notes = [x for naming in of_entities + of_relations for x in naming.notes]

    attributes = [rows for part in parts for rows in part.attributes]
    for table in nodes:
        attributes += column_attributes(table, entities, skip_text=True)
    if "attributes" in tables:
        source, reading = tables["attributes"]
        for each in _each(source):
            table, found = read_attributes(each, entities, reading)
            attributes += found
            sources.append(
                f"{table.origin}: {table.form}; {counted(len(table), 'row')} of attributes."
            )
            notes += table.notes
    fields, attribute_notes = attribute_fields(attributes, entities)

    labels, relations = entities.to_pylist(), index.relations.to_pylist()
    beside = [part.names for part in parts]
    names = [
        *(x.names for x in of_entities),
        *beside,
        *map(_end_names, parts if use_end_names else ()),
    ]
    descriptions = [x.descriptions for x in of_entities] + [x.descriptions for x in parts]
    types = [pair for naming in of_entities for pair in naming.types]
    fields |= type_fields(types + _stated_types(parts, entities)) | {
        "entities": labels,
        "relations": relations,
        "entity_names": aligned(labels, names),
        "entity_descriptions": aligned(labels, descriptions),
        "relation_names": aligned(relations, [*(x.names for x in of_relations), *beside]),
    }
    return fields, sources, notes + attribute_notes


def _each(source: object) -> list[object]:
    return [*several_files(source)] or [source]


def _read(given: tuple[object, Reading] | None, kind: str, labels: pa.Array) -> list[Naming]:
    if given is None:
        return []
    source, reading = given
    if isinstance(source, Naming):
        return [source]
    return [read_naming(x, kind, labels, reading) for x in _each(source)]


def _end_names(part: LabelledTriples) -> dict[str, str]:
    names: dict[str, str] = {}
    for labels, key in ((part.tails, "tail_name"), (part.heads, "head_name")):
        if key in part.extra:
            rows = pa.table({"label": labels, "name": part.extra[key]})
            named = rows.filter(pc.field("name") != "")
            rows = named.group_by("label").aggregate([("name", "min")])
            names.update(zip(rows["label"].to_pylist(), rows["name_min"].to_pylist(), strict=True))
    return names


def _stated_types(parts: Sequence[LabelledTriples], entities: pa.Array) -> list[tuple[int, str]]:
    """The types in the columns beside the triples, and in `rdf:type` statements."""
    pairs = typed_ends(parts)
    found = listed_types(label_ids(pairs["entity"], entities), pairs["type"])
    for part in parts:
        is_typing = pc.is_in(part.relations, pa.array(TYPE_RELATIONS))
        ids = label_ids(part.heads.filter(is_typing), entities)
        found += zip(ids.tolist(), part.tails.filter(is_typing).to_pylist(), strict=True)
    return found
