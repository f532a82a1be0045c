"""The answers that some triples give to each query."""

import numpy as np

from kgjax.core.pairs import distinct, expand_ranges
from kgjax.graph.queries import Queries, as_queries


def contains(facts: np.ndarray, triples: np.ndarray) -> np.ndarray:
    """Whether each of `triples` is among `facts`."""
    facts = facts[np.isin(facts[:, 0], triples[:, 0], kind="table")]
    shape = np.maximum(facts.max(0, initial=0), triples.max(0, initial=0)) + 1
    asked, held = (np.ravel_multi_index(tuple(x.T), tuple(shape)) for x in (triples, facts))
    return np.isin(asked, held)


class Grouped:
    """n queries, grouped so that each distinct one is scored once."""

    def __init__(self, queries: Queries) -> None:
        keys = queries.sources.astype(np.int64) << 32 | queries.relations
        if np.ndim(queries.allowed) == 2:  # Equal queries may then allow different candidates.
            keys = np.arange(len(keys))
        self._order = np.argsort(keys, kind="stable")
        self._starts = np.flatnonzero(np.diff(keys[self._order], prepend=-1, append=-1))
        self.distinct = queries.take(self._order[self._starts[:-1]])

    def members(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a position in `indices` of distinct queries, and one of the n that asks it."""
        rows, positions = expand_ranges(self._starts[indices], self._starts[indices + 1])
        return rows, self._order[positions]


def _keys(sources: np.ndarray, relations: np.ndarray, num_relations: int) -> np.ndarray:
    return sources.astype(np.int64) * (2 * num_relations) + relations


class KnownAnswers:
    """The answers that some triples give to each query. Sorted triples give sorted answers.

    If only the queries of a few triples will be `asked`, saying so spares sorting the rest.
    """

    def __init__(
        self, triples: np.ndarray, num_relations: int, asked: np.ndarray | None = None
    ) -> None:
        self._num_relations = num_relations
        queries = as_queries(triples, num_relations)
        if asked is not None:
            queries = queries[np.isin(queries[:, 0], asked[:, ::2], kind="table")]
        sources, relations, answers = queries.T
        keys = _keys(sources, relations, self._num_relations)
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self.answers = answers[order]

    def ranges(self, sources: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each query's answers start and end in `answers`."""
        keys = _keys(sources, relations, self._num_relations)
        return np.searchsorted(self._keys, keys), np.searchsorted(self._keys, keys, side="right")

    def of(self, sources: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Flat pairs of a query's index and one of its answers, in the order of the queries."""
        queries, positions = expand_ranges(*self.ranges(sources, relations))
        return queries, self.answers[positions]


def answers_per_query(triples: np.ndarray, num_relations: int) -> np.ndarray:
    """The mean number of answers to a query, for each relation and then each inverse."""
    sources, relations, _ = as_queries(triples, num_relations).T
    asked = distinct(_keys(sources, relations, num_relations)) % (2 * num_relations)
    answers, queries = (np.bincount(x, minlength=2 * num_relations) for x in (relations, asked))
    return np.asarray(answers / np.maximum(queries, 1))
