"""A knowledge graph: labelled entities and relations, and split triples of their ids."""

import dataclasses
import functools
import hashlib
import json
from typing import Any, override

import numpy as np

from kgjax.errors import KgjaxError
from kgjax.graph.graph import Graph
from kgjax.graph.vocabulary import Vocabulary

SPLITS = ("train", "valid", "test")
NEGATIVES = ("valid_negatives", "test_negatives")
_TRAINED_ON = (
    *("entities", "relations", *SPLITS),
    *("entity_names", "entity_descriptions", "relation_names", *NEGATIVES),
)


def no_triples() -> np.ndarray:
    """An empty array of triples."""
    return np.zeros((0, 3), np.int32)


def no_pairs() -> np.ndarray:
    """An empty array of pairs of ids."""
    return np.zeros((0, 2), np.int32)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Triples are int32 arrays of shape (n, 3): head, relation and tail ids.

    Ids follow the sorted labels and rows are sorted and distinct, so nothing depends on the
    order of a file; but the labels that an update brings come last. No triple is in two splits.
    Each text list is as long as its labels, with "" where there is no text.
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
    # Triples known to be false that belong to no held-out split.
    false_triples: np.ndarray = dataclasses.field(default_factory=no_triples)
    # Sorted labels of types, and (n, 2) ids of an entity and a type; an entity may have several.
    # Those from `rdf:type` repeat triples, which kgjax may have held out of training.
    types: list[str] = dataclasses.field(default_factory=list)
    entity_types: np.ndarray = dataclasses.field(default_factory=no_pairs)
    # Sorted labels of attributes, and each one's kind: "number", "date" or "text".
    attributes: list[str] = dataclasses.field(default_factory=list)
    attribute_kinds: list[str] = dataclasses.field(default_factory=list)
    # (n, 2) ids of an entity and an attribute, and the n values. `float` reads a number, and a
    # date is in the order of ISO 8601.
    entity_attributes: np.ndarray = dataclasses.field(default_factory=no_pairs)
    attribute_values: list[str] = dataclasses.field(default_factory=list)

    @override
    def __repr__(self) -> str:
        return (
            f"Dataset({self.name!r}: {len(self.entities):,} entities, "
            f"{len(self.relations):,} relations, {len(self.train):,} / {len(self.valid):,} / "
            f"{len(self.test):,} train / valid / test triples)"
        )

    @functools.cached_property
    def graph(self) -> Graph:
        """What a model may look at: the training triples, with the labels and the text."""
        entities = Vocabulary("entity", self.entities, self.entity_names)
        relations = Vocabulary("relation", self.relations, self.relation_names)
        return Graph(entities, relations, self.train, self.entity_descriptions)

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """The flags that load it again from any directory, which `load_dataset` fills in.

        There are none for data from memory, or for a copy, which may have been changed.
        """
        return {}

    def split(self, name: str) -> np.ndarray:
        """The triples of `train`, `valid` or `test`."""
        if name not in SPLITS:
            raise KgjaxError(f"Unknown split {name!r}: choose from {', '.join(SPLITS)}.")
        triples: np.ndarray = getattr(self, name)
        return triples

    def before_splitting(self) -> np.ndarray:
        """The sorted triples that kgjax divided by its `split_rule`."""
        triples = np.concatenate([self.train, *map(self.split, self.split_rule["names"])])
        return np.asarray(triples[np.lexsort(triples.T[::-1])])

    def fingerprint(self) -> dict[str, str]:
        """A digest of each part that a run's results depend on, to tell which has changed."""
        digests = {}
        for name in _TRAINED_ON:
            value = getattr(self, name)
            raw = value.tobytes() if isinstance(value, np.ndarray) else json.dumps(value).encode()
            digests[name] = hashlib.sha256(raw).hexdigest()
        return digests


def require_dataset(data: object, caller: str) -> Dataset:
    """`data`, unless a user has passed something else for it."""
    if not isinstance(data, Dataset):
        raise KgjaxError(
            f"{caller} needs the result of kgjax.load_dataset, not a {type(data).__name__}."
        )
    return data
