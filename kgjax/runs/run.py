"""`Run`: one model's training in a workdir."""

import contextlib
import os
from pathlib import Path
from typing import Any, override

from kgjax.config import Config
from kgjax.core import ownership, storage
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.model.network import Sizes
from kgjax.runs import flagfile, model_file, workdir
from kgjax.runs.job import Configs, Job
from kgjax.training.outcome import Outcome, load_checkpoint, save_checkpoint
from kgjax.training.plan import Plan, make_plan


class Run(Job):
    """The training of `config`, which resumes or continues the run that `folder` holds.

    With `keep_flagfile`, the folder's flagfile is the call's own input, and is left as it is.
    """

    record_name = ownership.RUN_RECORD

    def __init__(
        self,
        folder: str | os.PathLike[str],
        config: Config,
        overwrite: bool = False,
        keep_flagfile: bool = False,
    ) -> None:
        super().__init__(folder, _given(config), {"": config}, overwrite)
        self._kept = self.folder / workdir.FLAGFILE if keep_flagfile else None
        # The settings that it had, if this call raises its epochs.
        self._shorter: Config | None = None

    @property
    def config(self) -> Config:
        return self.configs[""]

    @override
    def files(self, place: Path) -> list[Path]:
        return [path for path in workdir.run_files(place) if path != self._kept]

    @override
    def outputs(self) -> list[Path]:
        return [path for path in workdir.run_outputs(self.folder) if path != self._kept]

    @override
    def holds_work(self, place: Path) -> bool:
        return workdir.holds_work(place)

    @override
    def is_done(self) -> bool:
        return (
            self._shorter is None
            and self.place == self._resumed
            and workdir.has_finished(self.place)
        )

    @override
    def _changes(self, recorded: Config) -> dict[str, Any]:
        changes = super()._changes(recorded)
        if "epochs" in changes and changes["epochs"] >= plan_of(recorded, self.data).config.epochs:
            del changes["epochs"]
        return changes

    @override
    def _resumed_configs(self) -> Configs:
        recorded, epochs = self.record.configs[""], self.settings.get("epochs", 0)
        if epochs <= plan_of(recorded, self.data).config.epochs:
            return {"": recorded}
        if self.place == self.folder and workdir.has_finished(self.folder):
            if self.holds_work(self._stage):
                raise KgjaxError(
                    f"Other training is under way in {self._stage}: finish it by running its "
                    "command again, or delete that folder."
                )
            self.place = self._stage
        self._shorter, self.record.settings["epochs"] = recorded, epochs
        return {"": recorded.unchecked(epochs=epochs)}

    @override
    def _begin(self) -> None:
        outcomes = self._resumed and self._shorter and self._outcomes(self._resumed, self._shorter)
        super()._begin()
        if outcomes:
            save_checkpoint(outcomes, self.place / workdir.CHECKPOINT)
            (self.place / workdir.METRICS).unlink(missing_ok=True)
            workdir.drop_further_checkpoints(self.place)
        if self._kept is None:
            comment = "Reruns this run or, in its workdir, resumes it:"
            text = flagfile.text(self.config, self.data, comment)
            storage.write_text(self.place / workdir.FLAGFILE, text)

    def _outcomes(self, folder: Path, config: Config) -> list[Outcome]:
        """How far each seed has got: by the last checkpoint, or else by the stored best weights."""
        plan = plan_of(config, self.data)
        for path in (folder / workdir.CHECKPOINT, folder / workdir.LAST):
            if ownership.is_own(path):
                outcomes = load_checkpoint(path)
                for outcome in outcomes:
                    outcome.epochs = outcome.epochs or plan.config.epochs  # Format 1 lacks it.
                return outcomes
        if not workdir.has_finished(folder):
            return []
        stored, history, outcomes = model_file.read(folder), workdir.read_history(folder), []
        require_model_of(config, self.data, stored, folder)
        for member in getattr(stored.scorer, "models", [stored.scorer])[0].members:
            outcome = Outcome(member.weights, step=plan.total_steps)
            for row in (dict(x) for x in history if x["seed"] == member.seed):
                outcome.history.append(row)
                outcome.step, outcome.seconds = int(row["step"]), row["seconds"]
                if "valid_mrr" in row:
                    outcome.offer(member.weights, row["valid_mrr"], int(row["epoch"]), patience=0)
            outcome.stale = 0
            outcomes.append(outcome)
        return outcomes


def plan_of(config: Config, data: Dataset) -> Plan:
    """The plan, in which nothing is left to choose by graph size."""
    return make_plan([config], Sizes(len(data.entities), len(data.relations)), len(data.train))


def require_model_of(config: Config, data: Dataset, model: Any, folder: Path) -> None:
    """Refuses a model that is not the result of the run which its `folder` records."""
    if model.config != config or model.data.fingerprint() != data.fingerprint():
        raise KgjaxError(
            f"The model in {folder} was saved over the run that its folder describes. "
            "Choose another workdir, or set overwrite to start afresh."
        )


def _given(config: Config) -> dict[str, Any]:
    """What `config` insists on. A stored model's has no `given`, and stands for all its values."""
    with contextlib.suppress(KgjaxError):
        if Config(**config.given) == config:
            return dict(config.given)
    return config.to_dict()
