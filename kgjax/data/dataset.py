"""A knowledge graph: labelled entities and relations, and split triples of their ids."""

import dataclasses
import hashlib
import json
from typing import Any, override

import numpy as np

from kgjax.errors import KgjaxError

SPLITS = ("train", "valid", "test")
NEGATIVES = ("valid_negatives", "test_negatives")


def no_triples() -> np.ndarray:
    """An empty array of triples."""
    return np.zeros((0, 3), np.int32)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Triples are int32 arrays of shape (n, 3): head, relation and tail ids.

    Ids follow the sorted labels and rows are sorted and distinct, so nothing depends on the
    order of a file. No triple is in two splits. Each text list is as long as its labels, with
    "" where there is no text.
    """

    name: str
    entities: list[str]
    relations: list[str]
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    entity_names: list[str]
    entity_descriptions: list[str]
    relation_names: list[str]
    # Triples known to be false, where the data set has them.
    valid_negatives: np.ndarray = dataclasses.field(default_factory=no_triples)
    test_negatives: np.ndarray = dataclasses.field(default_factory=no_triples)
    # One sentence each: what was read and how, and what the user should know about the data.
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # The labels in the first rows of the training source, where a misreading shows.
    first_rows: list[list[str]] = dataclasses.field(default_factory=list)
    # How kgjax held triples out: the splits' `names`, the `fraction` asked for and the `seed`.
    # Empty for splits that were given.
    split_rule: dict[str, Any] = dataclasses.field(default_factory=dict)

    @override
    def __repr__(self) -> str:
        return (
            f"Dataset({self.name!r}: {len(self.entities):,} entities, "
            f"{len(self.relations):,} relations, {len(self.train):,} / {len(self.valid):,} / "
            f"{len(self.test):,} train / valid / test triples)"
        )

    def split(self, name: str) -> np.ndarray:
        """The triples of `train`, `valid` or `test`."""
        if name not in SPLITS:
            raise KgjaxError(f"Unknown split {name!r}: choose from {', '.join(SPLITS)}.")
        triples: np.ndarray = getattr(self, name)
        return triples

    def fingerprint(self) -> dict[str, str]:
        """A digest of each part of the contents, to tell which has changed."""
        digests = {}
        for field in dataclasses.fields(self):
            if field.name not in ("name", "sources", "notes", "first_rows", "split_rule"):
                value = getattr(self, field.name)
                is_array = isinstance(value, np.ndarray)
                raw = value.tobytes() if is_array else json.dumps(value).encode()
                digests[field.name] = hashlib.sha256(raw).hexdigest()
        return digests


def require_dataset(data: object, caller: str) -> Dataset:
    """`data`, unless a user has passed something else for it."""
    if not isinstance(data, Dataset):
        raise KgjaxError(
            f"{caller} needs the result of kgjax.load_dataset, not a {type(data).__name__}."
        )
    return data
