"""JSON Lines, or one JSON list, with a record or a list for each row."""

import json
from typing import Any

import numpy as np

from kgjax.data import limits
from kgjax.data.labelled import ROLES
from kgjax.data.readers.objects import rows_table
from kgjax.data.table import Table, bad_rows
from kgjax.errors import KgjaxError

# For `limits.check_depth`.
JSON_TOKENS = rb'(?P<open>[\[{])|(?P<close>[\]}])|"(?:[^"\\]++|\\.)*+"?'


def json_table(text: bytes, origin: str, skip_bad_rows: bool) -> Table:
    """The rows. The fields of an inner record become columns, such as `start.id`."""
    texts = text.splitlines()
    for number, line in enumerate(texts, 1):
        if len(line) > limits.MAX_DEPTH:
            limits.check_depth(line, JSON_TOKENS, origin, number)
    rows: list[Any] = []
    lines: list[int] = []
    problems: list[int] = []
    for number, line in enumerate(texts, 1):
        try:
            row = json.loads(line.decode()) if line.strip() else ()
        except ValueError as error:
            row = getattr(error, "msg", str(error))
        if not lines and not problems and _is_whole_document(row, line, text):
            return _document_table(text, origin)
        if isinstance(row, dict | list) and (not rows or _is_like(row, rows[0])):
            rows.append(_flat(row))
            lines.append(number)
        elif row != ():
            problems.append(number)
    notes = []
    if problems:
        first = f"{origin}, line {problems[0]}: not valid JSON, or not a row like the others"
        notes.append(bad_rows(first, len(problems), skip_bad_rows))
    table = rows_table(rows, origin, "JSON Lines")
    table.positions, table.locate = np.array(lines, np.int64)[table.positions], "line {}".format
    table.nested = {at: lines[row] for at, row in table.nested.items()}
    table.notes += notes
    return table


def _is_whole_document(first: Any, line: bytes, text: bytes) -> bool:
    """Whether the first line is no row: it is unfinished, or it is alone and holds the rows."""
    if isinstance(first, str):
        return line.rstrip().endswith((b"{", b"[", b",", b"]"))
    values = list(first.values()) if isinstance(first, dict) else [first]
    has_rows = any(isinstance(x, list) and x and isinstance(x[0], dict | list) for x in values)
    is_triple = sum(isinstance(x, str | int) for x in values) >= len(ROLES)
    return has_rows and not is_triple and line.strip() == text.strip()


def _document_table(text: bytes, origin: str) -> Table:
    limits.check_depth(text, JSON_TOKENS, origin)
    try:
        document = json.loads(text)
    except ValueError as error:
        raise KgjaxError(f"{origin} is not valid JSON ({error}). Mend it.") from None
    if isinstance(document, dict) and "nodes" in document:
        key = ", edges='links'" if "links" in document else ""
        raise KgjaxError(
            f"{origin} is node-link JSON, which kgjax does not read. In Python, pass "
            f"networkx.node_link_graph(json.load(file){key}) to kgjax.load_dataset."
        )
    values = document.values() if isinstance(document, dict) else [document]
    if len(lists := [x for x in values if isinstance(x, list)]) != 1:
        raise KgjaxError(
            f"{origin} is JSON, but not one list of rows. Write a record for each triple, such as "
            '{"head": "oak", "relation": "feeds", "tail": "moth"}, each on a line of its own.'
        )
    return rows_table(list(map(_flat, lists[0])), origin, "JSON")


def _is_like(row: Any, first: Any) -> bool:
    return type(row) is type(first) and (isinstance(row, dict) or len(row) == len(first))


def _flat(row: Any) -> Any:
    if not isinstance(row, dict) or dict not in map(type, row.values()):
        return row
    flat: dict[str, Any] = {}
    for name, value in row.items():
        inner = value.items() if isinstance(value, dict) else [("", value)]
        flat |= {f"{name}.{key}" if key else name: item for key, item in inner}
    return flat
