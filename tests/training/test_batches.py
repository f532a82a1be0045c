import collections

import jax
import numpy as np
import pytest

from kgjax.graph.queries import as_queries
from kgjax.training.batches import sample_batch
from kgjax.training.step import traced_settings
from tests.support import dataset, graph, random_triples, scored_ids, set_up, settings


def batches(data, steps, seed=0, **changes):
    setup = set_up(data, settings(**changes))
    traced = traced_settings(setup.plan, setup.plan.config)
    sample = jax.jit(lambda index, step: sample_batch(setup.plan, index, seed, step, traced))
    return [jax.device_get(sample(setup.index, step)) for step in range(steps)]


def queries_of(batch):
    """The real queries, in entity ids."""
    x = batch.examples
    queries = np.stack([scored_ids(batch)[x.sources], x.relations, scored_ids(batch)[x.answers]], 1)
    return [tuple(query) for query in queries[x.weights > 0].tolist()]


def edges_of(batch):
    """The real edges, in the form of the queries that they would answer."""
    edges, ids = batch.view.edges, batch.rows["entity"]
    ends = [x if ids is None else ids[x] for x in (edges.receivers, edges.senders)]
    queries = np.stack([ends[0], edges.relations, ends[1]], 1)
    return {tuple(query) for query in queries[edges.weights > 0].tolist()}


def all_queries(data):
    return sorted(map(tuple, as_queries(data.train, len(data.relations)).tolist()))


@pytest.mark.parametrize("entities", [23, 201], ids=["whole table", "named rows"])
def test_an_epoch_asks_each_triple_once_in_each_direction_and_in_a_new_order(entities):
    queries = [queries_of(batch) for batch in batches(graph(entities), 6)]
    first, second = ([x for batch in epoch for x in batch] for epoch in (queries[:3], queries[3:]))
    assert sorted(first) == sorted(second) == all_queries(graph(entities))
    assert first != second


def test_bernoulli_sampling_mostly_asks_for_the_side_with_one_answer():
    one_to_many = dataset(10, 1, [(0, 0, tail) for tail in range(1, 10)])
    epochs = [queries_of(batch) for batch in batches(one_to_many, 200, bernoulli=True)]
    assert all(sorted(max(q[::2]) for q in epoch) == list(range(1, 10)) for epoch in epochs)
    asks_for_head = np.mean([[query[1] for query in epoch] for epoch in epochs])
    assert asks_for_head == pytest.approx(0.9, abs=0.025)


def test_own_negatives_are_never_training_facts():
    data = graph(41)
    for batch in batches(data, 3, shared_negatives=False, batch_size=4, negatives=3):
        x, (own,), facts = batch.examples, batch.negatives, set(all_queries(data))
        assert batch.rows["entity"] is not None and own.allowed.mean() > 0.9
        for i, j in np.argwhere(own.allowed):
            source, negative = scored_ids(batch)[[x.sources[i], own.entities[i, j]]]
            assert (source, x.relations[i], negative) not in facts


@pytest.mark.parametrize("hide", [True, False])
@pytest.mark.parametrize(
    "entities, subgraph, size",
    [(23, "uniform", 1000), (201, "uniform", 30), (201, "local", 90), (23, "bfs", 50)],
)
def test_targets_are_out_of_the_graph_if_hidden_and_otherwise_in_it(entities, subgraph, size, hide):
    data = graph(entities)
    sampler = {"subgraph": subgraph, "subgraph_edges": size, "subgraph_entities": 12}
    for batch in batches(data, 12, encoder="rgcn", batch_size=8, hide_targets=hide, **sampler):
        targets, edges = set(queries_of(batch)), edges_of(batch)
        assert targets and edges - targets and edges <= set(all_queries(data))
        assert targets & edges == (set() if hide else targets)
        assert (np.diff(batch.view.edges.relations) >= 0).all()
        if size == 1000:
            assert edges | targets == set(all_queries(data))
        if batch.rows["entity"] is not None:
            real = scored_ids(batch) < entities
            assert (batch.rows["entity"][batch.view.slots[real]] == scored_ids(batch)[real]).all()


def test_edge_dropout_hides_its_share_of_triples_in_both_directions():
    sampled = batches(graph(), 30, encoder="rgcn", hide_targets=False, edge_dropout=0.25)
    graphs = [edges_of(batch) for batch in sampled]
    assert np.mean([len(edges) for edges in graphs]) / 180 == pytest.approx(0.75, abs=0.03)
    assert all((t, (r + 3) % 6, h) in edges for edges in graphs for h, r, t in edges)
    assert graphs[0] != graphs[1]


@pytest.mark.parametrize("fusion, hide", [("query", True), ("both", True), ("query", False)])
def test_a_neighbour_is_hidden_only_while_its_one_triple_is_scored(fusion, hide):
    # Entities 0 and 1 are also semantic neighbours, and two triples join 4 and 5.
    data = dataset(60, 2, [(0, 0, 1), (1, 0, 2), (4, 0, 5), (5, 1, 4), (2, 1, 5)])
    neighbours = {0: {1}, 1: {0, 2}, 2: {1, 5}, 4: {3, 5}, 5: {2, 4}}
    changes = {"fusion": fusion, "shared_negatives": fusion == "query", "hide_targets": hide}
    (batch,) = batches(data, 1, encoder="memory", negatives=1, **changes)
    cells, rows = batch.cells, batch.rows["memory"]
    cells = cells if rows is None else rows[cells]
    for i, (source, _, answer) in enumerate(queries_of(batch)):
        for end, (entity, other) in enumerate([(source, answer), (answer, source)]):
            if end == 0 or fusion == "both":
                hidden = {other} if hide and 2 in (source, answer) else set()
                seen = set(cells[i, end][batch.filled[i, end]].tolist())
                assert seen == neighbours[entity] - hidden


def test_one_to_n_labels_are_the_training_answers_and_each_query_weighs_one_per_epoch():
    facts, weights = all_queries(graph()), collections.Counter()
    for batch in batches(graph(), 3, objective="bce", negatives=0):
        x = batch.examples
        for source, relation, known, weight in zip(
            x.sources, x.relations, batch.negatives[0].known, x.weights, strict=True
        ):
            assert known[known < 23].tolist() == [
                q[2] for q in facts if q[:2] == (source, relation)
            ]
            weights[source, relation] += weight
    assert weights == pytest.approx({query[:2]: 1 for query in facts})


@pytest.mark.parametrize("hard", [{"source_negative": True}, {"neighbour_negative": 1.0}])
def test_a_hard_negative_counts_exactly_if_it_is_no_training_fact(hard):
    # Dense enough for loops, and for pairs that several relations join.
    data = dataset(8, 3, random_triples(8, 3, 70))
    facts, seen = set(all_queries(data)), set()
    for batch in batches(data, 3, **hard):
        x = batch.examples
        sources, negatives = (
            scored_ids(batch)[x.sources],
            scored_ids(batch)[batch.negatives[1].entities[:, 0]],
        )
        are_facts = [query in facts for query in zip(sources, x.relations, negatives, strict=True)]
        assert (~batch.negatives[1].allowed[:, 0]).tolist() == are_facts
        seen.update(are_facts)
    assert seen == {True, False}


@pytest.mark.parametrize(
    "changes", [{"negatives": 20}, {"negatives": 20, "hide_targets": False}, {"negatives": 0}]
)
def test_negatives_get_local_edges_when_the_draws_are_few(changes):
    # Each entity has one triple, so an edge outside the batch was drawn for a negative.
    data = dataset(200, 1, [(2 * i, 0, 2 * i + 1) for i in range(100)])
    sampler = {"encoder": "rgcn", "subgraph": "local", "subgraph_edges": 16, "batch_size": 8}
    sampled = batches(data, 10, **sampler, **changes)
    assert all(len(batch.view.edges.weights) == 2 * 16 for batch in sampled)
    others = [len(edges_of(batch) - set(queries_of(batch))) / 2 for batch in sampled]
    assert np.mean(others) > 3
