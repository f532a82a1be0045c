"""The paths that a user gives, and the folder of kgjax's caches."""

import os
import re
from pathlib import Path

import platformdirs

from kgjax.errors import KgjaxError

# `Path` keeps only one of a URL's two slashes. A single letter before the colon is a drive.
_URL = re.compile(r"[A-Za-z][\w+.-]+:/")


def local_path(path: str | os.PathLike[str]) -> Path:
    """Expands `~`, and refuses a URL."""
    if _URL.match(os.fspath(path)):
        raise KgjaxError(
            f"{os.fspath(path)} is a URL, and kgjax reads and writes only local files. Give a "
            "local path, or one where that storage is mounted."
        )
    return Path(os.path.expanduser(path))


def absolute(path: str | os.PathLike[str]) -> str:
    """A path that means the same in any directory. An empty one stays empty."""
    return os.fspath(path) and os.path.abspath(local_path(path))


def cache_folder() -> Path:
    """The folder for downloads and compiled programs."""
    return local_path(os.environ.get("KGJAX_CACHE") or platformdirs.user_cache_dir("kgjax"))
