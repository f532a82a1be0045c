"""Each query's candidates in order of score, a few queries at a time, on the host.

Vectorised sorts serve the best answers, any candidate's rank and any normaliser, and compile
nothing. The best answers and the normaliser need only a small part of each row sorted.
"""

import concurrent.futures
import functools
import math
import os
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from kgjax.core import devices
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.queries import Queries
from kgjax.model.scorer import NonFiniteScores, Scorer

_BLOCK_SCORES = 2**20
_THREADS = min(os.process_cpu_count() or 1, 8)
_EXACT_RANKS = 32
_BIN_GROWTH = 1.2
# A sketch holds each of the best candidates, and one in every few of the rest.
_SKETCH_BEST, _SKETCH_STRIDE = 1200, 8
_LEAST_SKETCHED = 4 * _SKETCH_BEST


@functools.cache
def bin_edges(num_entities: int) -> np.ndarray:
    """Places, from 0, at which a `Profile`'s bins start; and the end of the last."""
    edges = [0]
    while (last := edges[-1]) < num_entities:
        edges.append(last + 1 if last < _EXACT_RANKS else math.ceil(last * _BIN_GROWTH))
    return np.array(edges)


class Profile(NamedTuple):
    """A sketch of each query's open candidates, best first: (n, bins) middle scores and counts."""

    scores: np.ndarray
    counts: np.ndarray


class Block:
    """A few queries' scores against all entities. A candidate that is not hidden is open.

    Attributes:
      indices: (n,) of the queries among all that were asked.
      scores: (n, entities).
      open_scores: the same, with -inf for hidden candidates.
      counts: (n,) open candidates.
      profile: what a normaliser needs of them.
    """

    def __init__(
        self, indices: np.ndarray, scores: np.ndarray, hidden: tuple[np.ndarray, np.ndarray]
    ) -> None:
        if not np.isfinite([scores.min(), scores.max()]).all():
            raise NonFiniteScores
        self.indices, self.scores = indices, scores
        self.rows = np.arange(len(indices))
        self.open_scores = np.array(scores, np.float32)
        self.open_scores[hidden] = -np.inf
        self.counts = scores.shape[1] - np.bincount(hidden[0], minlength=len(indices))
        self._best = scores.shape[1] if scores.shape[1] < _LEAST_SKETCHED else _SKETCH_BEST
        kept, rest = self.open_scores, scores.shape[1] - self._best
        if rest:
            parted = np.partition(kept, rest)
            kept = np.hstack([parted[:, :rest:_SKETCH_STRIDE], parted[:, rest:]])
        self._sketch = self._descending = np.sort(kept)[:, ::-1]
        self.profile = self._profile()

    def hiding(self, known: KnownAnswers, queries: np.ndarray) -> Block:
        """These scores with other candidates hidden. The arguments are as for `sweep`."""
        return Block(self.indices, self.scores, _hidden(known, queries[self.indices]))

    def score_at(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Open candidates' scores by place: the last one's beyond them, and 0 if there is none."""
        if self._descending.shape != self.scores.shape and places.max(initial=0) >= self._best:
            self._descending = np.sort(self.open_scores)[:, ::-1]
        return _pick(self._descending, rows, places, self.counts)

    def leading(self, rows: np.ndarray, holds: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """How many open candidates of each of `rows` pass a test that favours higher scores."""
        passed = np.zeros(len(rows), int)
        for bit in reversed(range(self.scores.shape[1].bit_length())):
            more = passed + 2**bit
            passes = (more <= self.counts[rows]) & holds(self.score_at(rows, more - 1))
            passed = np.where(passes, more, passed)
        return passed

    def _profile(self) -> Profile:
        edges = np.minimum(bin_edges(self.scores.shape[1]), np.maximum(self.counts, 1)[:, None])
        middles = (edges[:, :-1] + edges[:, 1:] - 1) // 2
        places = np.minimum(middles, self._best + (middles - self._best) // _SKETCH_STRIDE)
        scores = _pick(self._sketch, self.rows[:, None], places, np.isfinite(self._sketch).sum(1))
        return Profile(scores, np.diff(edges).astype("f4"))


def _hidden(known: KnownAnswers, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a query's index and a known answer to it, other than its own if it has one."""
    rows, answers = known.of(queries[:, 0], queries[:, 1])
    if queries.shape[1] == 2:
        return rows, answers
    others = answers != queries[rows, 2]
    return rows[others], answers[others]


def _pick(
    ordered: np.ndarray, rows: np.ndarray, places: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    return np.where(counts[rows] > 0, ordered[rows, np.minimum(places, counts[rows] - 1)], 0)


def on_host(chunk: jax.Array) -> np.ndarray:
    """A chunk of scores, read-only, and on a CPU not copied."""
    return np.asarray(chunk if jax.process_count() == 1 else devices.fetch(chunk))


def sweep[T](
    scorer: Scorer,
    queries: np.ndarray,
    known: KnownAnswers,
    num_entities: int,
    visit: Callable[[Block], T],
) -> list[T]:
    """Calls `visit` on blocks that cover the queries, in any order and on several threads.

    Args:
      scorer: the model.
      queries: (n, 2) sources and relations; or (n, 3), with an answer that is never hidden.
      known: the answers to hide.
      num_entities: candidates of each query.
      visit: reduces a block to something small.
    """

    def visit_block(indices: np.ndarray, scores: np.ndarray) -> T:
        return visit(Block(indices, scores, _hidden(known, queries[indices])))

    results: list[T] = []
    size = max(_BLOCK_SCORES // num_entities, 1)
    with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool:
        for indices, chunk in scorer.chunks(Queries(queries[:, 0], queries[:, 1])):
            count = -(-len(indices) // size)
            scores = on_host(chunk)[: len(indices), :num_entities]
            blocks = np.array_split(indices, count), np.array_split(scores, count)
            results += (pool.map if count > 1 else map)(visit_block, *blocks)
    return results


def in_query_order(parts: list[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Joins the blocks' columns, and sorts them stably by the first: the queries' indices."""
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]
