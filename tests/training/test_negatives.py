import jax
import numpy as np
import pytest
from scipy import stats

from kgjax.core import randomness
from kgjax.graph.graph import Graph
from kgjax.graph.queries import as_queries
from kgjax.training import negatives
from tests.support import assert_close, random_triples

DEGREES = np.array([0, 3, 15, 99, 0])


@pytest.mark.parametrize("power, odds", [(0, [1, 1, 1, 1, 1]), (0.5, [1, 2, 4, 10, 1])])
def test_draws_follow_the_proposal(power, odds):
    q = np.array(odds) / sum(odds)
    proposal = negatives.proposal(DEGREES, power)
    drawn = jax.jit(lambda i: negatives.draw(randomness.fold(1, i), proposal))(np.arange(50_000))
    assert stats.chisquare(np.bincount(drawn), 50_000 * q).pvalue > 1e-3
    assert_close(np.exp(proposal.log_q), q)


def test_the_extreme_bits_are_entities():
    proposal = negatives.proposal(DEGREES, 0.5)
    assert negatives.draw(np.uint32([0, 2**32 - 1]), proposal).tolist() == [0, 4]


@pytest.mark.parametrize("entities, power", [(1, 0.5), (256, 0), (1000, 0.5), (1000, 3.9)])
def test_a_guided_search_equals_a_plain_one(entities, power):
    proposal = negatives.proposal(np.random.RandomState(0).zipf(1.5, entities), power)
    thresholds = proposal.thresholds[: entities - 1]
    runs = np.uint32(np.linspace(0, 2**32, len(proposal.guide), endpoint=False))
    bits = np.concatenate([thresholds, thresholds - 1, runs, runs - 1])
    expected = thresholds.searchsorted(bits, "right")
    np.testing.assert_array_equal(jax.jit(negatives.draw)(bits, proposal), expected)


def test_the_hash_tables_hold_exactly_each_querys_answers():
    triples = random_triples(40, 2, 1500)
    answers, starts, ends = Graph.of_ids(triples, 40, 2).answer_ranges
    queries, truth = as_queries(triples, 2), np.zeros((40, 4, 40), bool)
    truth[*queries.T] = True
    facts, bounds = negatives.hash_facts(answers, starts, ends), (starts.T, ends.T)
    everyone = np.tile(np.arange(40), (len(queries), 1))
    found = jax.jit(negatives.is_answer)(everyone, facts, *(x.reshape(-1, 1) for x in bounds))
    np.testing.assert_array_equal(found, truth[queries[:, 0], queries[:, 1]])


def test_non_facts_are_even_over_the_other_entities_and_facts_are_masked():
    tails = {0: [3], 1: [0, 2, 5, 7], 2: list(range(8))}
    triples = np.int32([(head, 0, tail) for head in tails for tail in tails[head]])
    answers, starts, ends = Graph.of_ids(triples, 8, 1).answer_ranges
    draw = jax.jit(negatives.draw_non_facts, static_argnums=1)
    proposal = negatives.proposal(np.zeros(8), 0)
    facts = negatives.hash_facts(answers, starts, ends)
    drawn, allowed = jax.device_get(draw(0, 2000, proposal, facts, starts[:, 0], ends[:, 0]))
    for head, entities, mask in zip(triples[:, 0], drawn, allowed, strict=True):
        np.testing.assert_array_equal(mask, ~np.isin(entities, tails[head]))
    assert allowed[0].mean() > 0.99
    counts = np.bincount(drawn[1], minlength=8)[[1, 3, 4, 6]]
    assert stats.chisquare(counts).pvalue > 1e-3
