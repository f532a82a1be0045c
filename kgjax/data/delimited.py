"""Text separated by tabs, commas, semicolons, bars or spaces, parsed by Arrow.

Arrow is lenient where we must not be: it reads on past a misplaced quote, and keeps quotes
that follow a space. Quoting is therefore checked first.
"""

import contextlib
import csv
import io
import itertools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kgjax.data import limits
from kgjax.data.layout import SEPARATORS, Expected, Layout, csv_rows, find_layout, trimmed
from kgjax.data.table import Table, first_true, shown
from kgjax.errors import KgjaxError

_BLOCK_BYTES = 1 << 24
_QUOTED = r'"(?:[^"]|"")*"'


def delimited_table(text: bytes, origin: str, expected: Expected) -> Table:
    """The table in UTF-8 text. A row of the wrong length is refused, by line."""
    layout = find_layout(text, origin, expected, _has_quoted_tabs(text))
    return _Parser(text, origin, layout, expected).table()


def _has_quoted_tabs(text: bytes) -> bool:
    """Whether a CSV writer made this text with tabs, so that its quotes are no part of the labels.

    Such a writer quotes all text (R), or else each field with a quote, which it doubles (pandas).
    """
    if b'"' not in text or b"\t" not in text:
        return False
    quoted, number = r'"(?:[^"\t]|"")*"', r"(?:[-+]?\d[-+.\de]*|NA|TRUE|FALSE)?"
    row = rf"(?:{number}\t)*{quoted}(?:\t(?:{quoted}|{number}))*"
    field = rf'(?:{quoted}|[^"\t\r\n]*)'
    whole = pa.py_buffer(text)
    return _matches(whole, rf'\A(?:[^"\r\n]*[\r\n])?\s*{row}(?:[\r\n]\s*{row})+\s*\z') or (
        b'""' in text
        and _matches(whole, r'\w""|""\w')
        and _matches(whole, rf"\A(?:{field}[\t\r\n])*{field}\z")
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

    def __init__(self, text: bytes, origin: str, layout: Layout, expected: Expected) -> None:
        self.origin, self.layout, self.expected = origin, layout, expected
        self.width = layout.padded_width
        self.odd_rows: dict[int, list[str]] = {}
        self.refusal: KgjaxError | None = None
        if not text.endswith(b"\n") or len(text) == layout.skipped_bytes:
            text += b"\n"
        self.body = pa.py_buffer(text)[layout.skipped_bytes :]
        self.has_quotes = text.find(b'"', layout.skipped_bytes) >= 0
        self.quoted = self.has_quotes and layout.quoting
        if self.quoted and layout.separator != "\t":
            self._check_quotes()
        if layout.separator == " " and _matches(self.body, r"  |(?:\A|[\r\n]) "):
            # Aligned columns: one space after each field.
            self.body = _replaced(self.body, rf" *({_QUOTED}|[^ \r\n]+) *([\r\n]?)", r"\1 \2")
            self.width = layout.width + 1

    def table(self) -> Table:
        layout = self.layout
        columns, records = self._parse()
        form = f"text separated by {SEPARATORS[layout.separator]}"
        table = Table(self.origin, form, layout.header, columns, records, self._line, layout.notes)
        table.is_text = True
        if self.has_quotes:
            table.quotes = "enclose" if self.quoted else "literal"
        for column in table.columns[layout.width :]:
            if (at := first_true(pc.not_equal(column, ""))) is not None:
                raise self._ragged(int(table.positions[at]), trimmed(table.row(at)))
        del table.columns[layout.width :]
        return table

    def _parse(self) -> tuple[list[pa.ChunkedArray], np.ndarray]:
        names = list(map(str, range(self.width)))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(self.body),
                # With threads, Arrow does not number the rows that it hands back.
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=_BLOCK_BYTES
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.layout.separator,
                    quote_char='"' if self.quoted else False,
                    newlines_in_values=self.quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._take_odd_row,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            raise self.refusal or limits.long_label(self.origin) from None

        odd = np.fromiter(self.odd_rows, np.int64)
        records = np.delete(np.arange(len(table) + len(odd)), odd)
        if filled := {record: cells for record, cells in self.odd_rows.items() if cells}:
            rows = [dict(itertools.zip_longest(names, c, fillvalue="")) for c in filled.values()]
            table = pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)])
            records = np.concatenate([records, list(filled)])
            table, records = table.take(np.argsort(records)), np.sort(records)
        return table.columns, records

    def _take_odd_row(self, row: arrow_csv.InvalidRow) -> str:
        """Keep a row that differs only by empty fields at its end; stop at any other."""
        record = row.number - 1
        try:
            _, fields = next(csv_rows([row.text], self.layout.separator, self.quoted))
        except csv.Error:
            self.refusal = limits.long_label(f"{self.origin}, {self._line(record)}")
            return "error"
        cells = trimmed(fields)
        is_short = len(fields) < self.layout.width and not self.expected.optional_fields
        if cells and (is_short or len(cells) > self.layout.width):
            self.refusal = self._ragged(record, cells)
            return "error"
        self.odd_rows[record] = cells
        return "skip"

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
            with contextlib.suppress(csv.Error):  # A field too long for it: the count is close.
                before, _ = next(itertools.islice(rows, record - 1, None))
        return f"line {self.layout.skipped_lines + before + 1}"

    def _ragged(self, record: int, cells: list[str]) -> KgjaxError:
        separator = self.layout.separator
        remedy = "Mend or delete the line."
        if len(cells) > self.layout.width and separator != "\t":
            remedy = f"Put quotes round labels that hold {SEPARATORS[separator]}, or use tabs."
        return KgjaxError(
            f"{self.origin}, {self._line(record)}: expected {self.layout.width} fields separated "
            f"by {SEPARATORS[separator]}, found {len(cells)}: {shown(cells)}. {remedy}"
        )
