"""Stand-alone triples, whose scores and probabilities can be compared across queries."""

import copy
from typing import Any, NamedTuple

import numpy as np

from kgjax.data.dataset import SPLITS
from kgjax.evaluation.triple_calibration import probabilities
from kgjax.evaluation.triple_scores import gather_evidence, triple_scores
from kgjax.graph.answers import contains
from kgjax.inference.answers import Choice, as_triples, best_answers, check_share
from kgjax.inference.ensemble import Ensemble
from kgjax.inference.rows import labelled

# Judging a triple scores a second query, so a search shortlists this many scores' worth.
_SHORTLIST_SCORES = 2**26
_LONGEST_SHORTLIST = 20_000
_SEARCH_SCORES = 2**32
_SEARCH_BASE_RATE = 0.05


class Facts(NamedTuple):
    """(n, 3) triples, their scores, and their `merits`: the log odds, or else the scores again."""

    triples: np.ndarray
    scores: np.ndarray
    merits: np.ndarray

    def take(self, chosen: Any) -> Facts:
        """Some of the facts."""
        return Facts(*(column[chosen] for column in self))

    def best(self, count: int | None = None) -> Facts:
        """The likeliest, in order."""
        return self.take(np.argsort(-self.merits, kind="stable")[:count])

    def columns(self, model: Ensemble, base_rate: float | None) -> dict[str, Any]:
        """Labels, names, the score and, if the model is calibrated, the probability."""
        columns: dict[str, Any] = {**labelled(model.data, self.triples), "score": self.scores}
        if model.calibration is not None:
            rate = base_rate or model.calibration.base_rate
            columns["probability"] = probabilities(self.merits, rate)
        return columns


def search_rate(model: Ensemble, base_rate: float | None) -> float | None:
    """The base rate of a search: lower than a file's, unless verified false triples set it."""
    is_sampled = model.calibration is not None and not model.calibration.verified
    return _SEARCH_BASE_RATE if base_rate is None and is_sampled else base_rate


def meaning(model: Ensemble, base_rate: float | None, *, searched: bool) -> str:
    """What the probability of a stand-alone triple means, or why there is none."""
    check_share("base_rate", base_rate)
    if model.calibration is None:
        return str(model.uncalibrated)
    rate = base_rate or model.calibration.base_rate
    false = "corrupted facts" + " and the model's own best guesses" * searched
    if model.calibration.verified:
        false = "the verified false triples"
    return (
        f"probability: the chance that a triple is true, among triples of which {100 * rate:.3g}% "
        f"are true and the rest are like {false}."
    )


def judge(model: Ensemble, triples: np.ndarray, *, searched: bool) -> Facts:
    """Scores (n, 3) triples.

    What a search finds is judged beside the facts of every split, since a birthplace that is held
    out still rules out a second. Given triples are judged beside training alone, so that held-out
    ones can measure the model.
    """
    calibration = model.calibration
    if not len(triples):
        return Facts(triples, np.zeros(0), np.zeros(0))
    if calibration is None:
        scores = triple_scores(model.score_chunks, triples, len(model.relations))
        return Facts(triples, scores, scores)
    graph = model.known_roles if searched else model.roles
    evidence = gather_evidence(model.score_chunks, triples, graph, calibration.queries)
    fitted = calibration.searches if searched else calibration.triples
    return Facts(triples, evidence[:, 0], fitted.log_odds(evidence, triples[:, 1]))


def splits_of(model: Ensemble, triples: np.ndarray) -> np.ndarray:
    """The split that holds each triple, or ""."""
    held = [contains(model.data.split(x), triples) for x in SPLITS]
    return np.select(held, SPLITS, "")


def propose(model: Ensemble, queries: np.ndarray, choice: Choice, wanted: int = 0) -> np.ndarray:
    """A shortlist of distinct triples from the best answers to each of (n, 2) queries, long
    enough to pick the `wanted` number from.

    An entity is linked to itself only by a relation that does so in training.
    """
    train = model.data.train
    answers = best_answers(model, queries, copy.replace(choice, top=choice.count + 1))
    triples = as_triples(queries, answers, len(model.relations))
    reflexive = np.isin(triples[:, 1], train[train[:, 0] == train[:, 2], 1])
    length = min(_SHORTLIST_SCORES // len(model.entities), _LONGEST_SHORTLIST)
    length = max(length, 20 * choice.count, 20 * wanted)
    promise = np.nan_to_num(answers.chances, nan=1) if model.calibration else answers.scores
    if model.calibration and len(triples) > length:
        # A chance assumes that an answer is missing, which is seldom so of, say, a second gender.
        starts, ends = model.known.ranges(*queries.T)
        promise *= model.known_roles.room(queries[:, 1], ends - starts)[answers.queries]
    order = np.argsort(-promise, kind="stable")
    order = order[(reflexive | (triples[:, 0] != triples[:, 2]))[order]]
    return np.unique(triples[order[:length]], axis=0)


def search(model: Ensemble, queries: np.ndarray, choice: Choice) -> Facts:
    """The likeliest facts that answer any of (n, 2) queries."""
    return judge(model, propose(model, queries, choice), searched=True).best(choice.count)


def pairs(firsts: Any, seconds: Any) -> np.ndarray:
    """(n, 2) queries, from sources and relations that broadcast."""
    return np.stack(np.broadcast_arrays(firsts, seconds), -1).reshape(-1, 2)


def training_queries(model: Ensemble, relation: int | None = None) -> tuple[np.ndarray, str]:
    """The distinct queries that training answers, and a note if there are too many to ask."""
    queries = model.roles.queries()
    if relation is not None:
        queries = queries[queries[:, 1] % len(model.relations) == relation]
    most, note = max(_SEARCH_SCORES // len(model.entities), 1), ""
    if len(queries) > most:
        note = f"This searched a random {most:,} of the graph's {len(queries):,} queries."
        queries = np.random.default_rng(0).choice(queries, most, replace=False)
    return queries, note
