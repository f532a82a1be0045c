"""What a graph says of a relation's answers before any path is followed.

An entity's prior is how many of its edges in a role are likely to be missing, as Good and Turing
would estimate it: those with k edges lack as many as those with k + 1 could lose. It is judged
among the entities that share each of its other roles. Its odds say what nearness adds to that.
"""

import functools
from typing import NamedTuple

import numpy as np

from kgjax.graph.graph import Graph
from kgjax.graph.queries import as_queries
from kgjax.paths.adjacency import Adjacency
from kgjax.paths.rules import Rules
from kgjax.ranker.nearness import CLASSES, count_answers, new_nearness

_EXAMPLES_OF_ROLE, _EXAMPLES_OF_GRAPH = 32, 256
_PSEUDO_ANSWERS = 2.0
_CACHED_SCORES = 2**25
# Past this many triples, a relation is no better known for having more.
_MANY_TRIPLES = 2000


class Prior(NamedTuple):
    """Of one role. The tables by role say what an entity's filling that one too means."""

    logs: np.ndarray  # (entities,) of shares that sum to 1
    order: np.ndarray  # the entities, likeliest first
    rates: np.ndarray  # (roles, 3) log missing edges, if it has none or one, or for each of more
    shares: np.ndarray  # (roles,) of that role's entities, those that fill this one
    typical: np.ndarray  # (roles,) of this role's entities, those that fill that one
    related: np.ndarray  # (roles,) the mean `shares` of the roles that go with that one
    odds: np.ndarray  # (4, *CLASSES) log odds by each kind of class alone, and by all
    summary: np.ndarray  # the features of the `relation`, and then of the `graph`


class Priors:
    """Works out each role's `Prior` when it is first asked for, on any thread."""

    def __init__(self, graph: Graph, index: Adjacency, rules: Rules) -> None:
        self._index, self._rules = index, rules
        self._filled, overlaps = graph.roles.overlaps
        self._sizes = overlaps.diagonal()
        self._together = (overlaps / np.maximum(overlaps.sum(1), 1)[:, None]).tocsr()
        self._other_roles = np.diff(self._filled.indptr)
        queries = as_queries(graph.triples, len(graph.relations)).astype(np.int64)
        queries = queries[np.random.default_rng(0).permutation(len(queries))]
        degrees = (graph.roles.degrees + 0.5).astype(np.float32)
        counts = self._counted(queries[:_EXAMPLES_OF_GRAPH], degrees / degrees.sum())
        self._odds = _odds(counts, None)
        self._degree = np.log(degrees.mean())
        self._queries = queries[np.argsort(queries[:, 1].astype(np.int32), kind="stable")]
        self._starts = self._queries[:, 1].searchsorted(np.arange(len(self._sizes) + 1))
        self.of = functools.lru_cache(max(_CACHED_SCORES // index.entities, 4))(self._of)

    def _counted(self, examples: np.ndarray, prior: np.ndarray) -> np.ndarray:
        found, expected = counts = np.zeros((2, *CLASSES))
        near = new_nearness(self._index.entities)
        count_answers(self._index, near, examples, prior, found, expected)
        return np.maximum(counts, 0)

    def _of(self, role: int) -> Prior:
        queries = self._queries[self._starts[role] : self._starts[role + 1]]
        fillers, counts = np.unique(queries[:, 2], return_counts=True)
        own, sizes, entities = self._filled[fillers], self._sizes, self._index.entities
        kinds = np.minimum(counts, 3)[:, None] == np.arange(1, 4)
        # Edges by role, of the entities that have one, two or more here; in a last row, of all.
        edges = kinds * counts[:, None].astype(np.float32)
        edges = np.vstack([own.T @ edges, edges.sum(0)])
        both = np.bincount(own.indices, minlength=len(sizes))
        lacking = np.append(sizes - both, entities - len(fillers))
        cases = np.stack([lacking, edges[:, 0], edges[:, 1] + edges[:, 2]], 1)
        usual = (edges[-1] + 0.5) / (cases[-1] + 1)
        rates = np.log((edges[:-1] + usual) / (cases[:-1] + 1), dtype=np.float32)
        rates[role] = np.log(usual)

        logs = self._filled @ rates[:, 0] + rates[role, 0] * (self._other_roles == 0)
        logs[fillers] = (own @ rates)[np.arange(len(fillers)), np.minimum(counts, 2)]
        logs /= np.maximum(self._other_roles, 1)
        logs[fillers] += np.log(counts)
        logs = (logs - np.log(np.exp(logs).sum())).astype(np.float32)
        odds = _odds(self._counted(queries[:_EXAMPLES_OF_ROLE], np.exp(logs)), self._odds)

        shares = both.astype(np.float32) * np.reciprocal(sizes + 1, dtype=np.float32)
        typical = (both / (len(fillers) + 1) * (np.arange(len(both)) != role)).astype(np.float32)
        triples, sources = len(queries) + 1, len(np.unique(queries[:, 0])) + 1
        rules = slice(*self._rules.starts[role : role + 2])
        summary = (
            np.log(min(triples, _MANY_TRIPLES)),
            np.log(triples / sources),
            np.log(triples / (len(fillers) + 1)),
            (edges[-1, 0] + 0.5) / triples,
            odds[0, 0, 0, 0],
            self._rules.confidence[rules].max(initial=0) ** 0.5,
            self._degree,
            self._odds[0, 0, 0, 0],
        )
        related = np.log(self._together @ shares + 1e-5, dtype=np.float32)
        order = np.argsort(-logs, kind="stable").astype(np.int32)
        return Prior(logs, order, rates, shares, typical, related, odds, np.array(summary, "f4"))


def _odds(counts: np.ndarray, usual: np.ndarray | None) -> np.ndarray:
    """Log ratios of the `counts` of found and expected answers, by each kind of class and by all.

    Where both are few, a ratio is drawn towards the `usual` one.
    """
    odds = np.zeros((len(CLASSES) + 1, *CLASSES), np.float32)
    for kind, own in enumerate(odds):
        others = tuple(x for x in range(len(CLASSES)) if kind not in (x, len(CLASSES)))
        above, below = (x.sum(others, keepdims=True) for x in counts)
        if usual is None:
            start = np.log((above + 0.5) / (below + 0.01)) if others else odds[:-1].mean(0)
        else:
            start = usual[kind] + (0 if others else (odds - usual)[:-1].mean(0))
        own[...] = np.log((above + _PSEUDO_ANSWERS) / (below + _PSEUDO_ANSWERS * np.exp(-start)))
    return odds
