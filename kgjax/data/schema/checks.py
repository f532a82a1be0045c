"""Signs that a table which parses has been misread."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.labelled import LabelledTriples
from kgjax.data.options import ReadOptions
from kgjax.data.schema.columns import EDGE_LIST
from kgjax.data.schema.headers import RELATION_WORDS, is_header
from kgjax.data.table import (
    SAMPLE_ROWS,
    Table,
    all_match,
    any_of,
    any_true,
    count_true,
    excerpt,
    first_true,
    is_numbered,
    matches,
)
from kgjax.data.values import NUMBER
from kgjax.errors import KgjaxError

# In fewer rows than this, a sign may be chance.
_FEWEST_ROWS = 10
_COLUMN_NAME = re.compile(r"(# ?)?[^\W\d_][\w .()-]{1,40}")
_GAPS = ("NA", "N/A", "#N/A", "NULL", "null", "NaN", "nan", r"\N")
_STYLES = (r"\d", r"^\p{Lu}", r"[/:]")


def check_order(table: Table, chosen: list[int]) -> None:
    """Check that unnamed columns are head, relation and tail, in that order.

    Some tools put the relation last or first, and an edge list may have a weight for one.
    Clear signs of that are refused. Faint ones, which are all that a few rows give, are noted.
    """
    first, middle, last = (pc.unique(table.columns[at][:SAMPLE_ROWS]) for at in chosen)
    a, b, c = (at + 1 for at in chosen)

    def share(labels: pa.Array, among: pa.Array) -> float:
        return float(pc.mean(pc.is_in(labels, among)).as_py())

    def message(sign: str, remedy: str) -> str:
        return (
            f"{table.origin} has no header that names the relation, and {sign}: it begins "
            f"{excerpt(table.row(0))}. {remedy}, or --columns={a},{b},{c} if it is in the middle."
        )

    def joins(entities: pa.Array, relations: pa.Array) -> bool:
        return share(middle, entities) > 0.25 and not share(relations, entities)

    if len(middle) < 2:
        return
    # The first row is left out, since it may be a header.
    is_weighted = all_match(last[1:] if len(last) > 1 else last, NUMBER)
    if is_weighted and not all_match(first[-1:], NUMBER) and 2 * len(middle) > max(len(first), 4):
        raise KgjaxError(message(f"column {c} looks like weights", EDGE_LIST))
    if_last, if_first = (
        message(f"column {b} looks like entities", f"Pass --columns={x} if the relation is {where}")
        for x, where in ((f"{a},{c},{b}", "last"), (f"{b},{a},{c}", "first"))
    )
    if is_weighted:
        if_last += f" {EDGE_LIST}."
    fewest_entities = min(len(first), len(middle))
    # Numbered relations share their labels with numbered entities, but are far fewer.
    if len(table) >= _FEWEST_ROWS and 4 * len(middle) >= max(20, min(len(first), len(last))):
        if fewest_entities > max(20, 5 * len(last)) or joins(first, last):
            raise KgjaxError(if_last)
        if joins(last, first):
            raise KgjaxError(if_first)
    if fewest_entities > 2 * len(last) or (len(middle) > len(last) and joins(first, last)):
        table.notes.append(if_last)
    elif len(middle) > len(first) and joins(last, first):
        table.notes.append(if_first)


def check_header(table: Table) -> None:
    """Refuse a header such as `start, link, end` whose words are all labels below it."""
    if len(header := table.header) != 3:
        return
    heads, relations, tails = (pc.unique(x[:SAMPLE_ROWS]).to_pylist() for x in table.columns)
    if header[1] in relations and {header[0], header[2]} <= {*heads, *tails}:
        raise KgjaxError(
            f"{table.origin}: {excerpt(header)} looks like a header, but its words are labels in "
            "the rows below. Pass --header if it is one, or --header=false if it is a triple."
        )


def check_first_row(
    triples: LabelledTriples, table: Table, chosen: list[int], is_chosen: bool
) -> None:
    """Note a first row that was read as a triple and may be a header, and say if that is likely."""
    # Among numbers, 0, 1, 2 may as well be a triple.
    if is_pandas := len(chosen) == 3 and is_numbered(table.row(0)):
        sign = f"{table.cite(0)} may be the header that pandas gives unnamed columns"
        is_likely = True
    else:
        sign, is_likely = _unknown_header(table, chosen)
    # Columns that had to be chosen say nothing of the first row; the usual three confirm it.
    is_plain = len(table.columns) == 3 and chosen == [0, 1, 2]
    if is_likely and not (is_chosen and is_plain):
        triples.likely_header = f"{sign}. If so, pass --header; if it is a triple, --header=false."
        if is_pandas:
            triples.ambiguity = triples.likely_header
    if sign:
        triples.notes.append(f"{sign}. If so, pass --header. It was read as a triple.")


def _unknown_header(table: Table, chosen: list[int]) -> tuple[str, bool]:
    """A message if the first row may be a header in words we do not know, and whether it is likely.

    Such a row is the only one whose labels occur nowhere else. In a few rows that may be chance,
    unless it is also spelled unlike the rest.
    """
    cells = [table.row(0)[at] for at in chosen]
    if len(table) < 3 or not all(map(_COLUMN_NAME.fullmatch, cells)):
        return "", False
    columns = [table.columns[at] for at in chosen]
    below = (column[1:] for column in (*columns[1:], columns[0]))
    if any(any_true(pc.is_in(column, pa.array(cells))) for column in below):
        return "", False
    sample = [column[:SAMPLE_ROWS].combine_chunks() for column in columns]
    labels = pa.concat_arrays(sample).dictionary_encode().indices.to_numpy()
    is_alone = (np.bincount(labels)[labels] == 1).reshape(len(chosen), -1).all(axis=0)
    unlike = len(table) > 3 and (cells[0].startswith("# ") or sum(map(_first_differs, sample)) > 1)
    is_usual = bool(is_alone[1:].any()) and not unlike
    # An edge list has no relation that could show its first row to be like the rest.
    if is_usual and (len(chosen) == 3 or re.search(r"\d", "".join(cells))):
        return "", False
    row = f"{table.place(0)}: {excerpt(cells)}"
    sign = f"{row} may be a header, since its labels occur nowhere else"
    return sign, unlike or (len(table) >= _FEWEST_ROWS and not is_usual)


def _first_differs(labels: pa.Array) -> bool:
    marks = (matches(labels, s).to_numpy(zero_copy_only=False) for s in _STYLES)
    return any((marked[1:] != marked[0]).all() for marked in marks)


def note_odd_rows(table: Table, chosen: list[int]) -> None:
    """Note rows of text that were read as they stand, but may have been meant otherwise."""

    def note(mask: pa.ChunkedArray, text: str) -> None:
        if (at := first_true(mask)) is not None:
            table.notes.append(f"{table.place(at)}: {text.format(row=excerpt(table.row(at)))}")

    columns = [table.columns[at] for at in chosen]
    spellings = [form for word in RELATION_WORDS for form in (word, word.title(), word.upper())]
    is_word = pc.is_in(columns[1], pa.array(spellings))
    if (at := first_true(is_word)) and is_header(ReadOptions(), table.row(at), [], False):
        note(is_word, "{row} was read as a triple. If it is a header, move it to the first line.")
    commented = pc.starts_with(columns[0], "#")
    if 2 * count_true(commented) < len(table):
        note(
            commented,
            "{row} was read as a triple, like any full row that begins with #. If it is a comment, "
            "delete it.",
        )
    note(
        pc.is_in(columns[-1], pa.array(_GAPS)),
        "the tail in {row} was read as an entity. If it stands for a missing value, delete such "
        "rows.",
    )
    if table.quotes == "enclose":
        breaks = any_of(pc.match_substring(column, "\n") for column in columns)
        note(breaks, "a quoted label runs over several lines. If it should not, mend its quotes.")
    elif table.quotes == "literal":
        note(
            any_of(pc.and_(pc.starts_with(x, '"'), pc.ends_with(x, '"')) for x in columns),
            "between tabs, the quotes in {row} are part of the labels. If a spreadsheet added "
            "them, save the file as CSV.",
        )
