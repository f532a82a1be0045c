"""The host's record of one run, from which training continues as if it had never stopped."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from kgjax.core import format_1, storage
from kgjax.model.weights import Weights
from kgjax.training.step import State


@dataclasses.dataclass
class Outcome:
    """One seed's run, so far.

    Attributes:
      weights: the best on validation or, with no validation triples, the latest.
      best_mrr, best_epoch: of those weights.
      stale: validations since the last gain.
      stopped: whether it has stopped early, or failed.
      failure: what went wrong, if anything.
      history: a row for each epoch.
      epochs: how many it was to train for.
      step: its next step.
      seconds: its training time.
      totals: its metrics, summed over this epoch.
      state: the arrays of its `State` by name, as of the last checkpoint. If there are none after
        the first step, it continues from `weights` with a new optimiser.
    """

    weights: Weights | None = None
    best_mrr: float | None = None
    best_epoch: int = 0
    stale: int = 0
    stopped: bool = False
    failure: str = ""
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    epochs: int | None = None
    step: int = 0
    seconds: float = 0.0
    totals: dict[str, float] = dataclasses.field(default_factory=dict)
    state: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def offer(self, weights: Weights, mrr: float | None, epoch: int, patience: int) -> None:
        """Keeps `weights` unless earlier ones were better; stops after `patience` with no gain."""
        gained = mrr is None or self.best_mrr is None or mrr > self.best_mrr
        # On a tie, which small validation splits often give, the longer trained weights win.
        if gained or mrr == self.best_mrr:
            self.weights, self.best_mrr, self.best_epoch = weights, mrr, epoch
        self.stale = 0 if gained else self.stale + 1
        self.stopped = 0 < patience <= self.stale

    def plan_for(self, epochs: int) -> None:
        """More epochs than before give a run that has stopped early its patience back."""
        if self.epochs is not None and epochs > self.epochs and self.stopped and not self.failure:
            self.stopped, self.stale = False, 0
        self.epochs = epochs

    def keep(self, state: State) -> None:
        """Records the run's host state. Its settings are not kept, since the run has those."""
        leaves = jax.tree.leaves_with_path(state._replace(traced={}))
        self.state = {_name(path): x for path, x in leaves}

    def restore(self, new: State) -> None:
        """Overwrites the run's `new` host state with where the run had got to, and forgets that."""
        for path, x in jax.tree.leaves_with_path(new._replace(traced={})) if self.state else ():
            x[...] = self.state[_name(path)]
        if self.step and not self.state:
            jax.tree.map(np.copyto, (new.weights, new.step), (self.weights, self.step))
        self.state = {}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def save_checkpoint(outcomes: Sequence[Outcome], path: Path) -> None:
    """Replaces `path` atomically."""
    arrays = {
        str(i): {"best": x.weights.to_arrays() if x.weights else {}, "state": x.state}
        for i, x in enumerate(outcomes)
    }
    runs = [{**vars(x), "weights": None, "state": None} for x in outcomes]
    storage.write_archive(path, "checkpoint", arrays, {"runs": runs})


def load_checkpoint(path: Path) -> list[Outcome]:
    """The inverse of `save_checkpoint`."""
    arrays, document = format_1.checkpoint(*storage.read_archive(path, "checkpoint"))
    outcomes = []
    for i, fields in enumerate(document["runs"]):
        own = arrays.get(str(i), {})
        weights = Weights.from_arrays(own["best"]) if "best" in own else None
        state = traverse_util.flatten_dict(own.get("state", {}), sep="/")
        outcomes.append(Outcome(**fields | {"weights": weights, "state": state}))
    return outcomes
