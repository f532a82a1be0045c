"""train, add_reranker and load_model."""

import contextlib
import copy
import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from kgjax import events, hosts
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
from kgjax.ranker.settings import RERANKING
from kgjax.runs import model_file
from kgjax.runs import workdir as folders
from kgjax.training import out_of_memory
from kgjax.training.loop import Trainer, best_of
from kgjax.training.outcome import Outcome
from kgjax.training.warm_start import WarmStart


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
      workdir: a folder for checkpoints, and at the end the model, its history and its metrics.
        The same call again resumes the run or, once that has finished, returns its model.
      overwrite: replace the run that `workdir` holds, once this one has finished. If this one is
        interrupted, the same call resumes it.
      progress: called with each of `kgjax.events`.
    """
    require_dataset(data, "train")
    config = Config() if config is None else config
    if not isinstance(config, Config):
        raise KgjaxError(f"train needs its settings as a kgjax.Config(...), not {config!r}.")
    refuse_unread([config])
    compilation.use_cache()
    if workdir is not None and not overwrite:
        data = folders.data_to_resume(local_path(workdir) / ownership.RUN_RECORD, data, progress)
    if jax.process_count() > 1:
        call = {"the data": data.fingerprint(), "workdir": workdir is None, "overwrite": overwrite}
        hosts.require_same(config.to_dict() | call, "Give each the same command and files.")
    warm_start = functools.cache(functools.partial(warm_start_for, data, config, progress))
    with out_of_memory.explained(config), contextlib.ExitStack() as claimed:
        if workdir is None:
            (outcomes,) = fit(data, [config], None, warm_start, progress)
            return model_of(data, config, outcomes, None, progress)
        run = folders.Run(local_path(workdir), config, data, overwrite)
        hosts.on_first(claimed.enter_context, run.claim())
        with hosts.together():
            place = run.place()
            checkpoint, has_finished = place / folders.CHECKPOINT, folders.has_finished(place)
        hosts.require_same(
            {"the workdir": (place == run.folder, has_finished, checkpoint.exists())},
            "Put the workdir on a file system that they all share.",
        )
        if has_finished:
            with hosts.together():
                model = load_model(place)
            if model.config != config or model.data.fingerprint() != data.fingerprint():
                raise KgjaxError(
                    f"The model in {place} was saved over the run that its folder describes. "
                    "Choose another workdir, or set overwrite to start afresh."
                )
            progress(events.Note(f"The run in {run.folder} has already finished."))
        else:
            (outcomes,) = fit(data, [config], checkpoint, warm_start, progress)
            model = model_of(data, config, outcomes, place, progress)
            finish(model, (row for x in outcomes for row in x.history), place)
        hosts.on_first(run.commit)
    return model


def finish(model: Model, history: Iterable[Mapping[str, Any]], folder: Path) -> dict[str, Any]:
    """Stores a model, its history and its metrics in a claimed workdir, and returns the last."""
    hosts.on_first(
        model_file.write, folder, model.config, model.data, model.scorer, model.calibrations
    )
    lines = "".join(json.dumps(row) + "\n" for row in history)
    hosts.on_first(storage.write_text, folder / folders.HISTORY, lines)
    results = run_metrics(model)
    # The metrics mark the run as finished, so they come last.
    hosts.on_first(storage.write_text, folder / folders.METRICS, json.dumps(results, indent=1))
    hosts.on_first(folders.drop_checkpoints, folder)
    return results


def warm_start_for(data: Dataset, config: Config, progress: events.Progress) -> WarmStart | None:
    """What `init_from` asks for, if anything."""
    if not config.init_from:
        return None
    with hosts.together():
        source = Model(*model_file.read(local_path(config.init_from))[:-1])
        warm_start = WarmStart(source.embedding, data, config)
    progress(events.Note(warm_start.note))
    return warm_start


def fit(
    data: Dataset,
    configs: Sequence[Config],
    checkpoint: Path | None,
    warm_start: Callable[[], Any],
    progress: events.Progress,
    arms: Sequence[str] = (),
) -> list[list[Outcome]]:
    """Trains all the seeds of `configs`, which share a program, and gives each one's outcomes.

    In an ablation, `arms` names each of `configs`, and one that diverges spares the others.
    """
    if obstacle := calibrator.obstacle(data):
        progress(events.Note(obstacle))
    # A resumed run reads the init_from model only if some seed has yet to start.
    if checkpoint is None or not checkpoint.exists():
        warm_start()
    runs = [config.unchecked(seeds=(seed,)) for config in configs for seed in config.seeds]
    names = [arm for arm, config in zip(arms, configs, strict=False) for _ in config.seeds]
    trainer = Trainer(data, runs, progress, names)
    start = (lambda weights: warm_start()(weights)) if configs[0].init_from else None
    outcomes = iter(trainer.fit(checkpoint, start, survive_failures=bool(arms)))
    progress(events.Trained())
    return [[next(outcomes) for _ in config.seeds] for config in configs]


def model_of(
    data: Dataset,
    config: Config,
    outcomes: list[Outcome],
    folder: Path | None = None,
    progress: events.Progress = events.ignore,
) -> Model:
    """The model of each seed's best weights, re-ranked if `config` says so, and calibrated."""
    return _completed(Model(config, data, best_of(config, data, outcomes)), folder, progress)


def _completed(model: Model, folder: Path | None, progress: events.Progress) -> Model:
    if model.config.rerank:
        from kgjax.ranker import fitting  # Numba is slow to import.

        checkpoints = functools.partial(folders.further_checkpoint, folder) if folder else None
        trainer = fitting.RankerTrainer(model.data, model.config, Config, checkpoints, progress)
        scorer = trainer.reranked(model.embedding)
        model = copy.replace(model, scorer=scorer)
    return model.calibrated()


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
    config = model.config.replace(**{"rerank": True, "rerank_if_better": False} | settings)
    with out_of_memory.explained(config):
        return _completed(Model(config, model.data, model.embedding), None, progress)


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
    model = Model(*stored[:-1])
    return model if seed is None else model.member(seed)
