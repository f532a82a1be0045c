"""Searches whose finds are true with known probabilities. No model is involved."""

import functools

import numpy as np
import pytest

from kgjax.calibration.searches import Finds, SearchCurve, Shares, calibrate_search
from kgjax.calibration.triple_evidence import COLUMNS
from kgjax.calibration.triples import sigmoid
from kgjax.graph.graph import Graph

SHARES = Shares(checked=0.05, held_out=0.1)


@functools.cache
def searched(missing, signal, count=20_000):
    """What is learnt from a search, and the merits and truth of its 1,000 best new finds."""
    random = np.random.RandomState(0)
    evidence = random.normal(size=(count, len(COLUMNS)))
    triples = random.randint(999, size=(count, 3))
    triples[:, 1] %= 40
    is_true = random.rand(count) < sigmoid(signal * (evidence[:, 0] + evidence[:, 5]) - 2.5)
    places = random.rand(count) * (SHARES.held_out + missing / (1 - missing))
    is_checked = is_true & (places < SHARES.checked)
    graph = Graph.of_ids(triples, 999, 40)
    finds, merit = calibrate_search(graph, triples, evidence, is_checked, np.ones(count), SHARES)
    assert np.abs(merit.log_odds(evidence, triples[:, 1]) - finds.merits).mean() < 0.3
    new = np.flatnonzero(~is_true | (places >= SHARES.held_out))
    best = new[np.argsort(-finds.merits[new])[:1000]]
    return SearchCurve(finds, SHARES), finds.merits[best], is_true[best]


@pytest.mark.parametrize(("missing", "signal"), [(0.1, 0), (0.1, 3), (0.5, 1), (0.5, 3)])
def test_the_best_finds_are_true_as_often_as_stated(missing, signal):
    curve, merits, is_true = searched(missing, signal)
    assert curve.probabilities(merits, missing).mean() == pytest.approx(is_true.mean(), abs=0.06)
    assert curve.most_missing >= missing


@pytest.mark.parametrize("missing", [0.1, 0.5])
def test_finds_that_are_all_true_bound_the_share_missing(missing):
    assert searched(missing, 3)[0].most_missing < missing + 0.1


def test_a_sample_with_few_of_the_other_finds_does_not_rule_out_the_true_share():
    # A fifth of the finds are validation facts, but only one in 200 of the others is sampled.
    is_checked = np.arange(5100) % 51 < 50
    finds = Finds(-np.arange(5100.0), is_checked, np.where(is_checked, 1.0, 200.0))
    assert 0.13 <= SearchCurve(finds, SHARES).most_missing < 0.25
