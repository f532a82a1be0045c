"""What is counted on a graph before any query, and keeping that up to date as the graph changes."""

from typing import NamedTuple

import numpy as np

from kgjax.graph.answers import contains
from kgjax.graph.graph import Graph
from kgjax.paths.adjacency import Adjacency
from kgjax.paths.rules import QUICK, THOROUGH, Rules, mine_rules, revised
from kgjax.ranker.ease import BLOCK, MOST_ENTITIES, EaseWeights, completed, fit_ease
from kgjax.ranker.settings import Reranking

# A large graph's counts come from samples, and stand until this share of its triples is new; a
# relation's rules stand until that share of its own is.
_LARGE_GRAPH, _OF_GRAPH, _OF_RELATION = 50_000, 0.25, 0.4
# New entities get their linear weights each time that this share more is new.
_BETWEEN_WEIGHTS = 0.02


class Counts(NamedTuple):
    """The rules and the linear model."""

    rules: Rules
    ease: EaseWeights
    changes: np.ndarray  # (relations,) the triples added since all was counted


def _mined(graph: Graph, index: Adjacency, settings: Reranking, only: np.ndarray | None) -> Rules:
    limits = settings.path_length, settings.path_rules
    return mine_rules(
        index, graph.triples, *limits, only, QUICK if settings.is_instant else THOROUGH
    )


def count(graph: Graph, index: Adjacency, settings: Reranking) -> Counts:
    """Counts on `graph`, which `index` lays out. `instant` spends less on it."""
    ease = fit_ease(index, BLOCK if settings.is_instant else MOST_ENTITIES)
    return Counts(_mined(graph, index, settings, None), ease, np.zeros(len(graph.relations), int))


def recount(
    counts: Counts, old: Graph, graph: Graph, index: Adjacency, settings: Reranking
) -> Counts:
    """The counts of `graph`, from the `counts` of an `old` one if it has only grown somewhat.

    Any removal has all counted again, since a rule or a weight may rest on the removed facts alone.
    """
    pairs = (
        (old.entities.labels, graph.entities.labels),
        (old.relations.labels, graph.relations.labels),
    )
    if len(graph.triples) < _LARGE_GRAPH or any(new[: len(x)] != x for x, new in pairs):
        return count(graph, index, settings)
    size, added = len(graph.relations), graph.triples[~contains(old.triples, graph.triples)]
    before = np.pad(counts.changes, (0, size - len(old.relations)))
    changes = before + np.bincount(added[:, 1], minlength=size)
    has_lost = len(graph.triples) - len(added) < len(old.triples)
    if has_lost or changes.sum() > _OF_GRAPH * len(graph.triples):
        return count(graph, index, settings)
    is_stale = changes > _OF_RELATION * np.bincount(graph.triples[:, 1], minlength=size)
    stale = np.flatnonzero(is_stale & (changes > before))
    rules = revised(counts.rules, _mined(graph, index, settings, stale), stale)
    starts = np.pad(counts.ease.starts, (0, len(graph.entities) - len(old.entities)), "edge")
    ease, step = counts.ease._replace(starts=starts), _BETWEEN_WEIGHTS * len(graph.triples)
    if changes.sum() // step > before.sum() // step:
        ease = completed(ease, index)
    return Counts(rules, ease, changes)
