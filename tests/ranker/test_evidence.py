"""Shortlists and features, against plain NumPy and Python."""

import copy
import functools
import types

import jax.numpy as jnp
import numpy as np
import pytest

from kgjax.graph.queries import Queries
from kgjax.paths.adjacency import index_edges
from kgjax.paths.text_links import MENTIONS, NO_TEXT, OPENS_WITH, link_text
from kgjax.ranker import ease
from kgjax.ranker.evidence import GraphEvidence
from kgjax.ranker.features import FEATURE_GROUPS, feature_group, feature_names, is_hidden
from kgjax.ranker.settings import Reranking
from tests import support
from tests.paths.test_rules import edges_of, listing, naive_paths

ENTITIES, SIZE = 30, 12
SCORES, VECTORS = support.normals((6 * ENTITIES, ENTITIES), (ENTITIES, 4))
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)


NAMES = feature_names(1)


def features_of(evidence, queries, names):
    """With a stand-in for a model, whose scores are `SCORES`."""
    count, entities = len(queries.sources), len(evidence.graph.entities)
    order = np.argsort(queries.relations, kind="stable")
    chunk = np.arange(count), jnp.asarray(SCORES[order, :entities])
    model = types.SimpleNamespace(chunks=lambda _: iter([chunk]), unit_vectors=VECTORS)
    (found,) = evidence.describe([model], queries, names)
    return found.candidates[found.indices.argsort()], found.features[found.indices.argsort()]


def unlogged(features):
    return np.sign(features) * np.expm1(abs(features)) / 200


@functools.cache
def described():
    data = support.dataset(ENTITIES, 3, support.random_triples(ENTITIES, 3, 200))
    evidence = GraphEvidence(
        data.graph, Reranking(model="auto", path_length=3, shortlist=SIZE), NO_TEXT
    )
    found = features_of(evidence, Queries(*np.divmod(np.arange(len(SCORES)), 6)), NAMES)
    return evidence, edges_of(data.train, 3), found


def weights():
    starts, peers, values = described()[0].counts.ease
    dense = np.zeros((ENTITIES, ENTITIES))
    dense[np.repeat(np.arange(ENTITIES), np.diff(starts)), peers] = values
    return dense


def confidences(source, relation, candidate):
    evidence, edges, _ = described()
    rules = evidence.rules
    return [
        rules.confidence[i]
        for i, own, steps in listing(rules)
        if own == relation and len(steps) > 1
        if any(nodes[-1] == candidate for nodes, _ in naive_paths(edges, source, steps))
    ]


def best_peers(source, relation, candidate):
    edges, best = described()[1], 0
    for step in range(6):
        for fixed in set(edges[source, step]) - {candidate}:
            peers = [x for x in edges[fixed, (step + 3) % 6] if x != source and edges[x, relation]]
            best = max(best, sum(candidate in edges[x, relation] for x in peers) / (len(peers) + 5))
    return best


def neighbours(entity):
    return [x for step in range(6) for x in described()[1][entity, step]]


def answers(source, relation):
    return described()[1][source, relation]


def best_role_fit(source, relation, candidate):
    takers = [{x for x in range(ENTITIES) if answers(x, step)} for step in range(6)]
    fillers = takers.pop((relation + 3) % 6)
    return max((len(x & fillers) / (len(x) + 1) for x in takers if candidate in x), default=0)


NAIVE = {
    "role_fit.best": best_role_fit,
    "paths.best": lambda *x: max(confidences(*x), default=0),
    "paths.sum": lambda *x: sum(confidences(*x)),
    "peers.best": best_peers,
    "neighbours.links": lambda s, r, c: neighbours(s).count(c),
    "neighbours.shared": lambda s, r, c: sum(x in neighbours(s) for x in neighbours(c)),
    "candidate.degree": lambda s, r, c: len(neighbours(c)),
    "candidate.as_answer": lambda s, r, c: len(answers(c, (r + 3) % 6)),
    "source.answers": lambda s, r, c: len(answers(s, r)),
    "ease.source": lambda s, r, c: weights()[s, answers(c, (r + 3) % 6)].sum(),
    "ease.answers": lambda s, r, c: weights()[c, answers(s, r)].sum(),
}


@pytest.mark.parametrize("name", NAIVE)
def test_a_feature_equals_its_naive_version(name):
    candidates, features = described()[2]
    asked = [(q, place) for q in range(0, len(SCORES), 7) for place in (0, 2, 5)]
    expected = np.array([NAIVE[name](*divmod(q, 6), candidates[q, place]) for q, place in asked])
    found = features[(*np.array(asked).T, NAMES.index(name))]
    assert expected.any()
    np.testing.assert_allclose(unlogged(found), expected, 1e-3, 1e-6)


def test_a_shortlist_has_the_best_of_the_model_and_of_the_paths_but_no_training_answer():
    candidates, features = described()[2]
    brought_by_paths = 0
    for q, listed in enumerate(candidates.tolist()):
        known = answers(*divmod(q, 6))
        order = [x for x in np.argsort(-SCORES[q]) if x not in known]
        assert len(set(listed)) == SIZE and not set(listed) & set(known)
        assert set(order[: SIZE // 4]) <= set(listed)
        brought_by_paths += len(set(listed) - set(order[:SIZE]))
        gaps = features[q, :, NAMES.index("model.score.candidate")]
        np.testing.assert_allclose(gaps, SCORES[q, listed] - SCORES[q, order[0]], atol=1e-6)
        cosines = features[q, :, NAMES.index("model.cosine.source")]
        np.testing.assert_allclose(cosines, VECTORS[listed] @ VECTORS[q // 6], atol=1e-6)
    assert brought_by_paths


def test_the_linear_weights_come_from_the_inverse():
    rows = ease._design_matrix(described()[0].index).toarray().astype(float)
    gram = rows @ rows.T
    ridges = 5 + 4 * np.sqrt(gram.diagonal())
    expected = -np.linalg.inv(gram + np.diag(ridges)) * ridges[:, None] * (1 - np.eye(ENTITIES))
    np.testing.assert_allclose(weights(), expected, atol=1e-5)


def test_a_large_graph_gets_weights_within_blocks_of_its_best_connected(monkeypatch):
    monkeypatch.setattr(ease, "MOST_ENTITIES", 20)
    monkeypatch.setattr(ease, "BLOCK", 5)
    found = ease.fit_ease(described()[0].index, largest=20)
    degrees = np.array([len(neighbours(x)) for x in range(ENTITIES)])
    chosen = np.flatnonzero(np.diff(found.starts))
    assert len(chosen) == 20 and degrees[chosen].min() >= np.delete(degrees, chosen).max()
    blocks = {frozenset([x, *found.peers[slice(*found.starts[x : x + 2])]]) for x in chosen}
    assert sorted(map(len, blocks)) == [5] * 4


def test_text_links_name_entities_and_share_stems():
    data = copy.replace(
        support.dataset(3, 1, [(0, 0, 1)]),
        entity_names=["oak", "tree", "dancer"],
        entity_descriptions=["a tree", "", "one who dances all day long, under an oak"],
    )
    text = link_text(data.graph)
    links = {tuple(x) for x in text.triples.tolist() if x[2] < 3}
    assert links == {(0, OPENS_WITH, 1), (0, MENTIONS, 1), (2, MENTIONS, 0)}
    assert {text.words[x - 3] for x in text.triples[:, 2] if x >= 3} == {"oak", "tree"}
    assert "dance" in text.words and "dances" not in text.words
    index = index_edges(data.graph, text)
    assert (index.owners[index.twins] == index.members).all()


def test_word_features_say_whose_text_has_what():
    data = copy.replace(
        support.dataset(3, 1, [(0, 0, 2)]),
        entity_names=["oak", "tree", "moss"],
        entity_descriptions=["a tree", "it may well be called an oak", ""],
    )
    evidence = GraphEvidence(data.graph, Reranking(model="auto"), link_text(data.graph))
    (candidates,), (features,) = features_of(evidence, Queries(*np.zeros((2, 1), int)), NAMES)
    of_tree = dict(zip(NAMES, features[candidates.tolist().index(1)], strict=True))
    assert {
        x for x in NAMES if of_tree[x] and x.split(".")[0].endswith(("mentions", "_words"))
    } == {
        *("mentions.in_source_opening", "mentions.in_source", "mentions.of_source"),
        *("name_words.in_opening", "later_words.in_name"),
    }


def test_every_feature_has_a_name_of_its_own_and_a_group():
    names = feature_names(3)
    assert len(set(names)) == len(names)
    assert {"model.score.rank", "auxiliary_2.score.rank"} <= set(names)
    assert set(map(feature_group, names)) == set(FEATURE_GROUPS)
    direct = [x for x in names if feature_group(x) == "direct"]
    assert direct == ["one_step.best", "ease.pair", "neighbours.links"]
    assert is_hidden("near.distance", ["direct"]) and not is_hidden("paths.best", ["direct"])
