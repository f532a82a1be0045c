"""The separator, header and width of a text table, judged from its first lines."""

import csv
import dataclasses
import io
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from kgjax.data import limits
from kgjax.data.table import shown
from kgjax.errors import KgjaxError

SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "spaces"}
_SAMPLE_BYTES = 120_000  # Below the csv module's limit on a field.
_SAMPLE_ROWS = 1000
_HEADER_ROWS = 30
_COMMENT_MARKS = ("#", "%", "//")


@dataclasses.dataclass(frozen=True)
class Expected:
    """What kind of table to look for."""

    # The usual number of columns, which is also the least.
    width: int
    # Is this row a header, given the rows below it, and whether it is the first full row?
    is_header: Callable[[list[str], list[list[str]], bool], bool]
    example_header: tuple[str, ...]
    # Whether any of a row's later fields may be left out.
    optional_fields: bool = False
    # Whether the user has named the columns, so that further ones are no surprise.
    extra_columns: bool = False


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where the rows begin and what they look like."""

    separator: str
    # Whether a quote may enclose a field.
    quoting: bool
    header: list[str] | None
    width: int
    # The usual number of fields, the empty ones after a trailing separator included.
    padded_width: int
    skipped_lines: int
    skipped_bytes: int
    notes: list[str]


class _Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]
    padded_width: int


def csv_rows(
    lines: Iterable[str], separator: str, quoting: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line number and fields."""
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    return ((reader.line_num, fields) for fields in reader)


def trimmed(fields: list[str]) -> list[str]:
    """Without outer spaces, and without the empty fields at the end."""
    cells = [field.strip() for field in fields]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_layout(text: bytes, origin: str, expected: Expected, quoted_tabs: bool) -> Layout:
    """The layout of UTF-8 text. Unless `quoted_tabs`, a quote between tabs is a plain character."""
    lines = io.StringIO(text[:_SAMPLE_BYTES].decode(errors="ignore"), newline="").readlines()
    if len(text) > _SAMPLE_BYTES and not "".join(lines[:-1]).strip():
        raise limits.long_label(f"{origin}, line {len(lines)}")
    if len(text) > _SAMPLE_BYTES:
        lines.pop()
    quoting = {separator: separator != "\t" or quoted_tabs for separator in SEPARATORS}
    samples = {separator: _sample(lines, separator, quoting[separator]) for separator in SEPARATORS}

    for separator in SEPARATORS:
        rows = samples[separator]
        if (at := _find_header(rows, expected)) is not None:
            header: list[str] | None = rows[at].cells
            titles, body = rows[:at], rows[at + 1 :]
            skipped = rows[at].last_line
            _refuse_late_header(origin, titles, rows[at], body)
            break
    else:
        separator = _choose_separator(samples, origin, expected)
        header, titles, body, skipped = _without_clear_header(
            samples[separator], separator, expected
        )

    if header and body and all(re.fullmatch("(:?[-=]{3}[-=+:]*)?", c) for c in body[0].cells):
        skipped = body.pop(0).last_line  # A rule under the header.
    if header and _has_row_numbers(body, len(header)):
        header = ["", *header]
    padded_width = statistics.mode([row.padded_width for row in body] or [0])
    if header:
        width = len(header)
    elif expected.optional_fields:
        width = max([len(row.cells) for row in body] or [0])
    elif expected.extra_columns and separator != " ":
        width = padded_width
    else:
        usual = statistics.multimode(len(row.cells) for row in body)
        width = expected.width if expected.width in usual else max(usual, default=0)
    width = max(width, expected.width)
    return Layout(
        separator,
        quoting[separator],
        header,
        width,
        max(width, padded_width),
        skipped,
        len("".join(lines[:skipped]).encode()),
        [
            f"{origin}, line {row.first_line}: skipped as a title ({shown(row.cells)})."
            for row in titles
        ],
    )


def _has_row_numbers(rows: list[_Row], width: int) -> bool:
    """R's `write.table` numbers the rows in a column that its header leaves out."""
    numbers = [row.cells[0] for row in rows if len(row.cells) == width + 1]
    counts = [[str(start + i) for i in range(len(rows))] for start in (0, 1)]
    return len(rows) > 1 and numbers in counts


def _sample(lines: list[str], separator: str, quoting: bool) -> list[_Row]:
    rows, previous = [], 0
    for line, fields in csv_rows(lines, separator, quoting):
        if cells := trimmed(fields):
            rows.append(_Row(previous + 1, line, cells, len(fields)))
        previous = line
        if len(rows) == _SAMPLE_ROWS:
            break
    return rows


def _find_header(rows: list[_Row], expected: Expected) -> int | None:
    """The position of a row that can only be a header."""
    cells = [row.cells for row in rows]
    for at, row in enumerate(cells[:_HEADER_ROWS]):
        below = cells[at + 1 :]
        divides = not below or any(len(other) > 1 for other in below)
        if divides and expected.is_header(row, below, False):
            return at
    return None


def _refuse_late_header(origin: str, above: list[_Row], header: _Row, below: list[_Row]) -> None:
    """Rows above a header are titles, unless they look like the rows below it."""
    full = [row.cells for row in above if len(row.cells) == len(header.cells) and all(row.cells)]
    full = [cells for cells in full if not cells[0].startswith("#")]
    if len(full) > 1 or (full and any(set(full[0]) & set(row.cells) for row in below)):
        raise KgjaxError(
            f"{origin}, line {header.first_line}: {shown(header.cells)} looks like a header, but "
            "rows of data stand above it. Put the header on the first line."
        )


def _without_clear_header(
    rows: list[_Row], separator: str, expected: Expected
) -> tuple[list[str] | None, list[_Row], list[_Row], int]:
    """The header if the first full row is a likely one, titles, other rows and lines to skip."""
    cells = [row.cells for row in rows]
    for at, row in enumerate(rows[:_HEADER_ROWS]):
        if len(row.cells) >= expected.width and not _is_comment(row, separator, expected):
            if expected.is_header(row.cells, cells[at + 1 :], True):
                return row.cells, rows[:at], rows[at + 1 :], row.last_line
            break
    # With no header below it, a short row may be a damaged one. Only a comment, or lone cells
    # set apart by an empty line, are taken for titles.
    start = 0
    for at, row in enumerate(rows[:-1][:_HEADER_ROWS]):
        if _is_comment(row, separator, expected):
            start = at + 1
        elif len(row.cells) > 1:
            break
        elif rows[at + 1].first_line > row.last_line + 1:
            start = at + 1
    return None, rows[:start], rows[start:], rows[start - 1].last_line if start else 0


def _is_comment(row: _Row, separator: str, expected: Expected) -> bool:
    """A label may begin with `#`, so a full row must also read like prose."""
    if len(row.cells) < expected.width:
        return row.cells[0].startswith((*_COMMENT_MARKS, "sep="))  # Excel's hint at the separator.
    return separator != "\t" and separator.join(row.cells).partition(" ")[0] in _COMMENT_MARKS


def _choose_separator(samples: dict[str, list[_Row]], origin: str, expected: Expected) -> str:
    """Tabs if most rows have one; else what divides the rows most evenly, spaces last."""
    present, even = {}, {}
    for separator, rows in samples.items():
        full = [row for row in rows if not _is_comment(row, separator, expected)]
        widths = [len(row.cells) for row in full] or [0]
        usual = statistics.mode([width for width in widths if width >= expected.width] or [-1])
        present[separator] = sum(width > 1 for width in widths) / len(widths)
        even[separator] = (widths.count(usual) / len(widths), usual == expected.width)
    marks = [separator for separator in SEPARATORS if separator not in "\t "]
    if present["\t"] >= 0.5 or (expected.optional_fields and present["\t"]):
        return "\t"
    best, second = sorted(marks, key=lambda mark: (even[mark], present[mark]), reverse=True)[:2]
    if even[best][0] > 0.5 and even[best] == even[second]:
        raise KgjaxError(
            f"{origin} could be separated by {SEPARATORS[best]} or by {SEPARATORS[second]}. Add "
            f"a first line such as {best.join(expected.example_header)} with the right one."
        )
    if expected.optional_fields:  # Free text: spaces separate nothing.
        return best if present[best] >= 0.5 else "\t"
    if even[" "] == (1, True) and max(present[mark] for mark in marks) < 1:
        return " "
    if present[best] >= 0.5:
        return best
    return max(SEPARATORS, key=lambda separator: (even[separator][0], present[separator]))
