"""OpenKE's layout: a count line, then head, tail and relation ids, with the labels beside them."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data import limits
from kgjax.data.files import read_bytes, to_utf8
from kgjax.data.labelled import LabelledTriples, counted
from kgjax.data.names import stem_and_extension
from kgjax.data.table import Table, first_true
from kgjax.errors import KgjaxError


def is_openke(path: Path) -> bool:
    """Whether this is one of OpenKE's files of triples."""
    return stem_and_extension(path)[0].lower() in ("train2id", "valid2id", "test2id")


def openke_triples(path: Path, encoding: str) -> LabelledTriples:
    """The triples of `train2id.txt` or its like, by label."""
    table = _read(path, encoding, r"(?P<h>\d+)\s+(?P<t>\d+)\s+(?P<r>\d+)", "three ids")
    entities, relations = (_labels(path, kind, encoding) for kind in ("entity", "relation"))
    columns = []
    for at, labels in ((0, entities), (2, relations), (1, entities)):
        found = pc.index_in(table.columns[at], labels.columns[1].combine_chunks())
        if (row := first_true(pc.is_null(found))) is not None:
            raise KgjaxError(
                f"{table.place(row)}: id {table.row(row)[at]} is not in {labels.origin}. The "
                "order must be head, tail, relation."
            )
        columns.append(labels.columns[0].take(found))
    source = (
        f"{path}: OpenKE ids of head, tail and relation, labelled from the files beside it; "
        f"{counted(len(table), 'row')}."
    )
    return LabelledTriples(columns[0], columns[1], columns[2], source)


def _labels(beside: Path, kind: str, encoding: str) -> Table:
    wanted = f"{kind}2id"
    paths = [p for p in beside.parent.iterdir() if stem_and_extension(p)[0].lower() == wanted]
    if not paths:
        raise KgjaxError(f"{beside} holds OpenKE ids. Put their labels beside it, in {wanted}.txt.")
    table = _read(min(paths), encoding, r"(?P<label>.+)\s(?P<id>\d+)", "a label and an id")
    if (row := limits.first_long_label(table.columns[0])) is not None:
        raise limits.long_label(table.place(row))
    for what, column in zip(("label", "id"), table.columns, strict=True):
        first = pc.index_in(column, column.combine_chunks()).to_numpy()
        for row in np.flatnonzero(first != np.arange(len(first)))[:1]:
            raise KgjaxError(f"{table.place(row)}: this {what} is already in use. Give each one.")
    return table


def _read(path: Path, encoding: str, pattern: str, what: str) -> Table:
    """The groups of `pattern` in each line below the count."""
    text = pa.array([to_utf8(read_bytes(path), encoding, str(path))], pa.large_string())
    lines = pa.chunked_array([pc.split_pattern(text, "\n").flatten()])
    table = Table(str(path), "OpenKE", None, [lines], np.arange(len(lines)), _line)
    if len(table) and (count := table.row(0)[0]).isdecimal():
        table.columns, table.positions = [table.columns[0][1:]], table.positions[1:]
        if int(count) != len(table):
            raise KgjaxError(
                f"{path}: its first line promises {counted(int(count), 'row')}, but it has "
                f"{len(table):,}. Restore the file, or correct the count."
            )
    fields = pc.extract_regex(table.columns[0], f"^{pattern}$")
    if (row := first_true(pc.is_null(fields))) is not None:
        raise KgjaxError(f"{table.place(row)}: expected {what}. Mend or delete the line.")
    return Table(str(path), "OpenKE", None, fields.flatten(), table.positions, _line)


def _line(position: int) -> str:
    return f"line {position + 1}"
