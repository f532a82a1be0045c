"""The training loop: dispatches of many steps, with validation and checkpoints between them."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import jax
import numpy as np

from kgjax import events, hosts
from kgjax.config import Config
from kgjax.core import devices
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.evaluation.ranks import NonFiniteScores
from kgjax.features.mentions import Matching
from kgjax.graph.neighbours import Memory, Source, build_memory
from kgjax.model.network import Sizes, Weights, parts
from kgjax.training import interrupts, out_of_memory
from kgjax.training.checkpoint import Checkpoint, flat_state, nested_state
from kgjax.training.graph_index import index_graph
from kgjax.training.outcome import Outcome
from kgjax.training.plan import make_plan
from kgjax.training.program import Program
from kgjax.training.step import State
from kgjax.training.validation import Validator

DISPATCH_SECONDS = 1.0
CHECKPOINT_SECONDS = 60.0


def memory_for(data: Dataset, config: Config) -> Memory | None:
    """The neighbour or word lists, if the encoder reads any."""
    if not parts(config)[0].uses_memory:
        return None
    source, matching = cast(Source, config.memory), cast(Matching, config.matching)
    return build_memory(data.graph, source=source, size=config.memory_size, matching=matching)


class Trainer:
    """Trains runs, each a `Config` of one seed, that differ only in seeds and traced settings.

    Where seeds alone do not tell the runs apart, `names` has one for each, to begin its notes.
    """

    def __init__(
        self,
        data: Dataset,
        runs: Sequence[Config],
        progress: events.Progress = events.ignore,
        names: Sequence[str] = (),
    ) -> None:
        self._runs, self._progress, self._names = list(runs), progress, names
        self.memory = memory_for(data, runs[0])
        sizes = Sizes(
            len(data.entities), len(data.relations), self.memory.size if self.memory else 0
        )
        self.plan = make_plan(runs, sizes, len(data.train))
        self._index = index_graph(self.plan, data.train, self.memory)
        self.validator = Validator(self.plan, data.train, data.valid, self.memory)

    def program(self, count: int) -> Program:
        """The step, compiled for `count` runs at once."""
        return Program(self.plan, self._index, count)

    def fit(
        self,
        path: Path | None = None,
        warm_start: Callable[[State], None] | None = None,
        survive_failures: bool = False,
    ) -> list[Outcome]:
        """Trains every run, and returns their outcomes in order.

        Args:
          path: of the checkpoint to resume from and to keep up to date.
          warm_start: changes a new host state's embeddings in place.
          survive_failures: a run that diverges gets a `failure`, and the others go on.
        """
        self._path, self._survive_failures = path, survive_failures
        self._now = Checkpoint([Outcome() for _ in self._runs])
        with hosts.together():
            if path is not None and path.exists():
                self._now = Checkpoint.load(path)
        hosts.require_same(
            {"the checkpoint": (self._now.first, self._now.step)},
            "Put the workdir on a file system that they all share.",
        )
        program = None
        all_runs = self.plan.config.replace(seeds=range(len(self._runs)))
        with (
            out_of_memory.explained(all_runs),
            interrupts.deferred(enabled=path is not None) as self._signals,
        ):
            while runs := self._runs[self._now.first :][: self.plan.config.parallel_seeds or None]:
                if program is None or len(program.shapes.seed) != len(runs):
                    program = self.program(len(runs))
                self._train_together(program, runs, warm_start)
                step = self._now.step
                self._now = Checkpoint(self._now.outcomes, self._now.first + len(runs))
                self._save(self._now)
                (signal_number,) = devices.all_reduce_max(max(self._signals, default=0))
                if path is not None and signal_number:
                    raise interrupts.Interrupted(signal_number, step, path)
        return self._now.outcomes

    def _train_together(
        self, program: Program, runs: list[Config], warm_start: Callable[[State], None] | None
    ) -> None:
        plan, now = self.plan, self._now
        outcomes = now.outcomes[now.first :][: len(runs)]
        if now.state:
            state, now.state = program.from_host(nested_state(now.state, program.shapes)), {}
        else:
            state = program.init(runs)
            if warm_start is not None:
                warm_start(state := program.to_host(state))
                state = program.from_host(state)
        parameters = sum(math.prod(x.shape[1:]) for x in jax.tree.leaves(state.params))
        seeds = tuple(run.seeds[0] for run in runs)
        self._progress(
            events.Started(
                plan.config, seeds, parameters, program.mesh.size, now.step, plan.total_steps
            )
        )
        steps, saved = 1, time.monotonic()
        while now.step < plan.total_steps and not all(outcome.stopped for outcome in outcomes):
            began = time.monotonic()
            steps = min(steps, plan.steps_per_epoch - now.step % plan.steps_per_epoch)
            state, totals = program.advance(state, steps)
            step_seconds = (time.monotonic() - began) / steps
            self._count(outcomes, seeds, totals, steps, step_seconds)
            if now.step % plan.steps_per_epoch == 0:
                self._end_epoch(program, state, outcomes, seeds, began)
            now.seconds += time.monotonic() - began

            steps, signal_number, due = devices.all_reduce_max(
                math.ceil(DISPATCH_SECONDS / max(step_seconds, 1e-6)),
                max(self._signals, default=0),
                time.monotonic() - saved > CHECKPOINT_SECONDS,
            )
            if self._path is not None and (signal_number or due):
                self._save(copy.replace(now, state=flat_state(program.to_host(state))))
                saved = time.monotonic()
                if signal_number:
                    raise interrupts.Interrupted(signal_number, now.step, self._path)

    def _count(
        self,
        outcomes: list[Outcome],
        seeds: tuple[int, ...],
        totals: dict[str, np.ndarray],
        steps: int,
        step_seconds: float,
    ) -> None:
        plan, now = self.plan, self._now
        now.step += steps
        for name, total in totals.items():
            now.totals[name] = (total.astype(float) + now.totals.get(name, 0.0)).tolist()
        losses = totals["loss"] / steps
        for outcome, seed, loss in zip(outcomes, seeds, losses, strict=True):
            if not outcome.stopped and not np.isfinite(loss):
                self._fail(outcome, seed, f"the loss is {loss}")
        live = [loss for outcome, loss in zip(outcomes, losses, strict=True) if not outcome.stopped]
        if live:
            self._progress(
                events.Stepped(
                    step=now.step,
                    total_steps=plan.total_steps,
                    epoch=math.ceil(now.step / plan.steps_per_epoch),
                    loss=float(np.mean(live)),
                    triples_per_second=plan.config.batch_size / max(step_seconds, 1e-9),
                    seconds_left=(plan.total_steps - now.step) * step_seconds,
                )
            )

    def _end_epoch(
        self,
        program: Program,
        state: State,
        outcomes: list[Outcome],
        seeds: tuple[int, ...],
        began: float,
    ) -> None:
        config, now = self.plan.config, self._now
        epoch = now.step // self.plan.steps_per_epoch
        validates = epoch % config.validate_every == 0 or epoch == config.epochs
        weights = program.weights(state) if validates else []
        for i, (outcome, seed) in enumerate(zip(outcomes, seeds, strict=True)):
            if outcome.stopped:
                continue
            row: dict[str, float] = {"seed": seed, "epoch": epoch, "step": now.step}
            for name in ("loss",) if config.latent == "none" else ("loss", "kl"):
                row[name] = now.totals[name][i] / self.plan.steps_per_epoch
            if validates:
                row |= self._validate(outcome, seed, weights[i], epoch)
            row["seconds"] = round(now.seconds + time.monotonic() - began, 3)
            outcome.history.append(row)
            self._progress(events.EpochEnded(row))
            if outcome.stopped and not outcome.failure and epoch < config.epochs:
                best = f"validation MRR was best at epoch {outcome.best_epoch}"
                name = f"{self._names[now.first + i]}: " if self._names else ""
                self._progress(events.Note(f"{name}Seed {seed} stops early: {best}."))
        now.totals = {}

    def _validate(
        self, outcome: Outcome, seed: int, weights: Weights, epoch: int
    ) -> dict[str, float]:
        try:
            if not all(np.isfinite(x).all() for x in jax.tree.leaves(weights)):
                raise NonFiniteScores
            measured = self.validator(weights)
        except NonFiniteScores:
            self._fail(outcome, seed, "the scores are not finite")
            return {}
        outcome.offer(weights, measured.get("valid_mrr"), epoch, self.plan.config.patience)
        return measured

    def _fail(self, outcome: Outcome, seed: int, symptom: str) -> None:
        outcome.stopped = True
        outcome.failure = (
            f"Seed {seed} diverged by step {self._now.step:,}: {symptom}. "
            "Lower learning_rate or network_learning_rate, or set clip_norm."
        )
        if not self._survive_failures:
            raise KgjaxError(outcome.failure)

    def _save(self, checkpoint: Checkpoint) -> None:
        if self._path is not None:
            hosts.on_first(checkpoint.save, self._path)
