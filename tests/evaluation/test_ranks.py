import numpy as np
import pytest

from kgjax.errors import KgjaxError
from kgjax.evaluation import ranks
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from tests.support import graph, naive_rank, scorer_of

GRAPH = graph().graph
QUERIES, ANSWERS = GRAPH.queries(GRAPH.triples)
# By source, relation and candidate, with many ties.
LOWEST = np.finfo("f4").min
TABLE = np.random.RandomState(0).choice([LOWEST, -2, -0.0, 0.0, 1e-30, 3], (23, 6, 23))


def ranked(table, queries=QUERIES, answers=ANSWERS, size=200):
    scorer = scorer_of(lambda sources, relations: table[sources, relations], GRAPH, size)
    return ranks.rank(scorer, queries, answers, GRAPH.answers)


def assert_equals_a_loop(found, queries, answers, masks):
    for i, (source, relation, answer) in enumerate(zip(*queries[:2], answers, strict=True)):
        known = ANSWERS[(QUERIES.sources == source) & (QUERIES.relations == relation)]
        scores, barred = TABLE[source, relation], np.flatnonzero(~masks[i])
        assert found.raw[i] == naive_rank(scores, answer, barred)
        assert found.filtered[i] == naive_rank(scores, answer, [*known, *barred])


@pytest.mark.parametrize("size, pairs, on_cpu", [(7, 1, True), (7, 1, False), (200, 32, False)])
def test_ranks_with_many_ties_equal_a_loop(size, pairs, on_cpu, monkeypatch):
    monkeypatch.setattr(ranks, "_PAIRS_FOR_EACH_QUERY", pairs)
    monkeypatch.setattr(ranks, "on_cpu", lambda: on_cpu)
    everything = np.ones((len(ANSWERS), 23), bool)
    assert_equals_a_loop(ranked(TABLE, size=size), QUERIES, ANSWERS, everything)


@pytest.mark.parametrize("form", ["one for all", "one each", "function"])
def test_ranks_under_a_mask_equal_a_loop(form):
    random = np.random.RandomState(0).rand(len(ANSWERS), 23) < 0.6
    allowed, masks = {
        "one for all": (random[0], random[0 * ANSWERS]),
        # Equal queries get different masks.
        "one each": (random, random),
        "function": (lambda some: random[some.relations], random[QUERIES.relations]),
    }[form]
    chosen = masks[np.arange(len(ANSWERS)), ANSWERS]
    queries = QUERIES._replace(allowed=allowed).take(chosen)
    found = ranked(TABLE, queries, ANSWERS[chosen], size=7)
    assert_equals_a_loop(found, queries, ANSWERS[chosen], masks[chosen])
    assert (found.filtered < found.raw).any()


def test_an_answer_that_is_not_allowed_has_no_rank():
    with pytest.raises(KgjaxError, match="does not allow its own answer"):
        ranked(TABLE, QUERIES._replace(allowed=np.arange(23) != ANSWERS[0]))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("candidate", [ANSWERS[0], 22], ids=["answer", "other"])
def test_a_score_that_is_not_finite_has_no_rank(value, candidate):
    table = np.zeros((23, 6, 23))
    table[QUERIES.sources[0], QUERIES.relations[0], candidate] = value
    with pytest.raises(ranks.NonFiniteScores):
        ranked(table)


def test_long_rows_rank_as_short_ones_do():
    count = 2**17 + 3
    scores = np.random.RandomState(0).randint(50, size=(2, count)).astype(np.float32)
    wide = Graph.of_ids(np.int32([[0, 0, 7], [1, 0, count - 1]]), count, 1)
    sources, relations, answers = wide.triples.T
    scorer = scorer_of(lambda sources, _: scores[sources], wide, 2)
    raw, _ = ranks.rank(scorer, Queries(sources, relations), answers, wide.answers)
    for row, answer, found in zip(scores, answers, raw, strict=True):
        assert found == (row > row[answer]).sum() + ((row == row[answer]).sum() + 1) / 2
