import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kgjax.errors import KgjaxError
from kgjax.step_context import StepContext, dropout

ONES = np.ones((2000, 6), np.float32)


def in_training(**traced):
    return StepContext(jnp.uint32(0), traced, jnp.arange(2000), ONES[:, 0], None)


def dropped(rate, channels=None):
    def apply(chance):
        context = in_training(dropout=chance)
        return dropout(ONES, context, "dropout", "use", channels)

    return np.asarray(jax.jit(apply)(rate))


def test_dropout_keeps_the_mean():
    x = dropped(0.2)
    assert set(x.ravel()) == {0, 1.25}
    assert x.mean() == pytest.approx(1, abs=0.02)


def test_a_rate_of_zero_and_prediction_drop_nothing():
    assert (dropped(0.0) == 1).all() and dropout(ONES, None, "dropout", "use") is ONES


def test_a_channel_is_dropped_whole():
    x = dropped(0.5, channels=2).reshape(-1, 3, 2)
    assert (x == x[:, :1]).all() and (x[..., 0] != x[..., 1]).any()


@pytest.mark.parametrize("shape", [(2000, 6), (2000, 2, 3)])
def test_a_number_drops_what_a_setting_of_that_value_does(shape):
    x = jax.jit(lambda: dropout(ONES.reshape(shape), in_training(), 0.25, "use"))()
    np.testing.assert_allclose(x, dropped(0.25).reshape(shape), rtol=1e-6)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    "rate, message",
    [("mine", "as a number"), ("n3", "no dropout setting"), (1.0, "below 1"), (None, "a number")],
)
def test_a_rate_that_is_none_is_refused(rate, message, training):
    with pytest.raises(KgjaxError, match=message):
        dropout(ONES, in_training() if training else None, rate, "use")


def test_rows_that_are_not_the_contexts_are_refused():
    with pytest.raises(KgjaxError, match="got 1 rows"):
        dropout(ONES[:1], in_training(), 0.1, "use")
