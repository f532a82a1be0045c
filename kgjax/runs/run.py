"""`Run`: one model's training in a workdir."""

import contextlib
import copy
import os
from pathlib import Path
from typing import Any, override

from kgjax.config import Config
from kgjax.core import ownership, storage
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.model.network import Sizes
from kgjax.model.weights import Weights
from kgjax.runs import flagfile, model_file, workdir
from kgjax.runs.job import ELSEWHERE, Configs, Job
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
        is_unchanged = self._resumed is not None and self._shorter is None
        return is_unchanged and workdir.has_finished(self.place)

    @override
    def _changes(self, recorded: Config) -> dict[str, Any]:
        changes = super()._changes(recorded)
        if "epochs" in changes and "epochs" in recorded.reads():
            changes["epochs"] = plan_of(recorded, self.data).config.epochs
            if self.settings["epochs"] >= changes["epochs"]:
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
        outcomes = self._outcomes_to_continue()
        super()._begin()
        if outcomes:
            save_checkpoint(outcomes, self.place / workdir.CHECKPOINT)
            (self.place / workdir.METRICS).unlink(missing_ok=True)
            workdir.drop_further_checkpoints(self.place)
        if self._kept is None:
            comment = "Reruns this run or, in its workdir, resumes it:"
            text = flagfile.text(self.config, self.data, comment)
            storage.write_text(self.place / workdir.FLAGFILE, text)

    def _outcomes_to_continue(self) -> list[Outcome]:
        """How far each seed has got: by the last checkpoint, or else by the stored best weights."""
        folder, config = self._resumed, self._shorter
        if folder is None or config is None:
            return []
        plan = plan_of(config, self.data)
        if workdir.has_finished(folder):
            require_model_of(config, self.data, model_file.read(folder), folder)
        for path in (folder / workdir.CHECKPOINT, folder / workdir.LAST):
            if ownership.is_own(path):
                outcomes = load_checkpoint(path)
                for outcome in outcomes:
                    outcome.epochs = outcome.epochs or plan.config.epochs  # Format 1 lacks it.
                return outcomes
        stored, history = model_file.read(folder), workdir.read_history(folder)
        return [
            _from_best(x.weights, [dict(row) for row in history if row["seed"] == x.seed], plan)
            for x in stored.embedding.members
        ]


def _from_best(weights: Weights, history: list[dict[str, Any]], plan: Plan) -> Outcome:
    """A finished seed's outcome, with no state, so that it goes on with a new optimiser."""
    outcome = Outcome(weights, history=history, step=plan.total_steps)
    for row in history:
        outcome.step, outcome.seconds = row["step"], row["seconds"]
        if "valid_mrr" in row:
            outcome.offer(weights, row["valid_mrr"], row["epoch"], patience=0)
    return copy.replace(outcome, stale=0)


def plan_of(config: Config, data: Dataset) -> Plan:
    """The plan, in which nothing is left to choose by graph size."""
    return make_plan([config], Sizes(len(data.entities), len(data.relations)), len(data.train))


def require_model_of(config: Config, data: Dataset, model: Any, folder: Path) -> None:
    """Refuses a model that is not the result of the run which its `folder` records."""
    if model.config != config or model.data.fingerprint() != data.fingerprint():
        raise KgjaxError(
            f"The model in {folder} was saved over the run that its folder describes. {ELSEWHERE}"
        )


def _given(config: Config) -> dict[str, Any]:
    """What `config` insists on. A stored model's has no `given`, and stands for all its values."""
    with contextlib.suppress(KgjaxError):
        if Config(**config.given) == config:
            return dict(config.given)
    return config.to_dict()
