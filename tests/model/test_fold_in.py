import copy

import jax
import numpy as np
import pytest

from kgjax.evaluation.metrics import rank_split
from kgjax.graph.graph import Graph
from kgjax.graph.vocabulary import Vocabulary
from kgjax.model import fold_in
from kgjax.model.embedding import EmbeddingScorer
from tests import planted
from tests.support import assert_close

OLD = 44


def before(scorer, entities=OLD, relations=planted.RELATIONS):
    """`scorer` as if it had been trained with only the first entities and relations."""
    graph = scorer.graph
    is_old = (graph.triples < [entities, relations, entities]).all(1)
    vocabularies = (
        Vocabulary(x.kind, x.labels[:count], x.names[:count])
        for x, count in ((graph.entities, entities), (graph.relations, relations))
    )
    return scorer.on(Graph(*vocabularies, graph.triples[is_old], graph.descriptions[:entities]))


def mrr(scorer, is_asked):
    data = planted.data()
    return np.mean(1 / rank_split(scorer, data, "valid", data.valid[is_asked(data.valid)]).filtered)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"encoder": "memory", "fusion": "both", "shared_negatives": False},
        {"encoder": "rgcn", "unit_norm": True},
    ],
)
def test_new_entities_rank_nearly_as_the_planted_vectors_do_and_old_weights_stay(changes):
    whole = planted.build(planted.data(), **changes).scorer
    old = before(whole)
    new = old.on(whole.graph)
    found, wanted = (mrr(x, lambda t: (t[:, ::2] >= OLD).any(1)) for x in (new, whole))
    assert found > 0.7 * wanted
    was, now = (x.members[0].weights for x in (old, new))
    assert_close(jax.tree.map(lambda x, y: y[: len(x)], was, now), was, 0)


def test_a_new_relation_is_fitted_for_every_seed():
    whole = planted.bare().scorer
    new = before(whole, planted.ENTITIES, 2).on(whole.graph)
    for seed in whole.seeds:
        found, wanted = (mrr(x.member(seed), lambda t: t[:, 1] == 2) for x in (new, whole))
        assert found > 0.7 * wanted


def test_a_vector_follows_from_the_facts_that_there_are_now():
    old, graph = before(planted.bare().scorer), planted.data().graph
    is_first = (graph.triples[:, ::2] < OLD).all(1) | (np.arange(len(graph.triples)) % 9 == 0)
    early = old.on(copy.replace(graph, triples=graph.triples[is_first]))
    late = early.on(graph)
    assert_close(late.members, old.on(graph).members, 1e-5)
    assert_close(late.on(graph).members, late.members, 0)


def test_an_entity_that_loses_its_facts_keeps_nothing_of_them():
    graph, scorer = planted.data().graph, planted.bare().scorer.member(0)
    weights = jax.tree.map(np.array, scorer.members[0].weights)
    weights.entity.vector[3] *= -1
    other = EmbeddingScorer.of(scorer.config, graph, {0: weights})
    less = copy.replace(graph, triples=graph.triples[(graph.triples[:, ::2] != 3).all(1)])
    assert_close(other.on(less).members, scorer.on(less).members, 0)


def test_a_step_that_overshoots_through_a_steep_encoder_is_undone():
    def encode(x):
        return x + 5 * np.maximum(x - 1, 0) ** 3

    embeddings = np.r_[np.linspace(-1, 1, 20), 0, 0][:, None]
    is_new, targets = np.arange(22) >= 20, np.r_[np.zeros(20), 0.5, 4][:, None]
    search = fold_in._Search(embeddings, encode(embeddings), targets, is_new, ~is_new)
    for _ in range(5):
        search.step()
        search.keep_if_nearer(encode(embeddings))
    np.testing.assert_allclose(encode(embeddings)[20:, 0], [0.5, 4], rtol=0.2)
