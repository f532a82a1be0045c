"""Shortlists whose answers are marked: what a ranking network is fitted on."""

from collections.abc import Sequence

import numpy as np

from kgjax.data.dataset import Dataset
from kgjax.data.mirrors import Mirrors, find_mirrors
from kgjax.graph.answers import KnownAnswers, contains
from kgjax.graph.queries import Queries, as_queries
from kgjax.model.embedding import EmbeddingScorer
from kgjax.ranker.evidence import GraphEvidence
from kgjax.ranker.network import DOUBTED, LabelledLists


def doubted_mirrors(data: Dataset) -> Mirrors | None:
    """The mirrors of a graph whose test split was given, and whose validation kgjax drew.

    kgjax holds a fact out with its mirror images, so no image of a training fact is ever an answer.
    The given split made no such promise, so those are not to be learnt as wrong answers.
    """
    if data.split_rule.get("names") != ["valid"]:
        return None
    return find_mirrors(np.concatenate([data.train, data.valid]), len(data.relations))


class Collector:
    """Gathers labelled lists from any number of graphs, into room for `most` lists of `size`.

    Attributes:
      names: of the lists' features.
      mirrors: by which a candidate that repeats a fact of the graph is marked `DOUBTED`.
    """

    def __init__(
        self, most: int, size: int, names: Sequence[str], mirrors: Mirrors | None = None
    ) -> None:
        self.names, self.mirrors, self._count = names, mirrors, 0
        # The system gives memory only to the rows that are written.
        self._room = LabelledLists(
            np.empty((most, size, len(names)), np.float16),
            np.empty(most, np.int32),
            np.empty((most, size), np.int8),
            np.empty(most, np.int32),
        )

    def lists(self) -> LabelledLists:
        """All so far."""
        return LabelledLists(*(x[: self._count] for x in self._room))

    def add(
        self,
        evidence: GraphEvidence,
        models: Sequence[EmbeddingScorer],
        held: np.ndarray,
        from_fold: bool = False,
    ) -> None:
        """Asks the queries of triples that neither `evidence` nor `models` have seen."""
        graph, num_relations = evidence.graph, len(evidence.graph.relations)
        relations, sources = np.unique(as_queries(held, num_relations)[:, 1::-1], axis=0).T
        known, queries = KnownAnswers(held, num_relations), Queries(sources, relations)
        for indices, _, candidates, features in evidence.describe(models, queries, self.names):
            rows, answers = known.of(sources[indices], relations[indices])
            pairs, places = np.nonzero(candidates[rows] == answers[:, None])
            labels = -(candidates < 0).astype(np.int8)
            if self.mirrors:
                asked, image = queries.take(indices.repeat(labels.shape[1])), self.mirrors.canonical
                stated = image(graph.triples_of(asked, np.maximum(candidates, 0).ravel()))
                repeats = contains(image(graph.triples), stated).reshape(labels.shape)
                labels[repeats & (labels == 0)] = DOUBTED
            labels[rows[pairs], places] = 1
            kept = np.unique(rows[pairs])
            new = features[kept], relations[indices[kept]], labels[kept], from_fold
            for room, values in zip(self._room, new, strict=True):
                room[self._count : self._count + len(kept)] = values
            self._count += len(kept)
