"""Shortlists and features, against plain NumPy and Python."""

import copy
import functools

import jax.numpy as jnp
import numpy as np
import pytest

from kgjax.paths.text import MENTIONS, OPENS_WITH, no_text, read_text
from kgjax.ranker import ease
from kgjax.ranker.counts import count_graph, graph_of
from kgjax.ranker.evidence import Base, Evidence, feature_names
from tests import support
from tests.paths.test_rules import edges_of, listing, naive_paths

ENTITIES, SIZE = 30, 12
SCORES, VECTORS = support.normals((6 * ENTITIES, ENTITIES), (ENTITIES, 4))
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)


@functools.cache
def described():
    data = support.dataset(ENTITIES, 3, support.random_triples(ENTITIES, 3, 200))
    evidence = Evidence(data, count_graph(data, no_text(), support.settings(path_length=3)), SIZE)
    base = Base(lambda s, r: iter([(np.arange(len(s)), jnp.asarray(SCORES))]), VECTORS)
    sources, relations = np.divmod(np.arange(len(SCORES)), 6)
    ((_, _, found),) = evidence.chunks([base], sources, relations)
    return evidence, edges_of(data.train, 3), found


def weights():
    starts, peers, values = described()[0].counts.alike
    dense = np.zeros((ENTITIES, ENTITIES))
    dense[np.repeat(np.arange(ENTITIES), np.diff(starts)), peers] = values
    return dense


def confidences(source, relation, candidate):
    evidence, edges, _ = described()
    rules = evidence.counts.rules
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


NAIVE = {
    "paths/path_best": lambda *x: max(confidences(*x), default=0),
    "paths/path_sum": lambda *x: sum(confidences(*x)),
    "rules/peers_best": best_peers,
    "direct/links": lambda s, r, c: neighbours(s).count(c),
    "neighbours/neighbours_shared": lambda s, r, c: sum(x in neighbours(s) for x in neighbours(c)),
    "degrees/candidate_degree": lambda s, r, c: len(neighbours(c)),
    "degrees/candidate_as_answer": lambda s, r, c: len(answers(c, (r + 3) % 6)),
    "degrees/source_answers": lambda s, r, c: len(answers(s, r)),
    "linear/linear_source": lambda s, r, c: weights()[s, answers(c, (r + 3) % 6)].sum(),
    "linear/linear_answers": lambda s, r, c: weights()[c, answers(s, r)].sum(),
}


@pytest.mark.parametrize("name", NAIVE)
def test_a_feature_equals_its_naive_version(name):
    candidates, features = described()[2]
    asked = [(q, place) for q in range(0, len(SCORES), 7) for place in (0, 2, 5)]
    expected = np.array([NAIVE[name](*divmod(q, 6), candidates[q, place]) for q, place in asked])
    found = features[(*np.array(asked).T, feature_names(1).index(name))]
    assert expected.any()
    np.testing.assert_allclose(np.sign(found) * np.expm1(abs(found)) / 200, expected, 1e-3, 1e-6)


def test_a_shortlist_has_the_best_of_the_model_and_of_the_paths_but_no_training_answer():
    candidates, features = described()[2]
    brought_by_paths = 0
    for q, listed in enumerate(candidates.tolist()):
        known = answers(*divmod(q, 6))
        order = [x for x in np.argsort(-SCORES[q]) if x not in known]
        assert len(set(listed)) == SIZE and not set(listed) & set(known)
        assert set(order[: SIZE // 3]) <= set(listed)
        brought_by_paths += len(set(listed) - set(order[:SIZE]))
        gaps = features[q, :, feature_names(1).index("scores/model_score")]
        np.testing.assert_allclose(gaps, SCORES[q, listed] - SCORES[q, order[0]], atol=1e-6)
        cosines = features[q, :, feature_names(1).index("similarity/cosine_source")]
        np.testing.assert_allclose(cosines, VECTORS[listed] @ VECTORS[q // 6], atol=1e-6)
    assert brought_by_paths


def test_the_linear_weights_come_from_the_inverse():
    graph = described()[0].graph
    rows = ease._descriptions(graph, np.arange(ENTITIES)).toarray().astype(float)
    gram = rows @ rows.T
    ridges = 5 + 4 * np.sqrt(gram.diagonal())
    expected = -np.linalg.inv(gram + np.diag(ridges)) * ridges[:, None] * (1 - np.eye(ENTITIES))
    np.testing.assert_allclose(weights(), expected, atol=1e-5)


def test_a_large_graph_gets_weights_among_its_best_connected(monkeypatch):
    monkeypatch.setattr(ease, "MOST_ENTITIES", 20)
    monkeypatch.setattr(ease, "_FEW_ENTITIES", 5)
    found = ease.fit_alike(described()[0].graph)
    degrees = np.array([len(neighbours(x)) for x in range(ENTITIES)])
    chosen = np.flatnonzero(np.diff(found.starts))
    assert len(chosen) == 5 and set(found.peers) == set(chosen)
    assert degrees[chosen].min() >= np.delete(degrees, chosen).max()


def test_text_links_name_entities_and_share_stems():
    data = copy.replace(
        support.dataset(3, 1, [(0, 0, 1)]),
        entity_names=["oak", "tree", "dancer"],
        entity_descriptions=["a tree", "", "one who dances all day long, under an oak"],
    )
    text = read_text(data.graph)
    links = {tuple(x) for x in text.triples.tolist() if x[2] < 3}
    assert links == {(0, OPENS_WITH, 1), (0, MENTIONS, 1), (2, MENTIONS, 0)}
    assert {text.words[x - 3] for x in text.triples[:, 2] if x >= 3} == {"oak", "tree"}
    assert "dance" in text.words and "dances" not in text.words
    graph = graph_of(data, text)
    assert (graph.owners[graph.twins] == graph.members).all()
