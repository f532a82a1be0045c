"""Typed values as text. Equal values get one text, whatever their type and their neighbours."""

import datetime
import decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.labelled import concatenated
from kgjax.data.table import any_true

_CONTAINERS = (list, tuple, set, frozenset, dict, np.ndarray)
_MISSING = ("None", "nan", "NaN", "<NA>", "NaT")
# Arrow's cast gives other types their storage: a count of seconds for a duration, say.
_CAST_AS_WRITTEN = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_string_view,
    pa.types.is_integer,
    pa.types.is_boolean,
    pa.types.is_date,
    pa.types.is_null,
)


def column_text(values: Any) -> tuple[pa.ChunkedArray, int | None]:
    """Any column as text, and the position of its first cell of several values, if it has one.

    None and NaN are missing, and give "". The word "nan" is not.
    """
    if not isinstance(values, pa.ChunkedArray):
        kind = getattr(getattr(values, "dtype", None), "kind", "O")
        # Given mixed objects, Arrow would convert them to one type, and lose their differences.
        if kind not in "biuf" and set(map(type, values := _items(values))) != {str}:
            return _item_texts(values)
        values = pa.chunked_array(pa.array(values, from_pandas=True))
    if pa.types.is_nested(values.type):
        return _list_text(values), max(pc.index(pc.is_valid(values), True).as_py(), 0)
    if pa.types.is_dictionary(values.type):
        decoded = [
            column_text(pa.chunked_array([chunk.dictionary]))[0].take(chunk.indices)
            for chunk in values.chunks
        ]
        return concatenated(decoded).fill_null(""), None
    if pa.types.is_floating(values.type):
        values = _float_text(values)
    if any(is_kind(values.type) for is_kind in _CAST_AS_WRITTEN):
        return values.cast(pa.large_string()).fill_null(""), None
    return _item_texts(values.to_pylist())


def cell_text(item: Any) -> str:
    """One value as text."""
    match item:
        case str():
            return item
        case bytes():
            return item.decode()
        case bool() | np.bool_():
            return str(item).lower()
        case _ if str(item) in _MISSING:
            return ""
        case float() | np.floating():
            return str(int(item)) if item.is_integer() else str(pa.scalar(item).cast(pa.string()))
        case decimal.Decimal():
            text = format(item, "f")
            return text.rstrip("0").removesuffix(".") if "." in text else text
        case np.datetime64() | np.timedelta64():
            return cell_text(item.astype(f"{item.dtype.char}8[us]").item())
        case datetime.datetime():
            return str(item).removesuffix(" 00:00:00")
        case datetime.timedelta():  # pandas spells its own subclass differently.
            return str(datetime.timedelta(item.days, item.seconds, item.microseconds))
    return str(item)


def _items(values: Any) -> list[Any]:
    # NumPy's `tolist` would turn a date into a count of nanoseconds.
    is_times = isinstance(values, np.ndarray) and values.dtype.kind in "mM"
    return list(values) if is_times or not hasattr(values, "tolist") else values.tolist()


def _item_texts(items: list[Any]) -> tuple[pa.ChunkedArray, int | None]:
    nested = next((at for at, item in enumerate(items) if isinstance(item, _CONTAINERS)), None)
    return pa.chunked_array([list(map(cell_text, items))], pa.large_string()), nested


def _list_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists of words, which may be types, as `A;B`. Others are unused and may be large: `...`."""
    item = getattr(values.type, "value_type", pa.null())
    item = item.value_type if pa.types.is_dictionary(item) else item
    if item in (pa.string(), pa.large_string()):
        joined = pc.binary_join(values.cast(pa.list_(pa.string())), ";")
        return joined.cast(pa.large_string()).fill_null("")
    return pc.if_else(pc.is_valid(values), "...", "").cast(pa.large_string())


def _float_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Floats as text, whole ones in full, since pandas makes floats of ids that have gaps."""
    wide = values.cast(pa.float64())
    is_whole = pc.and_(pc.is_finite(wide), pc.equal(pc.floor(wide), wide))
    if any_true(pc.and_(is_whole, pc.greater_equal(pc.abs(wide), 2.0**63))):
        return _item_texts(values.to_pylist())[0]
    whole = pc.if_else(is_whole, wide, None).cast(pa.int64()).cast(pa.string())
    return pc.if_else(pc.is_nan(wide), None, pc.coalesce(whole, values.cast(pa.string())))
