"""JAX's persistent compilation cache, which spares later runs their start-up."""

import contextlib
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache

from kgjax.core import locations

_read_entry = compilation_cache.get_executable_and_time


def programs_folder() -> Path:
    """Where compiled programs are kept."""
    return locations.cache_folder() / "compiled"


def use_cache() -> None:
    """Turns the cache on in the user's cache folder, unless JAX was told where to keep one."""
    # JAX never rewrites an entry that exists, and has no public way to say which one is damaged.
    internals: Any = compilation_cache
    internals.get_executable_and_time = _read_or_discard
    if internals.zstd:  # Its other format, zlib, always has a checksum.
        internals.compress_executable = _compress_with_checksum
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = programs_folder()
    with contextlib.suppress(OSError):  # A read-only home costs only time.
        folder.mkdir(parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def _read_or_discard(key: str, *arguments: Any, **keywords: Any) -> Any:
    """Reads an entry. One that cannot be read is deleted, so that JAX compiles and stores it."""
    try:
        return _read_entry(key, *arguments, **keywords)
    except Exception:
        with contextlib.suppress(OSError):
            Path(jax.config.values["jax_compilation_cache_dir"], f"{key}-cache").unlink()
        return None, None


def _compress_with_checksum(program: bytes) -> bytes:
    from compression import zstd

    return zstd.compress(program, options={zstd.CompressionParameter.checksum_flag: 1})
