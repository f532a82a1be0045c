"""Holding a folder of work, and replacing that work only once its successor is complete.

New work that replaces old is made in a hidden subfolder, the stage. `commit` then moves it up.
"""

import abc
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


class Job(abc.ABC):
    """Resumable work in a folder: a run or an ablation.

    Attributes:
      folder: where the work ends up.
      overwrite: whether it may replace the work that is there.
      inputs: the files that it reads.
    """

    def __init__(self, folder: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
        self.folder, self.overwrite, self.inputs = folder, overwrite, list(inputs)

    @abc.abstractmethod
    def files(self, place: Path) -> list[Path]:
        """The files in `place` that have the names of such work's, whoever wrote them."""

    @abc.abstractmethod
    def outputs(self, place: Path) -> list[Path]:
        """The files that this job would write in `place`."""

    @abc.abstractmethod
    def holds_work(self, place: Path) -> bool:
        """Whether `place` has anything that took training to make."""

    @abc.abstractmethod
    def refuse_another(self, place: Path) -> None:
        """Raises a KgjaxError unless the record in `place` is of this job."""

    @abc.abstractmethod
    def is_unfinished_overwrite(self, place: Path) -> bool:
        """Whether this job, which `place` records, began with `overwrite` and has not ended."""

    @abc.abstractmethod
    def write_record(self, place: Path) -> None:
        """Says in `place` what the job is, so that the same call can resume it."""

    def has_finished(self, place: Path) -> bool:
        """Whether the work in `place` is complete, so that running it again writes nothing."""
        return False

    def own_files(self, place: Path) -> list[Path]:
        """Those of `files` that kgjax wrote."""
        return list(filter(ownership.is_own, self.files(place)))

    def place(self) -> Path:
        """Where the claimed job writes: its stage, if it has one, or else its folder."""
        stage = self.folder / STAGE
        return stage if self._is_in(stage) else self.folder

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Holds the folder. If the job fails with nothing to resume, what it wrote is removed."""
        with locked(self.folder):
            before, place = set(self.files(self.folder)), self._begin()
            try:
                yield
            except BaseException:
                if self.holds_work(place):
                    raise
                if place == self.folder:
                    remove([x for x in self.own_files(place) if x not in before], place)
                else:
                    shutil.rmtree(place, ignore_errors=True)
                raise

    def commit(self) -> None:
        """Replaces the folder's old work by the finished job, if that was made on the stage."""
        if self.place() != self.folder:
            commit(self.place(), self.own_files(self.folder))

    def _begin(self) -> Path:
        folder, stage = self.folder, self.folder / STAGE
        if self.overwrite or not (self._is_in(folder) and self.has_finished(folder)):
            ownership.require_own(self.outputs(folder))
        resumed = self._resumed()
        is_replacing = self.holds_work(folder) or (
            bool(self.own_files(folder)) and not self._is_in(folder)
        )
        place = resumed or (stage if is_replacing else folder)
        if place == stage:
            ownership.refuse_inputs(self.own_files(folder), self.inputs)
        if resumed is None:
            shutil.rmtree(stage, ignore_errors=True)
            place.mkdir(exist_ok=True)
            self.write_record(place)
        return place

    def _resumed(self) -> Path | None:
        """Where this job has already begun, unless it is to start afresh."""
        folder, stage = self.folder, self.folder / STAGE
        if self.overwrite:
            if self._is_in(stage):
                return stage if self._is_sound(stage) else None
            if self._is_in(folder) and self.is_unfinished_overwrite(folder):
                return folder if self._is_sound(folder) else None
            return None
        if self._is_in(stage) and self.holds_work(stage):
            return stage
        for place in (folder, stage):
            if self.holds_work(place):
                self.refuse_another(place)
                if self._is_in(stage):
                    shutil.rmtree(stage)  # It was killed before it had anything to resume from.
                return place
        return None

    def _is_in(self, place: Path) -> bool:
        try:
            self.refuse_another(place)
        except KgjaxError:
            return False
        return True

    def _is_sound(self, place: Path) -> bool:
        archives = [path for path in self.own_files(place) if path.suffix == ".safetensors"]
        return all(map(storage.is_sound, archives))
