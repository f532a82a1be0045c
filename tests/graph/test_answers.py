import numpy as np

from kgjax.graph.answers import KnownAnswers, answers_per_query, contains
from kgjax.graph.graph import Graph
from kgjax.graph.queries import as_queries
from tests.support import graph

TRAIN = graph().train


def naive_answers(source, relation):
    if relation < 3:
        return [t for h, r, t in TRAIN.tolist() if (h, r) == (source, relation)]
    return [h for h, r, t in TRAIN.tolist() if (t, r) == (source, relation - 3)]


def test_a_head_query_uses_the_inverse_relation():
    assert as_queries(np.int32([[5, 1, 7]]), 3).tolist() == [[5, 1, 7], [7, 4, 5]]


def test_contains_equals_a_set():
    asked, facts = np.indices((25, 4, 25)).reshape(3, -1).T, set(map(tuple, TRAIN.tolist()))
    assert contains(TRAIN, asked).tolist() == [tuple(x) in facts for x in asked.tolist()]
    assert contains(TRAIN, asked[:0]).tolist() == []
    assert not contains(TRAIN[:0], asked).any()


def test_known_answers_equal_a_loop():
    sources, relations = np.indices((23, 6)).reshape(2, -1)
    queries, answers = KnownAnswers(TRAIN, 3).of(sources, relations)
    for i, query in enumerate(zip(sources, relations, strict=True)):
        assert answers[queries == i].tolist() == naive_answers(*query)


def test_naming_the_asked_triples_loses_none_of_their_answers():
    asked = graph().valid[:2]
    queries = as_queries(asked, 3).T[:2]
    found = KnownAnswers(TRAIN, 3, asked).of(*queries)
    np.testing.assert_array_equal(found, KnownAnswers(TRAIN, 3).of(*queries))
    assert len(found[0])


def test_large_ids_do_not_overflow_into_one_another():
    known = KnownAnswers(np.int32([[0, 0, 1], [2**22, 0, 2]]), 2**9)
    assert known.of(np.int32([0]), np.int32([0]))[1].tolist() == [1]


def test_ranges_hold_sorted_answers_in_either_order_of_triples():
    for triples in (TRAIN, Graph.of_ids(TRAIN, 23, 3).by_relation.triples):
        answers, starts, ends = Graph.of_ids(triples, 23, 3).answer_ranges
        for (h, r, t), start, end in zip(triples, starts, ends, strict=True):
            assert answers[start[0] : end[0]].tolist() == sorted(naive_answers(h, r))
            assert answers[start[1] : end[1]].tolist() == sorted(naive_answers(t, r + 3))


def test_answers_per_query():
    triples = np.int32([[0, 0, 1], [0, 0, 2], [0, 0, 3], [4, 0, 3]])
    np.testing.assert_allclose(answers_per_query(triples, 2), [2, 0, 4 / 3, 0])
