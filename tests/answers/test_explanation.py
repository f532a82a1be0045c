"""The paths that explain an answer."""

import pytest

from kgjax.graph.graph import Graph
from kgjax.paths.adjacency import index_edges
from kgjax.paths.reasons import Tracer
from tests import cities, planted, support
from tests.paths.test_rules import edges_of

ALL = {"top": 60, "include_known": True, "explain": True}
ASKED = [
    lambda model: model.predict(head=model.entities[:200:9], relation="r1", **ALL),
    lambda model: model.predict(tail=model.entities[200::5], relation="r0", **ALL),
    lambda model: model.predict(head="e003", candidates=["e023", "e203", "e223"], **ALL),
    lambda model: model.score_triples(sorted(cities.facts(model.data.train[::9])), explain=True),
]


@pytest.mark.parametrize("make", [cities.base, cities.reranked])
@pytest.mark.parametrize("ask", ASKED)
def test_every_path_shown_is_in_training_and_leads_from_head_to_tail(make, ask):
    train, shown = cities.facts(cities.data().train), 0
    for row in ask(make()):
        confidences = [x["confidence"] for x in row["paths"]]
        assert confidences == sorted(confidences, reverse=True) and len(confidences) <= 3
        for path in row["paths"]:
            triples, nodes = list(map(tuple, path["triples"])), [row["head"]]
            assert set(triples) <= train - {(row["head"], row["relation"], row["tail"])}
            for head, _, tail in triples:
                assert nodes[-1] in (head, tail)
                nodes.append(tail if head == nodes[-1] else head)
            assert nodes[-1] == row["tail"] and path["path"].split(" ")[::2] == nodes
            assert path["confidence"] == path["support"] / (path["reached"] + 5)
            shown += 1
    assert shown


def test_a_path_reads_by_name_with_its_directions_and_counts():
    data, model = cities.data(), cities.reranked()
    zones, countries = (
        {h: t for h, r, t in data.train.tolist() if r == kind}
        for kind in (cities.ZONE, cities.COUNTRY)
    )
    city = next(h for h, r, _ in data.test if r == cities.COUNTRY and h in zones)
    (row,) = model.predict(
        head=f"e{city:03}", relation="in_country", top=1, include_known=True, explain=True
    )
    assert row["tail"] == f"e{200 + city % 20}"
    best = row["paths"][0]
    assert best["path"].split(" ")[1::2] == ["-time_zone->", "<-time_zone-", "-in_country->"]
    both = set(zones) & set(countries)
    explained = sum(any(x != y and zones[x] == zones[y] for y in both) for x in both)
    assert (best["support"], best["reached"], best["fixed"]) == (explained, explained, None)


def test_a_model_with_no_reranker_says_that_it_did_not_use_them():
    for make, says in ((cities.base, True), (cities.reranked, False)):
        notes = make().predict(head="e003", relation="r1", explain=True).notes
        assert any("played no part" in note for note in notes) == says


def test_suggestions_are_explained_too():
    rows = planted.points().suggest("e010", explain=True)
    facts = planted.facts()
    shown = [tuple(x) for row in rows for path in row["paths"] for x in path["triples"]]
    assert shown and {facts[x] for x in shown} == {"train"}


def test_an_unknown_row_has_no_paths():
    (row,) = cities.reranked().score_triples([("Atlantis", "r1", "e205")], explain=True)
    assert row["paths"] == row["text_paths"] == []


@pytest.mark.parametrize("seed", range(3))
def test_a_rule_with_a_fixed_entity_has_true_counts_and_a_simple_path(seed):
    """The graph has self-loops, and entities with more answers than the features sample."""
    triples = support.random_triples(40, 2, 2200, seed)
    index, edges = index_edges(Graph.of_ids(triples, 40, 2)), edges_of(triples, 2)
    found = [x for a in range(8) for b in range(8) for x in Tracer(index)._fixed(a, 0, b)]
    for reason in found:
        source, fixed, peer, target = reason.nodes
        peers = [x for x in edges[fixed, reason.steps[1]] if x not in (source, fixed, target)]
        right = [x for x in peers if target in edges[x, 0]]
        assert (reason.support, reason.reached) == (len(right), len(peers))
        assert len(set(reason.nodes)) == 4 and peer in right
    assert len(found) == 56
