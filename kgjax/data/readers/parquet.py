"""Parquet files."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from kgjax.data import limits
from kgjax.data.readers.objects import arrow_table
from kgjax.data.table import Table
from kgjax.errors import KgjaxError

_REMEDY = "If it is not one row repeated, save it as CSV."


def parquet_table(raw: bytes, origin: str) -> Table:
    """The table in a Parquet file's bytes."""
    try:
        metadata = parquet.read_metadata(pa.BufferReader(raw))
        limits.check_rows(metadata.num_rows)
        # Asked about a damaged column of a row group, Arrow aborts the process.
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        expanded = sum(max(x.total_byte_size, 8 * x.num_rows * x.num_columns) for x in groups)
        limits.check_expansion(expanded, len(raw), origin, _REMEDY)
        # A text that is stored once may stand in every row, so it is measured before it is copied.
        paths = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
        table = parquet.ParquetFile(pa.BufferReader(raw), read_dictionary=paths).read()
        expanded = sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks)
        limits.check_expansion(expanded, len(raw), origin, _REMEDY)
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError, KeyError) as error:
        raise KgjaxError(f"{origin} is a damaged Parquet file ({error}). Save it again.") from None
    stored_index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    unnamed = [name for name in stored_index if str(name).startswith("__index_level_")]
    return arrow_table(table.drop_columns(unnamed), origin, "Parquet")


def _text_bytes(chunk: pa.Array) -> int:
    if pa.types.is_list(chunk.type) or pa.types.is_large_list(chunk.type):
        return _text_bytes(chunk.flatten())
    if not pa.types.is_dictionary(chunk.type):
        return 0
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
