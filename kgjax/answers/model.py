"""A trained model, answering by label."""

import copy
import dataclasses
import functools
import os
from typing import TYPE_CHECKING, Any, cast, override

import numpy as np

from kgjax.answers import attention, latents, prediction, suggestion, vectors
from kgjax.answers.best import Choice
from kgjax.answers.rows import Rows
from kgjax.answers.search import Assumption
from kgjax.calibration.calibrator import Calibration, Calibrator, obstacle
from kgjax.calibration.search_calibration import Curve, Shares
from kgjax.config import Config
from kgjax.core.locations import local_path
from kgjax.data.dataset import SPLITS, Dataset
from kgjax.data.entity_types import with_typed_ids
from kgjax.data.options import ReadOptions
from kgjax.data.read import read_triples
from kgjax.errors import KgjaxError
from kgjax.evaluation.metrics import unfitted
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.graph.roles import Roles
from kgjax.graph.vocabulary import Labels
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.scorer import Scorer
from kgjax.model.weights import Weights
from kgjax.runs import model_file, workdir

if TYPE_CHECKING:
    from kgjax.answers.explanation import Explainer
    from kgjax.ranker.scorer import Ranker


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model, answering by label: what `kgjax.train` and `kgjax.load_model` return.

    Attributes:
      config: its settings.
      data: the data set that it was trained on. A score reads only `data.graph`; the held-out
        splits are kept to hide known facts and to evaluate.
      scorer: the source of all its scores: an embedding model, or a ranker on top of one.
      calibrations: by the seeds of the ensemble, or the one seed of a member.
    """

    config: Config
    data: Dataset
    scorer: Scorer
    calibrations: model_file.Calibrations = dataclasses.field(default_factory=dict)

    @override
    def __repr__(self) -> str:
        return f"Model({self.config.model}, seeds {list(self.seeds)}, on {self.data!r})"

    @property
    def graph(self) -> Graph:
        """What it may look at: the training triples, with the labels and the text."""
        return self.data.graph

    @property
    def entities(self) -> list[str]:
        """The labels, by id."""
        return self.data.entities

    @property
    def relations(self) -> list[str]:
        """The labels, by id."""
        return self.data.relations

    @property
    def ranker(self) -> Ranker | None:
        """What re-orders the best candidates of every query, if anything does."""
        return None if isinstance(self.scorer, EmbeddingScorer) else cast("Ranker", self.scorer)

    @property
    def embedding(self) -> EmbeddingScorer:
        """The embedding model, whose score is the mean of its seeds'."""
        return self.ranker.models[0] if self.ranker else cast(EmbeddingScorer, self.scorer)

    @property
    def seeds(self) -> tuple[int, ...]:
        """Of the embedding model's members."""
        return self.embedding.seeds

    @property
    def params(self) -> Weights:
        """The first seed's weights, for `kgjax.functional`."""
        return self.embedding.members[0].weights

    def member(self, seed: int) -> Model:
        """The model of one seed."""
        return self.with_embedding(self.embedding.member(seed))

    def with_embedding(self, embedding: EmbeddingScorer) -> Model:
        """This model, and any ranker that it has, with other members in its embedding model."""
        scorer = self.ranker.with_model(embedding) if self.ranker else embedding
        return copy.replace(
            self, config=self.config.unchecked(seeds=embedding.seeds), scorer=scorer
        )

    def without_reranker(self) -> Model:
        """The embedding model alone, uncalibrated."""
        return Model(self.config.unchecked(rerank=False), self.data, self.embedding)

    def calibrated(self) -> Model:
        """This model with its probabilities, and each seed's, fitted to validation if it can be."""
        if self._obstacle is not None:
            return self
        calibrator = Calibrator(self.data, self.calibrating)
        scorers = {x.seeds: x.scorer for x in (*map(self.member, self.seeds), self)}
        return copy.replace(
            self, calibrations={seeds: calibrator(x) for seeds, x in scorers.items()}
        )

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Stores the model, with its labels and graph, for `kgjax.load_model`.

        With `overwrite` it replaces a model or a run in `folder`, and all that describes them.
        """
        with workdir.replacing_model(local_path(folder), overwrite, [workdir.MODEL]) as stage:
            model_file.write(stage, self.config, self.data, self.scorer, self.calibrations)

    def score_tails(self, heads: Labels, relations: Labels) -> np.ndarray:
        """(queries, entities) scores; higher is likelier. A single label serves every query."""
        return self.scorer.scores(Queries(*self.query_ids(heads, relations)))

    def score_heads(self, relations: Labels, tails: Labels) -> np.ndarray:
        """As `score_tails`, for the heads."""
        sources, kinds = self.query_ids(tails, relations)
        return self.scorer.scores(Queries(sources, self.graph.inverse(kinds)))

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
        missing: float | None = None,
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
          missing: for a search, as in `suggest`.
          base_rate: the share of true triples that a stand-alone triple's probability assumes.
          explain: give each row the strongest `paths` that join its ends, and `text_paths`.
        """
        choice = Choice(top, coverage, include_known, candidates, seen_only)
        assumption = Assumption(missing, base_rate)
        rows = prediction.predict(self, head, relation, tail, choice, interval, assumption)
        if explain:
            self._explainer.add_paths(rows, head is None if "rank" in rows.columns else None)
        return rows

    def score_triples(
        self,
        triples: Any,
        *,
        interval: str | None = None,
        base_rate: float | None = None,
        explain: bool = False,
        **reading: Any,
    ) -> Rows:
        """A row for each triple, in order. One with an unknown label is marked, not scored.

        Args:
          triples: a file, a DataFrame or a list, read as by `kgjax.load_dataset`.
          interval, base_rate, explain: as for `predict`.
          reading: `columns`, `encoding`, `header` and the like, as for `kgjax.load_dataset`.
        """
        read = with_typed_ids(read_triples(triples, ReadOptions.parse(**reading)), self.entities)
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
        missing: float | None = None,
        base_rate: float | None = None,
        explain: bool = False,
    ) -> suggestion.Suggestions:
        """New links around an entity (GCN-VAE section 4.3), or the whole graph's best new facts.

        Args:
          entity: a label or a name; by default, the whole graph is searched.
          hops: 2 goes on to a few of the entity's neighbours.
          top: how many.
          sample_seed: of the latent vectors that propose an entity's links.
          missing: the share of the true facts that the graph lacks. Without it, the chance that a
            suggestion is true is a range, from `probability` to `probability_high`.
          base_rate: in place of `missing`, the share of a search's finds that are true.
          explain: as for `predict`.
        """
        assumption = Assumption(missing, base_rate)
        if entity is None:
            rows = suggestion.over_graph(self, top, assumption)
        else:
            rows = suggestion.around(self, entity, hops, top, sample_seed, assumption)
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

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes the labelled vectors, and any variances, as `.parquet` or `.npz`.

        With `overwrite` it replaces an earlier export, but never any other file.
        """
        vectors.export(self, local_path(path), overwrite)

    @functools.cached_property
    def _explainer(self) -> Explainer:
        from kgjax.answers.explanation import Explainer

        return Explainer(self)

    @property
    def calibration(self) -> Calibration | None:
        """What turns this model's scores into probabilities."""
        return self.calibrations.get(self.seeds)

    @functools.cached_property
    def calibrating(self) -> np.ndarray:
        """The validation triples that the probabilities are fitted to."""
        return unfitted(self.scorer, self.data, "valid")

    @functools.cached_property
    def search_calibration(self) -> Calibration | None:
        """`calibration` with its `finds`. For a model stored in format 1, it is fitted anew."""
        if self.calibration is None or self.calibration.finds is not None:
            return self.calibration
        return Calibrator(self.data, self.calibrating)(self.scorer)

    @functools.cached_property
    def shares(self) -> Shares:
        """Counts only facts that are like missing ones: each end has some other neighbour."""
        is_linked, data = self.known_roles.links.lengths > 1, self.data
        checked, valid, test, train = (
            int(is_linked[triples[:, ::2]].all(1).sum())
            for triples in (self.calibrating, data.valid, data.test, data.train)
        )
        total = train + valid + test + 1
        return Shares(max(checked, 1) / total, max(valid + test, 1) / total)

    @functools.cached_property
    def search_curve(self) -> Curve:
        """The probabilities of what a search of a part of the graph finds."""
        assert self.search_calibration is not None and self.search_calibration.finds is not None
        return Curve(self.search_calibration.finds, self.shares)

    @property
    def uncalibrated(self) -> str | None:
        """Why there are no probabilities, if there are none."""
        if self.calibration is not None:
            return None
        return self._obstacle or (
            "No probabilities: this model was stored without calibration. "
            "Save its calibrated() copy, or train again."
        )

    @functools.cached_property
    def _obstacle(self) -> str | None:
        """Kept, since finding its remedy splits the whole graph again."""
        return obstacle(self.data)

    @functools.cached_property
    def known_roles(self) -> Roles:
        """Which entities fill each role, in any split."""
        triples = np.concatenate([self.data.split(x) for x in SPLITS])
        return Roles(triples, len(self.entities), len(self.relations))

    @functools.cached_property
    def known(self) -> KnownAnswers:
        """What is no news: the facts of every split, and the rows that were marked as false."""
        triples = np.concatenate([self.known_roles.triples, self.data.false_triples])
        return KnownAnswers(triples, len(self.relations))

    @functools.cached_property
    def known_to_calibration(self) -> KnownAnswers:
        """The facts of training and validation."""
        return KnownAnswers(np.concatenate([self.data.train, self.data.valid]), len(self.relations))

    @functools.cached_property
    def untrained(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the entities and of the relations that this model has learnt nothing about.

        They are in no training triple, and have no text that it reads.
        """
        data, memory = self.data, self.embedding.memory
        is_read = np.zeros(len(self.entities), bool) if memory is None else memory.kinds.any(1)
        if self.ranker is not None:
            is_read[self.ranker.evidence.text.triples[:, 0]] = True
        entities = self.graph.roles.degrees == 0
        for i in np.flatnonzero(entities & is_read):
            entities[i] = not (data.entity_names[i] or data.entity_descriptions[i])
        return entities, np.bincount(data.train[:, 1], minlength=len(self.relations)) == 0

    def is_untrained(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of (n, 3) triples or (n, 2) queries has an `untrained` part."""
        entities, relations = self.untrained
        return np.asarray(entities[rows[:, ::2]].any(1) | relations[rows[:, 1] % len(relations)])

    def query_ids(self, entities: Labels, relations: Labels) -> tuple[np.ndarray, np.ndarray]:
        """Equally many entity and relation ids. A single label serves every query."""
        sources, kinds = (
            self.graph.entities.ids(entities),
            self.graph.relations.ids(relations),
        )
        if len(sources) != len(kinds) and 1 not in (len(sources), len(kinds)):
            raise KgjaxError(f"There are {len(sources)} entities but {len(kinds)} relations.")
        sources, kinds = np.broadcast_arrays(sources, kinds)
        return sources, kinds
