import jax
import numpy as np
import pytest
from scipy.special import expit, softmax

from kgjax.training import objectives
from tests.support import assert_close, normals

POSITIVE, NEGATIVE = normals((3,), (3, 4))
# The last query has no negative left.
ALLOWED = np.array([[1, 1, 1, 1], [1, 0, 1, 0], [0, 0, 0, 0]], bool)


def cross_entropy(logits, target):
    return -(target * np.log(expit(logits)) + (1 - target) * np.log(expit(-logits))).sum()


CASES = {
    "softmax": ((), lambda p, n: -np.log(softmax([p, *n])[0])),
    "sampled_bce": ((0.1,), lambda p, n: cross_entropy(p, 0.92) + cross_entropy(n, 0.02)),
    "margin_ranking": ((0.5,), lambda p, n: np.maximum(0, 0.5 - p + n).sum() / max(len(n), 1)),
    "self_adversarial": (
        (2.0,),
        lambda p, n: cross_entropy(p, 1) - (len(n) and softmax(2 * n) @ np.log(expit(-n))),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_each_objective_equals_its_formula_and_survives_huge_scores(name):
    arguments, naive = CASES[name]

    def total(positive, negative):
        losses = getattr(objectives, name)(positive, negative, ALLOWED, *arguments)
        return losses.sum(), losses

    measure = jax.jit(jax.grad(total, (0, 1), has_aux=True))
    (_, gradient), losses = measure(POSITIVE, NEGATIVE)
    expected = [naive(POSITIVE[i], NEGATIVE[i][ALLOWED[i]]) for i in range(3)]
    assert_close(losses, np.array(expected))
    assert not np.asarray(gradient)[~ALLOWED].any()
    for scale in (1e4, -1e4):
        huge = measure(scale * POSITIVE, scale * NEGATIVE)
        assert all(np.isfinite(x).all() for x in jax.tree.leaves(huge))


def test_adversarial_weights_get_no_gradient():
    gradient = jax.jit(
        jax.grad(lambda x: objectives.self_adversarial(POSITIVE, x, ALLOWED, 2.0)[0])
    )(NEGATIVE)
    assert_close(gradient[0], softmax(2 * NEGATIVE[0]) * expit(NEGATIVE[0]))
