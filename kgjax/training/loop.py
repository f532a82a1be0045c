"""The training loop: dispatches of many steps, with validation and checkpoints between them."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from kgjax import events, hosts
from kgjax.core import devices
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.model.contract import check_encoder
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.network import Sizes, memory_for
from kgjax.model.scorer import NonFiniteScores
from kgjax.model.weights import Weights
from kgjax.training import interrupts, out_of_memory
from kgjax.training.graph_index import check_sampler, index_graph
from kgjax.training.outcome import Outcome, load_checkpoint, save_checkpoint
from kgjax.training.plan import make_plan
from kgjax.training.program import Program, each_run
from kgjax.training.step import State
from kgjax.training.validation import Validator

if TYPE_CHECKING:
    from kgjax.config import Config

DISPATCH_SECONDS = 1.0
CHECKPOINT_SECONDS = 60.0


class _Run(NamedTuple):
    """One seed's settings, its record, and what its notes begin with."""

    config: Config
    outcome: Outcome
    name: str

    @property
    def seed(self) -> int:
        return int(self.config.seeds[0])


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
        self._graph, self._configs, self._progress = data.graph, list(runs), progress
        self._names = [f"{name}: " for name in names] or [""] * len(runs)
        runs[0].require_parts()
        memory = memory_for(runs[0], data.graph)
        self.plan = make_plan(runs, Sizes.of(data.graph, memory), len(data.train))
        check_encoder(self.plan.network())
        check_sampler(self.plan, data.graph, runs)
        self._index = index_graph(self.plan, data.graph, memory)
        self.validator = Validator(data.graph, data.valid, self.plan.config.valid_triples)

    def program(self, count: int) -> Program:
        """The step, compiled for `count` runs at once."""
        return Program(self.plan, self._index, count)

    def fit(
        self,
        path: Path | None = None,
        warm_start: Callable[[Weights], None] | None = None,
        *,
        survive_failures: bool = False,
        keep_last_state: bool = False,
    ) -> list[Outcome]:
        """Trains every run, and returns their outcomes in order.

        Args:
          path: of the checkpoint to resume from and to keep up to date.
          warm_start: changes a run's new host weights in place.
          survive_failures: a run that diverges gets a `failure`, and the others go on.
          keep_last_state: the last checkpoint lets a trainer with more epochs continue the runs.
        """
        self._path, self._survive_failures = path, survive_failures
        self._outcomes = [Outcome() for _ in self._configs]
        with hosts.together():
            if path is not None and path.exists():
                self._outcomes = load_checkpoint(path)
        hosts.require_same(
            {"the checkpoint": [outcome.step for outcome in self._outcomes]},
            "Put the workdir on a file system that they all share.",
        )
        program = None
        all_runs = self.plan.config.unchecked(seeds=tuple(range(len(self._configs))))
        with (
            out_of_memory.explained(all_runs),
            interrupts.deferred(enabled=path is not None) as self._signals,
        ):
            for runs in self._unfinished_groups():
                if program is None or len(program.shapes.seed) != len(runs):
                    program = self.program(len(runs))
                state = self._train_together(program, runs, warm_start)
                self._save(runs, program, state if keep_last_state else None)
                del state
                (signal_number,) = devices.all_reduce_max(max(self._signals, default=0))
                if path is not None and signal_number:
                    raise interrupts.Interrupted(signal_number, runs[0].outcome.step, path)
        for outcome in self._outcomes:
            outcome.state = {}
        return self._outcomes

    def _unfinished_groups(self) -> list[Sequence[_Run]]:
        """The runs that train together are at the same step."""
        runs = list(map(_Run, self._configs, self._outcomes, self._names, strict=True))
        for run in runs:
            run.outcome.plan_for(self.plan.config.epochs)
        size = self.plan.config.parallel_seeds or len(runs)
        return [
            group
            for chunk in itertools.batched(runs, size, strict=False)
            for _, equals in itertools.groupby(chunk, lambda run: run.outcome.step)
            if self._goes_on(group := list(equals))
        ]

    def _goes_on(self, runs: Sequence[_Run]) -> bool:
        are_stopped = all(run.outcome.stopped for run in runs)
        return runs[0].outcome.step < self.plan.total_steps and not are_stopped

    def _start(
        self, program: Program, runs: Sequence[_Run], warm_start: Callable[[Weights], None] | None
    ) -> State:
        state = program.init([run.config for run in runs])
        if runs[0].outcome.step or warm_start is not None:
            state = program.to_host(state)
            for run, own in zip(runs, each_run(state), strict=True):
                if run.outcome.step:
                    run.outcome.restore(own)
                elif warm_start is not None:
                    warm_start(own.weights)
            state = program.from_host(state)
        return state

    def _train_together(
        self, program: Program, runs: Sequence[_Run], warm_start: Callable[[Weights], None] | None
    ) -> State:
        plan, first = self.plan, runs[0].outcome
        state = self._start(program, runs, warm_start)
        learned = jax.tree.leaves(state.weights._replace(batch_stats={}))
        parameters, seeds = (
            sum(math.prod(x.shape[1:]) for x in learned),
            tuple(x.seed for x in runs),
        )
        self._progress(
            events.Started(
                plan.config, seeds, parameters, program.mesh.size, first.step, plan.total_steps
            )
        )
        del learned
        steps, saved = 1, time.monotonic()
        while self._goes_on(runs):
            began = time.monotonic()
            steps = min(steps, plan.steps_per_epoch - first.step % plan.steps_per_epoch)
            state, totals = program.advance(state, steps)
            step_seconds = (time.monotonic() - began) / steps
            self._count(runs, totals, steps, step_seconds)
            if first.step % plan.steps_per_epoch == 0:
                self._end_epoch(program, state, runs, began)
            for run in runs:
                run.outcome.seconds += time.monotonic() - began

            steps, signal_number, due = devices.all_reduce_max(
                math.ceil(DISPATCH_SECONDS / max(step_seconds, 1e-6)),
                max(self._signals, default=0),
                time.monotonic() - saved > CHECKPOINT_SECONDS,
            )
            if self._path is not None and (signal_number or due):
                self._save(runs, program, state)
                saved = time.monotonic()
                for run in runs:
                    run.outcome.state = {}
                if signal_number:
                    raise interrupts.Interrupted(signal_number, first.step, self._path)
        return state

    def _count(
        self, runs: Sequence[_Run], totals: dict[str, np.ndarray], steps: int, step_seconds: float
    ) -> None:
        plan, live = self.plan, []
        for i, run in enumerate(runs):
            outcome, loss = run.outcome, totals["loss"][i] / steps
            outcome.step += steps
            outcome.totals = {x: float(totals[x][i]) + outcome.totals.get(x, 0.0) for x in totals}
            if not outcome.stopped and not np.isfinite(loss):
                self._fail(run, f"the loss is {loss}")
            if not outcome.stopped:
                live.append(loss)
        if live:
            self._progress(
                events.Stepped(
                    step=outcome.step,
                    total_steps=plan.total_steps,
                    epoch=math.ceil(outcome.step / plan.steps_per_epoch),
                    loss=float(np.mean(live)),
                    triples_per_second=plan.config.batch_size / max(step_seconds, 1e-9),
                    seconds_left=(plan.total_steps - outcome.step) * step_seconds,
                )
            )

    def _end_epoch(
        self, program: Program, state: State, runs: Sequence[_Run], began: float
    ) -> None:
        config, steps = self.plan.config, self.plan.steps_per_epoch
        epoch = runs[0].outcome.step // steps
        validates = epoch % config.validate_every == 0 or epoch == config.epochs
        weights = program.weights(state) if validates else []
        for i, run in enumerate(runs):
            outcome = run.outcome
            means, outcome.totals = {name: x / steps for name, x in outcome.totals.items()}, {}
            if outcome.stopped:
                continue
            row = {"seed": run.seed, "epoch": epoch, "step": outcome.step, "loss": means["loss"]}
            row |= means | (self._validate(run, weights[i], epoch) if validates else {})
            row["seconds"] = round(outcome.seconds + time.monotonic() - began, 3)
            outcome.history.append(row)
            self._progress(events.EpochEnded(row))
            if outcome.stopped and not outcome.failure and epoch < config.epochs:
                best = f"validation MRR was best at epoch {outcome.best_epoch}"
                self._progress(events.Note(f"{run.name}Seed {run.seed} stops early: {best}."))

    def _validate(self, run: _Run, weights: Weights, epoch: int) -> dict[str, float]:
        try:
            if not all(np.isfinite(x).all() for x in jax.tree.leaves(weights)):
                raise NonFiniteScores
            scorer = EmbeddingScorer.of(run.config, self._graph, {run.seed: weights})
            measured = self.validator(scorer)
        except NonFiniteScores:
            self._fail(run, "the scores are not finite")
            return {}
        run.outcome.offer(weights, measured.get("valid_mrr"), epoch, self.plan.config.patience)
        return measured

    def _fail(self, run: _Run, symptom: str) -> None:
        run.outcome.stopped = True
        run.outcome.failure = (
            f"Seed {run.seed} diverged by step {run.outcome.step:,}: {symptom}. "
            "Lower learning_rate or network_learning_rate, or set clip_norm."
        )
        if not self._survive_failures:
            raise KgjaxError(run.outcome.failure)

    def _save(self, runs: Sequence[_Run], program: Program, state: State | None) -> None:
        """Writes the checkpoint, if there is one, with any `state` of the runs in training."""
        if self._path is None:
            return
        if state is not None:
            for run, own in zip(runs, each_run(program.to_host(state)), strict=True):
                run.outcome.keep(own)
        hosts.on_first(save_checkpoint, self._outcomes, self._path)


def best_of(config: Config, data: Dataset, outcomes: Sequence[Outcome]) -> EmbeddingScorer:
    """The scorer with the best weights of each of `config`'s seeds."""
    pairs = zip(config.seeds, outcomes, strict=True)
    return EmbeddingScorer.of(
        config.unchecked(), data.graph, {seed: x.weights for seed, x in pairs if x.weights}
    )
