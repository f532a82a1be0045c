"""Stand-alone triples, whose scores and probabilities can be compared across queries."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kgjax.answers.rows import OF_TRUTH, labelled, probability_columns
from kgjax.calibration.triple_calibration import probabilities
from kgjax.data.dataset import SPLITS
from kgjax.evaluation.triple_scores import gather_evidence, triple_scores
from kgjax.graph.answers import contains

if TYPE_CHECKING:
    from kgjax.answers.model import Model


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

    def columns(self, model: Model) -> dict[str, Any]:
        """Labels, names and the score."""
        return {**labelled(model.data, self.triples), "score": self.scores}


def judge(model: Model, triples: np.ndarray, *, searched: bool) -> Facts:
    """Scores (n, 3) triples beside the training facts, so that held-out ones can measure the model.

    Args:
      model: the judge.
      triples: given by the user or, if `searched`, picked by the model itself.
      searched: which of the two calibrations applies.
    """
    calibration = model.search_calibration if searched else model.calibration
    if not len(triples):
        return Facts(triples, np.zeros(0), np.zeros(0))
    if calibration is None:
        scores = triple_scores(model.scorer, triples, len(model.relations))
        return Facts(triples, scores, scores)
    evidence = gather_evidence(model.scorer, triples, model.graph.roles, calibration.queries)
    fitted = calibration.searches if searched else calibration.triples
    log_odds = fitted.log_odds(evidence, triples[:, 1])
    # Nothing speaks for or against a triple that has an untrained part.
    return Facts(triples, evidence[:, 0], np.where(model.is_untrained(triples), 0, log_odds))


def at_base_rate(
    model: Model, found: Facts, base_rate: float | None, *, searched: bool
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
    chances = probability_columns(OF_TRUTH, probability=probabilities(found.merits, rate))
    return found.columns(model) | chances, [meaning]


def splits_of(model: Model, triples: np.ndarray) -> np.ndarray:
    """The split that holds each triple, or `false` if a row marked it so. Otherwise it is empty."""
    held = [
        contains(x, triples) for x in (*map(model.data.split, SPLITS), model.data.false_triples)
    ]
    return np.select(held, [*SPLITS, "false"], "")
