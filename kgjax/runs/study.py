"""`Study`: one resumable folder of runs, which train in as few programs as their shapes allow."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, override

from kgjax import events, hosts
from kgjax.config import Config, refuse_unread
from kgjax.core import ownership, storage
from kgjax.core.parts import SETTINGS
from kgjax.display import tables
from kgjax.runs import flagfile, staging, workdir
from kgjax.runs.comparison import Comparison, Result
from kgjax.runs.grid import Arm, differing, label
from kgjax.runs.job import Configs, Job
from kgjax.runs.run import Run, plan_of
from kgjax.training.plan import program_of

ARMS = "arms"
CSV, MARKDOWN, PLOT, BEST = RESULTS = ("results.csv", "results.md", "results.png", "best.flags")
_CHECKPOINTS = "checkpoint-*.safetensors"


class Study(Job):
    """The training of `arms`, each into a workdir of its own. `folder` may hold other arms too.

    `settings` are those that were given for all of them, unless they vary.
    """

    record_name = ownership.ABLATION_RECORD

    def __init__(
        self,
        folder: str | os.PathLike[str],
        settings: Mapping[str, Any],
        arms: Sequence[Arm],
        overwrite: bool = False,
    ) -> None:
        self._values = {_name(arm.values): arm.values for arm in arms}
        self._varied = list(arms[0].values)
        fixed = {x: arms[0].config.given[x] for x in settings if x not in self._varied}
        super().__init__(folder, fixed, {_name(x.values): x.config for x in arms}, overwrite)

    @property
    def arms(self) -> dict[str, Arm]:
        """This call's arms, by the names of their folders."""
        return {name: Arm(self._values[name], config) for name, config in self.configs.items()}

    def run_of(self, name: str) -> Run:
        """The job that stores an arm's model."""
        return Run(self.place / ARMS / name, Config.from_stored(self.configs[name].to_dict()))

    def groups(self) -> dict[Path, list[str]]:
        """The arms still to train, by their checkpoint. Those of one program train together."""
        for run in map(self.run_of, self.configs):
            if run.holds_work(run.folder):
                with run.claim(self.data, events.ignore):
                    pass  # That refuses an arm which has since been trained further by itself.
        begun = {x: names for x, names in self.record.groups.items() if (self.place / x).exists()}
        groups = {x: names for x, names in begun.items() if self.configs.keys() >= set(names)}
        programs: dict[Config, list[str]] = {}
        for name, config in self.configs.items():
            is_resumed = any(name in names for names in groups.values())
            has_finished = workdir.has_finished(self.place / ARMS / name)
            if not (is_resumed or has_finished or name in self.record.diverged):
                programs.setdefault(program_of(config), []).append(name)
        groups |= {_CHECKPOINTS.replace("*", _digest(names)): names for names in programs.values()}
        self.record.groups = begun | groups
        hosts.on_first(self.save_record)
        return {self.place / x: names for x, names in groups.items()}

    def end_group(self, checkpoint: Path) -> None:
        """Forgets a group whose arms have each been stored, or have diverged."""
        del self.record.groups[checkpoint.name]
        hosts.on_first(self.save_record)
        hosts.on_first(checkpoint.unlink, True)  # `instant` writes none.

    def comparison(self, split: str) -> Comparison:
        """The arms' metrics side by side, once all have ended."""
        by_half, results = any(config.rerank for config in self.configs.values()), []
        for name, arm in self.arms.items():
            if name in self.record.diverged:
                results.append(Result(arm, failure=self.record.diverged[name]))
            else:
                run = self.place / ARMS / name
                metrics = json.loads((run / workdir.METRICS).read_bytes())
                results.append(Result(arm, run, metrics, by_half=by_half))
        # The presets, or the choices made by graph size, may leave other settings unequal.
        unequal = differing([plan_of(config, self.data).config for config in self.configs.values()])
        also = [name for name in unequal if name not in (*self._varied, "validate_every")]
        return Comparison(results, split, also)

    def save(self, comparison: Comparison) -> None:
        """Writes the results, and the best arm's flagfile."""
        from kgjax.display.comparison_plot import draw  # Matplotlib is slow to import.

        with storage.replacing(self.place / PLOT) as temporary:
            draw(comparison).savefig(temporary, metadata={"Software": ownership.MARK})
        storage.write_text(self.place / CSV, tables.csv_text(comparison.rows()))
        notes = "".join(f"\n{tables.markdown_text(note)}\n" for note in comparison.notes())
        page = f"{tables.markdown(comparison.table())}{notes}\n<!-- {ownership.MARK} -->\n"
        storage.write_text(self.place / MARKDOWN, f"{page}\n![The arms' MRR]({PLOT})\n")
        if best := comparison.best:
            text = flagfile.text(best.arm.config, self.data, f"Trains the arm {best.arm}:")
            storage.write_text(self.place / BEST, text)
        else:
            (self.place / BEST).unlink(missing_ok=True)

    @override
    def files(self, place: Path) -> list[Path]:
        of_arms = [path for run in _arm_folders(place) for path in workdir.run_files(run)]
        patterns = (_CHECKPOINTS, *reversed(RESULTS), self.record_name)
        return [*of_arms, *(path for pattern in patterns for path in place.glob(pattern))]

    @override
    def outputs(self) -> list[Path]:
        runs = [self.folder / ARMS / name for name in self.configs]
        of_arms = [path for run in runs for path in workdir.run_outputs(run)]
        return [*of_arms, *(self.folder / name for name in (*RESULTS, self.record_name))]

    @override
    def holds_work(self, place: Path) -> bool:
        own = (path for pattern in (_CHECKPOINTS, CSV) for path in place.glob(pattern))
        return any(map(ownership.is_own, own)) or any(map(workdir.holds_work, _arm_folders(place)))

    @override
    def _name_of(self, values: Mapping[str, Any]) -> str:
        return _name({name: values.get(name) for name in self._varied})

    @override
    def _resumed_configs(self) -> Configs:
        recorded = self.record.configs
        settings = {name: x for name, x in self.record.settings.items() if name in SETTINGS}
        configs = {name: Config(**settings | dict(x.given)) for name, x in self.configs.items()}
        if not configs.keys() & recorded.keys():
            refuse_unread([config.excusing(settings) for config in configs.values()])
        # A new arm is to be comparable with the others, so it takes their preset as that was.
        presets: dict[str, dict[str, Any]] = {config.model: {} for config in configs.values()}
        for name in configs.keys() & recorded.keys():
            presets[configs[name].model] |= configs[name].changes_to(recorded[name].to_dict())
        for name, config in configs.items():
            new = config.unchecked(**presets[config.model] | dict(config.given))
            configs[name] = recorded.get(name, new)
        return configs

    @override
    def _replace(self, old: list[Path]) -> None:
        runs = list(filter(workdir.holds_work, _arm_folders(self.folder)))
        with contextlib.ExitStack() as held:
            for run in runs:
                held.enter_context(staging.locked(run))
            super()._replace([*old, *(run / staging.LOCK for run in runs)])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _name(values: Mapping[str, Any]) -> str:
    """The name of the folder for the arm with these varied values."""
    name = label(dict(sorted(values.items()))).replace(", ", ",")
    safe = re.sub(r"[^\w.,=+-]", "_", name, flags=re.ASCII)[:150]
    return name if name == safe else f"{safe}-{_digest(name)}"


def _arm_folders(folder: Path) -> list[Path]:
    return [path for path in folder.glob(f"{ARMS}/*=*/") if not path.is_symlink()]
