"""The graph: all that a model may look at."""

import copy
import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any, override

import numpy as np
from numpy.typing import ArrayLike

from kgjax.errors import KgjaxError
from kgjax.features.mentions import Matching
from kgjax.graph import queries
from kgjax.graph.answers import KnownAnswers, contains
from kgjax.graph.neighbours import Memory, Source, build_memory
from kgjax.graph.queries import Queries
from kgjax.graph.roles import Roles
from kgjax.graph.vocabulary import Labels, Vocabulary

type LabelledFacts = Iterable[Sequence[str]]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Immutable triples with their labels and text. Each index is built when it is first used.

    Attributes:
      entities, relations: the labels and names, by id.
      triples: (n, 3) distinct int32 rows of head, relation and tail ids.
      descriptions: each entity's description, or "".
    """

    entities: Vocabulary
    relations: Vocabulary
    triples: np.ndarray
    descriptions: list[str]

    @classmethod
    def of_ids(cls, triples: np.ndarray, num_entities: int, num_relations: int) -> Graph:
        """A graph with no text, whose labels are its ids."""
        entities, relations = (
            Vocabulary(kind, list(map(str, range(count))), [""] * count)
            for kind, count in (("entity", num_entities), ("relation", num_relations))
        )
        return cls(entities, relations, triples, [""] * num_entities)

    @override
    def __repr__(self) -> str:
        return (
            f"Graph({len(self.entities):,} entities, {len(self.relations):,} relations, "
            f"{len(self.triples):,} triples)"
        )

    def extend(self, facts: LabelledFacts = (), entities: Labels = ()) -> Graph:
        """This graph with more (head, relation, tail) labels, and more `entities`.

        New labels take the next ids, so every entity and relation keeps its id.
        """
        heads, relations, tails = columns = _columns(facts)
        entities = [entities] if isinstance(entities, str) else entities
        vocabulary = self.entities.extend([*entities, *heads, *tails])
        descriptions = self.descriptions + [""] * (len(vocabulary) - len(self.entities))
        grown = Graph(vocabulary, self.relations.extend(relations), self.triples, descriptions)
        triples = np.unique(np.concatenate([self.triples, grown._ids(*columns)]), axis=0)
        return copy.replace(grown, triples=triples)

    def without(self, facts: LabelledFacts) -> Graph:
        """This graph less some of its (head, relation, tail) labels. Every id stays."""
        columns = _columns(facts)
        triples = self._ids(*columns)
        is_held = (triples >= 0).all(1)
        is_held[is_held] = contains(self.triples, triples[is_held])
        if not is_held.all():
            absent = tuple(column[is_held.argmin()] for column in columns)
            raise KgjaxError(f"The graph does not hold {absent}, so it cannot be removed.")
        return copy.replace(self, triples=self.triples[~contains(triples, self.triples)])

    def _ids(self, heads: list[str], relations: list[str], tails: list[str]) -> np.ndarray:
        entities = self.entities.positions
        return np.stack([entities(heads), self.relations.positions(relations), entities(tails)], 1)

    def inverse(self, relations: Any) -> Any:
        """The ids by which queries ask for the heads of `relations`."""
        return queries.inverse(relations, len(self.relations))

    def is_inverse(self, relations: np.ndarray) -> np.ndarray:
        """Whether queries with these relation ids ask for heads."""
        return relations >= len(self.relations)

    @property
    def directed_relations(self) -> np.ndarray:
        """The id of every relation, and then of every inverse."""
        return np.arange(2 * len(self.relations))

    def triples_of(self, asked: Queries, answers: np.ndarray) -> np.ndarray:
        """The (n, 3) triples that n queries state, with an answer to each."""
        stated = np.stack([asked.sources, asked.relations, answers], 1)
        return queries.from_queries(stated, len(self.relations))

    def queries(self, triples: ArrayLike) -> tuple[Queries, np.ndarray]:
        """The tail query of each of (n, 3) `triples`, then each head query; and the 2n answers."""
        sources, relations, answers = queries.as_queries(np.asarray(triples), len(self.relations)).T
        return Queries(sources, relations), answers

    @functools.cached_property
    def by_relation(self) -> Graph:
        """The same graph with its triples sorted by relation, as message passing needs them."""
        order = np.argsort(self.triples[:, 1], kind="stable")
        return copy.replace(self, triples=self.triples[order])

    @functools.cached_property
    def roles(self) -> Roles:
        """Which entities fill each role, and each one's degree."""
        return Roles(self.triples, len(self.entities), len(self.relations))

    @functools.cached_property
    def answers(self) -> KnownAnswers:
        """The answers that the graph holds to each query."""
        return KnownAnswers(self.triples, len(self.relations))

    @functools.cached_property
    def answer_ranges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All answers, and where those of each triple's two queries start and end, each (n, 2).

        A start also serves as an id of its (source, relation) pair.
        """
        bounds = self.answers.ranges(*self.queries(self.triples)[0][:2])
        starts, ends = (x.reshape(2, -1).T.astype(np.int32) for x in bounds)
        return self.answers.answers, starts, ends

    def memory(self, source: Source, size: int, matching: Matching) -> Memory:
        """Each entity's typical neighbours, or its words: see `build_memory`."""
        key = source, size, matching
        if key not in self._memories:
            self._memories[key] = build_memory(self, source=source, size=size, matching=matching)
        return self._memories[key]

    @functools.cached_property
    def _memories(self) -> dict[tuple[Source, int, Matching], Memory]:
        return {}

    @functools.cached_property
    def incidence(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets and triple ids: those that touch entity e are ids[offsets[e]:offsets[e + 1]]."""
        offsets = np.concatenate([[0], np.cumsum(self.roles.degrees)])
        return offsets, np.argsort(self.triples[:, ::2].ravel(), kind="stable") // 2


def _columns(facts: LabelledFacts) -> tuple[list[str], list[str], list[str]]:
    rows = list(facts)
    for row in rows:
        is_row = isinstance(row, Sequence | np.ndarray) and not isinstance(row, str)
        if not is_row or len(row) != 3 or not all(isinstance(x, str) and x for x in row):
            raise KgjaxError(f"A fact is three labels (head, relation, tail), not {row!r}.")
    heads, relations, tails = ([row[i] for row in rows] for i in range(3))
    return heads, relations, tails


def require_graph(graph: object) -> None:
    """Refuses anything else that a user has passed for a graph."""
    if not isinstance(graph, Graph):
        raise KgjaxError(f"Give a kgjax.Graph, such as data.graph, not a {type(graph).__name__}.")
