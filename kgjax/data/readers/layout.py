"""The separator, header and width of a text table, judged from its first lines."""

import csv
import dataclasses
import io
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from kgjax.data import limits
from kgjax.data.options import SEPARATORS, ReadOptions
from kgjax.data.table import excerpt
from kgjax.errors import KgjaxError

_SAMPLE_BYTES = 120_000
_SAMPLED_LINE = 1 << 20
_SAMPLE_ROWS = 1000
_HEADER_ROWS = 30
_COMMENT_MARKS = ("#", "%", "//")
_BLANK = re.compile(rb"[\s,;|]*+")
_LINE_END = re.compile(rb"\r\n?|\n|\Z")
# A line across a table, as Markdown and database shells draw it.
RULE = r"^[-=+:|\s,;]*(--|==|[|:] ?-|- ?[|:])[-=+:|\s,;]*$"
_RULE_MARKS = "-=+:|,; \t\r\n"


@dataclasses.dataclass(frozen=True)
class ExpectedTable:
    """What kind of table to look for."""

    # The usual number of columns, which is also the least.
    width: int
    # Is this row a header, given the rows below it, and whether it is the first full row?
    is_header: Callable[[list[str], list[list[str]], bool], bool]
    example_header: tuple[str, ...]
    # The names of a workbook's sheets that are preferred.
    sheets: tuple[str, ...] = ("triples", "facts", "edges", "relationships", "links", "train")
    # Whether any of a row's later fields may be left out.
    optional_fields: bool = False
    # Whether the user has named the columns, so that further ones are no surprise.
    extra_columns: bool = False
    # Whether --separator and --header apply to this table.
    has_options: bool = True


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where the rows begin and what they look like."""

    separator: str
    # Whether a quote may enclose a field.
    quoting: bool
    header: list[str]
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
    # Whether a rule follows, which `last_line` then includes.
    is_ruled: bool = False


def is_rule(line: str) -> bool:
    """Whether a line only draws a border."""
    return len(line) < 5000 and not line.strip(_RULE_MARKS) and bool(re.match(RULE, line))


def separated_by(separator: str) -> str:
    """`separated by tabs`."""
    return f"separated by {SEPARATORS[separator] + 's' if separator in SEPARATORS else 'its mark'}"


def csv_rows(
    lines: Iterable[str], separator: str, quoting: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line number and fields."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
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


def find_layout(
    text: bytes, origin: str, expected: ExpectedTable, options: ReadOptions, quoted_tabs: bool
) -> Layout:
    """The layout of UTF-8 text. Unless `quoted_tabs`, a quote between tabs is a plain character."""
    blank_bytes, blank_lines, lines = _first_lines(text, origin)
    separators = [options.separator] if options.separator else list(SEPARATORS)
    quoting = {separator: separator != "\t" or quoted_tabs for separator in separators}
    samples = {mark: _sample(lines, blank_lines, mark, quoting[mark]) for mark in separators}

    for separator in separators:
        rows = samples[separator]
        at = None if options.header is False else _find_header(rows, expected)
        if at is not None and _has_only_titles_above(origin, rows, at, options):
            header = rows[at].cells
            titles, body, skipped = rows[:at], rows[at + 1 :], rows[at].last_line
            break
    else:
        separator = options.separator or _choose_separator(samples, origin, expected)
        header, titles, body, skipped = _without_clear_header(
            samples[separator], separator, expected, options.header
        )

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
    # A table that is too narrow throughout has no bad rows: it is of another kind.
    if (
        not body
        or expected.optional_fields
        or max(row.padded_width for row in body) >= expected.width
    ):
        width = max(width, expected.width)
    limits.check_columns(max(width, padded_width), origin)
    skipped = max(skipped, blank_lines)
    return Layout(
        separator,
        quoting[separator],
        header,
        width,
        max(width, padded_width),
        skipped,
        blank_bytes + len("".join(lines[: skipped - blank_lines]).encode()),
        [
            f"{origin}, line {row.first_line}: skipped as a title ({excerpt(row.cells)})."
            for row in titles
        ],
    )


def _first_lines(text: bytes, origin: str) -> tuple[int, int, list[str]]:
    """The number of bytes and of lines that are blank at the start, and a sample of the rest."""
    blank = _BLANK.match(text).end()  # type: ignore[union-attr]
    start = max(text.rfind(b"\n", 0, blank), text.rfind(b"\r", 0, blank)) + 1
    ends = [text.count(end, 0, start) for end in (b"\n", b"\r", b"\r\n")]
    blank_lines = ends[0] + ends[1] - ends[2]
    most = start + _SAMPLE_BYTES + limits.MAX_ROW_BYTES
    end = _LINE_END.search(text, start + _SAMPLE_BYTES, most).end()  # type: ignore[union-attr]
    lines = io.StringIO(text[start:end].decode(errors="ignore"), newline="").readlines()
    if end == most:
        place = f"{origin}, line {blank_lines + len(lines)}"
        raise limits.too_long(place, "the row", limits.MAX_ROW_BYTES)
    return start, blank_lines, lines


def _has_row_numbers(rows: list[_Row], width: int) -> bool:
    """Whether rows are numbered in a column that has no header, as by R's `write.table`."""
    numbers = [row.cells[0] for row in rows if len(row.cells) == width + 1]
    counts = [[str(start + i) for i in range(len(rows))] for start in (0, 1)]
    return len(rows) > 1 and numbers in counts


def _sample(lines: list[str], lines_above: int, separator: str, quoting: bool) -> list[_Row]:
    rows: list[_Row] = []
    previous = 0
    for line, fields in csv_rows((x[:_SAMPLED_LINE] for x in lines), separator, quoting):
        if is_rule(lines[previous]):
            if rows:
                rows[-1] = rows[-1]._replace(last_line=lines_above + line, is_ruled=True)
        elif cells := trimmed(fields):
            rows.append(_Row(lines_above + previous + 1, lines_above + line, cells, len(fields)))
        previous = line
        if len(rows) == _SAMPLE_ROWS:
            break
    return rows


def _find_header(rows: list[_Row], expected: ExpectedTable) -> int | None:
    """The position of a row that can only be a header."""
    cells = [row.cells for row in rows]
    for at, row in enumerate(cells[:_HEADER_ROWS]):
        below = cells[at + 1 :]
        divides = not below or any(len(other) > 1 for other in below)
        if divides and expected.is_header(row, below, False):
            return at
    return None


def _has_only_titles_above(origin: str, rows: list[_Row], at: int, options: ReadOptions) -> bool:
    """Whether the rows above a header are titles, which do not look like the rows below it."""
    header = rows[at].cells
    full = [row.cells for row in rows[:at] if len(row.cells) == len(header) and all(row.cells)]
    full = [cells for cells in full if not cells[0].startswith("#")]
    if len(full) < 2 and not (full and any(set(full[0]) & set(x.cells) for x in rows[at + 1 :])):
        return True
    if options.header or (options.columns and all(map(str.isdecimal, options.columns))):
        return False
    raise KgjaxError(
        f"{origin}, line {rows[at].first_line}: {excerpt(header)} looks like a header, but rows of "
        "data stand above it. Move it to the first line, or pass --header=false if it is a triple."
    )


def _without_clear_header(
    rows: list[_Row], separator: str, expected: ExpectedTable, has_header: bool | None
) -> tuple[list[str], list[_Row], list[_Row], int]:
    """The header if the first full row is a likely one, titles, other rows and lines to skip."""
    cells = [row.cells for row in rows]
    for at, row in enumerate(rows[:_HEADER_ROWS]):
        if has_header is False:
            break
        if len(row.cells) >= expected.width and not _is_comment(row, separator, expected):
            # A grid has a rule under every row.
            is_ruled = row.is_ruled and not any(x.is_ruled for x in rows[at + 1 : -1][:1])
            if has_header or is_ruled or expected.is_header(row.cells, cells[at + 1 :], True):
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
        elif row.is_ruled or rows[at + 1].first_line > row.last_line + 1:
            start = at + 1
    return [], rows[:start], rows[start:], rows[start - 1].last_line if start else 0


def _is_comment(row: _Row, separator: str, expected: ExpectedTable) -> bool:
    """Whether a row is a comment. A label may begin with `#`, so a full row must read as prose."""
    if len(row.cells) < expected.width:
        return row.cells[0].startswith((*_COMMENT_MARKS, "sep="))  # Excel's hint at the separator.
    return separator != "\t" and separator.join(row.cells).partition(" ")[0] in _COMMENT_MARKS


def _choose_separator(samples: dict[str, list[_Row]], origin: str, expected: ExpectedTable) -> str:
    """The separator: tabs if most rows have one, else what divides most evenly, spaces last."""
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
        names = SEPARATORS[best], SEPARATORS[second]
        remedy = f"Add a first line such as {best.join(expected.example_header)} with the right one"
        if expected.has_options:
            remedy = f"Pass --separator={names[0]} or --separator={names[1]}"
        raise KgjaxError(f"{origin} could be separated by {names[0]}s or by {names[1]}s. {remedy}.")
    if expected.optional_fields:  # Free text: spaces separate nothing.
        return best if present[best] >= 0.5 else "\t"
    if even[" "] == (1, True) and max(present[mark] for mark in marks) < 1:
        return " "
    if present[best] >= 0.5:
        return best
    return max(SEPARATORS, key=lambda separator: (even[separator][0], present[separator]))
