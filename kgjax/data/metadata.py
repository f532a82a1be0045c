"""All that is known of entities and relations beside the triples: text, types and attributes."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.core.text import canonical
from kgjax.data.attributes import attribute_fields
from kgjax.data.entity_types import type_fields, types_in_triples
from kgjax.data.index import LabelIndex
from kgjax.data.labelled import LabelledTriples
from kgjax.data.names import several_files
from kgjax.data.options import ReadOptions
from kgjax.data.schema.side_tables import (
    node_annotations,
    read_annotations,
    read_attributes,
)


def metadata_fields(
    index: LabelIndex,
    splits: Sequence[LabelledTriples],
    side_tables: Mapping[str, tuple[object, ReadOptions]],
    use_name_columns: bool,
    sources: list[str],
    notes: list[str],
) -> dict[str, Any]:
    """The fields of a `Dataset` other than its triples.

    Args:
      index: of the whole graph.
      splits: those that are trained on. What a held-out file says of entities is held out too.
      side_tables: the source of `entities`, `relations` and `attributes`, and how to read each.
      use_name_columns: whether a column such as `head_name` gives names.
      sources, notes: what was read, and the notes on it, are added to these.
    """

    def files(name: str) -> list[tuple[object, ReadOptions]]:
        if name not in side_tables:
            return []
        source, options = side_tables[name]
        return [(file, options) for file in several_files(source)] or [(source, options)]

    entities, relations = index.entities, index.relations
    nodes = [table for split in splits for table in split.entity_tables]
    of_entities = [read_annotations(*file, "entity", entities) for file in files("entities")]
    of_entities += [node_annotations(table, entities) for table in nodes]
    of_relations = [read_annotations(*file, "relation", relations) for file in files("relations")]
    of_attributes = [read_attributes(*file, entities) for file in files("attributes")]
    for found in of_entities + of_relations + of_attributes:
        sources += found.sources
        notes += found.notes

    names = [x.names for x in of_entities] + [x.names for x in splits]
    if use_name_columns:
        names += map(_column_names, splits)
    descriptions = [x.descriptions for x in of_entities] + [x.descriptions for x in splits]
    relation_names = [x.names for x in of_relations] + [x.names for x in splits]
    types = [pair for found in of_entities for pair in found.types]
    attributes = [rows for split in splits for rows in split.attributes]
    attributes += [rows for found in of_entities + of_attributes for rows in found.attributes]
    entity_labels, relation_labels = entities.to_pylist(), relations.to_pylist()
    return {
        "entities": entity_labels,
        "relations": relation_labels,
        "entity_names": _first_texts(entity_labels, names),
        "entity_descriptions": _first_texts(entity_labels, descriptions),
        "relation_names": _first_texts(relation_labels, relation_names),
        **type_fields(types + types_in_triples(splits, entities)),
        **attribute_fields(attributes, entities, notes),
    }


def _first_texts(labels: list[str], texts: list[dict[str, str]]) -> list[str]:
    """Each label's text from the first of `texts` that has any, on one line; else ""."""
    merged = {canonical(x): text for each in reversed(texts) for x, text in each.items() if text}
    if not merged:
        return [""] * len(labels)
    return [" ".join(merged.get(canonical(label), "").split()) for label in labels]


def _column_names(triples: LabelledTriples) -> dict[str, str]:
    """The names in the columns `head_name` and `tail_name`, by label."""
    names: dict[str, str] = {}
    for labels, key in ((triples.tails, "tail_name"), (triples.heads, "head_name")):
        if key in triples.extra:
            rows = pa.table({"label": labels, "name": triples.extra[key]})
            named = rows.filter(pc.field("name") != "")
            rows = named.group_by("label").aggregate([("name", "min")])
            names.update(zip(rows["label"].to_pylist(), rows["name_min"].to_pylist(), strict=True))
    return names
