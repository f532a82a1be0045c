"""The optimiser of the calibrations."""

import functools
from collections.abc import Callable

import numpy as np
import threadpoolctl


@functools.cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    """Finding them takes longer than a small fit."""
    return threadpoolctl.ThreadpoolController()


def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    lowest: float | np.ndarray = -np.inf,
) -> np.ndarray:
    """L-BFGS on a smooth `loss` that returns its value and gradient."""
    from scipy import optimize  # Slow to import, and prediction never fits.

    bounds = optimize.Bounds(lowest, np.inf)
    options = {"maxiter": 200, "ftol": 1e-7}
    # The products are tiny: BLAS threads waiting for each other would cost many times the work.
    with _thread_pools().limit(limits=1):
        result = optimize.minimize(
            loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
    return np.asarray(result.x)
