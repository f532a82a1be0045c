"""The contract of anything that scores queries, and a user's own function as such a thing."""

import abc
import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, override

import jax
import numpy as np
from jax import Array

from kgjax.core import devices
from kgjax.errors import KgjaxError
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries

# The indices of some queries, and their scores in the leading rows and columns of an array that
# may be padded along both axes.
type Chunk = tuple[np.ndarray, Array]

_FUNCTION_QUERIES = 256


class NonFiniteScores(KgjaxError):
    """A model gave a NaN or an infinity, which has no rank."""

    def __init__(self) -> None:
        super().__init__(
            "The model gives scores that are not finite, so it cannot rank: "
            "train again with a lower learning rate."
        )


class Scorer(abc.ABC):
    """Scores every entity of its `graph` as the answer to a query. Higher is likelier.

    Ranks, probabilities and answers all come from `chunks`, whatever the kind of model.
    """

    graph: Graph
    # The validation triples that it was fitted on, if any. They cannot measure it.
    fitted: np.ndarray | None = None

    @abc.abstractmethod
    def chunks(self, queries: Queries) -> Iterator[Chunk]:
        """The scores of all entities, allowed or not, for a few queries at a time, in any order."""

    @abc.abstractmethod
    def on(self, graph: Graph) -> Scorer:
        """The same weights on another graph, whose entities and relations are matched by label."""

    def scores(self, queries: Queries) -> np.ndarray:
        """All the (queries, entities) scores, with -inf for a candidate that is not allowed."""
        sources, relations = np.asarray(queries.sources), np.asarray(queries.relations)
        if sources.ndim != 1 or sources.shape != relations.shape:
            raise KgjaxError("Give the sources and the relations as two equally long lists of ids.")
        entities = len(self.graph.entities)
        for ids, count in ((sources, entities), (relations, 2 * len(self.graph.relations))):
            if ids.size and ids.dtype.kind not in "iu":
                raise KgjaxError(f"Queries hold ids, which are whole numbers, not {ids.flat[0]}.")
            if outside := ids[(ids < 0) | (ids >= count)].tolist():
                raise KgjaxError(f"A query has the id {outside[0]}, outside 0 to {count - 1}.")
        scores = np.empty((len(sources), entities), np.float32)
        for indices, chunk in self.chunks(Queries(sources, relations)):
            scores[indices] = devices.fetch(chunk)[: len(indices), :entities]
        if not np.isfinite(scores).all():
            raise NonFiniteScores
        allowed = checked_mask(queries, self.graph, np)
        return scores if allowed is None else np.where(allowed, scores, -np.inf)


def checked_mask(queries: Queries, graph: Graph, numpy: Any) -> Any:
    """The mask of `queries` as an array of that module's, or None. Ids would allow everything."""
    mask = None if queries.allowed is None else numpy.asarray(queries.mask())
    if mask is not None and mask.shape[-1:] != (len(graph.entities),):
        raise KgjaxError(f"allowed must be true or false for every entity of {graph}, not ids.")
    return mask


@dataclasses.dataclass(frozen=True, eq=False)
class FunctionScorer(Scorer):
    """Any `function(graph, queries)` that gives a (queries, entities) array of scores."""

    function: Callable[[Graph, Queries], Any]
    graph: Graph

    @override
    def chunks(self, queries: Queries) -> Iterator[Chunk]:
        for start in range(0, len(queries.sources), _FUNCTION_QUERIES):
            indices = np.arange(start, min(start + _FUNCTION_QUERIES, len(queries.sources)))
            some = Queries(queries.sources[indices], queries.relations[indices])
            scores = np.asarray(self.function(self.graph, some), np.float32)
            if scores.shape != (shape := (len(indices), len(self.graph.entities))):
                raise KgjaxError(f"The function's scores have shape {scores.shape}, not {shape}.")
            yield indices, jax.device_put(scores)

    @override
    def on(self, graph: Graph) -> FunctionScorer:
        return copy.replace(self, graph=graph)
