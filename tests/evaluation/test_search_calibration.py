"""Searches whose finds are true with known chances. No model is involved."""

import numpy as np
import pytest

from kgjax.evaluation.search_calibration import Shares, folds, weigh
from kgjax.evaluation.triple_calibration import sigmoid

SHARES = Shares(checked=0.05, held_out=0.1)


def searched(missing, signal, count=20_000):
    """What is learnt from a search, and the merits and truth of its 1,000 best new finds."""
    random = np.random.RandomState(0)
    evidence, triples = random.normal(size=(count, 23)), random.randint(999, size=(count, 3))
    triples[:, 1] %= 40
    is_true = random.rand(count) < sigmoid(signal * (evidence[:, 0] + evidence[:, 5]) - 2.5)
    places = random.rand(count) * (SHARES.held_out + missing / (1 - missing))
    finds = weigh(evidence, triples, is_true & (places < SHARES.checked), SHARES)
    new = np.flatnonzero(~is_true | (places >= SHARES.held_out))
    best = new[np.argsort(-finds.merits[new])[:1000]]
    return finds, finds.merits[best], is_true[best]


@pytest.mark.parametrize("missing", [0.1, 0.5])
@pytest.mark.parametrize("signal", [0, 1, 3])
def test_the_best_finds_are_true_as_often_as_stated(missing, signal):
    finds, merits, is_true = searched(missing, signal)
    stated = finds.chances(merits, SHARES, missing)
    assert stated.mean() == pytest.approx(is_true.mean(), abs=0.06)
    assert finds.most_missing(SHARES) >= missing


@pytest.mark.parametrize("missing", [0.1, 0.5])
def test_finds_that_are_all_true_bound_the_share_missing(missing):
    assert searched(missing, signal=3)[0].most_missing(SHARES) < missing + 0.1


def test_mirror_images_share_a_fold():
    triples = np.random.RandomState(0).randint(99, size=(500, 3))
    masks = np.array(folds(np.r_[triples, triples[:, ::-1] + [0, 1, 0]], 3))
    assert masks.sum(0).tolist() == [1] * 1000 and masks.sum(1).min() > 200
    np.testing.assert_array_equal(*np.split(masks, 2, axis=1))
