"""Holding a folder of work, and replacing that work only once its successor is complete.

New work that replaces old is made in a hidden subfolder, the stage. `commit` then moves it up.
"""

import contextlib
import filecmp
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import filelock

from kgjax.core import ownership, storage
from kgjax.errors import KgjaxError

STAGE = ".kgjax-replacement"
LOCK = ".lock"
# A stage whose files are being moved up. Whoever next locks the folder finishes the move.
_MOVING = ".kgjax-moving"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes `folder` and holds its lock, which the system frees if the process dies.

    After a failure, the folders that were made here are removed if nothing else is in them.
    """
    made = [path for path in (folder, *folder.parents) if not os.path.exists(path)]
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        was_locked_before = os.path.lexists(folder / LOCK)
        if was_locked_before and (folder / LOCK).lstat().st_size:
            raise ownership.other_work(folder / LOCK)
        lock.acquire()
    except filelock.Timeout:
        raise KgjaxError(
            f"Another run is using {folder}: wait, or choose another workdir."
        ) from None
    except OSError as error:
        raise KgjaxError(f"Cannot use {folder} as a workdir: {error.strerror}.") from error
    try:
        _move_up(folder)
        for leftover in folder.glob(storage.PARTIAL_PREFIX + "*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            if not was_locked_before:
                (folder / LOCK).unlink()
            for path in made:
                path.rmdir()
        raise
    finally:
        lock.release()


def remove(paths: Iterable[Path], folder: Path) -> None:
    """Deletes files, and the subfolders of `folder` that this leaves empty."""
    for path in paths:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in path.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()


def commit(stage: Path, old: Sequence[Path]) -> None:
    """Puts the files of `stage` into the locked folder above it, in place of the `old` ones."""
    folder = stage.parent
    targets = {folder / path.relative_to(stage): path for path in _files(stage)}
    for target, path in targets.items():
        if not (target.is_file() and filecmp.cmp(path, target, shallow=False)):
            ownership.require_own([target])
        for parent in target.parents:
            if os.path.lexists(parent) and not parent.is_dir():
                raise ownership.other_work(parent)
    remove([path for path in old if path not in targets], folder)
    stage.rename(folder / _MOVING)
    _move_up(folder)


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _move_up(folder: Path) -> None:
    moving = folder / _MOVING
    if not moving.exists():
        return
    for path in _files(moving):
        target = folder / path.relative_to(moving)
        if not (target.is_file() and filecmp.cmp(path, target, shallow=False)):
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    shutil.rmtree(folder / STAGE, ignore_errors=True)  # Any other replacement is now stale.
    shutil.rmtree(moving)
