"""The calls that train, store and open models. Each command is one of these, with flags."""

import copy
import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from kgjax import events, hosts
from kgjax.answers import updating
from kgjax.answers.model import Model
from kgjax.answers.model_metrics import run_metrics
from kgjax.calibration import calibrator
from kgjax.config import Config, refuse_unread
from kgjax.core import compilation, ownership, storage
from kgjax.core.locations import local_path
from kgjax.core.settings import unknown
from kgjax.data.dataset import Dataset, require_dataset
from kgjax.errors import KgjaxError
from kgjax.model.network import Architecture
from kgjax.model.weights import Weights
from kgjax.presets import INSTANT
from kgjax.ranker.settings import RERANKING, Reranking
from kgjax.runs import model_file
from kgjax.runs import workdir as files
from kgjax.runs.comparison import Comparison
from kgjax.runs.grid import make_arms
from kgjax.runs.run import Run, require_model_of
from kgjax.runs.study import Study
from kgjax.training import out_of_memory
from kgjax.training.loop import Trainer, best_of
from kgjax.training.outcome import Outcome
from kgjax.training.warm_start import WarmStart

type _Start = Callable[[Weights], None] | None


def train(
    data: Dataset,
    config: Config | None = None,
    *,
    workdir: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: events.Progress = events.ignore,
) -> Model:
    """Trains one model per seed, and keeps each one's best weights on validation.

    After `kgjax.hosts.join`, every process makes this same call, and process 0 alone writes.

    Args:
      data: from `load_dataset`.
      config: the settings.
      workdir: a folder for the run's flagfile, history, checkpoints, model and metrics. A later
        call resumes the run or returns its model, taking any setting that it does not give from
        the run's record. With more `epochs`, it continues the run.
      overwrite: replace the run that `workdir` holds, once this one has finished. If this one is
        interrupted, the same call resumes it.
      progress: called with each of `kgjax.events`.
    """
    require_dataset(data, "train")
    config = Config() if config is None else config
    if not isinstance(config, Config):
        raise KgjaxError(f"train needs its settings as a kgjax.Config(...), not {config!r}.")
    if workdir is not None:
        return train_run(Run(workdir, config, overwrite), data, progress)
    refuse_unread([config])
    _prepare(data, config.to_dict() | {"workdir": False})
    with out_of_memory.explained(config):
        start = _warm_start(data, config, None, progress)
        (outcomes,) = _fit(data, [config], None, start, progress)
        return model_of(data, config, outcomes, None, progress)


def train_run(run: Run, data: Dataset, progress: events.Progress = events.ignore) -> Model:
    """`train` in a workdir."""
    from kgjax.runs.recorder import Recorder  # TensorBoard's formats are slow to import.

    _prepare(data, run.config.to_dict() | {"workdir": True, "overwrite": run.overwrite})
    with run.claim(data, progress), out_of_memory.explained(run.config):
        data, config, checkpoint = run.data, run.config, run.place / files.CHECKPOINT
        if run.is_done():
            with hosts.together():
                model = load_model(run.place)
            require_model_of(config, data, model, run.place)
            progress(events.Note(f"The run in {run.folder} has already finished."))
            return model
        start = _warm_start(data, config, checkpoint, progress)
        recorder = Recorder(run.place, progress)
        hosts.on_first(recorder.rewind, checkpoint)
        (outcomes,) = _fit(data, [config], checkpoint, start, recorder)
        model = model_of(data, config, outcomes, run.place, progress)
        finish(model, _history(outcomes), run.place)
        if outcomes:
            hosts.on_first(checkpoint.replace, run.place / files.LAST)
    return model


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
      workdir: a folder for each arm's run, the results and the best arm's flagfile. The same call
        again skips the finished arms and resumes the others; it may list more values.
      overwrite: replace the ablation that `workdir` holds, once this one has finished. If this one
        is interrupted, the same call resumes it.
      split: compare on `valid` or `test`. The best arm is always chosen on validation.
      progress: called with each of `kgjax.events`.
      **settings: those of `Config`, `seeds` among them, for every arm.
    """
    study = Study(workdir, settings, make_arms(settings, vary), overwrite)
    return compare_arms(study, require_dataset(data, "ablate"), split, progress)


def compare_arms(
    study: Study, data: Dataset, split: str, progress: events.Progress = events.ignore
) -> Comparison:
    """`ablate`, given its study."""
    if split not in ("valid", "test"):
        raise unknown("split", split, ("valid", "test"))
    for name in ("valid", split):
        if not len(data.split(name)):
            raise KgjaxError(
                f"{data.name} has no {name} triples to compare the arms on: hold some out."
            )
    _prepare(data, {"the arms": study.configs, "overwrite": study.overwrite})
    with study.claim(data, progress):
        train_arms(study, progress)
        with hosts.together():
            comparison = study.comparison(split)
        if comparison.best is None and study.place != study.folder:
            kept = f"Every arm diverged, so the ablation in {study.folder} is kept."
            raise KgjaxError(" ".join([kept, *comparison.notes()]))
        hosts.on_first(study.save, comparison)
    return study.comparison(split)


def train_arms(study: Study, progress: events.Progress) -> None:
    """Trains and stores those arms of a claimed study that have not ended."""
    data, arms, groups = study.data, study.arms, study.groups()
    if ended := len(arms) - sum(map(len, groups.values())):
        progress(events.Note(f"{ended} of {len(arms)} arms have already ended."))
    # A bad init_from is refused now, and not after the arms before it have trained.
    starts = {
        x: _warm_start(data, arms[names[0]].config, x, progress) for x, names in groups.items()
    }
    for checkpoint, names in groups.items():
        for name in names:
            progress(events.Note(f"Arm {list(arms).index(name) + 1} of {len(arms)}: {arms[name]}"))
        configs, labels = [arms[x].config for x in names], [str(arms[x]) for x in names]
        trained = _fit(data, configs, checkpoint, starts.pop(checkpoint), progress, labels)
        for name, config, outcomes in zip(names, configs, trained, strict=True):
            if failure := next((x.failure for x in outcomes if x.failure), ""):
                study.record.diverged[name] = failure
                progress(events.Note(f"{arms[name]}: {failure}"))
                continue
            run = study.run_of(name)
            with run.claim(data, progress), out_of_memory.explained(config):
                model = model_of(data, config, outcomes, run.place, progress)
                finish(model, _history(outcomes), run.place)
        study.end_group(checkpoint)


def _prepare(data: Dataset, call: dict[str, Any]) -> None:
    compilation.use_cache()
    if jax.process_count() > 1:
        call = call | {"the data": data.fingerprint()}
        hosts.require_same(call, "Give each the same command and files.")


def _warm_start(
    data: Dataset, config: Config, checkpoint: Path | None, progress: events.Progress
) -> _Start:
    """What `init_from` asks for. A resumed run reads that model only for a seed yet to start."""
    if not config.init_from or config.model == INSTANT:
        return None

    @functools.cache
    def read() -> WarmStart:
        with hosts.together():
            source = model_file.read(local_path(config.init_from))
            warm_start = WarmStart(source.embedding, data, config)
        progress(events.Note(warm_start.note))
        return warm_start

    if checkpoint is None or not checkpoint.exists():
        read()
    return lambda weights: read()(weights)


def _fit(
    data: Dataset,
    configs: Sequence[Config],
    checkpoint: Path | None,
    start: _Start,
    progress: events.Progress,
    arms: Sequence[str] = (),
) -> list[list[Outcome]]:
    """Trains all the seeds of `configs`, which share a program, and gives each one's outcomes.

    In a study, `arms` names each of `configs`, and one that diverges spares the others.
    """
    if obstacle := calibrator.obstacle(data):
        progress(events.Note(obstacle))
    if configs[0].model == INSTANT:
        return [[] for _ in configs]
    runs = [config.unchecked(seeds=(seed,)) for config in configs for seed in config.seeds]
    names = [arm for arm, config in zip(arms, configs, strict=False) for _ in config.seeds]
    can_continue = checkpoint is not None and not arms
    outcomes = Trainer(data, runs, progress, names).fit(
        checkpoint, start, survive_failures=bool(arms), keep_last_state=can_continue
    )
    progress(events.Trained())
    each = iter(outcomes)
    return [[next(each) for _ in config.seeds] for config in configs]


def _history(outcomes: Iterable[Outcome]) -> files.History:
    return [row for outcome in outcomes for row in outcome.history]


def model_of(
    data: Dataset,
    config: Config,
    outcomes: list[Outcome],
    folder: Path | None = None,
    progress: events.Progress = events.ignore,
) -> Model:
    """The model of each seed's best weights, re-ranked if `config` says so, and calibrated."""
    if config.model == INSTANT:
        from kgjax.ranker import pretrained  # Numba is slow to import.

        progress(events.Note("Counting the graph's paths and rules."))
        model = Model(config, data, pretrained.instant(data, Reranking.of(config)))
        return model.calibrated(calibrator.QUICK_TRIPLES)
    return _completed(Model(config, data, best_of(config, data, outcomes)), folder, progress)


def _completed(model: Model, folder: Path | None, progress: events.Progress) -> Model:
    if model.config.rerank:
        from kgjax.ranker import fitting  # Numba is slow to import.

        checkpoints = functools.partial(files.further_checkpoint, folder) if folder else None
        trainer = fitting.RankerTrainer(model.data, model.config, Config, checkpoints, progress)
        scorer = trainer.reranked(model.embedding)
        model = copy.replace(model, scorer=scorer)
    return model.calibrated()


def finish(model: Model, history: files.History, folder: Path) -> None:
    """Stores a model, its history and its metrics in a claimed workdir."""
    hosts.on_first(
        model_file.write, folder, model.config, model.data, model.scorer, model.calibrations
    )
    hosts.on_first(_write_history, history, folder)
    # The metrics mark the run as finished, so they come last.
    metrics = json.dumps(run_metrics(model), indent=1)
    hosts.on_first(storage.write_text, folder / files.METRICS, metrics)
    hosts.on_first(files.drop_further_checkpoints, folder)


def _write_history(history: files.History, folder: Path) -> None:
    storage.write_text(folder / files.HISTORY, "".join(json.dumps(row) + "\n" for row in history))


def add_reranker(
    model: Model, *, progress: events.Progress = events.ignore, **settings: Any
) -> Model:
    """A new model: this one with a re-ranker, in place of any that it has, and calibrated again.

    Args:
      model: any trained model or ensemble.
      progress: is given notes.
      settings: those of `Config` that concern re-ranking, such as `rerank_folds`.
    """
    for name in settings:
        if name not in RERANKING:
            raise unknown("re-ranking setting", name, RERANKING)
    embedding, config = model.embedding, model.config.excusing(model.config.given)
    config = config.replace(**{"rerank": True, "rerank_if_better": False} | settings)
    refuse_unread([config])
    with out_of_memory.explained(config):
        return _completed(Model(config, model.data, embedding), None, progress)


def rerank(
    workdir: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    seed: int | None = None,
    overwrite: bool = False,
    progress: events.Progress = events.ignore,
    **settings: Any,
) -> Model:
    """`add_reranker` for a stored model. The `output` folder also gets its history and metrics."""
    source, folder = local_path(workdir), local_path(output)
    model, history = load_model(source, seed), files.read_history(source)
    ownership.refuse_inputs(files.run_files(folder), [files.model_path(source)])
    names = (files.MODEL, files.HISTORY, files.METRICS)
    with files.replacing_model(folder, overwrite, names) as stage:
        model = add_reranker(model, progress=progress, **settings)
        finish(model, history, stage)
    return model


def update(
    workdir: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    add: Any = None,
    remove: Any = None,
    entities: Any = None,
    retrain: bool = False,
    seed: int | None = None,
    overwrite: bool = False,
    progress: events.Progress = events.ignore,
    **reading: Any,
) -> updating.Update:
    """`Model.with_facts` for a stored model, into the `output` folder, with a check for drift."""
    source, folder = local_path(workdir), local_path(output)
    old, history = load_model(source, seed), files.read_history(source)
    ownership.refuse_inputs(files.run_files(folder), [files.model_path(source)])
    with files.replacing_model(folder, overwrite, (files.MODEL, files.HISTORY)) as stage:
        new, counts = updating.updated(old, add, remove, entities, retrain, progress, reading)
        drift = updating.drift(old, new, counts)
        model_file.write(stage, new.config, new.data, new.scorer, new.calibrations)
        if history:
            _write_history(history, stage)
    return updating.Update(new, counts, drift)


def write_report(
    workdir: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    seed: int | None = None,
    overwrite: bool = False,
) -> None:
    """Writes one self-contained web page on a stored model and its training."""
    from kgjax.display import report  # Matplotlib is slow to import.

    source, path = local_path(workdir), local_path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise KgjaxError(f"The report is a web page: end output={path} in .html.")
    ownership.require_free(path, overwrite)
    model = load_model(source, seed)
    with storage.replacing(path) as temporary:
        temporary.write_text(report.page(model, files.read_history(source)), encoding="utf-8")


def load_model(path: str | os.PathLike[str], seed: int | None = None) -> Model:
    """Opens a saved model or a finished workdir: all its seeds as an ensemble, or just one."""
    compilation.use_cache()
    stored = model_file.read(local_path(path))
    if changed := stored.config.changed_parts(stored.code, [Architecture]):
        raise KgjaxError(
            f"The code of {' and '.join(changed)} has changed since the model in {path} was "
            "trained, so its scores would be wrong. Restore that code, or train again: "
            "--init_from can start from these weights."
        )
    model = Model(stored.config, stored.data, stored.scorer, stored.calibrations)
    return model if seed is None else model.member(seed)
