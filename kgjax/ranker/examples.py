"""Held-out triples as shortlists to fit on."""

import numpy as np

from kgjax.graph.answers import KnownAnswers
from kgjax.graph.queries import as_queries
from kgjax.ranker.evidence import Base, Evidence, feature_names
from kgjax.ranker.network import Examples


class Collector:
    """Gathers examples from any number of graphs, into room for `most` lists of `size`."""

    def __init__(self, most: int, size: int, models: int) -> None:
        # The system gives memory only to the rows that are written.
        self._room = Examples(
            np.empty((most, size, len(feature_names(models))), np.float16),
            np.empty(most, np.int32),
            np.empty((most, size), np.int8),
            np.empty(most, np.int32),
        )
        self._count = 0

    @property
    def examples(self) -> Examples:
        """All so far."""
        return Examples(*(x[: self._count] for x in self._room))

    def add(self, evidence: Evidence, bases: list[Base], held: np.ndarray, from_fold: bool) -> None:
        """Asks the queries of triples that neither `evidence` nor `bases` have seen."""
        num_relations = evidence.graph.first_text_step // 2
        relations, sources = np.unique(as_queries(held, num_relations)[:, 1::-1], axis=0).T
        known = KnownAnswers(held, num_relations)
        for indices, _, (candidates, features) in evidence.chunks(bases, sources, relations):
            rows, answers = known.of(sources[indices], relations[indices])
            pairs, places = np.nonzero(candidates[rows] == answers[:, None])
            labels = -(candidates < 0).astype(np.int8)
            labels[rows[pairs], places] = 1
            kept = np.unique(rows[pairs])
            new = features[kept], relations[indices[kept]], labels[kept], from_fold
            for room, values in zip(self._room, new, strict=True):
                room[self._count : self._count + len(kept)] = values
            self._count += len(kept)
