"""A trained model, answering by label."""

import copy
import dataclasses
import functools
import os
from typing import TYPE_CHECKING, Any, cast, override

import numpy as np

from kgjax import events
from kgjax.answers import attention, latents, prediction, suggestion, updating, vectors
from kgjax.answers.best import Selection
from kgjax.answers.rows import Rows
from kgjax.answers.search import Assumption
from kgjax.calibration.calibrator import Calibration, Calibrator, obstacle
from kgjax.config import Config
from kgjax.core.locations import local_path
from kgjax.core.settings import unknown
from kgjax.data.dataset import Dataset
from kgjax.data.entity_types import with_typed_ids
from kgjax.data.options import ReadOptions
from kgjax.data.read import read_triples
from kgjax.evaluation.metrics import unfitted
from kgjax.graph.graph import Graph
from kgjax.graph.neighbours import Memory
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
      scorer: the source of all its scores: an embedding model, or a ranker with or without one.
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
        """The embedding model, whose score is the mean of its seeds'. `instant` has none."""
        return model_file.embedding_of(self.scorer)

    @property
    def has_embedding(self) -> bool:
        """Whether it has an embedding model, as every preset but `instant` does."""
        return bool(model_file.models_of(self.scorer))

    @property
    def is_variational(self) -> bool:
        """Whether its entities have a posterior."""
        return self.has_embedding and bool(self.embedding.network.latents)

    @property
    def memory(self) -> Memory | None:
        """The neighbours that its encoder reads, if it reads any."""
        return self.embedding.memory if self.has_embedding else None

    @property
    def seeds(self) -> tuple[int, ...]:
        """Of the embedding model's members."""
        return self.embedding.seeds if self.has_embedding else tuple(self.config.seeds)

    @property
    def params(self) -> Weights:
        """The first seed's weights, for `kgjax.functional`."""
        return self.embedding.members[0].weights

    @property
    def calibration(self) -> Calibration | None:
        """What turns this model's scores into probabilities."""
        return self.calibrations.get(self.seeds)

    @property
    def uncalibrated(self) -> str | None:
        """Why there are no probabilities, if there are none."""
        if self.calibration is not None:
            return None
        return obstacle(self.data) or (
            "No probabilities: this model was stored without calibration. "
            "Save its calibrated() copy, or train again."
        )

    def member(self, seed: int) -> Model:
        """The model of one seed."""
        if self.has_embedding:
            return self.with_embedding(self.embedding.member(seed))
        if seed not in self.seeds:
            raise unknown("seed", seed, self.seeds)
        return copy.replace(self, config=self.config.unchecked(seeds=(seed,)))

    def with_embedding(self, embedding: EmbeddingScorer) -> Model:
        """This model, and any ranker that it has, with other members in its embedding model."""
        scorer = self.ranker.with_model(embedding) if self.ranker else embedding
        config = self.config.unchecked(seeds=embedding.seeds)
        return copy.replace(self, config=config, scorer=scorer)

    def without_reranker(self) -> Model:
        """The embedding model alone, uncalibrated."""
        return Model(self.config.unchecked(rerank=False), self.data, self.embedding)

    def calibrated(self, most_triples: int | None = None) -> Model:
        """This model with its probabilities, and each seed's, fitted to validation if it can be."""
        if obstacle(self.data) is not None:
            return self
        calibrator = Calibrator(self.data, unfitted(self.scorer, self.data, "valid"), most_triples)
        scorers = {x.seeds: x.scorer for x in (*map(self.member, self.seeds), self)}
        calibrations = {seeds: calibrator(scorer) for seeds, scorer in scorers.items()}
        return copy.replace(self, calibrations=calibrations)

    def with_facts(
        self,
        add: Any = None,
        *,
        remove: Any = None,
        entities: Any = None,
        retrain: bool = False,
        progress: events.Progress = events.ignore,
        **reading: Any,
    ) -> Model:
        """A model of the changed graph, in which every old id stays. This one is left as it is.

        Args:
          add, remove: facts in a file, a DataFrame or a list, read as by `kgjax.load_dataset`.
          entities: a table of names, descriptions and types, of new entities or old ones.
          retrain: go on to train every weight briefly. Otherwise only new rows are fitted.
          progress: is given notes on what was read and what was skipped, and training's events.
          reading: `columns`, `encoding`, `header` and the like, as for `kgjax.load_dataset`.
        """
        return updating.updated(self, add, remove, entities, retrain, progress, reading)[0]

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Stores the model, with its labels and graph, for `kgjax.load_model`.

        With `overwrite` it replaces a model or a run in `folder`, and all that describes them.
        """
        with workdir.replacing_model(local_path(folder), overwrite, [workdir.MODEL]) as stage:
            model_file.write(stage, self.config, self.data, self.scorer, self.calibrations)

    def score_tails(self, heads: Labels, relations: Labels) -> np.ndarray:
        """(queries, entities) scores; higher is likelier. A single label serves every query."""
        return self.scorer.scores(prediction.queries_of(self.graph, heads, relations, heads=False))

    def score_heads(self, relations: Labels, tails: Labels) -> np.ndarray:
        """As `score_tails`, for the heads."""
        return self.scorer.scores(prediction.queries_of(self.graph, tails, relations, heads=True))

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
        selection = Selection(top, coverage, include_known, candidates, seen_only)
        assumption = Assumption(missing, base_rate)
        rows = prediction.predict(self, head, relation, tail, selection, interval, assumption)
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
