"""A trained model's scores, probabilities and known facts, from which all its answers come."""

import copy
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self, override

import numpy as np
from jax import Array

from kgjax.calibration.calibrator import Calibration, Calibrator, obstacle
from kgjax.calibration.search_calibration import Curve, Shares
from kgjax.core import devices
from kgjax.core.settings import unknown
from kgjax.data.dataset import SPLITS, Dataset
from kgjax.errors import KgjaxError
from kgjax.evaluation import metrics
from kgjax.evaluation.ranks import NonFiniteScores
from kgjax.graph.answers import KnownAnswers, contains
from kgjax.graph.roles import Roles
from kgjax.graph.vocabulary import Labels, Vocabulary
from kgjax.model.scoring import Scorer
from kgjax.runs import stored

if TYPE_CHECKING:
    from kgjax.ranker.evidence import Base


class Ensemble:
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

    @override
    def __repr__(self) -> str:
        kind = type(self).__name__
        return f"{kind}({self.config.model}, seeds {list(self.seeds)}, on {self.data!r})"

    def member(self, seed: int) -> Self:
        """The model of one seed."""
        if seed not in self.seeds:
            raise unknown("seed", seed, self.seeds)
        return self.with_members([self.contents.members[self.seeds.index(seed)]])

    def with_members(self, members: list[stored.Member]) -> Self:
        """This model with other weights or vectors of the same shapes. Nothing is recompiled."""
        config = self.config.replace(seeds=[member.seed for member in members])
        model = type(self)(copy.replace(self.contents, config=config, members=members), self.scorer)
        model._advisers = self._advisers
        return model

    def without_reranker(self) -> Self:
        """The embedding model alone, uncalibrated."""
        config, own = self.config.replace(rerank=False), self.contents
        return type(self)(stored.Contents(config, self.data, own.members, own.memory), self.scorer)

    def calibrate(self) -> None:
        """Fits the probabilities of this model and of each member, if validation is large enough.

        Training does this. Call it after anything that changes the scores, and then `save`.
        """
        if self._obstacle is None:
            calibrator = Calibrator(self.data, self.calibrating)
            models = {x.seeds: x for x in (*map(self.member, self.seeds), self)}
            fitted = {seeds: calibrator(model.score_chunks) for seeds, model in models.items()}
            self.contents = copy.replace(self.contents, calibrations=fitted)
            for name in ("search_calibration", "search_curve"):
                vars(self).pop(name, None)

    @property
    def calibration(self) -> Calibration | None:
        """What turns this model's scores into probabilities."""
        return self.contents.calibrations.get(self.seeds)

    @functools.cached_property
    def calibrating(self) -> np.ndarray:
        """The validation triples that the probabilities are fitted to."""
        return self.unfitted(self.data, "valid")

    @functools.cached_property
    def search_calibration(self) -> Calibration | None:
        """`calibration` with its `finds`. For a model stored in format 1, it is fitted anew."""
        if self.calibration is None or self.calibration.finds is not None:
            return self.calibration
        return Calibrator(self.data, self.calibrating)(self.score_chunks)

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
            "Call its calibrate() and save it, or train again."
        )

    @functools.cached_property
    def _obstacle(self) -> str | None:
        """Kept, since finding its remedy splits the whole graph again."""
        return obstacle(self.data)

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
        data, memory = self.data, self.contents.memory
        is_read = np.zeros(len(self.entities), bool) if memory is None else memory.kinds.any(1)
        if self.reranker is not None:
            is_read[self.reranker.evidence.counts.text.triples[:, 0]] = True
        entities = self.roles.degrees == 0
        for i in np.flatnonzero(entities & is_read):
            entities[i] = not (data.entity_names[i] or data.entity_descriptions[i])
        return entities, np.bincount(data.train[:, 1], minlength=len(self.relations)) == 0

    def is_untrained(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of (n, 3) triples or (n, 2) queries has an `untrained` part."""
        entities, relations = self.untrained
        return np.asarray(entities[rows[:, ::2]].any(1) | relations[rows[:, 1] % len(relations)])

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
    def as_base(self) -> Base:
        """What a re-ranker reads of this model. An ensemble's cosine is the mean of its seeds'."""
        from kgjax.ranker.evidence import Base  # Numba is slow to import.

        tables = [x.vectors["entity"]["vector"] for x in self.contents.members]
        units = [x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-20) for x in tables]
        joined = np.hstack(units, dtype=np.float32) / np.float32(len(units) ** 0.5)
        return Base(functools.partial(self.scorer.chunks, self._loaded), joined)

    @functools.cached_property
    def _advisers(self) -> list[Base]:
        return [Ensemble(x).as_base for x in self.contents.advisers]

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
