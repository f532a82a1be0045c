"""Names of data sets. Nothing heavy is imported here, so help texts can use it."""

import csv
import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from kgjax.core.locations import absolute

_BUILT_IN = ("world", "fb15k-237", "fb15k", "wn18", "wn18rr", "umls", "nations", "codex-s")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def builtin_names() -> tuple[str, ...]:
    """The data sets that `load_dataset` knows by name."""
    return _BUILT_IN


def builtin_name(source: object) -> str | None:
    """The built-in data set that `source` names, in any letter case; a `Path` never names one."""
    if isinstance(source, str):
        for name in _BUILT_IN:
            if source.lower().replace("-", "").replace("_", "") == name.replace("-", ""):
                return name
    return None


def stem_and_extension(path: Path) -> tuple[str, str]:
    """`Train.TSV.gz` gives ("Train", ".tsv")."""
    if path.suffix.lower() in COMPRESSIONS:
        path = path.with_suffix("")
    return path.stem, path.suffix.lower()


def several_files(source: object) -> list[str]:
    """The files in a list of paths, in "a.csv,b.csv" or in "edges/*.csv"; else nothing.

    A path that exists is never taken for a list or a pattern.
    """
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source)
        if os.path.exists(os.path.expanduser(text)) or not re.search(r"[,*?\[]", text):
            return []
        source = [item.strip() for item in next(csv.reader([text.replace("\n", " ")])) if item]
    if not isinstance(source, list | tuple) or not all(
        isinstance(item, str | os.PathLike) for item in source
    ):
        return []
    files = []
    for path in map(os.path.expanduser, source):
        found = [] if os.path.exists(path) else glob.glob(path, recursive=True)
        files += sorted(filter(os.path.isfile, found)) or [path]
    return list(dict.fromkeys(files))


def portable(source: object) -> str | list[str] | None:
    """The absolute path of a file or a folder, or a list of them; None for any other source.

    A pattern's files are listed, so that a file added later does not change what it means.
    """
    if files := several_files(source):
        # An empty item keeps one file a list, in which an edge list names its relation.
        return [*map(absolute, files), ""]
    return absolute(source) if isinstance(source, str | os.PathLike) else None


def dataset_name(source: object) -> str:
    """A short name for anything `load_dataset` takes, found without reading it."""
    if name := builtin_name(source):
        return name
    if isinstance(source, Mapping):
        return dataset_name(source.get("train"))
    if files := several_files(source):
        return Path(os.path.abspath(files[0])).parent.name or "triples"
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.abspath(os.path.expanduser(source)))
        return (path.name if os.path.isdir(path) else stem_and_extension(path)[0]) or "triples"
    return "triples"
