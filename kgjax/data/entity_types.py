"""Entities' types, and the labels of ids that are numbered for each type."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.labelled import LabelledTriples, concatenated, constant_column, counted
from kgjax.data.readers.rdf_terms import TYPE_RELATIONS
from kgjax.data.spelling import label_ids
from kgjax.data.table import any_true, excerpt, matches
from kgjax.errors import KgjaxError
from kgjax.graph.graph import Graph

# A number, perhaps after a few letters. Wikidata's Q76 is one entity, whatever its types.
_NUMBERED = r"^([^\dQ\s][^\d\s:]{0,3})?\d[\d_]*(\.0+)?$"
# The fields of `LabelledTriples` that hold entities, with the keys of their types.
_TYPED_FIELDS = (("heads", "head_type"), ("tails", "tail_type"))


def qualified(
    labels: pa.ChunkedArray, types: pa.ChunkedArray, where: Any = True
) -> pa.ChunkedArray:
    """`TYPE:ID` for those labels that have a type, and for which `where` holds."""
    both = pc.binary_join_element_wise(types, labels, pa.scalar(":", pa.large_string()))
    return pc.if_else(pc.and_(pc.not_equal(types, ""), where), both, labels)


def entity_ids(labels: pa.ChunkedArray, types: pa.ChunkedArray, entities: pa.Array) -> np.ndarray:
    """Each label's id among `entities`, which may have it as `TYPE:ID`; or else -1."""
    ids = label_ids(labels, entities)
    if any_true(pc.not_equal(types, "")):
        for spelled in (pc.utf8_lower(types), types):
            found = label_ids(qualified(labels, spelled), entities)
            ids = np.where(found >= 0, found, ids)
    return ids


def _typed_entities(splits: Iterable[LabelledTriples]) -> pa.Table:
    """The distinct pairs of an `entity` and a `type` among the heads and tails."""
    pairs = [
        pa.table({"entity": getattr(split, name), "type": split.extra[key]})
        for split in splits
        for name, key in _TYPED_FIELDS
        if key in split.extra
    ]
    empty = pa.table({"entity": constant_column("", 0), "type": constant_column("", 0)})
    found = pa.concat_tables([empty, *pairs]).group_by(["entity", "type"], use_threads=False)
    return found.aggregate([]).filter(pc.field("type") != "")


def separate_ids(splits: Sequence[LabelledTriples], notes: list[str]) -> bool:
    """If an id is used under several types, make every id `TYPE:ID`, and return True."""
    _spell_types_alike(splits)
    pairs = _typed_entities(splits)
    counts = pc.value_counts(pairs["entity"])
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if not len(shared):
        return False
    pattern = "" if any(split.has_id_spaces for split in splits) else _NUMBERED
    if not len(ids := shared.filter(matches(shared, pattern))):
        notes.append(
            f"{counted(len(shared), 'label')}, such as {shared[0].as_py()!r}, came with several "
            "types. Each is one entity: give different entities different labels."
        )
        return False
    typed = pc.unique(pairs["entity"].filter(matches(pairs["entity"], pattern)))
    for split in splits:
        for name, key in _TYPED_FIELDS:
            labels, types = getattr(split, name), split.column(key)
            unclear = labels.filter(pc.and_(pc.equal(types, ""), pc.is_in(labels, typed)))
            if len(unclear):
                raise KgjaxError(
                    f"Ids are numbered for each type, but {counted(len(unclear), 'row')} of "
                    f"{split.sources[0].partition(': ')[0]} give no type for an id such as "
                    f"{unclear[0].as_py()!r}. Give them the columns head_type and tail_type."
                )
            setattr(split, name, qualified(labels, types, pc.is_in(labels, typed)))
    label = ids[0].as_py()
    first, second = pairs.filter(pc.field("entity") == label)["type"][:2].to_pylist()
    examples = excerpt([f"{first}:{label}", f"{second}:{label}"])
    notes.append(
        f"Ids are numbered for each type, so labels are TYPE:ID, such as {examples}. "
        "If one id is always one entity, pass --end_types=entity,entity."
    )
    return True


def _spell_types_alike(splits: Sequence[LabelledTriples]) -> None:
    """Give types that differ only in case, as `Gene` and `gene` do, their first spelling."""
    typed = [
        (split.extra, key) for split in splits for _, key in _TYPED_FIELDS if key in split.extra
    ]
    spellings = pc.unique(concatenated([extra[key] for extra, key in typed]))
    folded = pc.utf8_lower(spellings)
    first = spellings.take(pc.index_in(folded, folded))
    if not first.equals(spellings):
        for extra, key in typed:
            extra[key] = first.take(pc.index_in(extra[key], spellings))


def types_in_triples(
    splits: Sequence[LabelledTriples], entities: pa.Array
) -> list[tuple[int, str]]:
    """The types in the columns beside the triples, and in `rdf:type` statements."""
    pairs = _typed_entities(splits)
    found = listed_types(label_ids(pairs["entity"], entities), pairs["type"])
    for split in splits:
        is_typing = pc.is_in(split.relations, pa.array(TYPE_RELATIONS))
        ids = label_ids(split.heads.filter(is_typing), entities)
        found += zip(ids.tolist(), split.tails.filter(is_typing).to_pylist(), strict=True)
    return found


def type_fields(pairs: Iterable[tuple[int, str]]) -> dict[str, Any]:
    """The fields of a `Dataset` for pairs of an entity's id and a type's label."""
    distinct = set(pairs)
    types = sorted({name for _, name in distinct})
    ids = {name: at for at, name in enumerate(types)}
    rows = np.array([(entity, ids[name]) for entity, name in distinct], np.int32).reshape(-1, 2)
    return {"types": types, "entity_types": rows[np.lexsort(rows.T[::-1])]}


def listed_types(ids: np.ndarray, cells: pa.ChunkedArray) -> list[tuple[int, str]]:
    """Pairs of an id, unless it is -1, and each type in its cell: `A;B`, `:A:B` or `[A, B]`."""
    listed = {cell: _type_names(cell) for cell in pc.unique(cells).to_pylist()}
    rows = zip(ids.tolist(), cells.to_pylist(), strict=True)
    return [(at, name) for at, cell in rows if at >= 0 for name in listed[cell]]


def _type_names(cell: str) -> list[str]:
    if cell.startswith("[") and cell.endswith("]"):
        names = [name.strip(" '\"") for name in cell[1:-1].split(",")]
    else:
        names = re.split(":" if cell.startswith(":") else "[;|]", cell)
    return [name.strip() for name in names if name.strip()]


def with_typed_ids(triples: LabelledTriples, labels: list[str]) -> LabelledTriples:
    """`triples`, whose heads and tails become `TYPE:ID` where that is one of `labels`."""
    for name, key in _TYPED_FIELDS:
        if key in triples.extra:
            ids, types = getattr(triples, name), triples.extra[key]
            is_known = pc.is_in(qualified(ids, types), pa.array(labels))
            setattr(triples, name, qualified(ids, types, is_known))
    return triples


def labeller(graph: Graph, types: list[str]) -> Callable[[str, str], str]:
    """From an id and its type, or "", to the label that `graph` has for it or would give it."""
    spellings = {name.lower(): name for name in types}
    has_typed_ids = any(
        name in types and re.match(_NUMBERED, rest)
        for name, _, rest in (label.partition(":") for label in graph.entities.labels)
    )

    def label(text: str, kind: str) -> str:
        typed = f"{spellings.get(kind.lower(), kind)}:{text}"
        is_numbered = has_typed_ids and re.match(_NUMBERED, text)
        return typed if kind and (is_numbered or graph.entities.matches(typed)) else text

    return label
