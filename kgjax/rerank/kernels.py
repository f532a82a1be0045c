"""Compiling the loops that walk the graph, and running them on every core."""

import concurrent.futures
import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from kgjax import compilation

# Widens an integer, so that a kernel is compiled once for every integer that it is given.
whole = cast(Callable[[Any], int], np.int64)

_THREADS = min(os.process_cpu_count() or 1, 16)
# Numba notices a change only in a kernel's own file, not in those of the kernels that it calls.
_SOURCES = b"".join(x.read_bytes() for x in sorted(Path(__file__).parent.glob("*.py")))
_CACHE = compilation.cache_folder() / "kernels" / hashlib.sha256(_SOURCES).hexdigest()[:16]
with contextlib.suppress(OSError):  # A read-only home costs only time.
    _CACHE.mkdir(parents=True, exist_ok=True)
_IS_CACHED = os.access(_CACHE, os.W_OK)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiles a function that allocates nothing.

    Without reference counting, threads that share the graph's arrays never wait on each other.
    """
    settings: Any = numba.config
    usual, settings.CACHE_DIR = settings.CACHE_DIR, str(_CACHE)
    options: Any = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    compiled = numba.njit(function, nogil=True, cache=_IS_CACHED, **options)
    settings.CACHE_DIR = usual
    return cast(F, compiled)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """For a part of kernels that returns a view of an array, which a kernel may not."""
    return cast(F, numba.njit(function, inline="always"))


def in_threads[T](function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`map`, on every core."""
    with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(function, items))
