import numpy as np
import pytest
from scipy import stats

from kgjax.config import Config
from kgjax.display.headings import HEADINGS
from kgjax.runs.comparison import Comparison, Result, paired_difference
from kgjax.runs.grid import Arm


def result(dim, valid=(), test=()):
    arm = Arm({"dim": dim}, Config(dim=dim, seeds=(7, 2)))
    if not valid:
        return Result(arm, failure="Seed 7 diverged.")
    seeds = {
        seed: {
            "valid": {"filtered": dict.fromkeys(HEADINGS, valid[i])},
            "test": {"filtered": dict.fromkeys(HEADINGS, test[i])},
        }
        for i, seed in enumerate("72")
    }
    return Result(arm, metrics={"seeds": seeds})


def test_the_interval_is_that_of_a_paired_t_test():
    values, baseline = np.random.default_rng(0).random((2, 5))
    expected = stats.ttest_rel(values, baseline).confidence_interval(0.95)
    assert paired_difference(values, baseline)[1:] == pytest.approx(tuple(expected))
    assert paired_difference(np.array([0.5]), np.array([0.25])) == (0.25, None, None)


def test_validation_chooses_even_when_test_is_reported():
    arms = [result(2), result(4, (0.4, 0.6), (0.1, 0.3)), result(6, (0.2, 0.2), (0.8, 1.0))]
    comparison = Comparison(arms, "test")
    diverged, baseline, other = comparison.rows()
    assert comparison.best is arms[1]
    assert (diverged["status"], diverged["mrr"]) == ("diverged", None)
    assert (baseline["mrr_sd"], baseline["mrr_diff"]) == (pytest.approx(0.02**0.5), None)
    assert [other[f"mrr_diff{x}"] for x in ("", "_low", "_high")] == pytest.approx([0.7] * 3)
    assert [row["note"] for row in comparison.table()] == ["diverged", "best", ""]
    assert "Differences are from dim=4, paired by seed." in comparison.notes()


def test_no_arm_is_best_if_all_diverged():
    comparison = Comparison([result(2), result(4)])
    assert comparison.best is None
    assert comparison.notes() == ["dim=2: Seed 7 diverged.", "dim=4: Seed 7 diverged."]
