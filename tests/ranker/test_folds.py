import copy

import numpy as np

from kgjax.ranker.folds import folds, folds_wanted
from tests import support


def rows(triples):
    return set(map(tuple, triples.tolist()))


def test_folds_are_disjoint_and_hold_no_test_triple():
    triples = support.random_triples(60, 3, 1200)
    data = support.dataset(60, 3, triples[:1000], triples[1000:1100], triples[1100:])
    found = list(folds(data, data.valid, 3))
    for rest, held in found:
        assert len(held) == 80 and len(rest.train) == 920 and not len(rest.test)
        assert rows(rest.train) | rows(held) == rows(data.train)
    assert len(set.union(*(rows(held) for _, held in found))) > 0.9 * 240


def test_a_fold_is_like_validation():
    pairs = support.random_triples(200, 1, 3000)
    linked = np.concatenate([pairs[:1000], pairs[:1000] + np.array([0, 1, 0], np.int32)])
    data = support.dataset(200, 2, np.concatenate([linked, pairs[1000:2000]]), pairs[2000:])
    ((_, held),) = folds(data, data.valid, 1)
    assert len(rows(held) & rows(linked)) < 0.2 * len(held)


def test_where_kgjax_split_the_graph_a_fold_takes_mirror_images_too():
    pairs = support.random_triples(200, 1, 1000)
    data = support.dataset(200, 1, np.concatenate([pairs, pairs[:, ::-1]]))
    data = copy.replace(data, split_rule={"names": [], "fraction": 0, "seed": 0})
    found = list(folds(data, data.valid, 3))
    for rest, held in found:
        assert len(held) > 100 and rows(held[:, ::-1]) == rows(held)
        assert not rows(held) & rows(rest.train)
    assert len({len(rest.train) for rest, _ in found}) == 1


def test_a_large_validation_split_needs_no_fold():
    train = np.zeros((100_000, 3))
    assert [folds_wanted(train, train[:n]) for n in (9000, 1500)] == [0, 1]
    assert folds_wanted(np.zeros((600_000, 3)), train[:1500]) == 0
    assert folds_wanted(train[:500], train[:50]) == 4
