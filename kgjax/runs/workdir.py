"""The files in the folder of a run, or of a saved model."""

import contextlib
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from kgjax.config import Config
from kgjax.core import ownership, storage
from kgjax.core.locations import local_path
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.runs import staging

MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
# A finished run's last checkpoint, from which more epochs continue it.
LAST = "last.safetensors"
METRICS = "metrics.json"
HISTORY = "history.jsonl"
FLAGFILE = "config.flags"
TENSORBOARD = "tensorboard"
EVENTS = f"{TENSORBOARD}/seed_*/events.out.tfevents.*"
_FURTHER = "checkpoint-[0-9]*-[0-9]*.safetensors"
# What `report` and `export` make of the folder's model. One that a user named is theirs to keep.
_DERIVED = re.compile(r"(report|vectors)(-seed\d+)?\.(html|parquet|npz)")

type History = Sequence[Mapping[str, float]]


@contextlib.contextmanager
def replacing_model(folder: Path, overwrite: bool, names: Iterable[str]) -> Iterator[Path]:
    """Yields an empty folder for the files `names`, which then replace any run in `folder`."""
    with staging.locked(folder):
        ownership.require_own(folder / name for name in names)
        if not overwrite and (holds_work(folder) or holds_work(folder / staging.STAGE)):
            raise KgjaxError(
                f"{folder} holds a model or a run: choose another folder, or set overwrite."
            )
        with tempfile.TemporaryDirectory(prefix=storage.PARTIAL_PREFIX, dir=folder) as stage:
            yield Path(stage)
            old = list(filter(ownership.is_own, run_files(folder)))
            staging.commit(folder / Path(stage).name, old)


def model_path(path: Path) -> Path:
    """The file of the model that `path` names: itself, or the one in that folder."""
    return path if path.is_file() else path / MODEL


def input_files(data: Dataset, configs: Iterable[Config]) -> list[Path]:
    """The files that `data` was read from, and the models that `configs` start from."""
    models = [model_path(local_path(x.init_from)) for x in configs if x.init_from]
    return [*models, *(Path(source.partition(": ")[0]) for source in data.sources)]


def run_outputs(folder: Path) -> list[Path]:
    """The files that `kgjax.train` writes. The record, which vouches for the others, is last."""
    names = (FLAGFILE, METRICS, HISTORY, CHECKPOINT, LAST, MODEL, ownership.RUN_RECORD)
    return [*folder.glob(_FURTHER), *(folder / name for name in names)]


def run_files(folder: Path) -> list[Path]:
    """The files in `folder` that have the name of a run's, whoever wrote them."""
    paths = [*folder.glob(EVENTS), *run_outputs(folder)]
    if holds_work(folder):
        paths = [*(x for x in folder.iterdir() if _DERIVED.fullmatch(x.name)), *paths]
    return [path for path in paths if path.exists()]


def further_checkpoint(folder: Path, fold: int, place: int) -> Path:
    """The checkpoint of one of the models that are trained for a ranker."""
    return folder / f"checkpoint-{fold}-{place}.safetensors"


def drop_further_checkpoints(folder: Path) -> None:
    """Deletes all of those."""
    staging.remove(list(filter(ownership.is_own, folder.glob(_FURTHER))), folder)


def holds_work(folder: Path) -> bool:
    """Whether `folder` has a model, a checkpoint or metrics that kgjax wrote."""
    found = (x for name in (MODEL, CHECKPOINT, METRICS, _FURTHER) for x in folder.glob(name))
    return any(ownership.is_own(path.resolve()) for path in found)


def has_finished(folder: Path) -> bool:
    """Whether `folder` has a run's model and its metrics, which are written last."""
    return (folder / MODEL).exists() and ownership.is_own((folder / METRICS).resolve())


def read_history(folder: Path) -> History:
    """The history in a workdir, or beside a model's file. A model saved by itself has none."""
    path = model_path(folder).with_name(HISTORY)
    if not path.exists():
        return []
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    except ValueError as error:
        raise KgjaxError(f"{path} is damaged ({error}): restore it, or remove it.") from error
