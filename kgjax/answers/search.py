"""Searching many queries for new facts, and saying how likely each find is to be true."""

import copy
import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers.best import Selection, best_answers, check_share
from kgjax.answers.known import all_splits, splits_of, untrained
from kgjax.answers.rows import OF_TRUTH, probability_columns
from kgjax.answers.scored_triples import ScoredTriples, judge, with_base_rate
from kgjax.calibration.calibrator import Calibration, Calibrator
from kgjax.calibration.searches import ASSUMED_MISSING, SearchCurve, Shares, calibrate_search
from kgjax.calibration.triple_evidence import column, gather_evidence
from kgjax.core.memo import once_each
from kgjax.errors import KgjaxError
from kgjax.evaluation.metrics import unfitted
from kgjax.graph.answers import contains
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries

if TYPE_CHECKING:
    from kgjax.answers.model import Model

# Judging a triple scores a second query, so a search shortlists this many scores' worth.
_SHORTLIST_SCORES = 2**26
_LONGEST_SHORTLIST = 20_000
_SHORTLISTED_PER_RESULT = 20
_SEARCH_SCORES = 2**32
# A search of the whole graph takes the best few answers to each query. It shortlists for at least
# this many results, so that it finds enough validation facts to learn from.
_PER_QUERY = 3
_LEAST_RESULTS = 500


@dataclasses.dataclass(frozen=True)
class Assumption:
    """What the user says that the graph cannot: see `Model.suggest`."""

    missing: float | None = None
    base_rate: float | None = None

    def __post_init__(self) -> None:
        check_share("missing", self.missing)
        check_share("base_rate", self.base_rate)
        if self.missing is not None and self.base_rate is not None:
            raise KgjaxError("missing and base_rate each set the probabilities: drop one of them.")


@once_each
def _calibration(model: Model) -> Calibration | None:
    """The model's, with its `finds`. For a model stored in format 1, it is fitted anew."""
    if model.calibration is None or model.calibration.finds is not None:
        return model.calibration
    return Calibrator(model.data, unfitted(model.scorer, model.data, "valid"))(model.scorer)


@once_each
def _shares(model: Model) -> Shares:
    """Counts only facts that are like missing ones: each end has some other neighbour."""
    is_linked, data = all_splits(model.data).roles.links.lengths > 1, model.data
    checked, valid, test, train = (
        int(is_linked[triples[:, ::2]].all(1).sum())
        for triples in (unfitted(model.scorer, data, "valid"), data.valid, data.test, data.train)
    )
    total = train + valid + test + 1
    return Shares(max(checked, 1) / total, max(valid + test, 1) / total)


@once_each
def _curve(model: Model) -> SearchCurve:
    """The probabilities of what a search of a part of the graph finds."""
    calibration = _calibration(model)
    assert calibration is not None and calibration.finds is not None
    return SearchCurve(calibration.finds, _shares(model))


def training_queries(graph: Graph, relation: int | None = None) -> tuple[Queries, str]:
    """The distinct queries that training answers, and a note if there are too many to ask."""
    queries = graph.roles.queries()
    if relation is not None:
        queries = queries.take(np.isin(queries.relations, [relation, graph.inverse(relation)]))
    count, most = len(queries.sources), max(_SEARCH_SCORES // len(graph.entities), 1)
    if count <= most:
        return queries, ""
    note = f"This searched a random {most:,} of the graph's {count:,} queries."
    return queries.take(np.random.default_rng(0).choice(count, most, replace=False)), note


def propose(
    model: Model, queries: Queries, selection: Selection, wanted: int = 0, *, held_out: bool = False
) -> np.ndarray:
    """A shortlist of distinct triples from the best answers to each query.

    An entity is linked to itself only by a relation that does so in training.

    Args:
      model, queries, selection: as for `best_answers`.
      wanted: how many will be picked from the shortlist, if more than one query's answers.
      held_out: propose the facts of validation and test too.
    """
    train, roles = model.data.train, (model.graph if held_out else all_splits(model.data)).roles
    one_more = copy.replace(selection, top=selection.count + 1)
    answers = best_answers(model, queries, one_more, model.graph.answers if held_out else None)
    triples = model.graph.triples_of(queries.take(answers.indices), answers.entities)
    reflexive = np.isin(triples[:, 1], train[train[:, 0] == train[:, 2], 1])
    length = min(_SHORTLIST_SCORES // len(model.entities), _LONGEST_SHORTLIST)
    length = max(length, _SHORTLISTED_PER_RESULT * max(selection.count, wanted))
    priority = np.nan_to_num(answers.probabilities, nan=1) if model.calibration else answers.scores
    if model.calibration and len(triples) > length:
        # A probability assumes that an answer is missing: seldom so of, say, a second gender.
        priority *= roles.room(queries.relations, roles.counts(queries))[answers.indices]
    order = np.argsort(-priority, kind="stable")
    order = order[(reflexive | (triples[:, 0] != triples[:, 2]))[order]]
    if held_out:
        # Held-out facts that are easy to predict could fill the list. A triple may come up twice.
        new = np.flatnonzero(splits_of(model.data, triples[order]) == "")
        length = max(length, int(new[: 2 * wanted].max(initial=0)) + 1)
    return np.unique(triples[order[:length]], axis=0)


def ranked(model: Model, triples: np.ndarray) -> ScoredTriples:
    """The (n, 3) triples that a search proposes, likeliest first, less the untrained ones."""
    triples = triples[~untrained(model).in_triples(triples)]
    return _beside_held_out(model, judge(model, triples, _calibration(model), searched=True)).best()


def whole_graph(model: Model, count: int) -> tuple[ScoredTriples, SearchCurve | None, str]:
    """The graph's likeliest new facts; the curve that the search learnt, if any; and a note."""
    data, (queries, note) = model.data, training_queries(model.graph)
    most_found = 2 * (count + len(data.valid) + len(data.test))
    each = Selection(max(_PER_QUERY, -(-most_found // len(queries.sources))))
    if model.calibration is None or note:
        each = Selection(max(_PER_QUERY, -(-2 * count // len(queries.sources))))
        return ranked(model, propose(model, queries, each, count)).best(count), None, note
    # The held-out facts stay in the search, to show which of its finds are true.
    triples = propose(model, queries, each, max(count, _LEAST_RESULTS), held_out=True)
    triples = triples[~untrained(model).in_triples(triples)]
    if not len(triples):
        return ranked(model, triples), None, note
    evidence = gather_evidence(model.scorer, triples, model.calibration.queries)
    is_checked, shares = contains(unfitted(model.scorer, data, "valid"), triples), _shares(model)
    weights = np.ones(len(triples))
    finds, _ = calibrate_search(model.graph, triples, evidence, is_checked, weights, shares)
    found = ScoredTriples(triples, column(evidence, "score"), finds.merits)
    new = found.take(splits_of(data, triples) == "")
    return _beside_held_out(model, new).best(count), SearchCurve(finds, shares), note


def _beside_held_out(model: Model, found: ScoredTriples) -> ScoredTriples:
    """Lowers the merits where held-out facts leave less room: one birthplace rules out a second."""
    if model.calibration is None or not len(found.triples):
        return found
    queries, _ = model.graph.queries(found.triples)

    def others_and_room(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        others = graph.roles.counts(queries) - np.tile(contains(graph.triples, found.triples), 2)
        return others, graph.roles.room(queries.relations, others)

    (before, room), (after, left) = map(others_and_room, (model.graph, all_splits(model.data)))
    change = np.where(after > before, np.minimum(np.log(left / room), 0), 0)
    return found._replace(merits=found.merits + change.reshape(2, -1).sum(0))


def columns_of(
    model: Model, found: ScoredTriples, assumption: Assumption, curve: SearchCurve | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The columns of what a search `found`, and notes on what its probabilities mean.

    Args:
      model, found: the searcher, and its results.
      assumption: with none, the probabilities are a range.
      curve: the one that this very search learnt, if it did. By default, the model's.
    """
    if model.calibration is None or assumption.base_rate is not None:
        return with_base_rate(model, found, assumption.base_rate, searched=True)
    curve = curve or _curve(model)
    missing, most = assumption.missing or ASSUMED_MISSING, curve.most_missing
    stated = {"probability": curve.probabilities(found.merits, missing)}
    if assumption.missing is None:
        high = curve.probabilities(found.merits, max(most, missing))
        stated["probability_high"] = np.maximum(stated["probability"], high)
    if assumption.missing is None and most > missing:
        notes = [
            "probability to probability_high: the chance that a triple is true, if the graph lacks "
            f"from {missing:.0%} to {most:.0%} of the true facts. Neither end is an estimate.",
            "The graph cannot tell what share it lacks, only the most that it can. To narrow the "
            "range, check some suggestions, and give as --missing the share at which their mean "
            "probability is the share that were true.",
        ]
    else:
        notes = [
            "probability: the chance that a triple is true, if the graph lacks "
            f"{100 * missing:.3g}% of the true facts. --missing sets that share."
        ]
    if most < missing:
        notes.append(
            f"So many of the best finds are held-out facts that the graph seems to lack at most "
            f"{most:.0%}. If so, these probabilities are too high: try --missing={most:g}."
        )
    return found.columns(model) | probability_columns(OF_TRUTH, **stated), notes
