"""A file's bytes, and its bytes as UTF-8 text."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from kgjax.data import limits
from kgjax.data.names import COMPRESSIONS
from kgjax.errors import KgjaxError

_SHORTEST_ROW = len("a r b\n")


def read_bytes(path: Path) -> bytes:
    """The contents of a file, decompressed."""
    try:
        # A file large enough to be past the limit is counted before it can fill the memory.
        if path.stat().st_size > _SHORTEST_ROW * limits.MAX_TRIPLES:
            with path.open("rb") as file:
                for _ in _blocks(file):
                    pass
        raw = path.read_bytes()
        is_gzip = raw.startswith(b"\x1f\x8b")
        codec = "gzip" if is_gzip else COMPRESSIONS.get(path.suffix.lower())
        # Browsers unpack a download and leave it its `.gz`.
        if codec and (is_gzip or codec != "gzip"):
            unpacked = io.BytesIO()
            unpacked.writelines(_blocks(pa.input_stream(pa.py_buffer(raw), compression=codec)))
            raw = unpacked.getvalue()
    except FileNotFoundError:
        raise KgjaxError(f"There is no file {path}. Check the path.") from None
    except OSError as error:
        raise KgjaxError(
            f"Cannot read {path}: {error.strerror or error}. Is it a whole, readable file?"
        ) from None
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ")) or raw[257:263] in (
        b"ustar\0",
        b"ustar ",
    ):
        raise KgjaxError(f"{path} is an archive or a workbook. Unpack it, or save it as CSV.")
    return raw


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    """The stream in pieces, refused as soon as it has too many lines."""
    lines = 0
    while block := stream.read(1 << 22):
        lines += block.count(b"\n")
        limits.check_rows(lines)
        yield block


def to_utf8(raw: bytes, encoding: str, origin: str) -> bytes:
    """Text in `encoding` as UTF-8, without byte-order marks."""
    remedy = "Pass --encoding with its encoding (such as cp1252 or utf-16), or save it as UTF-8."
    try:
        is_plain = codecs.lookup(encoding).name == "utf-8" and raw.isascii()  # Spares two copies.
        text = raw if is_plain else raw.decode(encoding).encode()
    except LookupError:
        raise KgjaxError(f"Unknown --encoding {encoding!r}: try cp1252 or utf-16.") from None
    except UnicodeError as error:
        line = max(raw.count(end, 0, getattr(error, "start", 0)) for end in (b"\n", b"\r")) + 1
        raise KgjaxError(f"{origin}, line {line}: not {encoding.upper()} text. {remedy}") from None
    # UTF-16 can pass for UTF-8 with a NUL after each letter.
    if 3 * text.count(0, 0, 3000) > min(len(text), 3000):
        raise KgjaxError(f"{origin} is not {encoding.upper()} text. {remedy}")
    # Files joined end to end keep their marks.
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
