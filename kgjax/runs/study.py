"""An ablation's workdir: a record of what it compares, checkpoints, and a workdir for each arm."""

import contextlib
import copy
import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, override

from kgjax.core import ownership, storage
from kgjax.runs.grid import Arm, label
from kgjax.core.parts import SETTINGS
from kgjax.config import Config
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.runs import staging, workdir

RECORD = ownership.ABLATION_RECORD
ARMS = "arms"
BEST = "best.flags"
CSV, MARKDOWN, PLOT = RESULTS = ("results.csv", "results.md", "results.png")
_CHECKPOINTS = "checkpoint-*.safetensors"


@dataclasses.dataclass
class Record:
    """Attributes:
    settings: those given and not varied.
    data: the data set's fingerprint.
    groups: the keys of the arms that train together, by their checkpoint's name.
    diverged: what went wrong, by the arm's key.
    configs: the settings behind each of those keys, which change when kgjax gains a setting.
    overwriting: the arms of the call that began it with `overwrite`, until that call has ended.
    """

    settings: dict[str, Any]
    data: dict[str, str]
    groups: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    diverged: dict[str, str] = dataclasses.field(default_factory=dict)
    configs: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    overwriting: list[str] = dataclasses.field(default_factory=list)

    def checkpoint_of(self, arms: Sequence[Arm]) -> str:
        """The file of arms that train together, which is recorded if it is new."""
        keys = [key(arm) for arm in arms]
        new = _CHECKPOINTS.replace("*", key(*arms))
        name = next((name for name, group in self.groups.items() if group == keys), new)
        self.groups[name] = keys
        self.configs |= {key(arm): arm.config.to_dict() for arm in arms}
        return name

    def save(self, folder: Path) -> None:
        """Replaces the folder's record atomically."""
        storage.write_text(folder / RECORD, json.dumps(vars(self), indent=1))

    @classmethod
    def load(cls, folder: Path) -> Record:
        """The inverse of `save`, with the keys that its arms have now."""
        try:
            record = cls(**json.loads((folder / RECORD).read_text(encoding="utf-8")))
            configs = {x: Config.from_stored(was).to_dict() for x, was in record.configs.items()}
            now = {x: _digest([config]) for x, config in configs.items()}
            return copy.replace(
                record,
                groups={name: [now[x] for x in keys] for name, keys in record.groups.items()},
                diverged={now[x]: failure for x, failure in record.diverged.items()},
                configs={now[x]: config for x, config in configs.items()},
            )
        except OSError, ValueError, TypeError, KeyError, AttributeError:
            raise workdir.unrecorded(folder, RECORD) from None


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def key(*arms: Arm) -> str:
    """A digest of everything that the arms train with."""
    return _digest([arm.config.to_dict() for arm in arms])


def arm_folder(folder: Path, arm: Arm) -> Path:
    """Where an arm's model, history and metrics go."""
    name = label(dict(sorted(arm.values.items()))).replace(", ", ",")
    safe = re.sub(r"[^\w.,=+-]", "_", name, flags=re.ASCII)[:150]
    return folder / ARMS / (name if name == safe else f"{safe}-{_digest(name)}")


class Ablation(staging.Job):
    """The training of `arms` in a folder, which may already hold other arms of the same grid."""

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, Any],
        arms: Sequence[Arm],
        data: Dataset,
        overwrite: bool,
    ) -> None:
        super().__init__(folder, overwrite, workdir.input_files(data, [x.config for x in arms]))
        base = {
            name: SETTINGS[name].checked(name, value)
            for name, value in settings.items()
            if name not in arms[0].values
        }
        self._arms, self._data, self._labels = arms, data, list(map(str, arms))
        self._record = Record(base, data.fingerprint())

    @override
    def files(self, place: Path) -> list[Path]:
        return ablation_files(place)

    @override
    def outputs(self, place: Path) -> list[Path]:
        runs = [arm_folder(place, arm) for arm in self._arms]
        of_arms = [path for run in runs for path in workdir.run_outputs(run)]
        return [*of_arms, *(place / name for name in (*RESULTS, RECORD))]

    @override
    def holds_work(self, place: Path) -> bool:
        return holds_work(place)

    @override
    def refuse_another(self, place: Path) -> None:
        _refuse_changes(place, self._record, self._arms)
        if place != self.folder and not self.is_unfinished_overwrite(place):
            raise KgjaxError(
                f"{place} holds an unfinished ablation of other arms. "
                "Choose another workdir, or set overwrite to start afresh."
            )
        for arm in self._arms:  # An arm's preset may have changed since.
            if workdir.holds_work(run := arm_folder(place, arm)):
                workdir.Run(run, arm.config, self._data, False).refuse_another(run)

    @override
    def is_unfinished_overwrite(self, place: Path) -> bool:
        return Record.load(place).overwriting == self._labels

    @override
    def write_record(self, place: Path) -> None:
        is_replacing = self.overwrite or place != self.folder
        copy.replace(self._record, overwriting=self._labels if is_replacing else []).save(place)

    @override
    def commit(self) -> None:
        if (place := self.place()) != self.folder:
            runs = list(filter(workdir.holds_work, _arm_folders(self.folder)))
            with contextlib.ExitStack() as held:
                for run in runs:
                    held.enter_context(staging.locked(run))
                locks = [run / staging.LOCK for run in runs]
                staging.commit(place, [*self.own_files(self.folder), *locks])
        copy.replace(Record.load(self.folder), overwriting=[]).save(self.folder)


def _arm_folders(folder: Path) -> list[Path]:
    return [path for path in folder.glob(f"{ARMS}/*=*/") if not path.is_symlink()]


def ablation_files(folder: Path) -> list[Path]:
    """The files in `folder` that have the name of an ablation's, whoever wrote them."""
    of_arms = [path for run in _arm_folders(folder) for path in workdir.run_files(run)]
    patterns = (_CHECKPOINTS, BEST, PLOT, MARKDOWN, CSV, RECORD)
    return [*of_arms, *(path for pattern in patterns for path in folder.glob(pattern))]


def holds_work(folder: Path) -> bool:
    """Whether `folder` has an ablation's arms, checkpoints or results."""
    found = (path for pattern in (_CHECKPOINTS, CSV) for path in folder.glob(pattern))
    return any(map(ownership.is_own, found)) or any(map(workdir.holds_work, _arm_folders(folder)))


def _refuse_changes(folder: Path, record: Record, arms: Sequence[Arm]) -> None:
    stored = Record.load(folder)
    # A setting that is varied now has no base value, and one left to a preset has the preset's.
    preset = Config(model=arms[0].config.model).to_dict()
    was = preset | {"model": SETTINGS["model"].default} | stored.settings
    was["seeds"], now = tuple(was["seeds"]), preset | record.settings
    fixed = {name: value for name, value in now.items() if name not in arms[0].values}
    workdir.refuse_changes(
        f"{folder} holds an ablation",
        {"config": was, "data": stored.data},
        {"config": fixed, "data": record.data},
    )
