"""The largest inputs accepted."""

from kgjax.errors import KgjaxError

MAX_LABEL_LENGTH = 10_000
MAX_ENTITIES = 100_000_000
MAX_RELATIONS = 1_000_000
MAX_TRIPLES = 500_000_000


def check_count(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        raise KgjaxError(f"The data has more than {limit:,} {what}, the limit. Use a part of it.")


def check_vocabulary(entities: int, relations: int) -> None:
    """Refuse a vocabulary that is too large, or whose triples do not pack into 64 bits."""
    check_count(entities, MAX_ENTITIES, "entities")
    check_count(relations, MAX_RELATIONS, "relations")
    packable = (2**63 - 1) // max(entities, 1) ** 2
    check_count(relations, packable, f"relations beside its {entities:,} entities")
