"""The facts that a model knows already, and the entities and relations that it knows nothing of."""

import copy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgjax.core.memo import once_each
from kgjax.data.dataset import SPLITS, Dataset
from kgjax.evaluation.metrics import known_answers
from kgjax.graph.answers import KnownAnswers, contains
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries

if TYPE_CHECKING:
    from kgjax.answers.model import Model

UNTRAINED = "The model knows nothing of an entity or relation with no training triple and no text."


@once_each
def all_splits(data: Dataset) -> Graph:
    """The graph with its held-out facts too. No score may read it."""
    return copy.replace(data.graph, triples=np.concatenate([data.split(x) for x in SPLITS]))


@once_each
def never_offered(data: Dataset) -> KnownAnswers:
    """What is no news: the facts of every split, and the rows that were marked as false."""
    triples = np.concatenate([all_splits(data).triples, data.false_triples])
    return copy.replace(data.graph, triples=triples).answers


@once_each
def known_to_calibration(data: Dataset) -> KnownAnswers:
    """The facts of training and validation."""
    return known_answers(data, "valid")


def splits_of(data: Dataset, triples: np.ndarray) -> np.ndarray:
    """The split that holds each triple, or `false` if a row marked it so. Otherwise it is empty."""
    held = [contains(x, triples) for x in (*map(data.split, SPLITS), data.false_triples)]
    return np.select(held, [*SPLITS, "false"], "")


class Untrained(NamedTuple):
    """Masks of the entities and the directed relations that a model has learnt nothing about."""

    entities: np.ndarray
    relations: np.ndarray

    def in_queries(self, queries: Queries) -> np.ndarray:
        """Whether each query has such a part."""
        return np.asarray(self.entities[queries.sources] | self.relations[queries.relations])

    def in_triples(self, triples: np.ndarray) -> np.ndarray:
        """Whether each triple has such a part."""
        return np.asarray(self.entities[triples[:, ::2]].any(1) | self.relations[triples[:, 1]])


@once_each
def untrained(model: Model) -> Untrained:
    """What is in no training triple, and has no text that the model reads."""
    graph, memory = model.graph, model.memory
    is_read = np.zeros(len(graph.entities), bool) if memory is None else memory.kinds.any(1)
    if model.ranker is not None:
        is_read[model.ranker.evidence.text.triples[:, 0]] = True
    entities = graph.roles.degrees == 0
    for i in np.flatnonzero(entities & is_read):
        entities[i] = not (graph.entities.names[i] or graph.descriptions[i])
    sizes = np.bincount(graph.triples[:, 1], minlength=len(graph.directed_relations))
    return Untrained(entities, sizes + sizes[graph.inverse(graph.directed_relations)] == 0)
