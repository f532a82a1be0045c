"""Reading triples by label from any source: a reader gives a table, and its schema the triples."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path

from kgjax.core.locations import local_path
from kgjax.data.dataset import NEGATIVES, SPLITS
from kgjax.data.labelled import LabelledTriples, joined
from kgjax.data.names import several_files
from kgjax.data.options import FILE_NAME, ReadOptions
from kgjax.data.readers.id_files import id_file_triples
from kgjax.data.readers.objects import is_networkx, networkx_tables
from kgjax.data.readers.rdf_terms import prefix_blank_nodes
from kgjax.data.readers.source import as_path, open_source
from kgjax.data.schema.columns import NoRelationError
from kgjax.data.schema.triples import expected_triples, table_triples
from kgjax.data.schema.wide import expected_wide, wide_triples
from kgjax.errors import KgjaxError


def read_splits(files: Mapping[str, object], options: ReadOptions) -> dict[str, LabelledTriples]:
    """The splits and the false triples among `files`, unless it is ambiguous how to read them."""
    splits = {
        name: read_triples(files[name], options, name if len(files) > 1 else "the triples")
        for name in SPLITS + NEGATIVES
        if name in files
    }
    # A held-out file is a thin sample of the graph, so its first row may well stand alone.
    for message in (splits["train"].likely_header, *(x.ambiguity for x in splits.values())):
        if message:
            raise KgjaxError(message)
    _refuse_mixed_orders(splits)
    return splits


def _refuse_mixed_orders(files: Mapping[str, LabelledTriples]) -> None:
    """A file with no header may have its columns in the unusual order of the file beside it."""
    assumed = [name for name, triples in files.items() if triples.is_order_assumed]
    reordered = [name for name, triples in files.items() if triples.is_reordered]
    if assumed and reordered:
        raise KgjaxError(
            f"The header of {reordered[0]} is not in the order head, relation, tail, and "
            f"{assumed[0]} has no header. Give it one, or pass --columns with positions."
        )


def read_triples(
    source: object, options: ReadOptions, origin: str = "the triples"
) -> LabelledTriples:
    """The triples of one or several files, or of a Python object; there may be none."""
    if files := several_files(source):
        paths = [local_path(file) for file in files]
        folder = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
        each = [_one_of_several(path, folder, options) for path in paths]
        _refuse_mixed_orders(dict(zip(map(str, paths), each, strict=True)))
        return joined(each)
    if (path := as_path(source)) and (triples := id_file_triples(path, options)) is not None:
        return triples
    if is_networkx(source):
        edges, nodes = networkx_tables(source, origin)
        triples = table_triples(edges, options)
        if len(nodes.columns) > 1:
            triples.entity_tables.append(nodes)
        return triples
    expected = expected_wide(options.unpivot) if options.unpivot else expected_triples(options)
    content = open_source(source, expected, options, origin)
    if isinstance(content, LabelledTriples):
        return content
    return wide_triples(content, options) if options.unpivot else table_triples(content, options)


def _one_of_several(path: Path, folder: str, options: ReadOptions) -> LabelledTriples:
    """The triples of one file of several. An edge list's relation is the file's name."""
    if not path.exists():  # A pattern that matches nothing must not be expanded again.
        raise KgjaxError(f"There is no file {str(path)[:300]!r}. Check the path.")
    try:
        triples = read_triples(path, options)
    except NoRelationError as error:
        if not error.has_two_columns:
            hint = f"--edge_relation={FILE_NAME} names each file's relation after the file."
            raise KgjaxError(f"{error} {hint}") from None
        triples = read_triples(path, copy.replace(options, edge_relation=FILE_NAME))
    prefix_blank_nodes(triples, f"_:{Path(os.path.relpath(path, folder)).as_posix()}#")
    return triples
