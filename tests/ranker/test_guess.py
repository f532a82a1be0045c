"""Priors and nearness, on graphs small enough to work out by hand."""

import numpy as np
import pytest

from kgjax.graph.graph import Graph
from kgjax.paths.adjacency import index_edges
from kgjax.paths.rules import mine_rules
from kgjax.ranker.nearness import new_nearness, spread_from
from kgjax.ranker.priors import Priors


def graph_of(triples):
    triples = np.array(triples, np.int32)
    return Graph.of_ids(triples, triples[:, ::2].max() + 1, triples[:, 1].max() + 1)


def prior(triples, role):
    graph = graph_of(triples)
    index = index_edges(graph)
    return Priors(graph, index, mine_rules(index, graph.triples, 2, 5)).of(role)


def test_mass_spreads_by_the_roots_of_group_sizes_and_never_flows_back():
    index = index_edges(
        graph_of([(0, 0, 1), *((0, 1, x) for x in range(2, 6)), (1, 1, 2), (1, 1, 6)])
    )
    near = new_nearness(7)
    spread_from(index, near, 0, 0, -1)
    found = near.arrivals
    assert found["distance"][:7].tolist() == [-1, 1, 1, 1, 1, 1, 2]
    np.testing.assert_allclose(found["first"][1:3], [1 / 3, 1 / 6])
    onward = 1 / 3 / (2**0.5 * (1 + 2**0.5))
    assert (found["second"][2], found["first"][6]) == pytest.approx((onward, onward))
    assert found["first_along"][6] == found["first"][6] and found["first_along"][2] == 0

    spread_from(index, near, 0, 0, 1)
    assert found["distance"][[1, 6]].tolist() == [2, 3] and not found["first_along"].any()


def test_the_prior_favours_an_entity_that_lacks_what_its_kind_has():
    """Everyone is of kind 100 and has one birthplace, but for entity 0."""
    people = [(x, 0, 100) for x in range(40)] + [(x, 1, 101 + x % 4) for x in range(1, 40)]
    logs = prior(people, role=3).logs
    assert logs.argmax() == 0 and logs[0] > logs[1:40].max() + 5
    assert np.exp(logs).sum() == pytest.approx(1)
    assert set(prior(people, role=1).order[:4]) == {101, 102, 103, 104}


def test_the_odds_show_which_relations_join_near_entities():
    """Along a chain, one relation skips a link, and another joins entities far apart."""
    chain = [(x, 0, x + 1) for x in range(999)]
    triples = chain + [(x, 1, x + 2) for x in range(0, 990, 10)]
    triples += [(x, 2, x + 500) for x in range(5, 500, 50)]
    near, far = (prior(triples, role).odds[0, :, 0, 0] for role in (1, 2))
    assert near.argmax() == 2 and near[2] - near[0] > 5
    assert far[0] > near[0] + 2
