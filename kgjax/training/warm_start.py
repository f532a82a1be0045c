"""Starting from another model's embeddings, matched by label."""

from collections.abc import Sequence

import numpy as np

from kgjax.config import Config
from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.graph.answers import contains
from kgjax.model.encoding import Vectors
from kgjax.model.network import Weights, parts
from kgjax.training.step import State


def positions(labels: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Where each label is in `among`, or -1."""
    index = {label: i for i, label in enumerate(among)}
    return np.array([index.get(label, -1) for label in labels], np.int32)


def starting_tables(
    source: Config, weights: Weights, vectors: Vectors, target: Config
) -> dict[str, np.ndarray]:
    """The entity and relation tables of a trained model from which `target`'s embeddings start.

    They are taken before any stage that both models have, so that no stage is applied twice.
    """
    entities = vectors["entity"]["vector"]
    if parts(target)[0].encodes() and parts(source)[0].encodes():
        entities = weights["entity"]["vector"]
    elif source.latent != "none" and target.latent != "none":
        entities = vectors["entity"]["mean"]
    return {"entity": entities, "relation": vectors["relation"]["vector"]}


class WarmStart:
    """Called on a new host state, copies the `tables` of a model of `source` into every run."""

    def __init__(
        self, tables: dict[str, np.ndarray], source: Dataset, data: Dataset, dim: int
    ) -> None:
        if (source_dim := tables["entity"].shape[1]) != dim:
            raise KgjaxError(
                f"The init_from model has dim={source_dim}, and this one dim={dim}: "
                f"set dim={source_dim}."
            )
        entities = positions(data.entities, source.entities)
        relations = positions(data.relations, source.relations)
        if (entities < 0).all():
            raise KgjaxError("The init_from model shares no entity label with this data.")
        if leaked := _trained_on_held_out(source, data, entities, relations):
            raise KgjaxError(
                f"The init_from model was trained on {leaked:,} of this data's held-out triples, "
                "which would inflate the metrics: start from a model with the same split, "
                "or set holdout=0."
            )
        inverses = np.where(relations < 0, -1, relations + len(source.relations))
        self._rows = {"entity": entities, "relation": np.concatenate([relations, inverses])}
        self._tables = tables
        self.note = (
            f"Starting from the embeddings of {(entities >= 0).sum():,} of {len(entities):,} "
            f"entities and {(relations >= 0).sum():,} of {len(relations):,} relations."
        )

    def __call__(self, state: State) -> None:
        for group, rows in self._rows.items():
            state.params[group]["vector"][:, rows >= 0] = self._tables[group][rows[rows >= 0]]


def _trained_on_held_out(
    source: Dataset, data: Dataset, entities: np.ndarray, relations: np.ndarray
) -> int:
    heads, kinds, tails = np.concatenate([data.valid, data.test]).T
    held_out = np.stack([entities[heads], relations[kinds], entities[tails]], 1)
    return int(contains(source.train, held_out[(held_out >= 0).all(1)]).sum())
