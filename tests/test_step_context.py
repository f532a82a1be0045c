import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kgjax.step_context import StepContext, dropout

ONES = np.ones((2000, 6), np.float32)


def dropped(rate, channels=None):
    def apply(chance):
        context = StepContext(jnp.uint32(0), {"rate": chance}, jnp.arange(2000), ONES[:, 0], None)
        return dropout(ONES, context, "rate", "use", channels)

    return np.asarray(jax.jit(apply)(rate))


def test_dropout_keeps_the_mean():
    x = dropped(0.2)
    assert set(x.ravel()) == {0, 1.25}
    assert x.mean() == pytest.approx(1, abs=0.02)


def test_a_rate_of_zero_and_prediction_drop_nothing():
    assert (dropped(0.0) == 1).all() and dropout(ONES, None, "rate", "use") is ONES


def test_a_channel_is_dropped_whole():
    x = dropped(0.5, channels=2).reshape(-1, 3, 2)
    assert (x == x[:, :1]).all() and (x[..., 0] != x[..., 1]).any()
