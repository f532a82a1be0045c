"""NetworkX graphs, known by their methods so that NetworkX need not be installed."""

from typing import Any

from kgjax.data.readers.cells import cell_text
from kgjax.data.readers.objects import rows_table
from kgjax.data.table import Table


def is_graph(source: object) -> bool:
    """Whether this is a NetworkX graph of any class."""
    return hasattr(source, "is_multigraph") and hasattr(source, "edges")


def graph_tables(graph: Any, origin: str) -> tuple[Table, Table]:
    """A table of the edges and one of the nodes, each with its data as further columns.

    An undirected edge holds both ways. A multigraph's key that is text is the edge's `relation`.
    """
    edges = []
    listed = graph.edges(data=True, keys=True) if graph.is_multigraph() else graph.edges(data=True)
    for head, tail, *key, data in listed:
        named = {"relation": key[0]} if key and isinstance(key[0], str) else {}
        ends = [(head, tail)] if graph.is_directed() else [(head, tail), (tail, head)]
        edges += [_with_ids(named | data, head=a, tail=b) for a, b in dict.fromkeys(ends)]
    nodes = [_with_ids(data, entity=node) for node, data in graph.nodes(data=True)]
    form = f"NetworkX {type(graph).__name__}"
    return rows_table(edges, origin, form), rows_table(nodes, f"the nodes of {origin}", form)


def _with_ids(data: dict[Any, Any], **ids: object) -> dict[Any, Any]:
    """The ids as text come first, and win over data of the same name. A node may be a tuple."""
    labels = {name: cell_text(node) for name, node in ids.items()}
    return labels | data | labels
