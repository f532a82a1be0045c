"""The scores of given answers, and of given triples."""

import numpy as np

from kgjax.evaluation.candidates import on_host
from kgjax.graph.answers import Grouped
from kgjax.graph.queries import Queries
from kgjax.model.scorer import NonFiniteScores, Scorer


def answer_scores(scorer: Scorer, queries: Queries, answers: np.ndarray) -> np.ndarray:
    """The score of each query's answer."""
    grouped, scores = Grouped(queries), np.empty(len(answers), np.float32)
    for indices, chunk in scorer.chunks(grouped.distinct):
        rows, asked = grouped.members(indices)
        scores[asked] = on_host(chunk)[rows, answers[asked]]
    if not np.isfinite(scores).all():
        raise NonFiniteScores
    return scores


def triple_scores(scorer: Scorer, triples: np.ndarray) -> np.ndarray:
    """A stand-alone triple scores the mean of its two directions."""
    both = answer_scores(scorer, *scorer.graph.queries(triples))
    return np.asarray(both.reshape(2, -1).mean(0))
