import numpy as np
import pytest

import kgjax
from kgjax import KgjaxError

FACTS = [("b", "likes", "d"), ("d", "likes", "côte")]
GRAPH = kgjax.load_dataset(FACTS, holdout=0).graph


def facts(graph):
    entities, relations = graph.entities.labels, graph.relations.labels
    return {(entities[h], relations[r], entities[t]) for h, r, t in graph.triples}


def test_new_labels_take_the_next_ids_and_the_old_graph_stays_as_it_was():
    new = [("a", "hates", "b"), ("b", "likes", "d"), ("a", "hates", "b")]
    grown = GRAPH.extend(new, entities=["z", "b"])
    assert grown.entities.labels == [*GRAPH.entities.labels, "z", "a"]
    assert grown.relations.labels == ["likes", "hates"] and len(grown.descriptions) == 5
    assert facts(grown) == {*FACTS, *new} and len(grown.triples) == 3
    assert grown.triples.dtype == np.int32 and facts(GRAPH) == set(FACTS)


def test_one_label_adds_one_entity():
    assert GRAPH.extend(entities="new").entities.labels[3:] == ["new"]


def test_another_spelling_of_a_label_is_the_same_entity():
    assert len(GRAPH.extend([("b", "likes", "co\u0302te")]).entities) == 3


def test_a_removed_fact_leaves_every_id_and_no_stale_index():
    assert GRAPH.roles.degrees.tolist() == [1, 1, 2]
    fewer = GRAPH.without(FACTS[:1])
    assert facts(fewer) == set(FACTS[1:]) and fewer.roles.degrees.tolist() == [0, 1, 1]
    assert facts(GRAPH.without([])) == facts(GRAPH.extend()) == set(FACTS)


@pytest.mark.parametrize("fact", [("d", "likes", "b"), ("x", "likes", "b")])
def test_removing_a_fact_that_is_not_there_is_refused(fact):
    with pytest.raises(KgjaxError, match=f"does not hold .'{fact[0]}'"):
        GRAPH.without([FACTS[0], fact])


@pytest.mark.parametrize(
    "facts", [("abc", "def", "ghi"), [("a", "b")], [(0, 0, 1)], [("a", "", "b")]]
)
def test_a_fact_is_three_labels(facts):
    with pytest.raises(KgjaxError, match="three labels"):
        GRAPH.extend(facts)


def test_a_head_is_asked_for_by_the_inverse_relation():
    queries, answers = GRAPH.queries([[0, 0, 2]])
    assert np.stack([*queries[:2], answers], 1).tolist() == [[0, 0, 2], [2, GRAPH.inverse(0), 0]]
    assert GRAPH.inverse(GRAPH.inverse(0)) == 0 != GRAPH.inverse(0)
