"""Files that are written whole or not at all, and archives of arrays that notice damage."""

import contextlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from flax import traverse_util

from kgjax.core import ownership
from kgjax.errors import KgjaxError

FORMAT = 2
PARTIAL_PREFIX = ".kgjax-partial-"
_DOCUMENT = "document"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which becomes `path` once it is written and safely on disk.

    A file that kgjax did not write is refused, even if it appears in the meantime.
    """
    try:
        with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path.parent) as folder:
            temporary = Path(folder, path.name)
            temporary.touch()
            mode = temporary.stat().st_mode
            yield temporary
            temporary.chmod(mode)  # safetensors makes its files private, whatever the umask.
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            ownership.require_own([path])
            temporary.replace(path)
    except (OSError, safetensors.SafetensorError) as error:
        reason = getattr(error, "strerror", None) or error
        raise KgjaxError(f"Cannot write {path}: {reason}. What it held is unchanged.") from error


def write_text(path: Path, text: str) -> None:
    """Replaces a text file atomically."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    checksum = 0
    for name, x in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {x.dtype} {x.shape}".encode(), checksum)
        checksum = zlib.crc32(x.reshape(-1).view(np.uint8).data, checksum)
    return str(checksum)


def write_archive(path: Path, kind: str, arrays: dict[str, Any], document: Any) -> None:
    """Writes nested arrays and a JSON document as one safetensors file."""
    flat = traverse_util.flatten_dict(arrays, sep="/")
    flat = {name: np.asarray(x, order="C") for name, x in flat.items()}
    flat[_DOCUMENT] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    metadata = {"kgjax": kind, "format": str(FORMAT), "crc32": _checksum(flat)}
    with replacing(path) as temporary:
        safetensors.numpy.save_file(flat, temporary, metadata)


def is_sound(path: Path) -> bool:
    """Whether a model or a checkpoint can be read."""
    try:
        read_archive(path, "model" if path.stem == "model" else "checkpoint")
    except KgjaxError:
        return False
    return True


def _damaged(path: Path, symptom: object) -> KgjaxError:
    remedy = "Restore it from a copy, or delete it and train again."
    if ownership.is_own(path):
        remedy += " Training with --overwrite (overwrite=True) also starts afresh."
    return KgjaxError(f"{path} is damaged ({symptom}). {remedy}")


def read_archive(path: Path, kind: str) -> tuple[dict[str, Any], Any]:
    """The arrays and the document of `write_archive`. Empty groups are gone."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            version = metadata.get("format", "")
            if metadata.get("kgjax") != kind or not version.isdecimal() or int(version) < 1:
                raise KgjaxError(f"{path} is not a kgjax {kind}.")
            if int(version) > FORMAT:
                raise KgjaxError(
                    f"{path} has format {version}, and this kgjax reads up to {FORMAT}: "
                    "upgrade kgjax."
                )
            flat = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise _damaged(path, error) from error
    except OSError as error:
        raise KgjaxError(f"Cannot read {path}: {error}.") from error
    if _checksum(flat) != metadata.get("crc32"):
        raise _damaged(path, "its checksum does not match")
    document = json.loads(flat.pop(_DOCUMENT).tobytes())
    return traverse_util.unflatten_dict(flat, sep="/"), document
