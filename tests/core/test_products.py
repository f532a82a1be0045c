import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kgjax.core import products
from kgjax.core.gradients import hand_written

SIZES = {"t": 3, "b": 2, "n": 9, "m": 7, "d": 5, "i": 4, "o": 6}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "subscripts", ["nd,md->nm", "nm,md->nd", "tmi,tio->tmo", "tmbi,tbio->tmbo"]
)
def test_a_product_and_its_gradients_are_einsums(subscripts, precision):
    # Small whole numbers, which bfloat16 holds exactly.
    random = np.random.default_rng(0)
    a, b, cotangent = (
        random.integers(-4, 5, [SIZES[x] for x in indices]).astype(np.float32)
        for indices in subscripts.replace("->", ",").split(",")
    )

    def both_passes(function):
        result, pull = jax.vjp(lambda a, b: function(subscripts, a, b), a, b)
        return result, *pull(cotangent)

    with products.precision(precision), hand_written():
        found = jax.jit(lambda: both_passes(products.product))()
    for own, expected in zip(found, both_passes(jnp.einsum), strict=True):
        assert own.dtype == np.float32
        np.testing.assert_array_equal(own, expected)
