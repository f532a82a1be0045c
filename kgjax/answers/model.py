"""A trained model, answering by label."""

import functools
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers import attention, latents, prediction, suggestion, vectors
from kgjax.answers.best import Choice
from kgjax.answers.ensemble import Ensemble
from kgjax.answers.rows import Rows
from kgjax.answers.search import Assumption
from kgjax.core.locations import local_path
from kgjax.data.entity_types import with_typed_ids
from kgjax.data.options import ReadOptions
from kgjax.data.read import read_triples
from kgjax.graph.vocabulary import Labels
from kgjax.runs import stored, workdir

if TYPE_CHECKING:
    from kgjax.answers.explanation import Explainer


class Model(Ensemble):
    """An `Ensemble` that answers by label: what `kgjax.train` and `kgjax.load_model` return."""

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Stores the model, with its labels and graph, for `kgjax.load_model`.

        With `overwrite` it replaces a model or a run in `folder`, and all that describes them.
        """
        with workdir.replacing_model(local_path(folder), overwrite, [workdir.MODEL]) as stage:
            stored.write(self.contents, stage)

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
