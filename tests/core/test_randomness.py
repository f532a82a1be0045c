import jax
import numpy as np
import pytest
from scipy import stats

from kgjax.core import randomness

grid = jax.jit(randomness.grid, static_argnums=2)


@pytest.mark.parametrize(
    "draw, law", [(randomness.uniform, "uniform"), (randomness.normal, "norm")]
)
def test_draws_follow_their_law_and_neighbours_are_uncorrelated(draw, law):
    x, other = (np.asarray(draw(grid(key, np.arange(500), 100))) for key in (0, 1))
    assert stats.kstest(x.ravel(), law).pvalue > 1e-3
    for a, b in [(x[1:], x[:-1]), (x[:, 1:], x[:, :-1]), (x, other), (x[:100], x[:100].T[::-1])]:
        assert stats.pearsonr(a.ravel(), b.ravel()).pvalue > 1e-3


def test_the_extreme_bits_give_finite_numbers():
    bits = np.uint32([0, 2**32 - 1])
    low, high = randomness.uniform(bits)
    assert 0 < low < high < 1 and np.isfinite(randomness.normal(bits)).all()


def test_a_draw_depends_on_its_row_and_not_on_its_place():
    whole = np.asarray(grid(0, np.arange(500), 100))
    np.testing.assert_array_equal(grid(0, np.array([7, 3, 7]), 5), whole[[7, 3, 7], :5])


def test_keys_depend_on_every_word_and_on_their_order():
    words = [(0, "a"), (0, "b"), (1, "a"), (0, "a", 0), (0, 1, 2), (0, 2, 1), (1, 0, 2)]
    assert len({int(randomness.fold(*x)) for x in words}) == len(words)


@pytest.mark.parametrize("size", [1, 2, 1000])
def test_a_shuffle_is_a_permutation(size):
    order = jax.jit(randomness.shuffled, static_argnums=2)(5, np.arange(size), size)
    assert sorted(order.tolist()) == list(range(size))


def test_every_order_is_equally_likely():
    shuffle = jax.jit(jax.vmap(lambda key: randomness.shuffled(key, np.arange(4), 4)))
    _, counts = np.unique(np.asarray(shuffle(np.arange(5000))), axis=0, return_counts=True)
    assert len(counts) == 24 and stats.chisquare(counts).pvalue > 1e-3
