import jax
import jax.numpy as jnp
import numpy as np

from kgjax.decoders.batch_norm import BatchNorm
from kgjax.step_context import StepContext
from tests.support import assert_close, normals


def test_statistics_cover_the_real_rows_of_all_devices():
    """Five real rows lie 2, 2, 1 and 0 to a device."""
    (x,) = normals((8, 6))
    x[5:] = 1000
    layer = BatchNorm(channels=2)

    def normalise(x, mask):
        context = StepContext(jnp.uint32(0), {}, jnp.arange(2), mask, "devices")
        variables = layer.init(jax.random.key(0), x, None)
        return layer.apply(variables, x, context, mutable=["batch_stats"])

    mask = np.float32(np.arange(8) < 5)
    y, changed = jax.device_get(
        jax.pmap(normalise, "devices", devices=jax.devices("cpu"))(
            x.reshape(4, 2, 6), mask.reshape(4, 2)
        )
    )
    real = x[:5].reshape(-1, 2)
    assert_close(y.reshape(8, 6)[:5].reshape(-1, 2), (real - real.mean(0)) / real.std(0))
    running = {"mean": 0.1 * real.mean(0), "variance": 0.9 + 0.1 * real.var(0)}
    assert_close(changed["batch_stats"], jax.tree.map(lambda x: np.tile(x, (4, 1)), running))
