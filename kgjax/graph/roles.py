"""Which entities fill each role. A role is the answer to a relation, or to its inverse."""

import functools
from typing import Any

import numpy as np

from kgjax.core.pairs import Pairs, expand_ranges, linked_pairs
from kgjax.graph.queries import Queries, as_queries, inverse


class Roles:
    """What some triples show of their entities. Each part is worked out when first needed."""

    def __init__(self, triples: np.ndarray, num_entities: int, num_relations: int) -> None:
        self.triples, self.num_entities, self.num_relations = triples, num_entities, num_relations

    @functools.cached_property
    def degrees(self) -> np.ndarray:
        """How many ends of triples each entity is."""
        return np.bincount(self.triples[:, ::2].ravel(), minlength=self.num_entities)

    @functools.cached_property
    def _counts(self) -> Any:
        """Sparse (roles, entities): how often each entity fills each role."""
        from scipy import sparse  # Slow to import, and a plain query never needs it.

        _, roles, entities = as_queries(self.triples, self.num_relations).T
        shape = 2 * self.num_relations, self.num_entities
        return sparse.csr_array((np.ones(len(roles), np.int32), (roles, entities)), shape)

    @functools.cached_property
    def overlaps(self) -> tuple[Any, Any]:
        """Sparse (entities, roles): who fills what. And (roles, roles): how many fill both."""
        filled = self._counts.sign()
        by_entity = filled.T.tocsr()
        return by_entity, (filled @ by_entity).sorted_indices()

    @functools.cached_property
    def links(self) -> Pairs:
        """How many triples join each two entities, either way round."""
        return linked_pairs(self.triples, self.num_entities)

    def queries(self) -> Queries:
        """The distinct queries that the triples answer."""
        roles, entities = self._counts.nonzero()
        return Queries(entities, self._inverse(roles))

    def _inverse(self, roles: np.ndarray) -> np.ndarray:
        """An entity fills the inverse of a role once for each answer that it has in that role."""
        return np.asarray(inverse(roles, self.num_relations), np.int64)

    def counts(self, queries: Queries) -> np.ndarray:
        """How many answers each of one or more queries has."""
        return np.asarray(self._counts[self._inverse(queries.relations), queries.sources], np.int64)

    def room(self, roles: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The chance that a query for each role has another answer, given `counts` of them.

        It is the smoothed share of the role's queries with that many answers that have more, and
        1 for a count of 0.
        """
        same, more, end = (
            np.searchsorted(self._sizes, (self._inverse(roles) << 32) + least)
            for least in (counts, counts + 1, 2**32)
        )
        return np.where(counts > 0, (end - more + 0.5) / (end - same + 1), 1)

    @functools.cached_property
    def _sizes(self) -> np.ndarray:
        """Ascending keys: a role in the high bits, and how often one entity fills it in the low."""
        counts = self._counts.tocoo()
        return np.sort((counts.row.astype(np.int64) << 32) + counts.data)

    def mask(self, roles: np.ndarray) -> np.ndarray:
        """(n, entities): whether each entity has filled each role."""
        return np.asarray(self._counts[roles].toarray() > 0)

    def sample(self, roles: np.ndarray, random: np.random.RandomState) -> np.ndarray:
        """An entity for each role, by how often it fills it; any entity, if none does."""
        counts = self._counts
        totals = np.r_[0, counts.data.cumsum(dtype=np.int64)]
        starts, ends = totals[counts.indptr[roles]], totals[counts.indptr[roles + 1]]
        empty = starts == ends
        draws = random.randint(np.where(empty, 0, starts), np.where(empty, totals[-1], ends))
        return np.asarray(counts.indices[np.searchsorted(totals, draws, side="right") - 1])

    def affinities(self, entities: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Whether each entity is of the kind that fills each role, from 0 to 1.

        For each role that it fills, this takes the share of that role's entities that also fill
        the role in question; and averages. It is 0 for an entity in no triple.
        """
        filled, overlaps = self.overlaps
        owners, positions = expand_ranges(filled.indptr[entities], filled.indptr[entities + 1])
        if not len(owners):
            return np.zeros(len(entities))
        own = filled.indices[positions]
        shares = overlaps[own, roles[owners]] / overlaps.diagonal()[own]
        counts = np.bincount(owners, minlength=len(entities))
        return np.asarray(np.bincount(owners, shares, len(entities)) / np.maximum(counts, 1))
