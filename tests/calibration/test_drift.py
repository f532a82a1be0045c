import numpy as np
import pytest
from scipy import stats

from kgjax.calibration.drift import compared, measures
from kgjax.evaluation.metrics import measure
from tests import planted


def test_the_measure_is_what_evaluate_gives():
    model = planted.bare()
    found = measures(model.scorer, None, model.data, model.data.valid)
    expected = measure(model.scorer, model.data, "valid")["filtered"]["mrr"]
    assert {name: x.mean() for name, x in found.items()} == {"mrr": pytest.approx(expected)}


def test_drift_is_a_change_that_is_neither_noise_nor_tiny():
    before, noise = np.random.RandomState(0).normal(0, [[0.4], [0.1]], (2, 250))
    drift = compared("mrr", before, before + noise - 0.03)
    expected = stats.ttest_rel(before + noise - 0.03, before).confidence_interval(0.99)
    assert drift.drifted and (drift.change_low, drift.change_high) == pytest.approx(expected)
    assert not compared("mrr", before, before + noise - noise.mean() + 0.01).drifted
    assert not compared("mrr", before, before + 0.001).drifted
