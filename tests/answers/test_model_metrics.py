import copy

import numpy as np
import pytest

import kgjax
from kgjax.errors import KgjaxError
from kgjax.graph.vocabulary import Vocabulary
from tests import planted, support


def labelled(data, triples):
    return [(data.entities[h], data.relations[r], data.entities[t]) for h, r, t in triples]


def degrees(graph, queries):
    return np.tile(graph.roles.degrees, (len(queries.sources), 1))


def test_a_users_function_gets_the_metrics_that_a_loop_gives():
    data = support.graph()
    found = kgjax.evaluate(kgjax.FunctionScorer(degrees, data.graph), data)
    facts, scores = np.r_[data.train, data.valid, data.test], data.graph.roles.degrees
    ranks = [
        support.naive_rank(scores, x[end], facts[(facts[:, given] == x[given]).all(1), end])
        for x in data.test
        for given, end in (([0, 1], 2), ([1, 2], 0))
    ]
    assert found["filtered"]["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert (found["queries"], found["unseen_triples"]) == (18, 1)


def test_a_scorers_graph_is_matched_to_the_data_by_label():
    data, model = planted.data(), planted.bare().member(0)
    entities, relations = (
        Vocabulary(x.kind, x.labels[::-1], x.names[::-1])
        for x in (data.graph.entities, data.graph.relations)
    )
    last = np.int32([planted.ENTITIES, planted.RELATIONS, planted.ENTITIES]) - 1
    renumbered = kgjax.Graph(entities, relations, last - data.train, data.graph.descriptions[::-1])
    expected = kgjax.evaluate(model)
    assert kgjax.evaluate(model.scorer, data) == expected
    support.assert_close(kgjax.evaluate(model.scorer.on(renumbered), data), expected)


def test_a_scorer_is_ranked_against_all_the_entities_of_its_graph():
    data, scorer = planted.data(), planted.bare().member(0).scorer
    grown = data.graph.extend(labelled(data, data.valid), entities=["new"])
    before, after = (kgjax.evaluate(x, data)["raw"]["mr"] for x in (scorer, scorer.on(grown)))
    queries, answers = data.graph.queries(data.test)
    scores = scorer.on(grown).scores(queries)
    is_beaten = scores[np.arange(len(answers)), answers] < scores[:, -1]
    assert is_beaten.any() and after == pytest.approx(before + is_beaten.mean())


def test_triples_that_a_scorers_graph_holds_are_refused():
    data = support.graph()
    leaked = labelled(data, data.test[:2])
    scorer = kgjax.FunctionScorer(degrees, data.graph.extend(leaked))
    with pytest.raises(KgjaxError, match=r"graph holds 2 of these 9 test triples.*graph\.without"):
        kgjax.evaluate(scorer, data)
    assert kgjax.evaluate(scorer.on(scorer.graph.without(leaked)), data)["queries"] == 18
    assert kgjax.evaluate(scorer, data, "train")["queries"] == 180


def test_mistakes_are_named():
    data = support.graph()
    scorer = kgjax.FunctionScorer(degrees, data.graph)
    for arguments, message in (
        ((degrees, data), "FunctionScorer"),
        ((scorer,), "load_dataset"),
        ((scorer, support.graph(24)), "Unknown entity 'e023'"),
        ((scorer, copy.replace(data, test=data.test[:0])), "no test triples"),
    ):
        with pytest.raises(KgjaxError, match=message):
            kgjax.evaluate(*arguments)
