"""What a trained model consists of, and its file."""

import copy
import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kgjax.core import storage
from kgjax.config import Config
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.calibration.calibrator import Calibration
from kgjax.graph.neighbours import Memory
from kgjax.model.encoding import Vectors
from kgjax.model.network import Sizes, Weights
from kgjax.runs.workdir import CHECKPOINT, MODEL

if TYPE_CHECKING:
    from kgjax.ranker.reranker import Reranker
    from kgjax.training.loop import Trainer
    from kgjax.training.outcome import Outcome


class Member(NamedTuple):
    """One seed's trained weights, and the vectors that they give on the training graph."""

    seed: int
    weights: Weights
    vectors: Vectors


@dataclasses.dataclass(frozen=True)
class Contents:
    """All that prediction needs. Of the splits, a score reads only `data.train`; the others are
    kept to hide known facts and to evaluate."""

    config: Config
    data: Dataset
    members: list[Member]
    memory: Memory | None
    # By the seeds of the ensemble, or the one seed of a member.
    calibrations: dict[tuple[int, ...], Calibration] = dataclasses.field(default_factory=dict)
    reranker: Reranker | None = None
    # The other models whose scores the re-ranker reads.
    advisers: list[Contents] = dataclasses.field(default_factory=list)

    @property
    def sizes(self) -> Sizes:
        memory_rows = self.memory.size if self.memory else 0
        return Sizes(len(self.data.entities), len(self.data.relations), memory_rows)


def of_training(
    trainer: Trainer, data: Dataset, config: Config, outcomes: list[Outcome]
) -> Contents:
    """The best weights of each of `config`'s seeds."""
    members = []
    for seed, outcome in zip(config.seeds, outcomes, strict=True):
        assert outcome.weights is not None
        members.append(Member(seed, outcome.weights, trainer.validator.encoder(outcome.weights)))
    return Contents(config, data, members, trainer.memory)


def write(contents: Contents, folder: Path) -> None:
    """Writes the model's one file into `folder`, atomically."""
    fields = {x.name: getattr(contents.data, x.name) for x in dataclasses.fields(contents.data)}
    triples = {name: x for name, x in fields.items() if isinstance(x, np.ndarray)}
    arrays = {
        "data": triples,
        **_trained_arrays(contents),
        "advisers": {str(i): _trained_arrays(x) for i, x in enumerate(contents.advisers)},
        "reranker": contents.reranker.to_arrays() if contents.reranker else {},
        "probabilities": {
            ",".join(map(str, seeds)): calibration.to_arrays()
            for seeds, calibration in contents.calibrations.items()
            if set(seeds) <= set(contents.config.seeds)
        },
    }
    document = {
        "config": contents.config.to_dict(),
        "advisers": [x.config.to_dict() for x in contents.advisers],
        "data": {name: x for name, x in fields.items() if name not in triples},
    }
    storage.write_archive(folder / MODEL, "model", arrays, document)


def _trained_arrays(contents: Contents) -> dict[str, Any]:
    members = {}
    for seed, weights, vectors in contents.members:
        # A look-up model's vectors are its weights, and are stored once.
        own = {
            group: {name: x for name, x in tables.items() if x is not weights[group]["vector"]}
            for group, tables in vectors.items()
        }
        members[str(seed)] = {"weights": weights, "vectors": own}
    return {"members": members, "memory": contents.memory._asdict() if contents.memory else {}}


def read(path: str | os.PathLike[str]) -> Contents:
    """The inverse of `write`, given the folder or the file in it."""
    path = Path(path)
    file = path if os.path.isfile(path) else path / MODEL
    if not os.path.exists(file):
        if os.path.exists(path / CHECKPOINT):
            raise KgjaxError(
                f"The run in {path} has not finished: run its command again to resume."
            )
        raise KgjaxError(f"There is no model in {path}: give the workdir of a finished run.")
    arrays, document = storage.read_archive(file, "model")
    text = document["data"] | {name: tuple(document["data"][name]) for name in ("sources", "notes")}
    data = Dataset(**text, **arrays["data"])
    contents = _trained(arrays, Config.from_stored(document["config"]), data)
    reranker = None
    if "reranker" in arrays:
        from kgjax.ranker.reranker import Reranker  # Numba is slow to import.

        reranker = Reranker.from_arrays(arrays["reranker"], data, contents.config.shortlist)
    advisers = [
        _trained(arrays["advisers"][str(i)], Config.from_stored(settings), data)
        for i, settings in enumerate(document.get("advisers", []))
    ]
    calibrations = {
        tuple(map(int, seeds.split(","))): Calibration.from_arrays(parts)
        for seeds, parts in arrays.get("probabilities", {}).items()
    }
    return copy.replace(contents, calibrations=calibrations, reranker=reranker, advisers=advisers)


def _trained(arrays: dict[str, Any], config: Config, data: Dataset) -> Contents:
    members = []
    for seed in config.seeds:
        member = arrays["members"][str(seed)]
        weights, own = member["weights"], member.get("vectors", {})
        vectors = {
            group: {
                name: own.get(group, {}).get(name, weights[group]["vector"])
                for name in (("vector", "mean") if "spread" in weights[group] else ("vector",))
            }
            for group in ("entity", "relation")
        }
        members.append(Member(seed, weights, vectors))
    memory = None
    if "memory" in arrays:
        memory = Memory(**arrays["memory"] | {"size": int(arrays["memory"]["size"])})
    return Contents(config, data, members, memory)
