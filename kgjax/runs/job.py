"""What a run and a study share: claiming a folder, and resuming the work that it records."""

import abc
import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from kgjax import events, hosts
from kgjax.config import Config, refuse_unread
from kgjax.core import format_1, ownership, storage
from kgjax.core.locations import absolute, local_path
from kgjax.data import format_1_split
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.runs import staging, workdir
from kgjax.runs.grid import label

ELSEWHERE = "Choose another workdir, or set overwrite to start afresh."

# The runs of a job, by name. A run by itself has the name "".
type Configs = dict[str, Config]


@dataclasses.dataclass
class Record:
    """What a folder says of its work, so that a later call can resume it.

    Attributes:
      data: the data set's fingerprint.
      settings: those that were given for all the runs.
      configs: every setting of each run.
      code: the digests of the user's parts.
      overwrite: the call that began the work had `overwrite`, and has not ended.
      groups: the runs of a study that train together, by their checkpoint's name.
      diverged: what went wrong in a study, by the run's name.
    """

    data: dict[str, str]
    settings: dict[str, Any]
    configs: Configs
    code: dict[str, str] = dataclasses.field(default_factory=dict)
    overwrite: bool = False
    groups: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    diverged: dict[str, str] = dataclasses.field(default_factory=dict)


class Job(abc.ABC):
    """Resumable work in a folder. Every process makes the same calls, and process 0 writes.

    Attributes:
      folder: where the work ends up.
      settings: those that the call gives for all the runs.
      configs: the runs as the call describes them or, once claimed, as they are resumed.
      overwrite: whether it may replace the work that is there.
      place: where the claimed job writes: its folder, or the stage if it replaces other work.
      data, record: of the claimed job.
    """

    record_name: ClassVar[str]

    def __init__(
        self,
        folder: str | os.PathLike[str],
        settings: Mapping[str, Any],
        configs: Configs,
        overwrite: bool,
    ) -> None:
        if not os.fspath(folder).strip():
            raise KgjaxError("workdir is empty: name a folder.")
        self.folder = self.place = local_path(folder)
        self.settings, self.configs, self.overwrite = dict(settings), configs, overwrite
        self._stage = self.folder / staging.STAGE
        # Work that has begun is held to its record instead.
        if overwrite or not self.holds_work(self.folder):
            refuse_unread(list(configs.values()))

    @abc.abstractmethod
    def files(self, place: Path) -> list[Path]:
        """The files in `place` that have the names of such work's, whoever wrote them."""

    @abc.abstractmethod
    def outputs(self) -> list[Path]:
        """The files that this job would write in its folder."""

    @abc.abstractmethod
    def holds_work(self, place: Path) -> bool:
        """Whether `place` has anything that took training to make."""

    @abc.abstractmethod
    def _resumed_configs(self) -> Configs:
        """This call's runs, with what it does not give taken from the `record` in `place`."""

    def is_done(self) -> bool:
        """Whether the claimed job is complete, so that it writes nothing."""
        return False

    @contextlib.contextmanager
    def claim(self, data: Dataset, progress: events.Progress) -> Iterator[None]:
        """Holds the folder while the work is done, and then puts that in place of any other."""
        recorded = self.folder / self.record_name
        self.data = data if self.overwrite else data_to_resume(recorded, data, progress)
        self.record = Record(self.data.fingerprint(), self.settings, {}, overwrite=self.overwrite)
        with contextlib.ExitStack() as held:
            hosts.on_first(held.enter_context, staging.locked(self.folder))
            with hosts.together():
                self._locate(progress)
            hosts.require_same(
                {"the workdir": (self.place == self.folder, self.is_done(), self.record)},
                "Put the workdir on a file system that they all share.",
            )
            hosts.on_first(held.enter_context, self._tidy_after_failure())
            if not self.is_done():
                hosts.on_first(self._begin)
            yield
            hosts.on_first(self._commit)
        self.place = self.folder

    def save_record(self) -> None:
        """Replaces the record in `place` atomically."""
        text = json.dumps(vars(self.record), indent=1, default=Config.to_dict)
        storage.write_text(self.place / self.record_name, text)

    def _matching_record(self, place: Path) -> Record:
        """The record in `place`. It is refused if this call differs from it in anything given."""
        record = self._read_record(place)
        own = [record.configs[name] for name in self.configs if name in record.configs]
        for config in own:
            config.require_parts()
        # If all of this call's runs are new, they must agree with some run that is recorded.
        own = own or [min(record.configs.values(), key=lambda x: len(self._changes(x)))]
        changes = [
            f"{name} was {was!r} and is now {self.settings[name]!r}"
            for config in own
            for name, was in self._changes(config).items()
        ]
        for config in (*own, *self.configs.values()):
            changes += [f"the code of {x} has changed" for x in config.changed_parts(record.code)]
        if changed := [name for name, x in record.data.items() if self.record.data.get(name) != x]:
            changes.append(f"the data differs in: {', '.join(changed)}")
        if changes:
            kind = "a finished run" if workdir.has_finished(place) else "an unfinished run"
            raise KgjaxError(
                f"{place} holds {kind if '' in self.configs else 'an ablation'}, in which "
                f"{'; '.join(dict.fromkeys(changes))}. {ELSEWHERE}"
            )
        return record

    def _changes(self, recorded: Config) -> dict[str, Any]:
        """The recorded values of the given settings with which that run cannot go on."""
        changes = {name: getattr(recorded, name) for name in recorded.changes_to(self.settings)}
        if absolute(self.settings.get("init_from", "")) == absolute(recorded.init_from):
            changes.pop("init_from", None)
        return changes

    def _name_of(self, values: Mapping[str, Any]) -> str:
        """What this job would call a run with these settings."""
        return ""

    def _read_record(self, place: Path) -> Record:
        try:
            fields = json.loads((place / self.record_name).read_bytes())
            fields = format_1.record(fields, self._name_of)
            configs = {name: Config.from_stored(x) for name, x in fields.pop("configs").items()}
            return Record(data=dict(fields.pop("data")), configs=configs, **fields)
        except OSError, ValueError, KeyError, TypeError, AttributeError:
            raise KgjaxError(
                f"{place} holds other work, with no readable {self.record_name}. {ELSEWHERE}"
            ) from None

    def _has_begun(self, place: Path) -> bool:
        """Whether the record in `place` is of this job. An overwrite is known by its very call."""
        try:
            record = self._matching_record(place)
        except KgjaxError:
            return False
        if not record.overwrite:
            return not self.overwrite
        has_same_settings = record.settings == json.loads(json.dumps(self.settings))
        has_same_runs = record.configs.keys() == self.configs.keys()
        return record.configs == self.configs or (has_same_runs and has_same_settings)

    def _place_to_resume(self) -> Path | None:
        """Without `overwrite`, other work is returned too, for its record to refuse this call."""
        places = list(filter(self.holds_work, (self._stage, self.folder)))
        begun = next(filter(self._has_begun, places), None)
        if not self.overwrite:
            return begun or (places[-1] if places else None)
        if begun is None:
            return None
        archives = [path for path in self._own_files(begun) if path.suffix == ".safetensors"]
        return begun if all(map(storage.is_sound, archives)) else None

    def _locate(self, progress: events.Progress) -> None:
        """Settles `place`, `configs` and `record`."""
        self._resumed = self._place_to_resume()
        if self._resumed:
            self.place = self._resumed
            self.record = self._matching_record(self.place)
            asked, self.configs = self.configs, self._resumed_configs()
            taken = [asked[name].changes_to(x.to_dict()) for name, x in self.configs.items()]
            if notes := dict.fromkeys(map(label, filter(None, taken))):
                progress(events.Note(f"From the record in {self.folder}: {'; '.join(notes)}."))
        elif self.holds_work(self.folder) or (
            self._own_files(self.folder) and not self._has_begun(self.folder)
        ):
            self.place = self._stage
        self.record.configs |= self.configs
        for config in self.configs.values():
            self.record.code |= config.code_digests()

    def _own_files(self, place: Path) -> list[Path]:
        return list(filter(ownership.is_own, self.files(place)))

    def _begin(self) -> None:
        ownership.require_own(self.outputs())
        if self.place == self._stage:
            inputs = workdir.input_files(self.data, self.configs.values())
            ownership.refuse_inputs(self._own_files(self.folder), inputs)
        if self._resumed is None or not self.holds_work(self._stage):
            shutil.rmtree(self._stage, ignore_errors=True)
        self.place.mkdir(exist_ok=True)
        self.save_record()

    @contextlib.contextmanager
    def _tidy_after_failure(self) -> Iterator[None]:
        """If the job fails with nothing to resume, what it wrote is removed."""
        before = set(self.files(self.folder))
        try:
            yield
        except BaseException:
            if self.holds_work(self.place):
                raise
            if self.place == self._stage:
                shutil.rmtree(self._stage, ignore_errors=True)
            else:
                written = [x for x in self._own_files(self.folder) if x not in before]
                staging.remove(written, self.folder)
            raise

    def _commit(self) -> None:
        if self.place == self._stage:
            self._replace(self._own_files(self.folder))
            self.place = self.folder
        if self.record.overwrite:
            self.record.overwrite = False
            self.save_record()

    def _replace(self, old: list[Path]) -> None:
        staging.commit(self._stage, old)


def data_to_resume(record: Path, data: Dataset, progress: events.Progress) -> Dataset:
    """`data`, split as it was for the run or the study with this `record`, if there is one."""
    try:
        fingerprint = json.loads(record.read_bytes())["data"]
    except OSError, ValueError, KeyError, TypeError:
        return data
    earlier = format_1_split.as_recorded(data, fingerprint)
    if earlier is not data:
        earlier.arguments.update(data.arguments)
        progress(events.Note(f"Release 0.1.0 began this work, so it keeps its split: {earlier!r}."))
    return earlier
