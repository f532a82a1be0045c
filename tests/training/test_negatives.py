import jax
import numpy as np
import pytest
from scipy import stats

from kgjax import randomness
from kgjax.graph.answers import answer_ranges
from kgjax.training import negatives
from tests.support import assert_close

DEGREES = np.array([0, 3, 15, 99, 0])


@pytest.mark.parametrize("power, odds", [(0, [1, 1, 1, 1, 1]), (0.5, [1, 2, 4, 10, 1])])
def test_draws_follow_the_proposal(power, odds):
    chances = np.array(odds) / sum(odds)
    thresholds, logs = negatives.proposal(DEGREES, power)
    drawn = jax.jit(lambda i: negatives.draw(randomness.fold(1, i), thresholds))(np.arange(50_000))
    assert stats.chisquare(np.bincount(drawn), 50_000 * chances).pvalue > 1e-3
    assert_close(np.exp(logs), chances)


def test_the_extreme_bits_are_entities():
    thresholds, _ = negatives.proposal(DEGREES, 0.5)
    assert negatives.draw(np.uint32([0, 2**32 - 1]), thresholds).tolist() == [0, 4]


def test_non_facts_are_even_over_the_other_entities_and_facts_are_masked():
    tails = {0: [3], 1: [0, 2, 5, 7], 2: list(range(8))}
    triples = np.int32([(head, 0, tail) for head in tails for tail in tails[head]])
    answers, starts, ends = answer_ranges(triples, 1)
    draw = jax.jit(negatives.draw_non_facts, static_argnums=(1, 6))
    thresholds, _ = negatives.proposal(np.zeros(8), 0)
    drawn, allowed = jax.device_get(draw(0, 2000, thresholds, answers, starts[:, 0], ends[:, 0], 8))
    for head, entities, mask in zip(triples[:, 0], drawn, allowed, strict=True):
        np.testing.assert_array_equal(mask, ~np.isin(entities, tails[head]))
    assert allowed[0].mean() > 0.99
    counts = np.bincount(drawn[1], minlength=8)[[1, 3, 4, 6]]
    assert stats.chisquare(counts).pvalue > 1e-3
