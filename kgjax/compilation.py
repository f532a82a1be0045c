"""JAX's persistent compilation cache, which spares later runs their start-up."""

import contextlib
import os
from pathlib import Path

import jax
import platformdirs


def cache_folder() -> Path:
    """Where compiled programs are kept."""
    return Path(os.environ.get("KGJAX_CACHE") or platformdirs.user_cache_dir("kgjax"), "compiled")


def use_cache() -> None:
    """Turns the cache on in the user's cache folder, unless JAX was told where to keep one."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = cache_folder()
    with contextlib.suppress(OSError):  # A read-only home costs only time.
        folder.mkdir(parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
