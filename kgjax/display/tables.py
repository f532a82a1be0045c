"""Rows as aligned text, CSV or Markdown, in which a user's text stays text."""

import csv
import io
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from kgjax.core.text import csv_cell, printable

# Each row maps column names to text, numbers or None. Columns come in order of first appearance.
type Records = Sequence[Mapping[str, Any]]

_NUMERIC = re.compile(r"[-+]?\d[\d,.]*(e[-+]?\d+)?%?( ± .*)?")


def aligned(rows: Records) -> str:
    """A plain table with numbers to the right. Nothing is cut short, whatever its width."""
    columns = []
    for name in _columns(rows):
        heading, *cells = [_shown(name), *(_shown(row.get(name)) for row in rows)]
        width = max(map(cell_len, [heading, *cells]))
        right = all(_NUMERIC.fullmatch(cell) for cell in cells if cell)
        padded = []
        for cell in (heading, "-" * width, *cells):
            gap = " " * (width - cell_len(cell))
            padded.append(gap + cell if right else cell + gap)
        columns.append(padded)
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def markdown_text(text: str) -> str:
    """`text` with Markdown's and HTML's markup escaped."""
    return re.sub(r"[\\|`*<&\[~$]|\b_|_\b", r"\\\g<0>", printable(text))


def markdown(rows: Records) -> str:
    """A Markdown table."""
    names = _columns(rows)

    def line(values: Sequence[Any]) -> str:
        cells = (markdown_text(_shown(value)) for value in values)
        return f"| {' | '.join(cells)} |\n"

    body = (line([row.get(name) for name in names]) for row in rows)
    return line(names) + "|---" * len(names) + "|\n" + "".join(body)


def csv_text(rows: Records, columns: Sequence[str] = ()) -> str:
    """CSV with numbers in full. Text that a spreadsheet would run as a formula gets an apostrophe.

    `columns` gives the header even when there are no rows.
    """
    names = list(columns) or _columns(rows)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([map(csv_cell, names)] if names else [])
    writer.writerows([csv_cell(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _columns(rows: Records) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _shown(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{value:,}"
    if isinstance(value, numbers.Real):
        return f"{value:.4f}"
    return printable(str(value))
