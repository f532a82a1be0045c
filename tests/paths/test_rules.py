"""Paths and their counts, against brute force."""

import collections

import numpy as np
import pytest

from kgjax.graph.graph import Graph
from kgjax.graph.queries import as_queries
from kgjax.paths import rules, walks
from kgjax.paths.adjacency import index_edges
from tests import cities
from tests.support import random_triples


def naive_paths(edges, source, steps):
    """Every simple path, with the probability that a random walk along `steps` takes it."""
    paths = [((source,), 1.0)]
    for step in steps:
        paths = [
            ((*nodes, node), probability / len(edges[nodes[-1], step]))
            for nodes, probability in paths
            for node in edges[nodes[-1], step]
            if node not in nodes
        ]
    return paths


def edges_of(triples, relations):
    edges = collections.defaultdict(list)
    for source, step, answer in as_queries(triples, relations).tolist():
        edges[source, step].append(answer)
    return edges


def listing(found):
    for relation in range(len(found.starts) - 1):
        for i in range(*found.starts[relation : relation + 2]):
            yield i, relation, tuple(found.paths[i, : found.lengths[i]].tolist())


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_confidences_equal_brute_force(seed):
    entities = 12 + 2 * seed
    triples = random_triples(entities, 3, 60, seed)
    edges = edges_of(triples, 3)
    found = rules.mine_rules(index_edges(Graph.of_ids(triples, entities, 3)), triples, 4, 200)
    checked = collections.Counter()
    for i, relation, steps in listing(found):
        if not found.support[i]:
            continue
        sources = [x for x in range(entities) if edges[x, relation]]
        paths = [path for x in sources for path in naive_paths(edges, x, steps)]
        pairs = {(nodes[0], nodes[-1]) for nodes, _ in paths}
        true = {(x, y) for x, y in pairs if y in edges[x, relation]}
        assert (found.reached[i], found.support[i]) == (len(pairs), len(true))
        assert found.confidence[i] == len(true) / (len(pairs) + 5)
        arrived = sum(probability for nodes, probability in paths if (nodes[0], nodes[-1]) in true)
        total = sum(probability for _, probability in paths)
        assert found.accuracy[i] == pytest.approx(arrived / (total + 1), rel=1e-4)
        checked[len(steps)] += 1
    assert checked[2] and checked[3] and checked[4]


@pytest.mark.parametrize("seed", range(3))
def test_each_end_has_its_number_of_paths(seed):
    triples = random_triples(10, 2, 50, seed)
    index, edges = index_edges(Graph.of_ids(triples, 10, 2)), edges_of(triples, 2)
    walk, random, most = walks.new_walk(index), np.random.RandomState(seed), 0
    for source, *steps in np.c_[
        random.randint(10, size=40), random.randint(4, size=(40, 3))
    ].tolist():
        walks.begin(walk, source)
        for level, step in enumerate(steps, 1):
            walks.extend(index, walk, level, step)
        count, _ = walks.gather_ends(walk, 3)
        expected = collections.Counter(nodes[-1] for nodes, _ in naive_paths(edges, source, steps))
        assert dict(zip(walk.ends[:count], walk.paths_to[:count], strict=True)) == expected
        most = max([most, *expected.values()])
    assert most > 1


def test_a_planted_rule_is_the_strongest_and_no_relation_predicts_itself():
    data = cities.data()
    index = index_edges(data.graph)
    found = rules.mine_rules(index, data.train, 3, 30)
    support = {steps: found.support[i] for i, r, steps in listing(found) if r == cities.COUNTRY}
    assert max(support, key=support.get) == (cities.ZONE, cities.ZONE + 3, cities.COUNTRY)
    assert not support.get((cities.COUNTRY,))


def test_one_relation_mined_alone_has_the_same_rules():
    triples = random_triples(15, 3, 70)
    index = index_edges(Graph.of_ids(triples, 15, 3))
    alone, together = (
        {(r, steps): x.support[i] for i, r, steps in listing(x) if r % 3 == 1}
        for x in (rules.mine_rules(index, triples, 3, 20, only) for only in (1, None))
    )
    assert alone == together and alone


def test_a_hub_costs_no_more_than_the_bounds():
    spokes = np.arange(1, 50_000)
    triples = np.stack([spokes, 0 * spokes, 0 * spokes], 1).astype(np.int32)
    index = index_edges(Graph.of_ids(triples, 50_000, 1))
    walk = walks.new_walk(index)
    walks.begin(walk, 7)
    counts = [walks.extend(index, walk, level, step) for level, step in ((1, 0), (2, 1), (3, 0))]
    assert counts[0] == 1 and walks.MOST_PATHS / 2 < counts[1] <= walks.MOST_PATHS
    assert counts[2] == 0
