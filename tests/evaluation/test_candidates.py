import numpy as np
import pytest

from kgjax.evaluation import candidates
from kgjax.graph.queries import Queries
from kgjax.model.scorer import NonFiniteScores
from tests import support

GRAPH = support.graph().graph
QUERIES, ANSWERS = GRAPH.queries(GRAPH.triples)
(TABLE,) = support.normals((23, 6, 23))


def scorer_of(table):
    return support.scorer_of(lambda sources, relations: table[sources, relations], GRAPH, 50)


def test_a_sketch_of_many_candidates_gives_exact_places_and_nearly_the_normaliser():
    (scores,) = support.normals((3, 12_000))
    ids, allowed = np.arange(3), np.arange(12_000)[None] >= np.array([[0], [9000], [11_990]])
    among = candidates.Candidates(ids, scores, Queries(ids, ids, allowed))
    totals = (among.profile.counts * np.exp(among.profile.scores)).sum(1)
    assert totals == pytest.approx((np.exp(scores) * allowed).sum(1), rel=0.02)
    ordered = -np.sort(-np.where(allowed, scores, -np.inf))
    for place in (0, 1199, 1200, 5000):
        expected = ordered[ids, np.minimum(place, allowed.sum(1) - 1)]
        np.testing.assert_array_equal(among.score_at(ids, np.array(place)), expected)


@pytest.mark.parametrize("share", [1, 0.5], ids=["unmasked", "masked"])
def test_blocks_on_threads_give_what_a_plain_sort_gives(share, monkeypatch):
    monkeypatch.setattr(candidates, "_BLOCK_SCORES", 3 * 23)
    allowed = np.random.RandomState(0).rand(len(ANSWERS), 23) < share
    allowed[np.arange(len(ANSWERS)), ANSWERS] = True
    queries = QUERIES if share == 1 else QUERIES._replace(allowed=allowed)

    def visit(among):
        own = among.scores[among.rows, among.answers]
        return among.indices, among.leading(among.rows, lambda x: x > own), among.profile.counts

    _, above, counts = candidates.sweep(scorer_of(TABLE), queries, GRAPH.answers, visit, ANSWERS)
    for i, scores in enumerate(TABLE[QUERIES[:2]]):
        closed = {*GRAPH.answers.of(*QUERIES.take([i])[:2])[1], *np.flatnonzero(~allowed[i])}
        assert above[i] + 1 == support.naive_rank(scores, ANSWERS[i], closed)
        assert counts[i].sum() == 23 - len(closed - {ANSWERS[i]})


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("candidate", [ANSWERS[0], 22], ids=["hidden", "open"])
def test_a_non_finite_score_is_an_error_even_if_hidden(bad, candidate):
    table = TABLE.copy()
    table[:, :, candidate] = bad
    with pytest.raises(NonFiniteScores):
        candidates.sweep(scorer_of(table), QUERIES.take([0]), GRAPH.answers, lambda x: (x.indices,))
