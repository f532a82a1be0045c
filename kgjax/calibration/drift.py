"""Whether a changed model does better or worse than before, on the same validation triples."""

from typing import NamedTuple

import numpy as np

from kgjax.calibration.calibrator import Calibration
from kgjax.data.dataset import Dataset
from kgjax.evaluation.candidates import Candidates, sweep
from kgjax.evaluation.metrics import known_answers
from kgjax.model.scorer import Scorer

CONFIDENCE = 0.99
# A smaller change is no drift, however sure it is.
LEAST_DRIFT = 0.005


class Drift(NamedTuple):
    """A measure's mean over some validation `triples`, and the interval of its change."""

    measure: str
    before: float
    after: float
    change_low: float
    change_high: float
    triples: int
    drifted: bool


def measures(
    scorer: Scorer, calibration: Calibration | None, data: Dataset, triples: np.ndarray
) -> dict[str, np.ndarray]:
    """Each triple's mean over its two queries, which are not independent.

    Returns:
      mrr: the reciprocal of the answer's filtered rank.
      overconfidence: the best candidate's probability, less 1 if it is the answer.
    """
    queries, answers = scorer.graph.queries(triples)

    def measure(among: Candidates) -> tuple[np.ndarray, ...]:
        scores, own = among.open_scores, among.scores[among.rows, among.answers][:, None]
        ranks = ((scores > own).sum(1) + (scores >= own).sum(1) + 1) / 2
        if calibration is None:
            return among.indices, 1 / ranks
        logs = calibration.queries.log_probabilities(among, among.rows, scores.max(1))
        return among.indices, 1 / ranks, np.exp(logs) - (scores.argmax(1) == among.answers)

    _, *columns = sweep(scorer, queries, known_answers(data, "valid", triples), measure, answers)
    means = (x.reshape(2, -1).mean(0) for x in columns)
    return dict(zip(("mrr", "overconfidence"), means, strict=False))


def compared(measure: str, before: np.ndarray, after: np.ndarray) -> Drift:
    """Student's paired interval, from two or more triples' values."""
    from scipy.special import stdtrit  # Slow to import.

    changes, count = after - before, len(before)
    margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * changes.std(ddof=1) / count**0.5)
    was, now = float(before.mean()), float(after.mean())
    drifted = abs(now - was) > max(margin, LEAST_DRIFT)
    return Drift(measure, was, now, now - was - margin, now - was + margin, count, drifted)
