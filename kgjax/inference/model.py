"""A trained model, answering by label."""

import dataclasses
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

from kgjax import devices
from kgjax.data.columns import Columns, parse_columns
from kgjax.data.dataset import SPLITS, Dataset
from kgjax.data.read import read_triples
from kgjax.errors import KgjaxError
from kgjax.evaluation import metrics
from kgjax.evaluation.calibration import Calibration, Calibrator, obstacle
from kgjax.evaluation.ranks import NonFiniteScores
from kgjax.graph.answers import KnownAnswers, contains
from kgjax.graph.roles import Roles
from kgjax.inference import attention, latents, prediction, stored, suggestion, vectors
from kgjax.inference.answers import Choice
from kgjax.inference.labels import Labels, Vocabulary
from kgjax.inference.rows import Rows
from kgjax.model.scoring import Scorer
from kgjax.settings import unknown
from kgjax.training import workdir

if TYPE_CHECKING:
    from kgjax.inference.paths import Explainer
    from kgjax.rerank.evidence import Base


class Model:
    """One seed's model, or the ensemble of several, whose score is the mean of theirs.

    Attributes:
      config: its settings.
      data: the data set that it was trained on.
      entities, relations: labels, in id order.
      seeds: of its members.
      reranker: what re-orders the best candidates of every query, or None.
    """

    def __init__(self, contents: stored.Contents, scorer: Scorer | None = None) -> None:
        self.contents = contents
        self.config, self.data = contents.config, contents.data
        self.entities, self.relations = self.data.entities, self.data.relations
        self.seeds = tuple(member.seed for member in contents.members)
        self.entity_vocabulary = Vocabulary("entity", self.entities, self.data.entity_names)
        self.relation_vocabulary = Vocabulary("relation", self.relations, self.data.relation_names)
        self.reranker = contents.reranker
        self.scorer = scorer or Scorer(self.config, contents.sizes, contents.memory)

    def __repr__(self) -> str:
        return f"Model({self.config.model}, seeds {list(self.seeds)}, on {self.data!r})"

    def member(self, seed: int) -> "Model":
        """The model of one seed."""
        if seed not in self.seeds:
            raise unknown("seed", seed, self.seeds)
        return self.with_members([self.contents.members[self.seeds.index(seed)]])

    def with_members(self, members: list[stored.Member]) -> "Model":
        """This model with other weights or vectors of the same shapes. Nothing is recompiled."""
        config = self.config.replace(seeds=[member.seed for member in members])
        model = Model(
            dataclasses.replace(self.contents, config=config, members=members), self.scorer
        )
        model._advisers = self._advisers
        return model

    def without_reranker(self) -> "Model":
        """The embedding model alone, uncalibrated."""
        config, own = self.config.replace(rerank=False), self.contents
        return Model(stored.Contents(config, self.data, own.members, own.memory), self.scorer)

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
        return self.score_ids(*self.query_ids(heads, relations))

    def score_heads(self, relations: Labels, tails: Labels) -> np.ndarray:
        """As `score_tails`, for the heads."""
        sources, kinds = self.query_ids(tails, relations)
        return self.score_ids(sources, kinds + len(self.relations))

    def predict(
        self,
        *,
        head: Labels | None = None,
        relation: Labels | None = None,
        tail: Labels | None = None,
        top: int | None = None,
        coverage: float | None = None,
        include_known: bool = False,
        candidates: Labels | None = None,
        seen_only: bool = False,
        interval: str | None = None,
        base_rate: float | None = None,
        explain: bool = False,
    ) -> Rows:
        """The best new triples that have the given parts, as labels or names.

        Args:
          head, relation, tail: one or two parts; all three score that triple. A relation with
            a head or a tail is a query, and lists of them are a batch of queries.
          top: how many, of each query; 10 by default.
          coverage: in place of `top`, a set that holds this share of queries' missing answers.
          include_known: list the facts of every split too, and say which split has each.
          candidates: the only answers to consider; relations, if head and tail are given.
          seen_only: consider only entities that training shows in that role of the relation.
          interval: `posterior` or `seeds`, the source of a `score_low` and a `score_high`.
          base_rate: the share of true triples that a stand-alone triple's probability assumes.
          explain: give each row the strongest `paths` that join its ends, and `text_paths`.
        """
        choice = Choice(top, coverage, include_known, candidates, seen_only)
        rows = prediction.predict(self, head, relation, tail, choice, interval, base_rate)
        if explain:
            self._explainer.add_paths(rows, head is None if "rank" in rows.columns else None)
        return rows

    def score_triples(
        self,
        triples: Any,
        *,
        columns: Columns = None,
        encoding: str = "utf-8",
        interval: str | None = None,
        base_rate: float | None = None,
        explain: bool = False,
    ) -> Rows:
        """A row for each triple, in order. One with an unknown label is marked, not scored.

        Args:
          triples: a file, a DataFrame or a list, read as by `kgjax.load_dataset`.
          columns, encoding: as for `kgjax.load_dataset`.
          interval, base_rate, explain: as for `predict`.
        """
        read = read_triples(triples, parse_columns(columns), encoding)
        rows = prediction.score_triples(self, read, interval, base_rate)
        if explain:
            self._explainer.add_paths(rows)
        return rows

    def suggest(
        self,
        entity: str | None = None,
        *,
        hops: int = 1,
        top: int = 10,
        sample_seed: int = 0,
        base_rate: float | None = None,
        explain: bool = False,
    ) -> suggestion.Suggestions:
        """GCN-VAE section 4.3: new links around an entity, or the whole graph's best new facts."""
        if entity is None:
            rows = suggestion.over_graph(self, top, base_rate)
        else:
            rows = suggestion.around(self, entity, hops, top, sample_seed, base_rate)
        if explain:
            self._explainer.add_paths(rows)
        return rows

    def sample_entity(self, *, top: int = 10, sample_seed: int = 0) -> suggestion.Suggestions:
        """The likeliest links of a new entity drawn from the learned prior."""
        return suggestion.for_new_entity(self, top, sample_seed)

    def explain(self, *, head: str | None = None, relation: str, tail: str | None = None) -> Rows:
        """What NKGE's memory attends to at each hop of a query, and the gate."""
        return attention.explain(self, head, relation, tail)

    def posterior(self, kind: str = "entity") -> Rows:
        """Each entity's or relation's posterior `spread` and mixture `component`."""
        return latents.posterior_rows(self, kind)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the labelled vectors, and any variances, as `.parquet` or `.npz`."""
        vectors.export(self, Path(path))

    def calibrate(self) -> None:
        """Fits the probabilities of this model and of each member, if validation is large enough.

        Training does this. Call it after anything that changes the scores, and then `save`.
        """
        if obstacle(self.data) is None:
            calibrator = Calibrator(self.data)
            models = {x.seeds: x for x in (*map(self.member, self.seeds), self)}
            fitted = {seeds: calibrator(model.score_chunks) for seeds, model in models.items()}
            self.contents = dataclasses.replace(self.contents, calibrations=fitted)

    @property
    def calibration(self) -> Calibration | None:
        """What turns this model's scores into probabilities."""
        return self.contents.calibrations.get(self.seeds)

    @property
    def uncalibrated(self) -> str | None:
        """Why there are no probabilities, if there are none."""
        if self.calibration is not None:
            return None
        return obstacle(self.data) or (
            "No probabilities: this model was stored without calibration. "
            "Call its calibrate() and save it, or train again."
        )

    @functools.cached_property
    def roles(self) -> Roles:
        """Which entities training shows in each role."""
        return Roles(self.data.train, len(self.entities), len(self.relations))

    @functools.cached_property
    def known_roles(self) -> Roles:
        """As `roles`, over every split."""
        triples = np.concatenate([self.data.split(x) for x in SPLITS])
        return Roles(triples, len(self.entities), len(self.relations))

    @functools.cached_property
    def known(self) -> KnownAnswers:
        """The facts of every split."""
        return KnownAnswers(self.known_roles.triples, len(self.relations))

    def score_chunks(
        self, sources: np.ndarray, relations: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Array]]:
        """The `ScoreChunks` that every score and metric of this model comes from."""
        if self.reranker is None:
            return self.scorer.chunks(self._loaded, sources, relations)
        return self.reranker.chunks([self.as_base, *self._advisers], sources, relations)

    def measure(self, data: Dataset, split: str) -> dict[str, Any]:
        """The ranking metrics of `kgjax.evaluate`, for a data set in this model's ids."""
        triples = self.unfitted(data, split)
        if len(data.split(split)) and not len(triples):
            raise KgjaxError(f"The re-ranker was fitted on all these {split} triples: use others.")
        ranks = metrics.rank_split(self.score_chunks, data, split, triples)
        found = metrics.summarise(ranks, data, split, triples)
        if self.reranker is not None:
            fitted = len(data.split(split)) - len(triples)
            found |= {"raw_comparable": False, "fitted_triples": fitted}
        return found

    def unfitted(self, data: Dataset, split: str) -> np.ndarray:
        """The triples of a split that can measure this model: not those its re-ranker fitted."""
        triples = data.split(split)
        if self.reranker is None or split == "train":
            return triples
        return np.asarray(triples[~contains(self.reranker.fitted, triples)])

    @functools.cached_property
    def as_base(self) -> "Base":
        """What a re-ranker reads of this model. An ensemble's cosine is the mean of its seeds'."""
        from kgjax.rerank.evidence import Base  # Numba is slow to import.

        tables = [x.vectors["entity"]["vector"] for x in self.contents.members]
        units = [x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-20) for x in tables]
        joined = np.hstack(units, dtype=np.float32) / np.float32(len(units) ** 0.5)
        return Base(functools.partial(self.scorer.chunks, self._loaded), joined)

    @functools.cached_property
    def _advisers(self) -> list["Base"]:
        return [Model(x).as_base for x in self.contents.advisers]

    @functools.cached_property
    def _explainer(self) -> "Explainer":
        from kgjax.inference.paths import Explainer

        return Explainer(self)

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

    def query_ids(self, entities: Labels, relations: Labels) -> tuple[np.ndarray, np.ndarray]:
        """Equally many entity and relation ids. A single label serves every query."""
        sources, kinds = (
            self.entity_vocabulary.ids(entities),
            self.relation_vocabulary.ids(relations),
        )
        if len(sources) != len(kinds) and 1 not in (len(sources), len(kinds)):
            raise KgjaxError(f"There are {len(sources)} entities but {len(kinds)} relations.")
        sources, kinds = np.broadcast_arrays(sources, kinds)
        return sources, kinds
