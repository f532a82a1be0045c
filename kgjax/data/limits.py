"""The largest inputs accepted."""

import dataclasses
import re

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.errors import KgjaxError

MAX_LABEL_LENGTH = 10_000
MAX_ENTITIES = 100_000_000
MAX_RELATIONS = 1_000_000
MAX_TRIPLES = 500_000_000
MAX_COLUMNS = 20_000
# JSON and XML may be all on one line.
MAX_LINE_BYTES = 256 << 20
# A row of a text table, or one term of RDF.
MAX_ROW_BYTES = 16 << 20
MAX_DEPTH = 1_000
# Compressed data may expand this many times, once it has given `FREE_BYTES`.
MAX_EXPANSION = 200
FREE_BYTES = 16 << 20

LONG_LABEL = f"a label is longer than the limit of {MAX_LABEL_LENGTH:,} characters"


def check_count(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        raise KgjaxError(f"The data has more than {limit:,} {what}, the limit. Use a part of it.")


def check_rows(count: int) -> None:
    """Refuse a source by its number of rows or lines, before it is parsed."""
    check_count(count, MAX_TRIPLES, "rows")


def check_expansion(expanded: int, stored: int, origin: str, remedy: str) -> None:
    """Refuse `stored` bytes that would become `expanded` bytes in memory."""
    if expanded >= FREE_BYTES and expanded > MAX_EXPANSION * stored:
        raise KgjaxError(
            f"{origin} expands to more than {MAX_EXPANSION} times its size, the limit. {remedy}"
        )


@dataclasses.dataclass
class ExpansionMeter:
    """A check of each `stretch` of a stream alone, so that an ordinary start excuses nothing."""

    origin: str
    remedy: str
    stretch: float
    # The totals where the stretch began.
    start: tuple[int, int] = (0, 0)

    def check(self, expanded: int, stored: int) -> None:
        """Take the bytes given and read so far."""
        is_whole = expanded - self.start[0] >= self.stretch
        if is_whole or not any(self.start):
            check_expansion(
                expanded - self.start[0], stored - self.start[1], self.origin, self.remedy
            )
        if is_whole:
            self.start = expanded, stored


def check_columns(count: int, origin: str) -> None:
    """Refuse a table by its width."""
    if count > MAX_COLUMNS:
        raise KgjaxError(
            f"{origin} has more than {MAX_COLUMNS:,} columns, the limit. Put each triple "
            "on a line of its own."
        )


def check_depth(text: bytes, tokens: bytes, origin: str, first_line: int = 1) -> int:
    """Refuse deep nesting, which would overflow a parser's stack. Returns the levels left open.

    `tokens` is a pattern for the groups `open` and `close`, and for all that may quote them.
    """
    depth = 0
    for token in re.finditer(tokens, text, re.DOTALL):
        if token.lastgroup:
            depth = depth + 1 if token.lastgroup == "open" else max(depth - 1, 0)
            if depth > MAX_DEPTH:
                line = first_line + text.count(b"\n", 0, token.start())
                raise KgjaxError(
                    f"{origin}, line {line}: the data is nested more than {MAX_DEPTH:,} levels "
                    "deep, the limit. Give the inner parts ids, and state them apart."
                )
    return depth


def too_long(place: str, what: str, limit: int) -> KgjaxError:
    """The refusal of `what`, such as "a line", for having more than `limit` bytes."""
    return KgjaxError(
        f"{place}: {what} is longer than the limit of {limit >> 20} MiB. Shorten it, or divide it."
    )


def long_labels(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whether each label is past the limit."""
    is_long = pc.greater(pc.binary_length(labels), MAX_LABEL_LENGTH)
    if pc.any(is_long).as_py():  # Characters are slower to count than bytes.
        return pc.greater(pc.utf8_length(labels), MAX_LABEL_LENGTH)
    return is_long
