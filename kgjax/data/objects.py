"""Tables from typed values: Parquet files, DataFrames, arrays and lists."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data import limits
from kgjax.data.columns import is_numbered
from kgjax.data.table import Table
from kgjax.errors import KgjaxError

_CONTAINERS = (list, tuple, set, frozenset, dict, np.ndarray)


def parquet_table(raw: bytes, origin: str) -> Table:
    """The table in a Parquet file's bytes."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(raw))
        limits.check_rows(file.metadata.num_rows)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise KgjaxError(f"{origin} is a damaged Parquet file ({error}). Save it again.") from None
    stored_index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    unnamed = [name for name in stored_index if str(name).startswith("__index_level_")]
    table = table.drop_columns(unnamed)
    return _table(origin, "Parquet", table.column_names, table.columns)


def python_table(source: Any, origin: str) -> Table:
    """The table in a DataFrame, an Arrow table, an array, or rows that are sequences or dicts."""
    form = type(source).__name__
    if shape := getattr(source, "shape", None):
        limits.check_rows(shape[0])
    if isinstance(source, pa.Table):
        return _table(origin, form, source.column_names, source.columns)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        columns = [source.iloc[:, i] for i in range(source.shape[1])]
        return _table(origin, form, list(source.columns), columns)
    if hasattr(source, "to_arrow"):
        return python_table(source.to_arrow(), origin)
    if hasattr(source, "__array__"):
        array = np.asarray(source)
        if array.ndim == 2:
            return _table(origin, form, None, list(array.T))
        if array.dtype.names:
            names = list(array.dtype.names)
            return _table(origin, form, names, [array[name] for name in names])
        source = array.tolist()
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        raise KgjaxError(
            f"Cannot read {origin} from a {form}. Pass a built-in name, a path, a DataFrame, an "
            "array or a list of (head, relation, tail)."
        )

    rows = list(source)
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list(rows[0])
        return _table(origin, form, names, [[row.get(name) for row in rows] for name in names])
    for number, row in enumerate(rows, 1):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) != len(rows[0]):
            raise KgjaxError(
                f"{origin}, row {number}: found {repr(row)[:80]}. Make every row a tuple of the "
                "same length, such as (head, relation, tail)."
            )
    width = len(rows[0]) if rows else 0
    return _table(origin, form, None, [[row[i] for row in rows] for i in range(width)])


def _table(origin: str, form: str, names: Sequence[object] | None, values: list[Any]) -> Table:
    numbered = names is None or is_numbered(list(map(str, names)))
    header = None if numbered else [str(name).strip() for name in names or ()]
    try:
        read = [_text(column) for column in values]
    except UnicodeError:
        raise KgjaxError(f"{origin} holds values that are not Unicode text. Decode them.") from None
    columns = [text for text, _ in read]
    nested = {at: row for at, (_, row) in enumerate(read) if row is not None}
    positions = np.arange(len(columns[0]) if columns else 0)
    return Table(
        origin, form, header, columns, positions, lambda row: f"row {row + 1}", nested=nested
    )


def _text(values: Any) -> tuple[pa.ChunkedArray, int | None]:
    """Any column as text, and its first cell of several values, if any.

    None and NaN are missing; the word "nan" is not.
    """
    nested = None
    if isinstance(values, np.ndarray) and values.dtype.kind in "UT":
        values = values.tolist()  # Arrow would end each string at its first NUL.
    try:
        if not isinstance(values, pa.ChunkedArray):
            values = pa.array(values, from_pandas=True)
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
            # Ids that pandas made floats would come out as 1.2e+10, unlike those of other columns.
            with contextlib.suppress(pa.ArrowInvalid):
                values = values.cast(pa.int64())
        text = values.cast(pa.large_string())
    except pa.ArrowException, OverflowError:  # Mixed or nested values.
        items = values.to_pylist() if hasattr(values, "to_pylist") else values
        text = pa.array([_item_text(item) for item in items], pa.large_string())
        nested = next((i for i, item in enumerate(items) if isinstance(item, _CONTAINERS)), None)
    text = text.fill_null("")
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text]), nested


def _item_text(item: object) -> str:
    if isinstance(item, bytes):
        return item.decode()
    text = str(item)
    return "" if not isinstance(item, str) and text in ("None", "nan", "<NA>", "NaT") else text
