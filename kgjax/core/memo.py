"""Keeping what is worked out from an immutable object, without keeping the object alive."""

import functools
import weakref
from collections.abc import Callable


def once_each[K, V](function: Callable[[K], V]) -> Callable[[K], V]:
    """Calls `function` once for each argument. Its result must not refer to the argument."""
    results: weakref.WeakKeyDictionary[K, V] = weakref.WeakKeyDictionary()

    @functools.wraps(function)
    def remembering(argument: K) -> V:
        if argument not in results:
            results[argument] = function(argument)
        return results[argument]

    return remembering
