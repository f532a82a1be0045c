"""The folder of a run: claimed by one process at a time, and never overwritten unasked."""

import contextlib
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, override

from kgjax import events
from kgjax.core import ownership, storage
from kgjax.config import Config
from kgjax.data import format_1_split
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.core.locations import local_path
from kgjax.runs import staging
from kgjax.runs.staging import locked

MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
METRICS = "metrics.json"
HISTORY = "history.jsonl"
FLAGFILE = "config.flags"
TENSORBOARD = "tensorboard"
EVENTS = f"{TENSORBOARD}/seed_*/events.out.tfevents.*"
_FURTHER = "checkpoint-[0-9]*-[0-9]*.safetensors"
_RUN = ownership.RUN_RECORD
# What `report` and `export` make of the folder's model. One that a user named is theirs to keep.
_DERIVED = re.compile(r"(report|vectors)(-seed\d+)?\.(html|parquet|npz)")
_ELSEWHERE = "Choose another workdir, or set overwrite to start afresh."

type History = Sequence[Mapping[str, float]]


class Run(staging.Job):
    """The training of `config` on `data` in a workdir."""

    def __init__(self, folder: Path, config: Config, data: Dataset, overwrite: bool) -> None:
        super().__init__(folder, overwrite, input_files(data, [config]))
        self._record = {"config": config.to_dict(), "data": data.fingerprint()}

    @override
    def files(self, place: Path) -> list[Path]:
        return run_files(place)

    @override
    def outputs(self, place: Path) -> list[Path]:
        return run_outputs(place)

    @override
    def holds_work(self, place: Path) -> bool:
        return holds_work(place)

    @override
    def has_finished(self, place: Path) -> bool:
        return has_finished(place)

    @override
    def refuse_another(self, place: Path) -> None:
        try:
            stored = json.loads((place / _RUN).read_text(encoding="utf-8"))
            config = Config.from_stored(stored["config"])
            was = {"config": config.to_dict(), "data": dict(stored["data"])}
        except OSError, ValueError, KeyError, TypeError, AttributeError:
            raise unrecorded(place, _RUN) from None
        kind = "a finished" if has_finished(place) else "an unfinished"
        refuse_changes(f"{place} holds {kind} run,", was, self._record)

    @override
    def is_unfinished_overwrite(self, place: Path) -> bool:
        record = json.loads((place / _RUN).read_text(encoding="utf-8"))
        return record.get("overwrite", False) and not (place / METRICS).exists()

    @override
    def write_record(self, place: Path) -> None:
        record = self._record | {"overwrite": self.overwrite}
        storage.write_text(place / _RUN, json.dumps(record, indent=1))


@contextlib.contextmanager
def replacing_model(folder: Path, overwrite: bool, names: Iterable[str]) -> Iterator[Path]:
    """Yields an empty folder for the files `names`, which then replace any run in `folder`."""
    with locked(folder):
        ownership.require_own(folder / name for name in names)
        if not overwrite and (holds_work(folder) or holds_work(folder / staging.STAGE)):
            raise KgjaxError(
                f"{folder} holds a model or a run: choose another folder, or set overwrite."
            )
        with tempfile.TemporaryDirectory(prefix=storage.PARTIAL_PREFIX, dir=folder) as stage:
            yield Path(stage)
            old = list(filter(ownership.is_own, run_files(folder)))
            staging.commit(folder / Path(stage).name, old)


def data_to_resume(record: Path, data: Dataset, progress: events.Progress) -> Dataset:
    """`data`, split as it was for the run or the ablation with this `record`, if there is one."""
    try:
        fingerprint = json.loads(record.read_text(encoding="utf-8"))["data"]
    except OSError, ValueError, KeyError, TypeError:
        return data
    earlier = format_1_split.as_recorded(data, fingerprint)
    if earlier is not data:
        progress(events.Note(f"Release 0.1.0 began this work, so it keeps its split: {earlier!r}."))
    return earlier


def model_file(path: Path) -> Path:
    """The file of the model that `path` names: itself, or the one in that folder."""
    return path if path.is_file() else path / MODEL


def input_files(data: Dataset, configs: Iterable[Config]) -> list[Path]:
    """The files that `data` was read from, and the models that `configs` start from."""
    models = [model_file(local_path(x.init_from)) for x in configs if x.init_from]
    return [*models, *(Path(source.partition(": ")[0]) for source in data.sources)]


def run_outputs(folder: Path) -> list[Path]:
    """The files that `kgjax.train` writes. The record, which vouches for the others, is last."""
    names = (METRICS, HISTORY, CHECKPOINT, MODEL, _RUN)
    return [*folder.glob(_FURTHER), *(folder / name for name in names)]


def run_files(folder: Path) -> list[Path]:
    """The files in `folder` that have the name of a run's, whoever wrote them."""
    paths = [*folder.glob(EVENTS), folder / FLAGFILE, *run_outputs(folder)]
    if holds_work(folder):
        paths = [*(x for x in folder.iterdir() if _DERIVED.fullmatch(x.name)), *paths]
    return [path for path in paths if path.exists()]


def further_checkpoint(folder: Path, fold: int, place: int) -> Path:
    """Of one of the models that a re-ranker has trained for it."""
    return folder / f"checkpoint-{fold}-{place}.safetensors"


def drop_checkpoints(folder: Path) -> None:
    """Deletes the run's own checkpoint, and any further ones."""
    for path in filter(ownership.is_own, (*folder.glob(_FURTHER), folder / CHECKPOINT)):
        path.unlink()


def holds_work(folder: Path) -> bool:
    """Whether `folder` has a model, a checkpoint or metrics that kgjax wrote."""
    found = (x for name in (MODEL, CHECKPOINT, METRICS, _FURTHER) for x in folder.glob(name))
    return any(ownership.is_own(path.resolve()) for path in found)


def has_finished(folder: Path) -> bool:
    """Whether `folder` has a run's model and its metrics, which are written last."""
    return (folder / MODEL).exists() and ownership.is_own((folder / METRICS).resolve())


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


def read_history(folder: Path) -> History:
    """A workdir's history. A model saved by itself has none."""
    path = folder / HISTORY
    if not path.exists():
        return []
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    except ValueError as error:
        raise KgjaxError(f"{path} is damaged ({error}): restore it, or remove it.") from error
