"""Compiling the loops that walk the graph, and running them on every core."""

import concurrent.futures
import contextlib
import hashlib
import os
import pickle
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast, override

import numba
import numpy as np
from numba.core import caching, serialize

from kgjax.core import compilation

# Widens an integer, so that a kernel is compiled once for every integer that it is given.
int64 = cast(Callable[[Any], int], np.int64)

_THREADS = min(os.process_cpu_count() or 1, 16)
# Numba notices a change only in a kernel's own file, not in those of the kernels that it calls.
_PACKAGE = Path(__file__).parents[1]
_FILES = [x for x in _PACKAGE.glob("ranker/*.py") if b"@kernel" in x.read_bytes()]
_SOURCES = b"".join(x.read_bytes() for x in sorted([*_PACKAGE.glob("paths/*.py"), *_FILES]))
_CACHE = compilation.programs_folder() / "kernels" / hashlib.sha256(_SOURCES).hexdigest()[:16]
with contextlib.suppress(OSError):  # A read-only home costs only time.
    _CACHE.mkdir(parents=True, exist_ok=True)
_IS_CACHED = os.access(_CACHE, os.W_OK)


class _CheckedEntry(caching.CompileResultCacheImpl):
    """Stores machine code under zlib's checksum, so that damaged code is never run."""

    @override
    def reduce(self, cres: Any) -> Any:
        return zlib.compress(serialize.dumps(super().reduce(cres)))

    @override
    def rebuild(self, target_context: Any, payload: Any) -> Any:
        return super().rebuild(target_context, pickle.loads(zlib.decompress(payload)))


class _HealingCache(caching.FunctionCache):
    """Compiles a kernel again if its entry is damaged. Numba's own cache fails on it for good."""

    _impl_class: Any = _CheckedEntry

    @override
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    @override
    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only time.
            super().save_overload(sig, data)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiles a function that allocates nothing.

    Without reference counting, threads that share the graph's arrays never wait on each other.
    """
    options: Any = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    compiled: Any = numba.njit(function, nogil=True, **options)
    if _IS_CACHED:
        settings: Any = numba.config
        usual, settings.CACHE_DIR = settings.CACHE_DIR, str(_CACHE)
        compiled._cache = _HealingCache(function)
        settings.CACHE_DIR = usual
    return cast(F, compiled)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """For a part of kernels that returns a view of an array, which a kernel may not."""
    return cast(F, numba.njit(function, inline="always"))


def threads() -> concurrent.futures.ThreadPoolExecutor:
    """A pool with a thread for each core."""
    return concurrent.futures.ThreadPoolExecutor(_THREADS)


def in_threads[T](function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`map`, on every core."""
    with threads() as pool:
        return list(pool.map(function, items))
