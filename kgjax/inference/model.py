"""A trained model, answering by label."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jax import Array

from kgjax import devices
from kgjax.data.dataset import SPLITS
from kgjax.errors import KgjaxError
from kgjax.evaluation.ranks import NonFiniteScores
from kgjax.graph.answers import KnownAnswers
from kgjax.inference import stored
from kgjax.inference.labels import Vocabulary
from kgjax.model.scoring import Scorer
from kgjax.settings import unknown
from kgjax.training import workdir

Labels = str | Iterable[str]


class Model:
    """One seed's model, or the ensemble of several, whose score is the mean of theirs.

    Attributes:
      config: its settings.
      data: the data set that it was trained on.
      entities, relations: labels, in id order.
      seeds: of its members.
    """

    def __init__(self, contents: stored.Contents, scorer: Scorer | None = None) -> None:
        self.contents = contents
        self.config, self.data = contents.config, contents.data
        self.entities, self.relations = self.data.entities, self.data.relations
        self.seeds = tuple(member.seed for member in contents.members)
        self.entity_vocabulary = Vocabulary("entity", self.entities, self.data.entity_names)
        self.relation_vocabulary = Vocabulary("relation", self.relations, self.data.relation_names)
        self.scorer = scorer or Scorer(self.config, contents.sizes, contents.memory)

    def __repr__(self) -> str:
        return f"Model({self.config.model}, seeds {list(self.seeds)}, on {self.data!r})"

    def member(self, seed: int) -> "Model":
        """The model of one seed."""
        if seed not in self.seeds:
            raise unknown("seed", seed, self.seeds)
        members = [self.contents.members[self.seeds.index(seed)]]
        config = self.config.replace(seeds=(seed,))
        return Model(
            dataclasses.replace(self.contents, config=config, members=members), self.scorer
        )

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Stores the model, with its labels and graph, for `kgjax.load_model`."""
        folder = Path(folder)
        with workdir.locked(folder):
            if not overwrite and any(
                (folder / x).exists() for x in (workdir.METRICS, workdir.CHECKPOINT)
            ):
                raise KgjaxError(
                    f"{folder} holds a training run: choose another folder, or set overwrite."
                )
            stored.write(self.contents, folder)

    def score_tails(self, heads: Labels, relations: Labels) -> np.ndarray:
        """(queries, entities) scores; higher is likelier. A single label serves every query."""
        return self.score_ids(*self._query_ids(heads, relations))

    def score_heads(self, relations: Labels, tails: Labels) -> np.ndarray:
        """As `score_tails`, for the heads."""
        sources, kinds = self._query_ids(tails, relations)
        return self.score_ids(sources, kinds + len(self.relations))

    def predict(
        self, *, head: str | None = None, relation: str, tail: str | None = None, top: int = 10
    ) -> list[dict[str, Any]]:
        """The best new tails for a `head`, or heads for a `tail`."""
        if (head is None) == (tail is None):
            raise KgjaxError("Give either a head or a tail.")
        sources, kinds = self._query_ids(head or tail or "", relation)
        directed = kinds + len(self.relations) * (head is None)
        scores = self.score_ids(sources, directed)[0]
        new = np.setdiff1d(np.arange(len(scores)), self.known.of(sources, directed)[1])
        rows = []
        for answer in new[np.argsort(-scores[new], kind="stable")[:top]]:
            ends = (answer, sources[0]) if head is None else (sources[0], answer)
            head_label, tail_label = (self.entities[end] for end in ends)
            label = self.relations[kinds[0]]
            rows.append(
                {
                    "head": head_label,
                    "relation": label,
                    "tail": tail_label,
                    "score": float(scores[answer]),
                }
            )
        return rows

    @functools.cached_property
    def known(self) -> KnownAnswers:
        """The facts of every split."""
        return KnownAnswers(
            np.concatenate([self.data.split(x) for x in SPLITS]), len(self.relations)
        )

    def score_chunks(
        self, sources: np.ndarray, relations: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Array]]:
        """The `ScoreChunks` that every score and metric of this model comes from."""
        return self.scorer.chunks(self._loaded, sources, relations)

    def score_ids(self, sources: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """(queries, entities) scores for queries given as ids, inverse relations included."""
        scores = np.empty((len(sources), len(self.entities)), np.float32)
        for indices, chunk in self.score_chunks(sources, relations):
            scores[indices] = devices.fetch(chunk)[: len(indices), : len(self.entities)]
        if not np.isfinite(scores).all():
            raise NonFiniteScores
        return scores

    @functools.cached_property
    def _loaded(self) -> list[dict[str, Any]]:
        return [
            self.scorer.load(member.weights, member.vectors) for member in self.contents.members
        ]

    def _query_ids(self, entities: Labels, relations: Labels) -> tuple[np.ndarray, np.ndarray]:
        sources, kinds = (
            self.entity_vocabulary.ids(entities),
            self.relation_vocabulary.ids(relations),
        )
        if len(sources) != len(kinds) and 1 not in (len(sources), len(kinds)):
            raise KgjaxError(f"There are {len(sources)} entities but {len(kinds)} relations.")
        sources, kinds = np.broadcast_arrays(sources, kinds)
        return sources, kinds
