"""The folder of a run: claimed by one process at a time, and never overwritten unasked."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from kgjax import storage
from kgjax.config import Config
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError

MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
METRICS = "metrics.json"
HISTORY = "history.jsonl"
_FURTHER = "checkpoint-[0-9]*-[0-9]*.safetensors"
_RUN = "run.json"
_LOCK = ".lock"
_ELSEWHERE = "Choose another workdir, or set overwrite to start afresh."

type History = Sequence[Mapping[str, float]]


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes `folder` and holds its lock, which the system frees if the process dies."""
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise KgjaxError(
            f"Another run is using {folder}: wait, or choose another workdir."
        ) from None
    except OSError as error:
        raise KgjaxError(f"Cannot use {folder} as a workdir: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def provisional(folder: Path, is_kept: Callable[[Path], bool]) -> Iterator[None]:
    """As `locked`, but a folder made here is removed after a failure, unless it `is_kept`."""
    made = [path for path in (folder, *folder.parents) if not os.path.exists(path)]
    with locked(folder):
        try:
            yield
        except BaseException:
            if made and not is_kept(folder):
                shutil.rmtree(folder, ignore_errors=True)
                with contextlib.suppress(OSError):
                    for parent in made[1:]:
                        parent.rmdir()
            raise


@contextlib.contextmanager
def claim(folder: Path, config: Config, data: Dataset, overwrite: bool) -> Iterator[None]:
    """Holds `folder` for a new run, or for the same run as it already holds."""
    with provisional(folder, holds_work):
        run = {"config": config.to_dict(), "data": data.fingerprint()}
        if holds_work(folder) and not overwrite:
            _refuse_another_run(folder, run)
        else:
            for name in (METRICS, MODEL, HISTORY):
                (folder / name).unlink(missing_ok=True)
            drop_checkpoints(folder)
            storage.write_text(folder / _RUN, json.dumps(run, indent=1))
        for leftover in folder.glob(storage.PARTIAL_PREFIX + "*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


def further_checkpoint(folder: Path, fold: int, place: int) -> Path:
    """Of one of the models that a re-ranker has trained for it."""
    return folder / f"checkpoint-{fold}-{place}.safetensors"


def drop_checkpoints(folder: Path) -> None:
    """Deletes the run's own checkpoint, and any further ones."""
    for path in (*folder.glob(_FURTHER), folder / CHECKPOINT):
        path.unlink(missing_ok=True)


def holds_work(folder: Path) -> bool:
    """Whether `folder` has a model, or a run's checkpoint or metrics."""
    return any(any(folder.glob(name)) for name in (MODEL, CHECKPOINT, METRICS, _FURTHER))


def unrecorded(folder: Path, record: str) -> KgjaxError:
    """The refusal of a folder whose `record` does not say what it holds."""
    return KgjaxError(f"{folder} holds other work, with no readable {record}. {_ELSEWHERE}")


def refuse_changes(holder: str, was: dict[str, Any], now: dict[str, Any]) -> None:
    """Names what differs between two records of "config" settings and a "data" fingerprint."""
    changes = [
        f"{name} was {was['config'][name]!r} and is now {value!r}"
        for name, value in now["config"].items()
        if was["config"][name] != value
    ]
    if changed := [name for name, digest in was["data"].items() if now["data"].get(name) != digest]:
        changes.append(f"the data differs in: {', '.join(changed)}")
    if changes:
        raise KgjaxError(f"{holder} in which {'; '.join(changes)}. {_ELSEWHERE}")


def _refuse_another_run(folder: Path, run: dict[str, Any]) -> None:
    try:
        stored = json.loads((folder / _RUN).read_text(encoding="utf-8"))
        was = {"config": Config.from_stored(stored["config"]).to_dict(), "data": stored["data"]}
    except OSError, ValueError, KeyError, TypeError:
        raise unrecorded(folder, _RUN) from None
    kind = "a finished" if (folder / METRICS).exists() else "an unfinished"
    refuse_changes(f"{folder} holds {kind} run,", was, run)


def read_history(folder: Path) -> History:
    """A workdir's history. A model saved by itself has none."""
    path = folder / HISTORY
    if not path.exists():
        return []
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    except ValueError as error:
        raise KgjaxError(f"{path} is damaged ({error}): restore it, or remove it.") from error
