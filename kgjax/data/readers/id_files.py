"""Triples of ids whose labels are in files beside them, as OpenKE, LibKGE and DGL-KE write."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data import limits
from kgjax.data.labelled import LabelledTriples, counted
from kgjax.data.names import stem_and_extension
from kgjax.data.options import ReadOptions
from kgjax.data.readers.files import read_bytes, to_utf8
from kgjax.data.table import Table, all_match, excerpt
from kgjax.errors import KgjaxError

_THREE_IDS = r"(?P<a>\d+)[\s,]+(?P<b>\d+)[\s,]+(?P<c>\d+)"
_ID_LAST, _ID_FIRST = r"(?P<label>.+)[\s,](?P<id>\d+)", r"(?P<id>\d+)[\s,](?P<label>.+)"


class _Style(NamedTuple):
    tool: str
    # Patterns for the names of the files of triples, and of the labels of entities and relations.
    triples: str
    labels: tuple[str, str]
    # The positions of the head, the relation and the tail.
    order: tuple[int, int, int] = (0, 1, 2)


_OPENKE = _Style("OpenKE", r"(train|valid|test)2id.*", ("entity2id.*", "relation2id.*"), (0, 2, 1))
_LIBKGE = _Style("LibKGE", r".*\.del", (r"entity_ids\.del", r"relation_ids\.del"))
_DGL_KE = _Style("DGL-KE", r"(train|valid|test)\.\w+", (r"entities\.dict", r"relations\.dict"))


def id_file_triples(path: Path, options: ReadOptions) -> LabelledTriples | None:
    """The triples by label, if `path` is one tool's file of ids."""
    styles = (x for x in (_OPENKE, _LIBKGE, _DGL_KE) if re.fullmatch(x.triples, _name(path)))
    if not (style := next(styles, None)) or options.columns or not path.is_file():
        return None
    beside = sorted(path.parent.iterdir())
    found = [next((x for x in beside if re.fullmatch(y, _name(x))), None) for y in style.labels]
    paths = [x for x in found if x]
    if len(paths) < 2 and style is _OPENKE:
        raise KgjaxError(
            f"{path} holds OpenKE ids. Put their labels beside it, in entity2id.txt and "
            "relation2id.txt."
        )
    if len(paths) < 2:
        return None
    lines = _lines(path, options)
    # Beside DGL-KE's dictionaries, the triples are as often labels, which may be numbers too.
    if style is _DGL_KE and not all_match(lines.columns[0][:1], f"^{_THREE_IDS}$"):
        return None
    table = _fields(lines, _THREE_IDS, "three ids", options)
    of_entities, of_relations = (_labels(x, style, options) for x in paths)
    roles = list(zip(style.order, (of_entities, of_relations, of_entities), strict=True))
    are_labels = (pc.is_in(table.columns[at], x.columns[0].combine_chunks()) for at, x in roles)
    if style is _DGL_KE and all(pc.all(found).as_py() for found in are_labels):
        return None

    order = "head, tail and relation" if style is _OPENKE else "head, relation and tail"
    for at, labels in roles:
        is_unknown = pc.invert(pc.is_in(table.columns[at], labels.columns[1].combine_chunks()))
        problem = f"of the ids of {order}, number {at + 1} is not listed in {labels.origin}"
        table.reject(is_unknown, f"{problem},", options.skip_bad_rows)
    heads, relations, tails = (
        labels.columns[0].take(pc.index_in(table.columns[at], labels.columns[1].combine_chunks()))
        for at, labels in roles
    )
    sources = [
        f"{path}: {style.tool} ids of {order}; {counted(len(table), 'row')}.",
        f"{of_entities.origin}: the labels of {counted(len(of_entities), 'entity', 'entities')}.",
        f"{of_relations.origin}: the labels of {counted(len(of_relations), 'relation')}.",
    ]
    notes = table.notes + of_entities.notes + of_relations.notes
    return LabelledTriples(heads, relations, tails, sources, notes)


def _name(path: Path) -> str:
    return "".join(stem_and_extension(path)).lower()


def _labels(path: Path, style: _Style, options: ReadOptions) -> Table:
    """Two columns: the labels and their ids."""
    lines = _lines(path, options)
    is_first = style is not _OPENKE and all_match(lines.columns[0][:100], f"^{_ID_FIRST}$")
    table = _fields(lines, _ID_FIRST if is_first else _ID_LAST, "a label and an id", options)
    if is_first:
        table.columns.reverse()
    table.reject(limits.long_labels(table.columns[0]), limits.LONG_LABEL, options.skip_bad_rows)
    for what, column in zip(("label", "id"), table.columns, strict=True):
        first = pc.index_in(column, column.combine_chunks()).to_numpy()
        if len(again := np.flatnonzero(first != np.arange(len(first)))):
            raise KgjaxError(
                f"{table.place(again[0])}: the {what} {excerpt([column[again[0]].as_py()])} is "
                f"already on {table.locate(table.positions[first[again[0]]])}. Give a new {what} "
                f"to each row that repeats one ({len(again):,} in all)."
            )
    return table


def _lines(path: Path, options: ReadOptions) -> Table:
    """The lines below the count, if there is one."""
    text = pa.array([to_utf8(read_bytes(path), options.encoding, str(path))], pa.large_string())
    lines = pa.chunked_array([pc.split_pattern(text, "\n").flatten()])
    table = Table(str(path), "ids", [], [lines], np.arange(len(lines)) + 1, "line {}".format)
    if len(table) and (count := table.row(0)[0]).isdecimal() and len(count) < 20:
        table.columns, table.positions = [table.columns[0][1:]], table.positions[1:]
        if int(count) != len(table):
            raise KgjaxError(
                f"{path}: its first line promises {counted(int(count), 'row')}, but it has "
                f"{len(table):,}. Restore the file, or correct the count."
            )
    return table


def _fields(lines: Table, pattern: str, what: str, options: ReadOptions) -> Table:
    """The groups of `pattern` in each line."""
    fields = pc.extract_regex(lines.columns[0], f"^{pattern}$")
    lines.reject(pc.is_null(fields), f"expected {what}", options.skip_bad_rows)
    columns = fields.drop_null().flatten()
    return Table(lines.origin, "ids", [], columns, lines.positions, lines.locate, lines.notes)
