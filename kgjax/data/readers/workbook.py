"""An Excel workbook. One sheet of it becomes CSV, so that it is read as that would be."""

import csv
import io
import warnings
import zipfile
from typing import Any

import openpyxl

from kgjax.data import limits
from kgjax.data.readers.cells import cell_text
from kgjax.data.table import excerpt
from kgjax.errors import KgjaxError

_REMEDY = "Save the sheet as CSV."


def sheet_as_csv(raw: bytes, origin: str, names: tuple[str, ...]) -> tuple[bytes, str, list[str]]:
    """The sheet with one of `names`, or else the first with a table; its title; and notes."""
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            expanded = sum(member.file_size for member in archive.infolist())
        limits.check_expansion(expanded, len(raw), origin, _REMEDY)
        # openpyxl warns of every feature that it would not save again.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets.sort(key=lambda sheet: sheet.title.strip().lower() not in names)
            for sheet in sheets:
                rows = _rows(sheet, len(raw), origin)
                if any(sum(map(bool, row)) > 1 for row in rows):
                    break
            title = sheet.title
    except KgjaxError:
        raise
    # Damage surfaces as whatever zipfile, zlib or the XML parser raises.
    except Exception as error:
        raise KgjaxError(f"{origin} is a damaged workbook ({error}). Save it again.") from None

    margin = min((next(at for at, x in enumerate(row) if x) for row in rows if row), default=0)
    width = max(map(len, rows), default=0)
    limits.check_expansion(8 * width * len(rows), len(raw), origin, "Delete its stray cells.")
    text = io.StringIO()
    csv.writer(text).writerows((row + [""] * (width - len(row)))[margin:] for row in rows)
    others = excerpt(other.title for other in sheets if other.title != title)
    notes = [f"{origin}: read the sheet {title!r}, and not {others}."] if others else []
    return text.getvalue().encode(), title, notes


def _rows(sheet: Any, stored: int, origin: str) -> list[list[str]]:
    """Each row without its empty cells at the end, down to the last that has a value."""
    sheet.reset_dimensions()  # Some programs state a wrong size.
    rows, size = [], 0
    for cells in sheet.iter_rows():
        row = list(map(_text, cells))
        size += 8 + 8 * len(row) + sum(map(len, row))
        limits.check_expansion(size, stored, origin, "Delete its stray cells.")
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _text(cell: Any) -> str:
    """A cell as text. An error such as #N/A is missing, and the format 000 shows 7 as 007."""
    if cell.value is None or cell.data_type == "e":
        return ""
    text = cell_text(cell.value).strip()
    if cell.data_type == "n" and text.isdecimal() and not (cell.number_format or "").strip("0"):
        return text.zfill(len(cell.number_format or ""))
    return text
