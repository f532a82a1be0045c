"""Telling by its contents whether kgjax wrote a file. It replaces or deletes no other.

Formats with room for metadata carry `MARK`. The others, and the files that release 0.1.0 left in a
workdir, are known by their layout.
"""

import json
import os
import re
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import safetensors

from kgjax.errors import KgjaxError

MARK = "Written by kgjax"
RUN_RECORD, ABLATION_RECORD = "run.json", "ablation.json"
FLAGFILE_USAGE = "python -m experiments.train --flagfile=THIS_FILE --workdir=FOLDER"
EVENTS_SUFFIX = ".kgjax"

_MARK = MARK.encode()
_HEAD_BYTES = 2**14
_HISTORY_ROW = re.compile(rb'\{"seed": \d+, "epoch": \d+, "step": \d+, "loss": ')


def is_own(path: Path) -> bool:
    """Whether `path` is a file that kgjax wrote. It writes no links."""
    if path.is_symlink() or not path.is_file():
        return False
    if path.name.startswith("events.out.tfevents."):
        recognise: Callable[[Path], bool] = _is_events
    else:
        recognise = _BY_NAME.get(path.name) or _BY_SUFFIX.get(path.suffix.lower(), _is_archive)
    try:
        return recognise(path)
    except OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile:
        return False


def other_work(path: Path) -> KgjaxError:
    """The refusal of a file that kgjax did not write."""
    return KgjaxError(
        f"{path} holds other work. kgjax replaces only what it recognises as its own, even with "
        "overwrite. Move that file away, or write somewhere else."
    )


def require_own(paths: Iterable[Path]) -> None:
    """Refuses any of `paths` that exists and that kgjax did not write."""
    for path in paths:
        if os.path.lexists(path) and not is_own(path):
            raise other_work(path)


def require_free(path: Path, overwrite: bool) -> None:
    """Refuses an output that exists, unless it is kgjax's own and `overwrite` is set."""
    require_own([path])
    if os.path.exists(path) and not overwrite:
        raise KgjaxError(f"{path} exists: choose another name, or set overwrite to replace it.")


def refuse_inputs(replaced: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuses to replace or delete a file that the same call reads."""
    read = list(filter(os.path.exists, inputs))
    for path in filter(os.path.exists, replaced):
        if any(map(path.samefile, read)):
            raise KgjaxError(
                f"{path} is an input, and would be replaced: read a copy of it from another "
                "folder, or write somewhere else."
            )


def parquet_mark(columns: Iterable[str], rows: int) -> dict[bytes, bytes]:
    """An export's metadata. Arrow carries it into edited copies, so it gives the table's shape."""
    return {b"kgjax": f"{MARK}: {rows} rows of {', '.join(columns)}".encode()}


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _is_recorded(folder: Path) -> bool:
    return is_own(folder / RUN_RECORD) or is_own(folder / ABLATION_RECORD)


def _has_run(folder: Path) -> bool:
    """Whether the folder vouches for a file with too little in it to speak for itself."""
    return _is_recorded(folder) or is_own(folder / "model.safetensors")


def _is_archive(path: Path) -> bool:
    if re.search(rb'"kgjax":"(model|checkpoint|network)"', _head(path)):
        return True
    try:
        with safetensors.safe_open(path, "numpy"):
            return False
    except safetensors.SafetensorError:
        # Damage may leave nothing to know it by, except the record of the run that wrote it.
        return path.suffix == ".safetensors" and _is_recorded(path.parent)


def _is_record(path: Path) -> bool:
    return {"entities", "train", "entity_names"} <= set(_json(path)["data"])


def _is_metrics(path: Path) -> bool:
    if not (metrics := _json(path)):
        return _has_run(path.parent)
    splits = [metrics[name] for name in metrics if name not in ("seeds", "ensemble")]
    return bool(splits) and all({"filtered", "unseen_triples"} <= set(x) for x in splits)


def _is_history(path: Path) -> bool:
    head, start = _head(path), b'{"seed": '
    is_cut_short = b"\n" not in head and start.startswith(head[: len(start)])
    return bool(_HISTORY_ROW.match(head)) or (is_cut_short and _has_run(path.parent))


def _is_flagfile(path: Path) -> bool:
    """One that lies beside no other trace of training is a user's copy."""
    traces = (RUN_RECORD, ABLATION_RECORD, "history.jsonl", "results.csv")
    return FLAGFILE_USAGE.encode() in _head(path) and any(is_own(path.parent / x) for x in traces)


def _is_events(path: Path) -> bool:
    has_tags = all(tag in _head(path) for tag in (b"\x05epoch", b"\x04loss", b"\x07seconds"))
    return path.name.endswith(EVENTS_SUFFIX) or (has_tags and _is_recorded(path.parents[2]))


def _is_marked(path: Path) -> bool:
    return _MARK in _head(path)


def _is_ablation_plot(path: Path) -> bool:
    page = path.with_name("results.md")
    is_of_first_release = is_own(page) and _MARK not in page.read_bytes()
    return _is_marked(path) or (is_of_first_release and b"Matplotlib" in _head(path))


def _is_report(path: Path) -> bool:
    head = _head(path)
    return _MARK in head or (b"default-src 'none'" in head and b"color: #1c2330;" in head)


def _is_npz(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return archive.comment == _MARK


def _is_parquet(path: Path) -> bool:
    import pyarrow as pa
    from pyarrow import parquet

    schema = parquet.read_schema(path)
    if schema.metadata:
        rows = parquet.read_metadata(path).num_rows
        return bool(schema.metadata == parquet_mark(schema.names, rows))
    is_export = schema.names[:4] == ["kind", "label", "name", "vector"]
    return is_export and pa.types.is_large_list(schema.types[3])


_BY_NAME: dict[str, Callable[[Path], bool]] = {
    RUN_RECORD: _is_record,
    ABLATION_RECORD: _is_record,
    "metrics.json": _is_metrics,
    "history.jsonl": _is_history,
    "results.csv": lambda path: b",status,best,seeds,valid_mrr,split," in _head(path),
    "results.md": lambda path: path.read_bytes().rstrip().endswith(b"arms' MRR](results.png)"),
    "results.png": _is_ablation_plot,
}
_BY_SUFFIX: dict[str, Callable[[Path], bool]] = {
    ".flags": _is_flagfile,
    ".json": lambda path: {"recipe", "hardware", "jax"} <= _json(path).keys(),
    ".html": _is_report,
    ".htm": _is_report,
    ".svg": _is_marked,
    ".png": _is_marked,
    ".npz": _is_npz,
    ".parquet": _is_parquet,
}
