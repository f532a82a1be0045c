"""A checkpoint: everything from which training continues exactly as if it had never stopped."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from kgjax.core import storage
from kgjax.training.outcome import Outcome
from kgjax.training.step import State


@dataclasses.dataclass
class Checkpoint:
    """Attributes:
    outcomes: of all the runs.
    first: the first of the runs that are training together now; those before it have ended.
    step: their next step.
    totals: their metrics, summed over this epoch so far.
    seconds: their training time so far.
    state: their state on the host, by the names of `flat_state`; empty before their first step.
    """

    outcomes: list[Outcome]
    first: int = 0
    step: int = 0
    totals: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    seconds: float = 0.0
    state: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Replaces `path` atomically."""
        best = {str(i): outcome.weights or {} for i, outcome in enumerate(self.outcomes)}
        outcomes = [{**vars(outcome), "weights": None} for outcome in self.outcomes]
        document = {**vars(self), "outcomes": outcomes, "state": None}
        storage.write_archive(path, "checkpoint", {"state": self.state, "best": best}, document)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        """The inverse of `save`."""
        arrays, document = storage.read_archive(path, "checkpoint")
        outcomes = [
            Outcome(**{**fields, "weights": arrays.get("best", {}).get(str(i))})
            for i, fields in enumerate(document["outcomes"])
        ]
        state = traverse_util.flatten_dict(arrays.get("state", {}), sep="/")
        return cls(**{**document, "outcomes": outcomes, "state": state})


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def flat_state(state: State) -> dict[str, np.ndarray]:
    """A host state's arrays by name, such as "params/entity/vector"."""
    return {_name(path): x for path, x in jax.tree.leaves_with_path(state)}


def nested_state(flat: dict[str, np.ndarray], like: State) -> State:
    """The inverse of `flat_state`."""
    return State(*jax.tree.map_with_path(lambda path, _: flat[_name(path)], like))
