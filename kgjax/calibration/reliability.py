"""How far probabilities can be trusted, measured on held-out triples."""

from typing import Any

import numpy as np

from kgjax.calibration.calibrator import Calibration
from kgjax.calibration.triple_calibration import probabilities
from kgjax.data.dataset import Dataset
from kgjax.evaluation.candidates import Block, in_query_order, sweep
from kgjax.evaluation.division import fixed_sample
from kgjax.evaluation.metrics import known_answers
from kgjax.evaluation.triple_scores import gather_evidence
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.queries import as_queries
from kgjax.graph.roles import Roles
from kgjax.model.scorer import Scorer

BINS = 10


def reliability(chances: np.ndarray, outcomes: np.ndarray) -> dict[str, Any]:
    """The expected calibration error over `BINS` bins of equal mass, and the bins themselves."""
    # Equal chances are shuffled, lest the order of the outcomes decide their bins.
    shuffled = np.random.RandomState(0).permutation(len(chances))
    order = shuffled[np.argsort(chances[shuffled], kind="stable")]
    bins = [
        {
            "probability": float(chances[chosen].mean()),
            "frequency": float(outcomes[chosen].mean()),
            "count": len(chosen),
        }
        for chosen in np.array_split(order, min(BINS, len(order)))
    ]
    error = sum(x["count"] * abs(x["probability"] - x["frequency"]) for x in bins) / len(order)
    return {"ece": error, "bins": bins}


def classification_metrics(chances: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """Accuracy and F1 at a probability of one half, the Brier score, and `reliability`."""
    accepted = chances >= 0.5
    return {
        "accuracy": float(np.mean(accepted == truth)),
        "f1": float(2 * (accepted & truth).sum() / (accepted.sum() + truth.sum())),
        "brier": float(np.mean((chances - truth) ** 2)),
        "true_triples": int(truth.sum()),
        "false_triples": int((~truth).sum()),
        **reliability(chances, truth),
    }


def classify_split(
    scorer: Scorer,
    calibration: Calibration,
    train: Roles,
    data: Dataset,
    split: str,
    true: np.ndarray,
) -> dict[str, Any] | None:
    """`classification_metrics` of a split's `true` triples and its verified false ones, if any."""
    false: Any = getattr(data, f"{split}_negatives", ())
    if not len(true) or not len(false):
        return None
    # Where only some of the true triples may be used, the same share of the false ones is.
    false = false[fixed_sample(len(false), -(-len(false) * len(true) // len(data.split(split))))]
    triples = np.concatenate([true, false])
    evidence = gather_evidence(scorer, triples, train, calibration.queries)
    log_odds = calibration.triples.log_odds(evidence, triples[:, 1])
    chances = probabilities(log_odds, calibration.base_rate)
    return classification_metrics(chances, np.arange(len(triples)) < len(true))


def check_queries(
    scorer: Scorer,
    calibration: Calibration,
    data: Dataset,
    split: str = "test",
    coverage: float = 0.9,
    most_triples: int | None = None,
    triples: np.ndarray | None = None,
) -> dict[str, Any]:
    """Asks the queries of a split, or of its `triples`, hiding all known facts but the answer.

    Returns:
      The `reliability` of the best candidate's probability; the share of answers that are
      `covered` by their conformal set; the sets' `median_size` and `mean_size`; and `queries`.
    """
    triples = data.split(split) if triples is None else triples
    triples = np.random.RandomState(0).permutation(triples)[:most_triples]
    queries = as_queries(triples, len(data.relations))
    seen = KnownAnswers(np.concatenate([data.train, data.valid]), len(data.relations), triples)

    def check(block: Block) -> tuple[np.ndarray, ...]:
        rows, answers = block.rows, queries[block.indices, 2]
        best = block.open_scores.argmax(1)
        chance = calibration.queries.chances(block.profile).log(rows, block.scores[rows, best])
        floors = calibration.queries.set_floors(block, block.hiding(seen, queries), coverage)
        covered = block.scores[rows, answers] >= floors
        sizes = (block.open_scores >= floors[:, None]).sum(1)
        return block.indices, np.exp(chance), best == answers, covered, sizes

    parts = sweep(scorer, queries, known_answers(data, split), len(data.entities), check)
    _, chances, right, covered, sizes = in_query_order(parts)
    return {
        **reliability(chances, right),
        "covered": float(covered.mean()),
        "median_size": float(np.median(sizes)),
        "mean_size": float(sizes.mean()),
        "queries": len(queries),
    }
