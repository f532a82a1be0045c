import numpy as np
import pytest

from kgjax.evaluation import ranks
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.queries import as_queries
from tests.support import graph, naive_rank

TRAIN = graph().train
QUERIES = as_queries(TRAIN, 3)


def chunks_of(table, size):
    """Scores from a (sources, relations, candidates) table, padded with NaN along both axes."""

    def chunks(sources, relations):
        for indices in np.array_split(np.arange(len(sources))[::-1], -(-len(sources) // size)):
            scores = np.full((size, 24), np.nan, np.float32)
            scores[: len(indices), :23] = table[sources[indices], relations[indices]]
            yield indices, scores

    return chunks


@pytest.mark.parametrize("size, pairs, on_cpu", [(7, 1, True), (7, 1, False), (200, 32, False)])
def test_ranks_with_many_ties_equal_a_loop(size, pairs, on_cpu, monkeypatch):
    monkeypatch.setattr(ranks, "_PAIRS_FOR_EACH_QUERY", pairs)
    monkeypatch.setattr(ranks, "on_cpu", lambda: on_cpu)
    table = np.random.RandomState(0).choice([-1e30, -2, -0.0, 0.0, 1e-30, 3], (23, 6, 23))
    found = ranks.rank(chunks_of(table, size), QUERIES, KnownAnswers(TRAIN, 3), 23)
    for i, (source, relation, answer) in enumerate(QUERIES):
        others = QUERIES[(QUERIES[:, :2] == (source, relation)).all(1), 2]
        assert found.raw[i] == naive_rank(table[source, relation], answer)
        assert found.filtered[i] == naive_rank(table[source, relation], answer, others)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("candidate", [QUERIES[0, 2], 22], ids=["answer", "rival"])
def test_a_score_that_is_not_finite_has_no_rank(value, candidate):
    table = np.zeros((23, 6, 23))
    table[*QUERIES[0, :2], candidate] = value
    with pytest.raises(ranks.NonFiniteScores):
        ranks.rank(chunks_of(table, 200), QUERIES, KnownAnswers(TRAIN, 3), 23)


def test_long_rows_rank_as_short_ones_do():
    count = 2**17 + 3
    scores = np.random.RandomState(0).randint(50, size=(2, count + 1)).astype(np.float32)
    queries = np.int32([[0, 0, 7], [1, 0, count - 1]])
    known = KnownAnswers(queries, 1)
    raw, _ = ranks.rank(lambda *_: [(np.arange(2), scores)], queries, known, count)
    for row, answer, found in zip(scores[:, :count], queries[:, 2], raw, strict=True):
        assert found == (row > row[answer]).sum() + ((row == row[answer]).sum() + 1) / 2
