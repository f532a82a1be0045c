"""A stored model's one file, in format 2. Its arrays are in four sections:

graph: the data set, whose labels and text are in the document.
weights: all that was learned: each seed's of each embedding model, and the ranker's.
derived: what those give on that graph, kept so that a query need not work it out again.
calibrations: by the seeds of the ensemble, or the one seed of a member.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kgjax.calibration.calibrator import Calibration
from kgjax.config import Config
from kgjax.core import code, format_1, storage
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.graph.graph import Graph
from kgjax.graph.neighbours import Memory
from kgjax.model.embedding import EmbeddingScorer, Member
from kgjax.model.network import Architecture
from kgjax.model.scorer import Scorer
from kgjax.model.weights import Encoded, RowMasks, Vectors, Weights
from kgjax.ranker.settings import Reranking
from kgjax.runs.workdir import CHECKPOINT, MODEL

type Calibrations = Mapping[tuple[int, ...], Calibration]


class Stored(NamedTuple):
    """The fields of a `Model`, and the digests of the user's parts that it was trained with."""

    config: Config
    data: Dataset
    scorer: Scorer
    calibrations: Calibrations
    code: dict[str, str]

    @property
    def embedding(self) -> EmbeddingScorer:
        """The embedding model, without any ranker."""
        return embedding_of(self.scorer)


def models_of(scorer: Any) -> Sequence[EmbeddingScorer]:
    """The embedding model, and then any others that its ranker reads. `instant` has none."""
    return [scorer] if isinstance(scorer, EmbeddingScorer) else list(scorer.models)


def embedding_of(scorer: Scorer) -> EmbeddingScorer:
    """The first of `models_of`."""
    for model in models_of(scorer):
        return model
    raise KgjaxError(
        "This needs a model with embeddings, and instant has none: train another, such as auto."
    )


def write(
    folder: Path, config: Config, data: Dataset, scorer: Any, calibrations: Calibrations
) -> None:
    """Writes the model's file into `folder`, atomically."""
    fields = {x.name: getattr(data, x.name) for x in dataclasses.fields(data)}
    graph = {name: x for name, x in fields.items() if isinstance(x, np.ndarray)}
    models = models_of(scorer)
    weights: dict[str, Any] = {"models": {}}
    derived: dict[str, Any] = {"models": {}}
    for i, model in enumerate(models):
        weights["models"][str(i)] = {str(x.seed): x.weights.to_arrays() for x in model.members}
        derived["models"][str(i)] = {
            "vectors": {str(x.seed): _own_vectors(x) for x in model.members},
            "memory": model.memory._asdict() if model.memory else {},
            "trained": model.trained._asdict() if model.trained else {},
        }
    if not isinstance(scorer, EmbeddingScorer):
        weights["ranker"], derived["ranker"] = scorer.to_arrays()
    fitted = {
        ",".join(map(str, seeds)): calibration.to_arrays()
        for seeds, calibration in calibrations.items()
        if set(seeds) <= set(config.seeds)
    }
    arrays = {"graph": graph, "weights": weights, "derived": derived, "calibrations": fitted}
    document = {
        "graph": {name: x for name, x in fields.items() if name not in graph},
        "models": [config.to_dict(), *(x.config.to_dict() for x in models[1:])],
        "code": _code_digests(models[0]) if models else {},
    }
    storage.write_archive(folder / MODEL, "model", arrays, document)


def _code_digests(model: EmbeddingScorer) -> dict[str, str]:
    """As `Config.code_digests`, of the classes in use: a notebook may have registered others."""
    stages = {name: type(getattr(model.network, name)) for name in ("encoder", "decoder")}
    return {
        f"{name}={getattr(model.config, name)}": code.digest(stage)
        for name, stage in stages.items()
        if not stage.is_builtin()
    }


def _own_vectors(member: Member) -> dict[str, Any]:
    """Those that differ from the embeddings, so that a look-up model's are stored once."""
    return {
        table: {
            name: x
            for name, x in encoded._asdict().items()
            if x is not None and not np.array_equal(x, getattr(member.weights, table).vector)
        }
        for table, encoded in member.vectors._asdict().items()
    }


def read(path: Path) -> Stored:
    """The inverse of `write`, given the folder or the file in it."""
    file = path if os.path.isfile(path) else path / MODEL
    if not os.path.exists(file):
        if os.path.exists(path / CHECKPOINT):
            raise KgjaxError(
                f"The run in {path} has not finished: run its command again to resume."
            )
        raise KgjaxError(f"There is no model in {path}: give the workdir of a finished run.")
    arrays, document = format_1.model(*storage.read_archive(file, "model"))
    text = document["graph"] | {x: tuple(document["graph"][x]) for x in ("sources", "notes")}
    data = Dataset(**text, **arrays["graph"])
    # A file has no empty groups, and a look-up model has nothing derived.
    weights, derived = arrays["weights"], arrays.get("derived", {})
    configs = list(map(Config.from_stored, document["models"]))
    config, models = configs[0], []
    for i in range(len(weights.get("models", ()))):
        own = weights["models"][str(i)], derived.get("models", {}).get(str(i), {})
        models.append(_embedding(configs[i], data.graph, *own))
    calibrations = {
        tuple(map(int, seeds.split(","))): Calibration.from_arrays(parts)
        for seeds, parts in arrays.get("calibrations", {}).items()
    }
    if "ranker" in weights:
        from kgjax.ranker.scorer import Ranker  # Numba is slow to import.

        stored = weights["ranker"], derived["ranker"]
        scorer: Scorer = Ranker.from_arrays(*stored, data.graph, models, Reranking.of(config))
    else:
        scorer = models[0]
    return Stored(config, data, scorer, calibrations, document["code"])


def _embedding(
    config: Config, graph: Graph, weights: dict[str, Any], derived: dict[str, Any]
) -> EmbeddingScorer:
    config.require_parts([Architecture])
    members = []
    for seed in config.seeds:
        own = Weights.from_arrays(weights[str(seed)])
        stored, vectors = derived.get("vectors", {}).get(str(seed), {}), []
        for name, table in (("entity", own.entity), ("relation", own.relation)):
            embeddings = Encoded(table.vector, None if table.spread is None else table.vector)
            vectors.append(embeddings._replace(**stored.get(name, {})))
        members.append(Member(seed, own, Vectors(*vectors)))
    memory = None
    if "memory" in derived:
        memory = Memory(**derived["memory"] | {"size": int(derived["memory"]["size"])})
    trained = RowMasks(**derived["trained"]) if "trained" in derived else None
    return EmbeddingScorer(config, graph, members, memory, trained)
