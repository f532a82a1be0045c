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
        table = _read(raw, metadata, origin)
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError, KeyError) as error:
        raise KgjaxError(f"{origin} is a damaged Parquet file ({error}). Save it again.") from None
    stored_index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    unnamed = [name for name in stored_index if str(name).startswith("__index_level_")]
    return arrow_table(table.drop_columns(unnamed), origin, "Parquet")


def _read(raw: bytes, metadata: parquet.FileMetaData, origin: str) -> pa.Table:
    """The rows, measured as they come, since a text that is stored once may stand in every row."""
    # Dictionaries are measured before their texts are copied, but are slow for a large file.
    paths = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
    file = parquet.ParquetFile(
        pa.BufferReader(raw), read_dictionary=paths if len(raw) < limits.FREE_BYTES else None
    )
    batches, expanded = [], 0
    for batch in file.iter_batches():
        expanded += sum(map(_expanded_bytes, batch.columns))
        limits.check_expansion(expanded, len(raw), origin, _REMEDY)
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)


def _expanded_bytes(chunk: pa.Array) -> int:
    if pa.types.is_list(chunk.type) or pa.types.is_large_list(chunk.type):
        return _expanded_bytes(chunk.flatten())
    if not pa.types.is_dictionary(chunk.type):
        return int(chunk.nbytes)
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
