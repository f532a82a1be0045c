"""One source of triples, whatever its form."""

import dataclasses
import os
import re
from pathlib import Path

from kgjax.data.delimited import delimited_table
from kgjax.data.files import read_bytes, to_utf8
from kgjax.data.labelled import LabelledTriples
from kgjax.data.layout import Expected
from kgjax.data.names import stem_and_extension
from kgjax.data.objects import parquet_table, python_table
from kgjax.data.openke import is_openke, openke_triples
from kgjax.data.table import Table
from kgjax.data.tabular import expected_triples, table_triples
from kgjax.errors import KgjaxError
from kgjax.paths import local_path

_TURTLE = (".ttl", ".turtle", ".n3")
_N_TRIPLES = (".nt", ".ntriples")
# RDF under another extension: after any comments, a directive or a whole statement.
_RDF_START = re.compile(
    rb"(?:\s|#[^\r\n]*+)*+(?:@prefix\s+\S*:\s*<|@base\s+<|(?i:prefix)\s+\S*:\s*<\S+>"
    rb'|(?:<[^<>\s]+>|_:\S+)[ \t]+<[^<>\s]+>[ \t]+[<"_][^\r\n]*[>"\s][ \t]*\.[ \t]*(?:[\r\n#]|\Z))'
)
_OTHER_FORMATS = (".json", ".jsonl", ".jsonld", ".xml", ".rdf", ".owl", ".graphml", ".gexf")


@dataclasses.dataclass(frozen=True)
class Contents:
    """A file that is already in memory, such as a member of an archive."""

    origin: str
    raw: bytes


def as_path(source: object) -> Path | None:
    """The path that `source` is, if it is one."""
    return local_path(source) if isinstance(source, str | os.PathLike) else None


def read_triples(
    source: object, wanted: list[str] | None, encoding: str, origin: str = "the triples"
) -> LabelledTriples:
    """The triples of a file or a Python object; there may be none."""
    path = as_path(source)
    if path and is_openke(path) and not wanted:
        return openke_triples(path, encoding)
    content = _open(source, encoding, origin)
    if isinstance(content, Contents):
        extension = stem_and_extension(Path(content.origin))[1]
        if extension in _TURTLE + _N_TRIPLES or _RDF_START.match(content.raw[:100_000]):
            from kgjax.data.rdf import rdf_triples

            return rdf_triples(content.raw, content.origin, extension not in _N_TRIPLES)
        content = delimited_table(content.raw, content.origin, expected_triples(wanted))
    return table_triples(content, wanted)


def read_table(source: object, expected: Expected, encoding: str, origin: str) -> Table:
    """The table in a file or a Python object."""
    content = _open(source, encoding, origin)
    if isinstance(content, Contents):
        return delimited_table(content.raw, content.origin, expected)
    return content


def _open(source: object, encoding: str, origin: str) -> Table | Contents:
    """A table, or UTF-8 text that is yet to be parsed."""
    if path := as_path(source):
        source = Contents(str(path), read_bytes(path))
    if not isinstance(source, Contents):
        return python_table(source, origin)
    extension = stem_and_extension(Path(source.origin))[1]
    if extension == ".parquet" or (source.raw[:4] == source.raw[-4:] == b"PAR1"):
        return parquet_table(source.raw, source.origin)
    text = to_utf8(source.raw, encoding, source.origin)
    start = text[:1000].lstrip().lower()
    if start.startswith((b"<?xml", b"<!doctype", b"<html", b'{"', b'[{"', b'[["')) or (
        extension in _OTHER_FORMATS and start.startswith((b"{", b"[", b"<rdf", b"<graphml"))
    ):
        raise KgjaxError(
            f"{source.origin} is JSON, XML or HTML. Convert it to CSV, Parquet or Turtle."
        )
    if start.startswith(b"version https://git-lfs"):
        raise KgjaxError(f"{source.origin} is a Git LFS pointer. Fetch it with `git lfs pull`.")
    return Contents(source.origin, text)
