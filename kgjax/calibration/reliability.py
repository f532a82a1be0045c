"""How far probabilities can be trusted, measured on held-out triples."""

from typing import Any

import numpy as np

from kgjax.calibration.calibrator import Calibration
from kgjax.calibration.triple_evidence import gather_evidence
from kgjax.calibration.triples import at_base_rate
from kgjax.data.dataset import Dataset
from kgjax.evaluation.candidates import Candidates, sweep
from kgjax.evaluation.division import fixed_sample
from kgjax.evaluation.metrics import known_answers, unfitted
from kgjax.model.scorer import Scorer

BINS = 10


def reliability(probabilities: np.ndarray, outcomes: np.ndarray) -> dict[str, Any]:
    """The expected calibration error over `BINS` bins of equal mass, and the bins themselves."""
    # Equal probabilities are shuffled, lest the order of the outcomes decide their bins.
    shuffled = np.random.RandomState(0).permutation(len(probabilities))
    order = shuffled[np.argsort(probabilities[shuffled], kind="stable")]
    bins = [
        {
            "probability": float(probabilities[chosen].mean()),
            "frequency": float(outcomes[chosen].mean()),
            "count": len(chosen),
        }
        for chosen in np.array_split(order, min(BINS, len(order)))
    ]
    error = sum(x["count"] * abs(x["probability"] - x["frequency"]) for x in bins) / len(order)
    return {"ece": error, "bins": bins}


def classification_metrics(probabilities: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """Accuracy and F1 at a probability of one half, the Brier score, and `reliability`."""
    accepted = probabilities >= 0.5
    return {
        "accuracy": float(np.mean(accepted == truth)),
        "f1": float(2 * (accepted & truth).sum() / (accepted.sum() + truth.sum())),
        "brier": float(np.mean((probabilities - truth) ** 2)),
        "true_triples": int(truth.sum()),
        "false_triples": int((~truth).sum()),
        **reliability(probabilities, truth),
    }


def classify_split(
    scorer: Scorer, calibration: Calibration, data: Dataset, split: str
) -> dict[str, Any] | None:
    """`classification_metrics` of a split's true triples and its verified false ones, if any."""
    true = unfitted(scorer, data, split)
    false: Any = getattr(data, f"{split}_negatives", ())
    if not len(true) or not len(false):
        return None
    # Where only some of the true triples may be used, the same share of the false ones is.
    false = false[fixed_sample(len(false), -(-len(false) * len(true) // len(data.split(split))))]
    triples = np.concatenate([true, false])
    evidence = gather_evidence(scorer, triples, calibration.queries)
    log_odds = calibration.triples.log_odds(evidence, triples[:, 1])
    probabilities = at_base_rate(log_odds, calibration.base_rate)
    return classification_metrics(probabilities, np.arange(len(triples)) < len(true))


def check_queries(
    scorer: Scorer,
    calibration: Calibration,
    data: Dataset,
    split: str = "test",
    coverage: float = 0.9,
    most_triples: int | None = None,
) -> dict[str, Any]:
    """Asks the queries of a split, hiding all known facts but the answer.

    Returns:
      The `reliability` of the best candidate's probability; the share of answers that are
      `covered` by their conformal set; the sets' `median_size` and `mean_size`; and `queries`.
    """
    triples = np.random.RandomState(0).permutation(unfitted(scorer, data, split))[:most_triples]
    queries, answers = scorer.graph.queries(triples)
    known, calibrated = known_answers(data, split, triples), known_answers(data, "valid", triples)

    def check(among: Candidates) -> tuple[np.ndarray, ...]:
        rows, best = among.rows, among.open_scores.argmax(1)
        logs = calibration.queries.log_probabilities(among, rows, among.scores[rows, best])
        floors = calibration.queries.set_floors(among, calibrated, coverage)
        covered = among.scores[rows, among.answers] >= floors
        sizes = (among.open_scores >= floors[:, None]).sum(1)
        return among.indices, np.exp(logs), best == among.answers, covered, sizes

    _, probabilities, right, covered, sizes = sweep(scorer, queries, known, check, answers)
    return {
        **reliability(probabilities, right),
        "covered": float(covered.mean()),
        "median_size": float(np.median(sizes)),
        "mean_size": float(sizes.mean()),
        "queries": len(answers),
    }
