"""Stand-alone triples, whose scores and probabilities can be compared across queries."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kgjax.answers.known import untrained
from kgjax.answers.rows import OF_TRUTH, labelled, probability_columns
from kgjax.calibration.calibrator import Calibration
from kgjax.calibration.triple_evidence import column, gather_evidence
from kgjax.calibration.triples import at_base_rate
from kgjax.evaluation.candidates import on_host
from kgjax.graph.answers import Grouped
from kgjax.graph.queries import Queries
from kgjax.model.scorer import NonFiniteScores, Scorer

if TYPE_CHECKING:
    from kgjax.answers.model import Model


class ScoredTriples(NamedTuple):
    """(n, 3) triples, their scores, and their `merits`: the log odds, or else the scores again."""

    triples: np.ndarray
    scores: np.ndarray
    merits: np.ndarray

    def take(self, chosen: Any) -> ScoredTriples:
        """Some of the triples."""
        return ScoredTriples(*(x[chosen] for x in self))

    def best(self, count: int | None = None) -> ScoredTriples:
        """The likeliest, in order."""
        return self.take(np.argsort(-self.merits, kind="stable")[:count])

    def columns(self, model: Model) -> dict[str, Any]:
        """Labels, names and the score."""
        return {**labelled(model.graph, self.triples), "score": self.scores}


def answer_scores(scorer: Scorer, queries: Queries, answers: np.ndarray) -> np.ndarray:
    """The score of each query's answer."""
    grouped, scores = Grouped(queries), np.empty(len(answers), np.float32)
    for indices, chunk in scorer.chunks(grouped.distinct):
        rows, asked = grouped.members(indices)
        scores[asked] = on_host(chunk)[rows, answers[asked]]
    if not np.isfinite(scores).all():
        raise NonFiniteScores
    return scores


def triple_scores(scorer: Scorer, triples: np.ndarray) -> np.ndarray:
    """A stand-alone triple scores the mean of its two directions."""
    both = answer_scores(scorer, *scorer.graph.queries(triples))
    return np.asarray(both.reshape(2, -1).mean(0))


def judge(
    model: Model, triples: np.ndarray, calibration: Calibration | None, *, searched: bool = False
) -> ScoredTriples:
    """Scores (n, 3) triples beside the training facts, so that held-out ones can measure the model.

    They were given by the user or, if `searched`, picked by the model itself.
    """
    if not len(triples):
        return ScoredTriples(triples, np.zeros(0), np.zeros(0))
    if calibration is None:
        scores = triple_scores(model.scorer, triples)
        return ScoredTriples(triples, scores, scores)
    evidence = gather_evidence(model.scorer, triples, calibration.queries)
    fitted = calibration.searches if searched else calibration.triples
    # Nothing speaks for or against a triple that has an untrained part.
    log_odds = fitted.log_odds(evidence, triples[:, 1])
    log_odds[untrained(model).in_triples(triples)] = 0
    return ScoredTriples(triples, column(evidence, "score"), log_odds)


def with_base_rate(
    model: Model, found: ScoredTriples, base_rate: float | None, *, searched: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """The columns of `found`, with any probabilities, and a note on what those mean."""
    if (calibration := model.calibration) is None:
        return found.columns(model), [str(model.uncalibrated)]
    rate = base_rate or calibration.base_rate
    false = "the verified false triples" if calibration.verified else "corrupted facts"
    meaning = (
        f"probability: the chance that a triple is true, among triples of which {100 * rate:.3g}% "
        f"are true and the rest are like {'what a search finds' if searched else false}."
    )
    stated = probability_columns(OF_TRUTH, probability=at_base_rate(found.merits, rate))
    return found.columns(model) | stated, [meaning]
