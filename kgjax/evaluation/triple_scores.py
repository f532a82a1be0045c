"""Scores of given answers, and how a triple stands among the rivals in its two queries."""

import numpy as np

from kgjax.evaluation.candidates import Block, in_query_order, on_host, sweep
from kgjax.evaluation.query_calibration import QueryCalibration
from kgjax.evaluation.ranks import NonFiniteScores
from kgjax.graph.answers import KnownAnswers, as_queries, expand_ranges
from kgjax.graph.roles import Roles
from kgjax.model.scoring import ScoreChunks

_LEAST_LOG_CHANCE = -25.0
_LEAST_AFFINITY = 1e-3


class _Grouped:
    """(n, 3) queries with answers, grouped so that each distinct query is scored once."""

    def __init__(self, queries: np.ndarray) -> None:
        keys = queries[:, 0].astype(np.int64) << 32 | queries[:, 1]
        self._order = np.argsort(keys, kind="stable")
        self._starts = np.flatnonzero(np.diff(keys[self._order], prepend=-1, append=-1))
        self.distinct = queries[self._order[self._starts[:-1]], :2]

    def members(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a position in `indices` of distinct queries, and one of the n that asks it."""
        rows, positions = expand_ranges(self._starts[indices], self._starts[indices + 1])
        return rows, self._order[positions]


def answer_scores(score_chunks: ScoreChunks, queries: np.ndarray) -> np.ndarray:
    """The score of each of (n, 3) sources, relations and answers."""
    grouped, scores = _Grouped(queries), np.empty(len(queries), np.float32)
    for indices, chunk in score_chunks(grouped.distinct[:, 0], grouped.distinct[:, 1]):
        rows, asked = grouped.members(indices)
        scores[asked] = on_host(chunk)[rows, queries[asked, 2]]
    if not np.isfinite(scores).all():
        raise NonFiniteScores
    return scores


def triple_scores(score_chunks: ScoreChunks, triples: np.ndarray, num_relations: int) -> np.ndarray:
    """A stand-alone triple scores the mean of its two directions."""
    both = answer_scores(score_chunks, as_queries(triples, num_relations))
    return np.asarray(both.reshape(2, -1).mean(0))


def gather_evidence(
    score_chunks: ScoreChunks,
    triples: np.ndarray,
    train: Roles,
    calibration: QueryCalibration,
) -> np.ndarray:
    """(n, features) for one or more triples.

    The first is the triple's score. Each direction adds the answer's chance and rank among the
    candidates that training does not give, each on two scales; the query's other training
    answers; and the answer's degree and affinity for its role. Only `train` is read, so the
    evidence means the same in validation and in test.
    """
    num_entities, num_relations = train.num_entities, train.num_relations
    queries = as_queries(triples, num_relations)
    grouped, known = _Grouped(queries), KnownAnswers(train.triples, num_relations, triples)

    def read(block: Block) -> tuple[np.ndarray, ...]:
        rows, asked = grouped.members(block.indices)
        own = block.scores[rows, queries[asked, 2]]
        in_train = np.isinf(block.open_scores[rows, queries[asked, 2]])
        others = num_entities - block.counts[rows] - in_train
        above = block.leading(rows, lambda scores: scores > own)
        chance = np.maximum(calibration.chances(block.profile).log(rows, own), _LEAST_LOG_CHANCE)
        standing = chance, np.exp(chance), np.log1p(above), 1 / (1 + above)
        return asked, own, np.stack([*standing, np.log1p(others), others == 0], 1)

    parts = sweep(score_chunks, grouped.distinct, known, num_entities, read)
    _, own, standing = in_query_order(parts)
    affinities = np.log(train.affinities(queries[:, 2], queries[:, 1]) + _LEAST_AFFINITY)
    directed = np.column_stack([standing, np.log1p(train.degrees[queries[:, 2]]), affinities])
    return np.column_stack([own.reshape(2, -1).mean(0), *np.split(directed, 2)])
