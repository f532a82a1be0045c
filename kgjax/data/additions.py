"""Reading an update's sources in a data set's ids. Its new labels take the next ids."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from kgjax.core.text import canonical
from kgjax.data import limits
from kgjax.data.attributes import attribute_fields, measured_relations, move_to_attributes
from kgjax.data.dataset import Dataset
from kgjax.data.entity_types import labeller, type_fields
from kgjax.data.index import LabelIndex, index_labels
from kgjax.data.labelled import LabelledTriples, attribute_rows, counted
from kgjax.data.metadata import metadata_fields
from kgjax.data.names import several_files
from kgjax.data.options import ReadOptions
from kgjax.data.read import read_triples
from kgjax.data.readers.source import as_path
from kgjax.data.schema.side_tables import read_annotations
from kgjax.data.spelling import note_look_alikes
from kgjax.data.table import excerpt
from kgjax.errors import KgjaxError
from kgjax.graph.graph import Graph
from kgjax.graph.vocabulary import Vocabulary


def read_facts(
    data: Dataset, source: object, options: ReadOptions, origin: str, notes: list[str]
) -> LabelledTriples:
    """The triples of `source`. Those that are really attributes are set apart as such."""
    facts = read_triples([] if source is None else source, options, origin)
    if source is None:
        return facts
    notes += [*facts.sources, *facts.notes]
    if {"head_type", "tail_type"} & facts.extra.keys():
        label = labeller(data.graph, data.types)
        facts.heads, facts.tails = (
            _column(map(label, ids.to_pylist(), facts.column(key).to_pylist(), strict=True))
            for ids, key in ((facts.heads, "head_type"), (facts.tails, "tail_type"))
        )
    if not len(facts):
        return facts
    may_have_header = options.header is None and facts.is_order_assumed and bool(as_path(source))
    _refuse_misreading(data.graph, facts, may_have_header, origin)
    is_new = data.graph.relations.positions(facts.relations.to_pylist()) < 0
    measured = list(data.attributes)
    if is_new.any() and not options.end_types:
        index, keys = index_labels({"": facts.where(is_new)})
        measured += measured_relations(index, keys[""], notes)
    return move_to_attributes(facts, [x for x in measured if not data.graph.relations.matches(x)])


def _refuse_misreading(
    graph: Graph, facts: LabelledTriples, may_have_header: bool, origin: str
) -> None:
    """A few rows give a reader little to go by, but the graph's labels show a mistake."""
    is_entity, is_relation = graph.entities.matches, graph.relations.matches
    rows = facts.rows()
    for head, relation, tail in rows:
        is_moved = (is_relation(x) and not is_entity(x) for x in (head, tail))
        if not is_relation(relation) and any(is_moved):
            raise KgjaxError(
                f"In {origin}, {excerpt([head, relation, tail])} has a relation in place of its "
                "head or tail. Say which columns are which, with --columns=HEAD,RELATION,TAIL."
            )
    if any(is_entity(x) or is_relation(x) for x in rows[0]):
        return
    if message := facts.ambiguity or facts.likely_header:
        raise KgjaxError(message)
    if may_have_header and rows[1:] and set(rows[0]).isdisjoint(x for y in rows[1:] for x in y):
        raise KgjaxError(
            f"In {origin}, {excerpt(rows[0])} may be a header, since its labels occur nowhere "
            "else. If so, pass --header; if it is a triple, --header=false."
        )


def ids_of(graph: Graph, facts: LabelledTriples) -> np.ndarray:
    """(n, 3) ids, by label or by name, with -1 for what `graph` lacks."""
    columns = facts.heads, facts.relations, facts.tails
    vocabularies = graph.entities, graph.relations, graph.entities
    return np.stack([_ids(x, y.to_pylist()) for x, y in zip(vocabularies, columns, strict=True)], 1)


def _ids(vocabulary: Vocabulary, texts: list[str]) -> np.ndarray:
    found = {x: vocabulary.id(x) if vocabulary.matches(x) else -1 for x in dict.fromkeys(texts)}
    return np.array([found[x] for x in texts], np.int32)


def with_labels(
    data: Dataset, facts: LabelledTriples, table: object, options: ReadOptions, notes: list[str]
) -> Dataset:
    """`data` with the new labels of `facts` and of an entities `table`, and what those say of any.

    New text and attribute values replace the old, and types are added to the old.
    """
    graph, side = data.graph, options.for_side_table()
    # Every spelling has an id at first, since only the table can show one to be a new name.
    spelled = graph.entities.extend(sorted({*facts.heads.to_pylist(), *facts.tails.to_pylist()}))
    if table is not None:
        label, known = labeller(graph, data.types), _array(spelled.labels)
        files: list[Any] = several_files(table) or [table]
        keys = [x for y in files for x in read_annotations(y, side, "entity", known).unmatched]
        spelled = spelled.extend(sorted({label(*key) for key in keys}))
    spelled_relations = graph.relations.extend(sorted(set(facts.relations.to_pylist()))).labels
    index = LabelIndex(_array(spelled.labels), _array(spelled_relations))
    tables = {} if table is None else {"entities": (table, side)}
    has_names = bool(options.edge_relation) or "head_type" in facts.extra
    read = metadata_fields(index, [facts], tables, has_names, notes, notes)

    entities, ids = _resolved(graph.entities, spelled.labels, read["entity_names"], notes)
    relations, kinds = _resolved(graph.relations, spelled_relations, read["relation_names"], notes)
    for what, labels, most in (
        ("entities", entities, limits.MAX_ENTITIES),
        ("relations", relations, limits.MAX_RELATIONS),
    ):
        limits.check_count(len(labels), most, what)
        if new := labels[len(getattr(data, what)) :]:
            notes.append(f"New {what}: {excerpt(new)}.")
            note_look_alikes(_array(labels), notes)

    def texts(name: str, places: np.ndarray, count: int) -> list[str]:
        given = {at: text for at, text in zip(places.tolist(), read[name], strict=True) if text}
        own = getattr(data, name)
        return [given.get(at) or (own[at] if at < len(own) else "") for at in range(count)]

    types = [(at, data.types[kind]) for at, kind in data.entity_types.tolist()]
    types += [(int(ids[at]), read["types"][kind]) for at, kind in read["entity_types"].tolist()]
    return copy.replace(
        data,
        entities=entities,
        relations=relations,
        entity_names=texts("entity_names", ids, len(entities)),
        entity_descriptions=texts("entity_descriptions", ids, len(entities)),
        relation_names=texts("relation_names", kinds, len(relations)),
        **type_fields(types),
        **_attributes(data, read, ids, entities, notes),
    )


def _resolved(
    old: Vocabulary, spelled: list[str], names: list[str], notes: list[str]
) -> tuple[list[str], np.ndarray]:
    """The labels, old and new, and the id of each of `spelled`: some of those are only names."""
    extra = list(zip(spelled[len(old) :], names[len(old) :], strict=True))
    new_names = {canonical(name) for name, text in zip(names, spelled, strict=True) if name != text}
    labels = sorted(
        text
        for text, name in extra
        if not old.matches(text) and (name or canonical(text) not in new_names)
    )
    named = dict(extra)
    own_names = [new or was for new, was in zip(names, old.names, strict=False)]
    whole = Vocabulary(old.kind, old.labels + labels, own_names + [named[x] for x in labels])
    if by_name := sorted(named.keys() - set(labels)):
        notes.append(
            f"Took {counted(len(by_name), f'{old.kind} name')} for the labels that bear them, "
            f"such as {excerpt(by_name[:1])}."
        )
    ids = [(old if old.matches(text) else whole).id(text) for text in named]
    return whole.labels, np.array([*range(len(old)), *ids], np.int32)


def _attributes(
    data: Dataset, read: dict[str, Any], ids: np.ndarray, labels: list[str], notes: list[str]
) -> dict[str, Any]:
    if "attributes" not in read:
        return {}

    def rows(fields: dict[str, Any], label: Callable[[int], str]) -> list[tuple[str, str, str]]:
        pairs = zip(fields["entity_attributes"].tolist(), fields["attribute_values"], strict=True)
        return [(label(at), fields["attributes"][kind], value) for (at, kind), value in pairs]

    new = rows(read, lambda at: labels[ids[at]])
    replaced = {row[:2] for row in new}
    kept = [row for row in rows(vars(data), labels.__getitem__) if row[:2] not in replaced]
    table = attribute_rows(*map(_column, zip(*kept, *new, strict=True)))
    return attribute_fields([table], _array(labels), notes)


def _array(texts: Iterable[str]) -> pa.Array:
    return pa.array(list(texts), pa.large_string())


def _column(texts: Iterable[str]) -> pa.ChunkedArray:
    return pa.chunked_array([_array(texts)])
