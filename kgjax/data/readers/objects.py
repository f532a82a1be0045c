"""Tables from Python objects: Arrow tables, DataFrames, arrays, lists and NetworkX graphs."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kgjax.data import limits
from kgjax.data.readers.cells import cell_text, column_text
from kgjax.data.table import Table, is_numbered
from kgjax.errors import KgjaxError


def arrow_table(table: pa.Table, origin: str, form: str) -> Table:
    """An Arrow table as text."""
    columns = [
        _pandas_column(origin, table.select([at])) if _is_pandas_type(field) else table[at]
        for at, field in enumerate(table.schema)
    ]
    return _table(origin, form, table.column_names, columns)


def _is_pandas_type(field: pa.Field) -> bool:
    """Whether only pandas can interpret a column, as for periods, which are stored as numbers."""
    unregistered = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", unregistered)).startswith("pandas.")


def _pandas_column(origin: str, column: pa.Table) -> Any:
    from pyarrow import parquet

    try:
        import pandas
    except ImportError:
        raise KgjaxError(
            f"{origin}: column {column.column_names[0]!r} has a type of pandas' own. Install "
            "pandas (pip install pandas), or save the column as text."
        ) from None
    parquet.write_table(column.replace_schema_metadata(), stored := io.BytesIO())
    return pandas.read_parquet(stored).iloc[:, 0]


def python_table(source: Any, origin: str) -> Table:
    """The table in a DataFrame, an Arrow table, an array, or rows that are sequences or dicts."""
    form = type(source).__name__
    if shape := getattr(source, "shape", None):
        limits.check_rows(shape[0])
    if isinstance(source, pa.Table):
        return arrow_table(source, origin, form)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        columns = [source.iloc[:, i] for i in range(source.shape[1])]
        return _table(origin, form, list(source.columns), columns)
    if hasattr(source, "to_arrow"):
        return python_table(source.to_arrow(), origin)
    if hasattr(source, "__array__"):
        array = np.asarray(source)
        if array.ndim == 2:
            return _table(origin, form, [], list(array.T))
        if array.dtype.names:
            names = list(array.dtype.names)
            return _table(origin, form, names, [array[name] for name in names])
        source = array.tolist()
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        raise KgjaxError(
            f"Cannot read {origin} from a {form}. Pass a built-in name, a path, a DataFrame, an "
            "array, a NetworkX graph or a list of (head, relation, tail)."
        )
    return rows_table(list(source), origin, form)


def is_networkx(source: object) -> bool:
    """Whether this is a NetworkX graph, told by its methods so that NetworkX is not needed."""
    return hasattr(source, "is_multigraph") and hasattr(source, "edges")


def networkx_tables(graph: Any, origin: str) -> tuple[Table, Table]:
    """A table of the edges and one of the nodes, each with its data as further columns.

    An undirected edge holds both ways. A multigraph's key that is text is the edge's `relation`.
    """
    edges = []
    listed = graph.edges(data=True, keys=True) if graph.is_multigraph() else graph.edges(data=True)
    for head, tail, *key, data in listed:
        named = {"relation": key[0]} if key and isinstance(key[0], str) else {}
        pairs = [(head, tail)] if graph.is_directed() else [(head, tail), (tail, head)]
        edges += [_with_ids(named | data, head=a, tail=b) for a, b in dict.fromkeys(pairs)]
    nodes = [_with_ids(data, entity=node) for node, data in graph.nodes(data=True)]
    form = f"NetworkX {type(graph).__name__}"
    return rows_table(edges, origin, form), rows_table(nodes, f"the nodes of {origin}", form)


def _with_ids(data: dict[Any, Any], **ids: object) -> dict[Any, Any]:
    """`data` after the ids as text, which win over data of the same name. A node may be a tuple."""
    labels = {name: cell_text(node) for name, node in ids.items()}
    return labels | data | labels


def rows_table(rows: list[Any], origin: str, form: str) -> Table:
    """The table in rows that are all sequences or all dicts."""
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        limits.check_columns(len(names), origin)
        remedy = "Give every row the same fields."
        limits.check_expansion(8 * len(names) * len(rows), 8 * sum(map(len, rows)), origin, remedy)
        return _table(origin, form, names, [[row.get(name) for row in rows] for name in names])
    for number, row in enumerate(rows, 1):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) != len(rows[0]):
            raise KgjaxError(
                f"{origin}, row {number}: found {repr(row)[:80]}. Make every row a tuple of the "
                "same length, such as (head, relation, tail)."
            )
    width = len(rows[0]) if rows else 0
    limits.check_columns(width, origin)
    return _table(origin, form, [], [[row[i] for row in rows] for i in range(width)])


def _table(origin: str, form: str, names: Sequence[object], values: list[Any]) -> Table:
    header = [] if is_numbered(list(map(str, names))) else [str(name).strip() for name in names]
    try:
        read = [column_text(column) for column in values]
    except UnicodeError:
        raise KgjaxError(f"{origin} holds values that are not Unicode text. Decode them.") from None
    columns = [text for text, _ in read]
    nested = {at: row for at, (_, row) in enumerate(read) if row is not None}
    positions = np.arange(len(columns[0]) if columns else 0)
    return Table(
        origin, form, header, columns, positions, lambda row: f"row {row + 1}", nested=nested
    )
