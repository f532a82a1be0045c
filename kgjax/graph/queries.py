"""Queries, and the numbering of inverse relations.

The query for the tail of (head, relation, tail) is (head, relation). The query for its head is
(tail, relation + R), where R is the number of relations. A query's entity is its source.
"""

from typing import Any, NamedTuple

import numpy as np


class Queries(NamedTuple):
    """n queries, as NumPy or JAX arrays of ids.

    Attributes:
      sources: (n,) entities.
      relations: (n,) relations, or their inverses.
      allowed: (n, entities) or (entities,), whether each candidate may be an answer. By default
        all may. Outside JAX's transformations it may be a function that gives this for any few
        of the queries, so that the whole mask is never held.
    """

    sources: Any
    relations: Any
    allowed: Any = None

    def take(self, chosen: Any) -> Queries:
        """Some of the queries, with the candidates that they allow."""
        allowed = self.allowed[chosen] if np.ndim(self.allowed) == 2 else self.allowed
        return Queries(self.sources[chosen], self.relations[chosen], allowed)

    def mask(self) -> Any:
        """`allowed` as an array, or None."""
        return self.allowed(self) if callable(self.allowed) else self.allowed


def inverse(relations: Any, num_relations: int) -> Any:
    """The inverse of each of `relations`, which may be inverses themselves."""
    return (relations + num_relations) % (2 * num_relations)


def as_queries(triples: np.ndarray, num_relations: int) -> np.ndarray:
    """(2n, 3) source, relation and answer: every tail query, then every head query."""
    backwards = triples[:, ::-1] + np.array([0, num_relations, 0], triples.dtype)
    return np.concatenate([triples, backwards])


def from_queries(queries: np.ndarray, num_relations: int) -> np.ndarray:
    """The triples that (n, 3) sources, relations and answers state."""
    sources, directed, answers = queries.T
    triples = np.stack([sources, directed % num_relations, answers], 1)
    return np.where((directed >= num_relations)[:, None], triples[:, ::-1], triples)
