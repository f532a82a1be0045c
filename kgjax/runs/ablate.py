"""`ablate`: trains the arms that have not finished, as few programs as their shapes allow."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from kgjax import api, events, hosts
from kgjax.core import compilation, ownership, storage
from kgjax.display import tables
from kgjax.runs import study as layout
from kgjax.runs.comparison import Comparison, Result
from kgjax.runs.study import Record, arm_folder, key
from kgjax.runs.grid import Arm, differing, make_arms
from kgjax.display.comparison_plot import draw
from kgjax.config import Config, refuse_unread
from kgjax.data.dataset import Dataset, require_dataset
from kgjax.errors import KgjaxError
from kgjax.model.network import Sizes
from kgjax.core.locations import local_path
from kgjax.core.settings import unknown
from kgjax.training import out_of_memory, plan
from kgjax.runs import workdir as runs


def ablate(
    data: Dataset,
    vary: Mapping[str, Iterable[Any]],
    *,
    workdir: str | os.PathLike[str],
    overwrite: bool = False,
    split: str = "valid",
    progress: events.Progress = events.ignore,
    **settings: Any,
) -> Comparison:
    """Trains every combination of the varied values with the same seeds, and compares them.

    Args:
      data: from `load_dataset`.
      vary: the values of each setting to vary, such as `{"flow_layers": [0, 3]}`.
      workdir: a folder for each arm's run, and for the results as CSV, Markdown and a plot. The
        same call again skips the finished arms and resumes the others; it may list more values.
      overwrite: replace the ablation that `workdir` holds, once this one has finished. If this one
        is interrupted, the same call resumes it.
      split: compare on `valid` or `test`. The best arm is always chosen on validation.
      progress: called with each of `kgjax.events`.
      **settings: those of `Config`, `seeds` among them, for every arm.
    """
    arms, destination = make_arms(settings, vary), local_path(workdir)
    refuse_unread([arm.config for arm in arms])
    _check(data, split)
    compilation.use_cache()
    if not overwrite:
        data = runs.data_to_resume(destination / layout.RECORD, data, progress)
    call = {"the arms": key(*arms), "the data": data.fingerprint(), "overwrite": overwrite}
    hosts.require_same(call, "Give each the same command and files.")

    starts: dict[Config, Any] = {}

    def warm_start(config: Config) -> Any:
        source = plan.program_of(config)
        if source not in starts:
            starts[source] = api.warm_start_for(data, config, progress)
        return starts[source]

    if overwrite or not (destination / layout.RECORD).exists():
        for arm in arms:
            warm_start(arm.config)  # Refused now, and not after the arms before it have trained.
    ablation = layout.Ablation(destination, settings, arms, data, overwrite)
    with contextlib.ExitStack() as claimed:
        hosts.on_first(claimed.enter_context, ablation.claim())
        with hosts.together():
            folder = ablation.place()
            record = Record.load(folder)
            groups = _groups(folder, record, arms)
        if done := len(arms) - sum(map(len, groups)):
            progress(events.Note(f"{done} of {len(arms)} arms have already ended."))
        for group in groups:
            for arm in group:
                progress(events.Note(f"Arm {arms.index(arm) + 1} of {len(arms)}: {arm}"))
            start = functools.partial(warm_start, group[0].config)
            _train(folder, record, group, data, start, progress)
        with hosts.together():
            comparison = _compare(folder, record, arms, data, split)
        if comparison.best is None and folder != destination:
            kept = f"Every arm diverged, so the ablation in {destination} is kept."
            raise KgjaxError(" ".join([kept, *comparison.notes()]))
        hosts.on_first(_save, folder, comparison)
        hosts.on_first(ablation.commit)
        return _compare(destination, record, arms, data, split)


def _compare(
    folder: Path, record: Record, arms: list[Arm], data: Dataset, split: str
) -> Comparison:
    by_half = any(arm.config.rerank for arm in arms)
    results = [_result(folder, record, arm, by_half) for arm in arms]
    return Comparison(results, split, _also_differing(arms, data))


def _check(data: Dataset, split: str) -> None:
    require_dataset(data, "ablate")
    if split not in ("valid", "test"):
        raise unknown("split", split, ("valid", "test"))
    for name in ("valid", split):
        if not len(data.split(name)):
            raise KgjaxError(
                f"{data.name} has no {name} triples to compare the arms on: hold some out."
            )


def _has_ended(folder: Path, record: Record, arm: Arm) -> bool:
    return key(arm) in record.diverged or runs.has_finished(arm_folder(folder, arm))


def _groups(folder: Path, record: Record, arms: list[Arm]) -> list[list[Arm]]:
    """The arms still to train, by program. Those that share a checkpoint stay together."""
    by_key = {key(arm): arm for arm in arms}
    resumed = []
    for checkpoint, keys in record.groups.items():
        if (folder / checkpoint).exists() and by_key.keys() >= set(keys):
            resumed.append([by_key.pop(x) for x in keys])
    programs: dict[Config, list[Arm]] = {}
    for arm in by_key.values():
        if not _has_ended(folder, record, arm):
            programs.setdefault(plan.program_of(arm.config), []).append(arm)
    return [*resumed, *programs.values()]


def _train(
    folder: Path,
    record: Record,
    group: list[Arm],
    data: Dataset,
    warm_start: Callable[[], Any],
    progress: events.Progress,
) -> None:
    checkpoint = folder / record.checkpoint_of(group)
    hosts.on_first(record.save, folder)
    configs, names = [arm.config for arm in group], list(map(str, group))
    outcomes = api.fit(data, configs, checkpoint, warm_start, progress, names)
    for arm, own in zip(group, outcomes, strict=True):
        if failure := next((outcome.failure for outcome in own if outcome.failure), ""):
            record.diverged[key(arm)] = failure
            progress(events.Note(f"{arm}: {failure}"))
            continue
        run = runs.Run(arm_folder(folder, arm), arm.config, data, overwrite=False)
        with out_of_memory.explained(arm.config), contextlib.ExitStack() as claimed:
            hosts.on_first(claimed.enter_context, run.claim())
            model = api.model_of(data, arm.config, own, run.place(), progress)
            api.finish(model, (row for x in own for row in x.history), run.place())
            hosts.on_first(run.commit)
    del record.groups[checkpoint.name]
    hosts.on_first(record.save, folder)
    hosts.on_first(checkpoint.unlink)


def _result(folder: Path, record: Record, arm: Arm, by_half: bool) -> Result:
    if failure := record.diverged.get(key(arm)):
        return Result(arm, failure=failure)
    run = arm_folder(folder, arm)
    return Result(
        arm, run, json.loads((run / runs.METRICS).read_text(encoding="utf-8")), by_half=by_half
    )


def _also_differing(arms: list[Arm], data: Dataset) -> list[str]:
    """What the presets, or the choices made by graph size, leave unequal between the arms."""
    sizes = Sizes(len(data.entities), len(data.relations))
    planned = [plan.make_plan([arm.config], sizes, len(data.train)).config for arm in arms]
    return [name for name in differing(planned) if name not in (*arms[0].values, "validate_every")]


def _save(folder: Path, comparison: Comparison) -> None:
    with storage.replacing(folder / layout.PLOT) as temporary:
        draw(comparison).savefig(temporary, metadata={"Software": ownership.MARK})
    storage.write_text(folder / layout.CSV, tables.csv_text(comparison.rows()))
    notes = "".join(f"\n{tables.markdown_text(note)}\n" for note in comparison.notes())
    page = f"{tables.markdown(comparison.table())}{notes}\n<!-- {ownership.MARK} -->\n"
    page += f"\n![The arms' MRR]({layout.PLOT})\n"
    storage.write_text(folder / layout.MARKDOWN, page)
    _drop_outdated_flagfile(folder / layout.BEST, comparison.best)


def _drop_outdated_flagfile(path: Path, best: Result | None) -> None:
    """The command copies the best arm's flagfile to `path`, and more arms may change the best."""
    if not ownership.is_own(path):
        return
    current = best and best.workdir and best.workdir / runs.FLAGFILE
    if not (current and current.exists() and current.read_bytes() == path.read_bytes()):
        path.unlink()
