"""Text separated by tabs, commas, semicolons, bars or spaces, parsed by Arrow.

Arrow is lenient where we must not be: it reads on past a misplaced quote, and keeps quotes
that follow a space. Quoting is therefore checked first.
"""

import copy
import io
import itertools
import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kgjax.data import limits
from kgjax.data.labelled import counted
from kgjax.data.options import SEPARATORS, ReadOptions
from kgjax.data.readers.layout import (
    ExpectedTable,
    Layout,
    csv_rows,
    find_layout,
    is_rule,
    separated_by,
    trimmed,
)
from kgjax.data.table import Table, any_of, bad_rows, excerpt
from kgjax.errors import KgjaxError

# It stands in for a separator of several bytes, which Arrow does not take.
_UNIT_SEPARATOR = "\x1f"
# What a database shell prints under its table.
_FOOTER = re.compile(r"\(\d+ rows?\)|\d+ rows? in set.*")
_QUOTED = r'"(?:[^"]|"")*"'
# All that R writes without quotes.
_BARE_IN_R = r"(?:[-+]?\d[-+.\de]*|NA|TRUE|FALSE)?"


def delimited_table(
    text: bytes, origin: str, expected: ExpectedTable, options: ReadOptions
) -> Table:
    """The table in UTF-8 text. Rows of the wrong length are counted and refused."""
    if options.separator and len(options.separator.encode()) > 1:
        text = text.replace(options.separator.encode(), _UNIT_SEPARATOR.encode())
        options = copy.replace(options, separator=_UNIT_SEPARATOR)
    layout = find_layout(text, origin, expected, options, _has_quoted_tabs(text))
    cells = layout.padded_width * (text.count(b"\n") or text.count(b"\r"))
    limits.check_expansion(8 * cells, len(text), origin, "Delete its empty rows and columns.")
    return _Parser(text, origin, layout, expected).table(options.skip_bad_rows)


def _has_quoted_tabs(text: bytes) -> bool:
    """Whether a CSV writer made this text with tabs, so that its quotes are no part of the labels.

    Such a writer quotes all text (R), or else each field with a quote, which it doubles (pandas).
    A spreadsheet also quotes each field with a comma or a line break.
    """
    if b'"' not in text or b"\t" not in text:
        return False
    quoted, number = r'"(?:[^"\t]|"")*"', _BARE_IN_R
    row = rf"(?:{number}\t)*{quoted}(?:\t(?:{quoted}|{number}))*"
    field = rf'(?:{quoted}|[^"\t\r\n]*)'
    needed = r'(?:"[^"\t]*[,;\r\n][^"\t]*"|[^",\t\r\n]*)'
    whole = pa.py_buffer(text)

    def all_fields(pattern: str) -> bool:
        return _matches(whole, rf"\A(?:{pattern}[\t\r\n])*{pattern}\z")

    is_doubled = b'""' in text and _matches(whole, r'[^"\t\r\n]""|""[^"\t\r\n]')
    return all_fields(field if is_doubled else needed) or _matches(
        whole, rf'\A(?:[^"\r\n]*[\r\n])?\s*{row}(?:[\r\n]\s*{row})+\s*\z'
    )


def _matches(text: pa.Buffer, pattern: str) -> bool:
    return bool(pc.match_substring_regex(_as_array(text), pattern)[0].as_py())


def _replaced(text: pa.Buffer, pattern: str, replacement: str) -> pa.Buffer:
    return pc.replace_substring_regex(_as_array(text), pattern, replacement)[0].as_buffer()


def _as_array(text: pa.Buffer) -> pa.Array:
    offsets = pa.py_buffer(np.array([0, len(text)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, text])


class _Parser:
    """The text below the header. A record is a row of it, an empty one too, counted from 0."""

    def __init__(self, text: bytes, origin: str, layout: Layout, expected: ExpectedTable) -> None:
        self.origin, self.layout, self.expected = origin, layout, expected
        self.width = layout.padded_width
        self.odd_rows: dict[int, list[str]] = {}
        # The records of another length that are kept, and those that are bad.
        self.uneven: list[int] = []
        self.bad: list[int] = []
        self.first_bad: tuple[float, list[str]] = math.inf, []
        if not text.endswith(b"\n") or len(text) == layout.skipped_bytes:
            text += b"\n"
        self.body = pa.py_buffer(text)[layout.skipped_bytes :]
        self.has_quotes = text.find(b'"', layout.skipped_bytes) >= 0
        self.quoted = self.has_quotes and layout.quoting
        if self.quoted and layout.separator != "\t":
            self._check_quotes()
        # Where all text is in quotes, as R writes it, a bare NA is a missing value.
        # A comma may be a decimal point.
        fields = rf"\A(?:(?:{_QUOTED}|{_BARE_IN_R})[,{re.escape(layout.separator)}\r\n])*\z"
        may_have_gaps = self.quoted and text.startswith(b'"') and b"NA" in text
        self.has_gaps = may_have_gaps and _matches(self.body, fields)
        if layout.separator == " " and _matches(self.body, r"  |(?:\A|[\r\n]) "):
            # Aligned columns: one space after each field.
            self.body = _replaced(self.body, rf" *({_QUOTED}|[^ \r\n]+) *([\r\n]?)", r"\1 \2")
            self.width = layout.width + 1

    def table(self, skip_bad_rows: bool) -> Table:
        layout = self.layout
        columns, records = self._parse()
        form = f"text {separated_by(layout.separator)}"
        table = Table(self.origin, form, layout.header, columns, records, self._line, layout.notes)
        table.is_text = True
        if self.has_quotes:
            table.quotes = "enclose" if self.quoted else "literal"
        if extra := table.columns[layout.width :]:  # Most rows end in a separator.
            is_long = any_of(pc.not_equal(column, "") for column in extra)
            for at in np.flatnonzero(is_long.to_numpy()).tolist():
                cells = trimmed(table.row(at))
                self._is_kept(int(table.positions[at]), cells, len(cells))
            table.keep(pa.chunked_array([~np.isin(table.positions, self.bad)]))
            del table.columns[layout.width :]
        if self.bad:
            table.notes.append(self._reject(skip_bad_rows))
        if kept := self.uneven:
            table.notes.append(
                f"{self.origin}, {self._line(min(kept))}: the number of fields is not "
                f"{layout.width} in {counted(len(kept), 'row')}. The chosen columns were read."
            )
        return table

    def _parse(self) -> tuple[list[pa.ChunkedArray], np.ndarray]:
        names = list(map(str, range(self.width)))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(self.body),
                # With threads, Arrow does not number the rows that it hands back.
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=limits.MAX_ROW_BYTES
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.layout.separator,
                    quote_char='"' if self.quoted else False,
                    newlines_in_values=self.quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._take_odd_row,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()),
                    check_utf8=False,
                    null_values=["NA"],
                    strings_can_be_null=self.has_gaps,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid:
            raise limits.too_long(self.origin, "a row", limits.MAX_ROW_BYTES) from None

        odd = np.fromiter(self.odd_rows, np.int64)
        records = np.delete(np.arange(len(table) + len(odd)), odd)
        if kept_rows := {record: cells for record, cells in self.odd_rows.items() if cells}:
            rows = [
                [x[at] if at < len(x) else "" for x in kept_rows.values()]
                for at in range(self.width)
            ]
            table = pa.concat_tables([table, pa.table(rows, schema=table.schema)])
            records = np.concatenate([records, list(kept_rows)])
            table, records = table.take(np.argsort(records)), np.sort(records)
        return [column.fill_null("") for column in table.columns], records

    def _take_odd_row(self, row: arrow_csv.InvalidRow) -> str:
        """Set aside a row of another length, to be put back if it is sound."""
        record, cells = row.number - 1, []
        if row.text.strip() and not is_rule(row.text) and not _FOOTER.fullmatch(row.text):
            if self.quoted or self.layout.separator == " ":
                _, fields = next(csv_rows([row.text], self.layout.separator, self.quoted))
            else:  # Several times faster, where millions of rows are odd.
                fields = row.text.split(self.layout.separator)
            cells = trimmed(fields)
        is_kept = cells and self._is_kept(record, cells, len(fields))
        self.odd_rows[record] = cells[: self.layout.width] if is_kept else []
        return "skip"

    def _is_kept(self, record: int, cells: list[str], fields: int) -> bool:
        """Whether to keep an uneven row, whose last fields may be empty or not chosen."""
        layout, expected = self.layout, self.expected
        is_long = len(cells) > layout.width
        if not is_long and (fields >= layout.width or expected.optional_fields):
            return True
        # Under a header, a field too many is more likely a comma in a label.
        is_shifted = layout.separator == " " or (
            is_long and layout.header and layout.separator != "\t"
        )
        if expected.extra_columns and len(cells) >= expected.width and not is_shifted:
            self.uneven.append(record)
            return True
        self.bad.append(record)
        self.first_bad = min(self.first_bad, (record, cells))
        return False

    def _check_quotes(self) -> None:
        end = re.escape(self.layout.separator) + r"\r\n"
        pad = "" if self.layout.separator == " " else r"[ \t]*"
        first = rf'[^"{end} \t]' if pad else f'[^"{end}]'
        bare = f"(?:{first}[^{end}]*)?"
        if _matches(self.body, rf"\A(?:(?:{_QUOTED}{pad}|{pad}{bare})[{end}])*\z"):
            return
        field = rf"{pad}({_QUOTED}|{bare}){pad}([{end}])"
        if rest := len(_replaced(self.body, rf"\A(?:{field})*", "")):
            before = self.body[: len(self.body) - rest].to_pybytes()
            line = self.layout.skipped_lines + len((before + b".").splitlines())
            raise KgjaxError(
                f"{self.origin}, line {line}: a field opens with a quote that does not close at "
                'its end. Put the whole field in quotes and double those inside it ("").'
            )
        self.body = _replaced(self.body, field, r"\1\2")

    def _line(self, record: int) -> str:
        """Where a record begins. Quoted fields may span lines."""
        before = record
        if self.quoted and record:
            lines = io.TextIOWrapper(pa.BufferReader(self.body), "utf-8", newline="")
            rows = csv_rows(lines, self.layout.separator, self.quoted)
            before, _ = next(itertools.islice(rows, record - 1, None), (record, []))
        return f"line {self.layout.skipped_lines + before + 1}"

    def _reject(self, skip: bool) -> str:
        separator, (_, cells) = self.layout.separator, self.first_bad
        remedy = ""
        if len(cells) > self.layout.width and separator != "\t":
            remedy = f"Put quotes round labels that hold a {SEPARATORS.get(separator, 'separator')}"
        elif separator == "\t" and len(cells) >= self.expected.width and self.expected.has_options:
            remedy = "Choose the columns to read with --columns"
        first = (
            f"{self.origin}, {self._line(min(self.bad))}: expected {self.layout.width} fields "
            f"{separated_by(separator)}, found {len(cells)}: {excerpt(cells)}"
        )
        return bad_rows(first, len(self.bad), skip, remedy)
