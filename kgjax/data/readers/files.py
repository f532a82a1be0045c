"""A file's bytes, and its bytes as UTF-8 text."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from kgjax.data import limits
from kgjax.data.names import COMPRESSIONS
from kgjax.errors import KgjaxError

_SHORTEST_ROW = len("a r b\n")
_BLOCK_BYTES = 1 << 22


def read_bytes(path: Path) -> bytes:
    """The contents of a file, decompressed. It is refused as soon as it passes a limit."""
    try:
        # A file large enough to have too many lines is checked before it can fill the memory.
        if path.stat().st_size > _SHORTEST_ROW * limits.MAX_TRIPLES:
            for _ in _checked_lines(_blocks(path), path):
                pass
        contents = io.BytesIO()
        contents.writelines(_checked_lines(_blocks(path), path))
        return contents.getvalue()
    except FileNotFoundError:
        raise KgjaxError(f"There is no file {path}. Check the path.") from None
    except OSError as error:
        raise KgjaxError(
            f"Cannot read {path}: {error.strerror or error}. Is it a whole, readable file?"
        ) from None


class _Counted(io.BufferedReader):
    """A file that counts the bytes taken from it, which a pipe cannot tell."""

    taken = 0

    def read(self, size: int | None = -1, /) -> bytes:  # type: ignore[explicit-override]
        block = super().read(size)
        self.taken += len(block)
        return block


def _blocks(path: Path) -> Iterator[bytes]:
    with _Counted(io.FileIO(path)) as file:
        is_gzip = file.peek(2).startswith(b"\x1f\x8b")
        codec = "gzip" if is_gzip else COMPRESSIONS.get(path.suffix.lower())
        # Browsers unpack a download and leave it its `.gz`.
        is_packed = codec and (is_gzip or codec != "gzip")
        stream = pa.CompressedInputStream(file, codec) if is_packed else file
        remedy = "If it is not one row repeated, unpack it first."
        meter, expanded = limits.ExpansionMeter(str(path), remedy, limits.FREE_BYTES), 0
        while block := stream.read(_BLOCK_BYTES):
            meter.check(expanded := expanded + len(block), file.taken)
            yield block


def _checked_lines(blocks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    lines = unended = 0
    for block in blocks:
        last_end = max(block.rfind(b"\n"), block.rfind(b"\r"))
        unended = unended + len(block) if last_end < 0 else len(block) - last_end - 1
        if unended > limits.MAX_LINE_BYTES:
            raise limits.too_long(f"{path}, line {lines + 1}", "the line", limits.MAX_LINE_BYTES)
        lines += block.count(b"\n") or block.count(b"\r")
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
