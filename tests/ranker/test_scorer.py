"""A fitted ranker on other graphs, and in a file."""

import copy

import numpy as np
import pytest

import kgjax
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.graph.vocabulary import Vocabulary
from kgjax.ranker.network import RankingNetwork
from tests import cities
from tests.fixtures.make import folder_of
from tests.support import assert_close, model_scores

QUERIES = Queries(np.arange(0, 240, 4), np.arange(60) % 6)


def ranker():
    return cities.reranked().ranker


def feature(scorer, name, source, relation):
    """By candidate."""
    queries = Queries(np.array([source]), np.array([relation]))
    (found,) = scorer.evidence.describe(scorer.models, queries, [name])
    return dict(zip(found.candidates[0].tolist(), found.features[0, :, 0].tolist(), strict=True))


def test_on_the_same_graph_it_gives_the_same_scores():
    again = ranker().on(copy.replace(ranker().graph))
    assert again.evidence is not ranker().evidence
    assert_close(again.scores(QUERIES), ranker().scores(QUERIES), 0)
    assert np.array_equal(again.fitted, ranker().fitted)


def test_ids_may_differ():
    old = ranker().graph
    entities, relations = (
        Vocabulary(x.kind, x.labels[::-1], x.names[::-1]) for x in (old.entities, old.relations)
    )
    last = np.array([239, 2, 239], np.int32)
    graph = Graph(entities, relations, last - old.triples, old.descriptions[::-1])
    moved, (queries, answers) = ranker().on(graph), old.queries(cities.data().test)
    scores = moved.scores(graph.queries(last - cities.data().test)[0])[:, ::-1]
    before, rows = ranker().scores(queries), np.arange(len(answers))
    # Samples of paths and ties on a shortlist follow the ids, so the scores are only alike.
    assert np.median(abs(scores - before)[rows, answers]) < 0.01
    assert np.array_equal(moved.fitted, last - ranker().fitted)
    for name in ("relation_first_bias", "relation_second_bias", "relation_output"):
        new, own = (getattr(x.network.layers, name) for x in (moved, ranker()))
        assert np.array_equal(new, own[[2, 1, 0, 5, 4, 3]])


def test_a_new_entity_is_placed_by_its_facts_and_not_once_they_are_removed():
    graph, country = ranker().graph, 203
    zone = [("Newtown", "r0", f"e{country + cities.COUNTRIES}")]
    grown = ranker().on(graph.extend(zone))
    assert grown.scores(Queries([240], [cities.COUNTRY])).argmax() == country
    assert feature(grown, "paths.best", 240, cities.COUNTRY)[country] > 0
    shrunk = grown.on(grown.graph.without(zone))
    assert not any(feature(shrunk, "paths.best", 240, cities.COUNTRY).values())


def test_a_graph_may_lack_relations_and_even_triples():
    graph = ranker().graph
    relations = Vocabulary("relation", ["r1"], [""])
    moved = ranker().on(copy.replace(graph, relations=relations, triples=graph.triples[:0]))
    assert moved.scores(Queries([0, 1], [0, 1])).shape == (2, 240)
    assert len(moved.fitted) == (ranker().fitted[:, 1] == 1).sum() and not moved.fitted[:, 1].any()


def test_another_seed_shares_the_auxiliary_models_vectors():
    fitted = kgjax.load_model(folder_of(1) / "reranked").ranker
    vectors = fitted.models[1].unit_vectors
    assert fitted.with_model(fitted.models[0].member(0)).models[1].unit_vectors is vectors


def test_a_stored_ranker_outlives_features_that_were_added_or_moved_since(tmp_path):
    """The file is as if from a release whose table was in reverse, and lacked some features."""
    mean, scale, layers = ranker().network
    rows = np.flatnonzero(scale)[::-1]
    assert len(rows) < len(scale)
    layers = layers._replace(first_kernel=layers.first_kernel[rows])
    network = RankingNetwork(mean[rows], scale[rows], layers)
    earlier = copy.replace(ranker(), features=[ranker().features[i] for i in rows], network=network)
    copy.replace(cities.reranked(), scorer=earlier).save(tmp_path)
    assert_close(kgjax.load_model(tmp_path).scorer.scores(QUERIES), ranker().scores(QUERIES))


def test_a_feature_that_this_release_lacks_is_named(tmp_path):
    later = copy.replace(ranker(), features=["paths.later", *ranker().features[1:]])
    copy.replace(cities.reranked(), scorer=later).save(tmp_path)
    with pytest.raises(kgjax.KgjaxError, match=r"'paths\.later', which this kgjax lacks: upgrade"):
        kgjax.load_model(tmp_path)


def test_a_format_1_reranker_has_its_features_and_is_stored_again_whole(tmp_path):
    model = kgjax.load_model(folder_of(1) / "reranked")
    assert len(set(model.ranker.features)) == 89 + 2 * 8
    model.save(tmp_path)
    again = kgjax.load_model(tmp_path)
    assert again.ranker.features == model.ranker.features
    assert_close(model_scores(again), np.load(folder_of(1) / "reranked_scores.npy"))
