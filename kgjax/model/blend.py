"""A first guess at the rows of new entities and relations: a mean of trained ones like them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kgjax.graph.graph import Graph
from kgjax.graph.queries import as_queries


class Blend(NamedTuple):
    """Makes each new row a weighted mean of trained rows, through the traits that they share.

    Attributes:
      new: (n,) the ids of the new rows.
      traits: sparse (n, traits) weights. A trait that few have weighs more.
      holders: sparse (traits, rows) weights, which take the mean of each trait's trained rows.
    """

    new: np.ndarray
    traits: Any
    holders: Any

    def means(self, table: np.ndarray) -> np.ndarray:
        """The new rows of a table of any shape."""
        means = self.traits @ (self.holders @ table.reshape(len(table), -1))
        return np.asarray(means, table.dtype).reshape(-1, *table.shape[1:])

    def likeness(self) -> np.ndarray:
        """How much of all the new rows each row makes up."""
        return np.asarray(self.traits.sum(0) @ self.holders)


def of_entities(graph: Graph, is_new: np.ndarray, is_trained: np.ndarray) -> Blend:
    """An entity's traits are its facts, such as "born in Lyon", and their relations alone."""
    sources, relations, answers = as_queries(graph.triples, len(graph.relations)).T.astype(np.int64)
    return _blend(sources, [relations << 32 | answers, relations], is_new, is_trained)


def of_relations(graph: Graph, is_new: np.ndarray, is_trained: np.ndarray) -> Blend:
    """The traits of a relation, or of an inverse, are the pairs that it joins, and their ends."""
    sources, relations, answers = as_queries(graph.triples, len(graph.relations)).T.astype(np.int64)
    return _blend(relations, [sources << 32 | answers, sources, answers], is_new, is_trained)


def _blend(
    owners: np.ndarray, kinds: list[np.ndarray], is_new: np.ndarray, is_trained: np.ndarray
) -> Blend:
    """Each of `kinds` has a trait for each of `owners`. One more trait is common to all rows."""
    count, new = len(is_new), np.flatnonzero(is_new)
    blocks = [sparse.csr_array(np.ones((count, 1), np.float32))]
    for keys in kinds:
        wanted = np.unique(keys[is_new[owners]])
        is_wanted = np.isin(keys, wanted)
        places = owners[is_wanted], wanted.searchsorted(keys[is_wanted])
        ones = np.ones(is_wanted.sum(), np.float32)
        blocks.append(sparse.csr_array((ones, places), (count, len(wanted))).sign())
    has = sparse.hstack(blocks, "csr")
    holders = has.T * is_trained[None]
    sizes = holders.sum(1)
    traits = has[new] * ((sizes > 0) / np.sqrt(np.maximum(sizes, 1)))[None]
    return Blend(new, _normalised(traits), _normalised(holders))


def _normalised(weights: Any) -> Any:
    return sparse.csr_array(weights / np.maximum(weights.sum(1), 1e-20)[:, None])
