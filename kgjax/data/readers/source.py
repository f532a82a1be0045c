"""Opening a file or a Python object with the reader for its format."""

import copy
import dataclasses
import os
from pathlib import Path

from kgjax.core.locations import local_path
from kgjax.data.labelled import LabelledTriples
from kgjax.data.names import stem_and_extension
from kgjax.data.options import ReadOptions
from kgjax.data.readers import formats
from kgjax.data.readers.delimited import delimited_table
from kgjax.data.readers.files import read_bytes, to_utf8
from kgjax.data.readers.json_rows import json_table
from kgjax.data.readers.layout import ExpectedTable
from kgjax.data.readers.objects import python_table
from kgjax.data.table import Table


@dataclasses.dataclass(frozen=True)
class FileBytes:
    """A file that is already in memory, such as a member of an archive."""

    origin: str
    raw: bytes


def as_path(source: object) -> Path | None:
    """The path that `source` is, if it is one."""
    return local_path(source) if isinstance(source, str | os.PathLike) else None


def open_source(
    source: object, expected: ExpectedTable, options: ReadOptions, origin: str
) -> Table | LabelledTriples:
    """A table, or the triples of RDF. Messages call a source that has no path `origin`."""
    if path := as_path(source):
        source = FileBytes(str(path), read_bytes(path))
    if not isinstance(source, FileBytes):
        return python_table(source, origin).headed(options.header)
    origin, extension = source.origin, stem_and_extension(Path(source.origin))[1]
    match formats.binary_format(source.raw, extension, origin):
        case "Parquet":
            from kgjax.data.readers.parquet import parquet_table

            return parquet_table(source.raw, origin)
        case "Excel":
            from kgjax.data.readers.workbook import sheet_as_csv

            text, sheet, notes = sheet_as_csv(source.raw, origin, expected.sheets)
            table = delimited_table(text, origin, expected, copy.replace(options, separator=","))
            table.form, table.notes = f"Excel sheet {sheet!r}", notes + table.notes
            return table
    text = to_utf8(source.raw, options.encoding, origin)
    match formats.text_format(text, extension, origin):
        case None:
            if extension == ".sif" and not (options.columns or options.separator):
                formats.check_sif(text, origin)
            return delimited_table(text, origin, expected, options)
        case "JSON":
            return json_table(text, origin, options.skip_bad_rows).headed(options.header)
        case syntax:
            from kgjax.data.readers.rdf import rdf_triples

            return rdf_triples(text, origin, syntax, options.skip_bad_rows)
