"""Hand-written gradients, which make a training step faster and smaller.

JAX cannot take `jvp` through a `custom_vjp`. So these gradients are used only inside
`hand_written`, and everywhere else a function differentiates in both modes, as usual.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax

_in_use = jax.make_user_context(default_value=False)


@contextlib.contextmanager
def hand_written() -> Iterator[None]:
    """Gradients that are traced inside this block are the hand-written ones."""
    with _in_use(True):
        yield


def with_gradient[F: Callable[..., Any]](
    backward: Callable[..., Any], static: int = 0
) -> Callable[[F], F]:
    """Gives a function, whose first `static` arguments are no arrays, a hand-written gradient.

    `backward(*static arguments, the other arguments, cotangent)` gives the others' gradients.
    """

    def decorate(function: Any) -> Any:
        custom = jax.custom_vjp(function, nondiff_argnums=range(static))
        custom.defvjp(lambda *arguments: (function(*arguments), arguments[static:]), backward)

        @functools.wraps(function)
        def chosen(*arguments: Any) -> Any:
            return custom(*arguments) if _in_use.value else function(*arguments)

        return chosen

    return decorate
