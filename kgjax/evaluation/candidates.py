"""Each query's candidates in order of score, a few queries at a time, on the host.

Vectorised sorts serve the best answers, any candidate's rank and any normaliser, and compile
nothing. The best answers and the normaliser need only a small part of each row sorted.
"""

import concurrent.futures
import copy
import dataclasses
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


@dataclasses.dataclass(frozen=True, eq=False)
class Candidates:
    """A few queries' scores. A candidate is open if its query allows it and it is not hidden."""

    indices: np.ndarray  # of the n queries, among all that were asked
    scores: np.ndarray  # (n, entities)
    queries: Queries  # These three are as for `sweep`.
    known: KnownAnswers | None = None
    answers: np.ndarray | None = None

    def hiding(self, known: KnownAnswers) -> Candidates:
        """The same scores, with other known answers hidden."""
        return self if known is self.known else copy.replace(self, known=known)

    def unmasked(self) -> Candidates:
        """The same scores, with every candidate allowed."""
        if self.queries.allowed is None:
            return self
        return copy.replace(self, queries=self.queries._replace(allowed=None))

    @property
    def rows(self) -> np.ndarray:
        """0 to n - 1."""
        return np.arange(len(self.indices))

    @functools.cached_property
    def open_scores(self) -> np.ndarray:
        """`scores`, with -inf for the candidates that are not open."""
        scores = np.array(self.scores, np.float32)
        scores[self._hidden] = -np.inf
        mask = self.queries.mask()
        return scores if mask is None else np.where(mask, scores, -np.inf)

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """How many open candidates each query has."""
        if self.queries.allowed is not None:
            return np.asarray(np.isfinite(self.open_scores).sum(1))
        return self.scores.shape[1] - np.bincount(self._hidden[0], minlength=len(self.indices))

    def score_at(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Open candidates' scores by place: the last one's beyond them, and 0 if there is none."""
        is_exact = places.max(initial=0) < self._exact_places
        return _pick(self._sketch if is_exact else self._sorted, rows, places, self.counts)

    def leading(self, rows: np.ndarray, holds: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """How many open candidates of each of `rows` pass a test that favours higher scores."""
        passed = np.zeros(len(rows), int)
        for bit in reversed(range(self.scores.shape[1].bit_length())):
            more = passed + 2**bit
            passes = (more <= self.counts[rows]) & holds(self.score_at(rows, more - 1))
            passed = np.where(passes, more, passed)
        return passed

    @functools.cached_property
    def profile(self) -> Profile:
        """What a normaliser needs of the open candidates."""
        edges = np.minimum(bin_edges(self.scores.shape[1]), np.maximum(self.counts, 1)[:, None])
        middles, exact = (edges[:, :-1] + edges[:, 1:] - 1) // 2, self._exact_places
        places = np.minimum(middles, exact + (middles - exact) // _SKETCH_STRIDE)
        scores = _pick(self._sketch, self.rows[:, None], places, np.isfinite(self._sketch).sum(1))
        return Profile(scores, np.diff(edges).astype("f4"))

    @functools.cached_property
    def _hidden(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a row and a known answer to its query, other than its own if it has one."""
        if self.known is None:
            return self.rows[:0], self.rows[:0]
        rows, known = self.known.of(self.queries.sources, self.queries.relations)
        others = slice(None) if self.answers is None else known != self.answers[rows]
        return rows[others], known[others]

    @property
    def _exact_places(self) -> int:
        return self.scores.shape[1] if self.scores.shape[1] < _LEAST_SKETCHED else _SKETCH_BEST

    @functools.cached_property
    def _sorted(self) -> np.ndarray:
        return np.sort(self.open_scores)[:, ::-1]

    @functools.cached_property
    def _sketch(self) -> np.ndarray:
        if not (rest := self.scores.shape[1] - self._exact_places):
            return self._sorted
        parted = np.partition(self.open_scores, rest)
        return np.sort(np.hstack([parted[:, :rest:_SKETCH_STRIDE], parted[:, rest:]]))[:, ::-1]


def _pick(
    ordered: np.ndarray, rows: np.ndarray, places: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    return np.where(counts[rows] > 0, ordered[rows, np.minimum(places, counts[rows] - 1)], 0)


def on_host(chunk: jax.Array) -> np.ndarray:
    """A chunk of scores, read-only, and on a CPU not copied."""
    return np.asarray(chunk if jax.process_count() == 1 else devices.fetch(chunk))


def sweep(
    scorer: Scorer,
    queries: Queries,
    known: KnownAnswers | None,
    visit: Callable[[Candidates], tuple[np.ndarray, ...]],
    answers: np.ndarray | None = None,
) -> list[np.ndarray]:
    """The columns that `visit` gives for all the queries, joined and sorted stably by the first.

    Args:
      scorer: the model.
      queries: one or more.
      known: the answers to hide, if any.
      visit: reduces a few queries' candidates to short columns, in any order and on any thread.
      answers: one to each query, which is not hidden even if it is known.
    """

    def visit_block(indices: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
        if not np.isfinite([scores.min(), scores.max()]).all():
            raise NonFiniteScores
        own = None if answers is None else answers[indices]
        return visit(Candidates(indices, scores, queries.take(indices), known, own))

    parts: list[tuple[np.ndarray, ...]] = []
    num_entities = len(scorer.graph.entities)
    size = max(_BLOCK_SCORES // num_entities, 1)
    with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool:
        for indices, chunk in scorer.chunks(queries):
            count = -(-len(indices) // size)
            scores = on_host(chunk)[: len(indices), :num_entities]
            blocks = np.array_split(indices, count), np.array_split(scores, count)
            parts += (pool.map if count > 1 else map)(visit_block, *blocks)
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]
