"""Searching many queries for new facts, and saying how likely each find is to be true."""

import copy
import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers import facts
from kgjax.answers.best import Choice, as_triples, best_answers, check_share
from kgjax.answers.facts import Facts
from kgjax.answers.rows import OF_TRUTH, probability_columns
from kgjax.calibration import search_calibration
from kgjax.calibration.search_calibration import ASSUMED_MISSING, Curve
from kgjax.errors import KgjaxError
from kgjax.evaluation.triple_scores import gather_evidence
from kgjax.graph.answers import KnownAnswers, contains
from kgjax.graph.queries import as_queries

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

UNTRAINED = "The model knows nothing of an entity or relation with no training triple and no text."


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


def pairs(firsts: Any, seconds: Any) -> np.ndarray:
    """(n, 2) queries, from sources and relations that broadcast."""
    return np.stack(np.broadcast_arrays(firsts, seconds), -1).reshape(-1, 2)


def training_queries(model: Model, relation: int | None = None) -> tuple[np.ndarray, str]:
    """The distinct queries that training answers, and a note if there are too many to ask."""
    queries = model.graph.roles.queries()
    if relation is not None:
        queries = queries[queries[:, 1] % len(model.relations) == relation]
    most, note = max(_SEARCH_SCORES // len(model.entities), 1), ""
    if len(queries) > most:
        note = f"This searched a random {most:,} of the graph's {len(queries):,} queries."
        queries = np.random.default_rng(0).choice(queries, most, replace=False)
    return queries, note


def propose(
    model: Model,
    queries: np.ndarray,
    choice: Choice,
    wanted: int = 0,
    *,
    held_out: bool = False,
) -> np.ndarray:
    """A shortlist of distinct triples from the best answers to each of (n, 2) queries.

    An entity is linked to itself only by a relation that does so in training.

    Args:
      model, queries, choice: as for `best_answers`.
      wanted: how many will be picked from the shortlist, if more than one query's answers.
      held_out: propose the facts of validation and test too.
    """
    train, graph = model.data.train, model.graph.roles if held_out else model.known_roles
    known = KnownAnswers(train, len(model.relations)) if held_out else None
    answers = best_answers(model, queries, copy.replace(choice, top=choice.count + 1), known)
    triples = as_triples(queries, answers, len(model.relations))
    reflexive = np.isin(triples[:, 1], train[train[:, 0] == train[:, 2], 1])
    length = min(_SHORTLIST_SCORES // len(model.entities), _LONGEST_SHORTLIST)
    length = max(length, _SHORTLISTED_PER_RESULT * max(choice.count, wanted))
    promise = np.nan_to_num(answers.chances, nan=1) if model.calibration else answers.scores
    if model.calibration and len(triples) > length:
        # A chance assumes that an answer is missing, which is seldom so of, say, a second gender.
        promise *= graph.room(queries[:, 1], graph.counts(queries))[answers.queries]
    order = np.argsort(-promise, kind="stable")
    order = order[(reflexive | (triples[:, 0] != triples[:, 2]))[order]]
    if held_out:
        # Held-out facts that are easy to predict could fill the list. A triple may come up twice.
        new = np.flatnonzero(facts.splits_of(model, triples[order]) == "")
        length = max(length, int(new[: 2 * wanted].max(initial=0)) + 1)
    return np.unique(triples[order[:length]], axis=0)


def ranked(model: Model, triples: np.ndarray) -> Facts:
    """The (n, 3) triples that a search proposes, likeliest first, less the untrained ones."""
    triples = triples[~model.is_untrained(triples)]
    return _beside_held_out(model, facts.judge(model, triples, searched=True)).best()


def search(model: Model, queries: np.ndarray, choice: Choice) -> Facts:
    """The likeliest facts that answer any of (n, 2) queries."""
    return ranked(model, propose(model, queries, choice)).best(choice.count)


def whole_graph(model: Model, count: int) -> tuple[Facts, Curve | None, str]:
    """The graph's likeliest new facts; the curve that the search learnt, if any; and a note."""
    data, (queries, note) = model.data, training_queries(model)
    most_found = 2 * (count + len(data.valid) + len(data.test))
    each = Choice(max(_PER_QUERY, -(-most_found // len(queries))))
    if model.calibration is None or note:
        each = Choice(max(_PER_QUERY, -(-2 * count // len(queries))))
        return ranked(model, propose(model, queries, each, count)).best(count), None, note
    # The held-out facts stay in the search, to show which of its finds are true.
    triples = propose(model, queries, each, max(count, _LEAST_RESULTS), held_out=True)
    triples = triples[~model.is_untrained(triples)]
    if not len(triples):
        return ranked(model, triples), None, note
    evidence = gather_evidence(model.scorer, triples, model.graph.roles, model.calibration.queries)
    is_checked = contains(model.calibrating, triples)
    finds, _ = search_calibration.learn(
        evidence, triples, is_checked, np.ones(len(triples)), model.shares, len(model.relations)
    )
    new = Facts(triples, evidence[:, 0], finds.merits).take(facts.splits_of(model, triples) == "")
    return _beside_held_out(model, new).best(count), Curve(finds, model.shares), note


def _beside_held_out(model: Model, found: Facts) -> Facts:
    """Lowers the merits where held-out facts leave less room: one birthplace rules out a second."""
    if model.calibration is None or not len(found.triples):
        return found
    queries = as_queries(found.triples, len(model.relations))
    (before, room), (after, left) = (
        (others, graph.room(queries[:, 1], others))
        for graph in (model.graph.roles, model.known_roles)
        for others in [graph.counts(queries) - np.tile(contains(graph.triples, found.triples), 2)]
    )
    change = np.where(after > before, np.minimum(np.log(left / room), 0), 0)
    return found._replace(merits=found.merits + change.reshape(2, -1).sum(0))


def describe(
    model: Model, found: Facts, assumption: Assumption, curve: Curve | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The columns of what a search `found`, and notes on what its probabilities mean.

    Args:
      model, found: the searcher, and its results.
      assumption: with none, the probabilities are a range.
      curve: the one that this very search learnt, if it did. By default, the model's.
    """
    if model.calibration is None or assumption.base_rate is not None:
        return facts.at_base_rate(model, found, assumption.base_rate, searched=True)
    curve = curve or model.search_curve
    missing, most = assumption.missing or ASSUMED_MISSING, curve.most_missing
    chances = {"probability": curve.chances(found.merits, missing)}
    if assumption.missing is None:
        high = curve.chances(found.merits, max(most, missing))
        chances["probability_high"] = np.maximum(chances["probability"], high)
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
    return found.columns(model) | probability_columns(OF_TRUTH, **chances), notes
