"""An ablation's workdir: a record of what it compares, checkpoints, and a workdir for each arm."""

import contextlib
import copy
import dataclasses
import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kgjax import storage
from kgjax.ablation.grid import Arm, label
from kgjax.config import SETTINGS, Config
from kgjax.data.dataset import Dataset
from kgjax.training import workdir

RECORD = "ablation.json"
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
    """

    settings: dict[str, Any]
    data: dict[str, str]
    groups: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    diverged: dict[str, str] = dataclasses.field(default_factory=dict)
    configs: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)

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
        except OSError, ValueError, TypeError, KeyError:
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


@contextlib.contextmanager
def claim(
    folder: Path, settings: Mapping[str, Any], arms: Sequence[Arm], data: Dataset, overwrite: bool
) -> Iterator[None]:
    """Holds `folder` for a new ablation, or for more of the one that it holds.

    A folder made here is removed again if the ablation fails before it has stored anything.
    """
    base = {
        name: SETTINGS[name].checked(name, value)
        for name, value in settings.items()
        if name not in arms[0].values
    }
    record = Record(base, data.fingerprint())
    with workdir.provisional(folder, _holds_work):
        if _holds_work(folder) and not overwrite:
            _refuse_changes(folder, record, arms)
            for arm in arms:
                if workdir.holds_work(arm_folder(folder, arm)):
                    with workdir.claim(arm_folder(folder, arm), arm.config, data, overwrite=False):
                        pass  # It refuses an arm whose preset has changed since.
        else:
            _discard(folder)
            record.save(folder)
        yield


def _holds_work(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in (f"{ARMS}/*", _CHECKPOINTS, BEST, *RESULTS))


def _discard(folder: Path) -> None:
    for run in filter(workdir.holds_work, list(folder.glob(f"{ARMS}/*=*"))):
        with workdir.locked(run):
            shutil.rmtree(run)
    for pattern in (_CHECKPOINTS, BEST, *RESULTS):
        for path in folder.glob(pattern):
            path.unlink()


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
