"""One source of triples or of another table, whatever its form."""

import copy
import dataclasses
import os
from pathlib import Path

import pyarrow.compute as pc

from kgjax.core.locations import local_path
from kgjax.data.labelled import LabelledTriples, joined
from kgjax.data.names import several_files, stem_and_extension
from kgjax.data.readers import formats
from kgjax.data.readers.delimited import delimited_table
from kgjax.data.readers.files import read_bytes, to_utf8
from kgjax.data.readers.graphs import graph_tables, is_graph
from kgjax.data.readers.id_files import id_file_triples
from kgjax.data.readers.json_rows import json_table
from kgjax.data.readers.layout import ExpectedTable
from kgjax.data.readers.objects import python_table
from kgjax.data.reading import FILE_NAME, Reading
from kgjax.data.schema.columns import NoRelationError
from kgjax.data.schema.triples import expected_triples, table_triples
from kgjax.data.schema.wide import expected_wide, wide_triples
from kgjax.data.table import Table
from kgjax.errors import KgjaxError

_SHEETS_OF_TRIPLES = ("triples", "facts", "edges", "relationships", "links", "train")


@dataclasses.dataclass(frozen=True)
class FileBytes:
    """A file that is already in memory, such as a member of an archive."""

    origin: str
    raw: bytes


def as_path(source: object) -> Path | None:
    """The path that `source` is, if it is one."""
    return local_path(source) if isinstance(source, str | os.PathLike) else None


def read_triples(source: object, reading: Reading, origin: str = "the triples") -> LabelledTriples:
    """The triples of one or several files, or of a Python object; there may be none."""
    if files := several_files(source):
        paths = [local_path(file) for file in files]
        folder = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
        return joined([_one_of_several(path, folder, reading) for path in paths])
    if (path := as_path(source)) and (numbered := id_file_triples(path, reading)) is not None:
        return numbered
    if is_graph(source):
        edges, nodes = graph_tables(source, origin)
        triples = table_triples(edges, reading)
        triples.entity_tables += [nodes] if len(nodes.columns) > 1 else []
        return triples
    expected = expected_wide(reading.unpivot) if reading.unpivot else expected_triples(reading)
    content = _open(source, expected, reading, origin, _SHEETS_OF_TRIPLES)
    if isinstance(content, LabelledTriples):
        return content
    return wide_triples(content, reading) if reading.unpivot else table_triples(content, reading)


def read_table(
    source: object, expected: ExpectedTable, reading: Reading, origin: str, sheets: tuple[str, ...]
) -> Table:
    """The table in a file or a Python object. Of a workbook, one of `sheets` is preferred."""
    content = _open(source, expected, reading, origin, sheets)
    if isinstance(content, LabelledTriples):
        raise KgjaxError(
            f"{source} is RDF, and {origin} must be a table. List the file "
            "with the triples instead: --dataset=FIRST,SECOND."
        )
    return content


def _one_of_several(path: Path, folder: str, reading: Reading) -> LabelledTriples:
    """An edge list among several files holds the relation that it is named after."""
    if not path.exists():  # A pattern that matches nothing must not be expanded again.
        raise KgjaxError(f"There is no file {str(path)[:300]!r}. Check the path.")
    try:
        part = read_triples(path, reading)
    except NoRelationError as error:
        if not error.is_certain:
            hint = f"--edge_relation={FILE_NAME} names each file's relation after the file."
            raise KgjaxError(f"{error} {hint}") from None
        part = read_triples(path, copy.replace(reading, edge_relation=FILE_NAME))
    _own_blank_nodes(part, f"_:{Path(os.path.relpath(path, folder)).as_posix()}#")
    return part


def _own_blank_nodes(part: LabelledTriples, prefix: str) -> None:
    """RDF's `_:b0` is a different node in each file."""

    def own(labels: object) -> object:
        return pc.replace_substring_regex(labels, "^_:", prefix.replace("\\", "\\\\"))

    if any(pc.any(pc.starts_with(x, "_:")).as_py() for x in (part.heads, part.tails)):
        part.heads, part.tails = own(part.heads), own(part.tails)
        part.attributes = [x.set_column(0, "entity", own(x["entity"])) for x in part.attributes]
        for texts in (part.names, part.descriptions):
            blank = [label for label in texts if label.startswith("_:")]
            texts.update({prefix + label[2:]: texts.pop(label) for label in blank})


def _open(
    source: object, expected: ExpectedTable, reading: Reading, origin: str, sheets: tuple[str, ...]
) -> Table | LabelledTriples:
    """A table, or the triples of RDF."""
    if path := as_path(source):
        source = FileBytes(str(path), read_bytes(path))
    if not isinstance(source, FileBytes):
        return python_table(source, origin).headed(reading.header)
    origin, extension = source.origin, stem_and_extension(Path(source.origin))[1]
    match formats.binary_format(source.raw, extension, origin):
        case "Parquet":
            from kgjax.data.readers.parquet import parquet_table

            return parquet_table(source.raw, origin)
        case "Excel":
            from kgjax.data.readers.workbook import sheet_as_csv

            text, sheet, notes = sheet_as_csv(source.raw, origin, sheets)
            table = delimited_table(text, origin, expected, copy.replace(reading, separator=","))
            table.form, table.notes = f"Excel sheet {sheet!r}", notes + table.notes
            return table
    text = to_utf8(source.raw, reading.encoding, origin)
    match formats.text_format(text, extension, origin):
        case None:
            if extension == ".sif" and not (reading.columns or reading.separator):
                formats.check_sif(text, origin)
            return delimited_table(text, origin, expected, reading)
        case "JSON":
            return json_table(text, origin, reading.skip_bad_rows).headed(reading.header)
        case syntax:
            from kgjax.data.readers.rdf import rdf_triples

            return rdf_triples(text, origin, syntax, reading.skip_bad_rows)
