"""The largest inputs accepted."""

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.errors import KgjaxError

MAX_LABEL_LENGTH = 10_000
MAX_ENTITIES = 100_000_000
MAX_RELATIONS = 1_000_000
MAX_TRIPLES = 500_000_000


def check_count(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        raise KgjaxError(f"The data has more than {limit:,} {what}, the limit. Use a part of it.")


def check_rows(count: int) -> None:
    """Refuse a source by its number of rows or lines, before it is parsed."""
    check_count(count, MAX_TRIPLES, "rows")


def check_packing(entities: int, relations: int) -> None:
    """Refuse a vocabulary whose triples do not pack into 64 bits."""
    packable = (2**63 - 1) // max(entities, 1) ** 2
    check_count(relations, packable, f"relations beside its {entities:,} entities")


def first_long_label(labels: pa.ChunkedArray) -> int | None:
    """The position of the first label that is past the limit."""
    if (pc.max(pc.binary_length(labels)).as_py() or 0) <= MAX_LABEL_LENGTH:
        return None
    at: int = pc.index(pc.greater(pc.utf8_length(labels), MAX_LABEL_LENGTH), True).as_py()
    return at if at >= 0 else None


def long_label(place: str) -> KgjaxError:
    """The refusal of a label at `place`."""
    return KgjaxError(
        f"{place}: a label is longer than the limit of {MAX_LABEL_LENGTH:,} characters. Shorten "
        "it, and put long text in an entities file."
    )
