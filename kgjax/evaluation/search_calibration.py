"""The chance that a triple which a search finds is a true fact that the graph lacks.

A search that hides only the training facts finds validation facts too. Those are a known share of
the true facts outside training, once the share that the graph lacks is given. So how often a kind
of find is a validation fact tells how often it is true: learning from positive and unlabelled
examples (Elkan and Noto, 2008).
"""

from typing import Any, NamedTuple

import numpy as np

from kgjax.data.split import mix
from kgjax.evaluation.fitting import minimise
from kgjax.evaluation.triple_calibration import logit, sigmoid, standardise
from kgjax.evaluation.triple_scores import promise

ASSUMED_MISSING = 0.1
# Standard deviations of the priors: on a slope, an intercept, a feature and a relation.
_SLOPE, _INTERCEPT, _FEATURE, _RELATION = 1.0, 10.0, 0.5, 0.5
# The best finds, which are those that people read, get a slope of their own.
_BEST = 1500
_FOLDS = 10
_CS=1.0
# A share is ruled out once it costs this much log likelihood: a one-sided test at 5%.
_RULED_OUT = 1.35
_TRIED_SHARES = np.arange(1, 100) / 100


class Shares(NamedTuple):
    """Of the graph's facts: those that a search is checked against, and all that are held out."""

    checked: float
    held_out: float

    def outside_training(self, missing: float) -> tuple[float, float]:
        """Of the true facts that are not in training: the checked share and the missing share."""
        lacking = missing / (1 - missing)
        return self.checked / (self.held_out + lacking), lacking / (self.held_out + lacking)


class Finds(NamedTuple):
    """What a search found, or a sample of it.

    Attributes:
      merits: (n,) higher for likelier triples, on the scale of log odds.
      is_checked: (n,) whether each is a validation fact.
      weights: (n,) how many finds each stands for.
    """

    merits: np.ndarray
    is_checked: np.ndarray
    weights: np.ndarray

    def chances(self, merits: np.ndarray, shares: Shares, missing: float) -> np.ndarray:
        """The chance that a find with each of `merits`, which is in no split, is true."""
        checked, lacking = shares.outside_training(missing)
        return sigmoid(self._inputs(merits) @ self._curve(checked)[0] + np.log(lacking))

    def most_missing(self, shares: Shares) -> float:
        """The largest share of the true facts that the graph can lack.

        The more it lacks, the fewer of the best finds can be validation facts, however true.
        """
        costs = np.array([self._curve(shares.outside_training(x)[0])[1] for x in _TRIED_SHARES])
        return float(_TRIED_SHARES[costs <= costs.min() + _RULED_OUT].max())

    def _inputs(self, merits: np.ndarray) -> np.ndarray:
        order = np.argsort(-self.merits)
        knot = np.interp(_BEST, self.weights[order].cumsum(), self.merits[order])
        above = merits - knot
        return np.stack([np.maximum(above, 0), np.minimum(above, 0), np.ones(len(merits))], 1)

    def _curve(self, checked: float) -> tuple[np.ndarray, float]:
        """The rising curve from merit to the log odds of truth that fits best, and its cost."""
        return _fit(
            self._inputs(self.merits),
            self.is_checked,
            checked,
            means=np.array([1.0, 1.0, 0.0]),
            deviations=np.array([_CS, _CS, _INTERCEPT]),
            lowest=np.array([0, 0, -np.inf]),
            # A sample is worth no more than the validation facts in it.
            weights=self.weights / max(self.weights[self.is_checked], default=1),
        )


def folds(triples: np.ndarray, count: int) -> list[np.ndarray]:
    """Masks that divide triples at random, but keep any mirror images together.

    A find's merit comes from a fit to the other folds. Validation facts would otherwise do better
    than the missing facts that they stand for.
    """
    places = mix(triples[:, ::2].sum(1).astype(np.uint64)) % count
    return [places == place for place in np.unique(places)]


def weigh(
    evidence: np.ndarray, triples: np.ndarray, is_checked: np.ndarray, shares: Shares
) -> Finds:
    """Learns from all that one search found which of its finds are true.

    The merits are the log odds of truth among such finds, were half of them true.
    """
    from scipy import sparse  # Slow to import.

    count, start = len(evidence), promise(evidence)
    groups = np.unique(triples[:, 1], return_inverse=True)[1]
    by_relation = sparse.csr_array((np.ones(count), (np.arange(count), groups)))
    shared = np.column_stack([start - start.mean(), np.ones(count), standardise(evidence)])
    inputs = sparse.hstack([sparse.csr_array(shared), by_relation], "csr")
    sizes = [1, 1, evidence.shape[1], by_relation.shape[1]]
    checked = shares.outside_training(ASSUMED_MISSING)[0]
    means = np.repeat([1.0, 0, 0, 0], sizes)
    deviations = np.repeat([_SLOPE, _INTERCEPT, _FEATURE, _RELATION], sizes)
    log_odds = np.zeros(count)
    for is_held in folds(triples, _FOLDS):
        fitted, _ = _fit(inputs[~is_held], is_checked[~is_held], checked, means, deviations)
        log_odds[is_held] = inputs[is_held] @ fitted
    return Finds(log_odds - logit(sigmoid(log_odds).mean()), is_checked, np.ones(count))


def _fit(
    inputs: Any,
    is_checked: np.ndarray,
    checked: float,
    means: np.ndarray,
    deviations: np.ndarray,
    lowest: Any = -np.inf,
    weights: Any = 1.0,
) -> tuple[np.ndarray, float]:
    """Logistic regression on truth, where only a `checked` share of the true rows is marked.

    Returns:
      The likeliest coefficients under normal priors, and their negative log posterior.
    """

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        true = sigmoid(inputs @ coefficients)
        marked = np.maximum(checked * true, 1e-300)
        pull = (coefficients - means) / deviations
        value = pull @ pull / 2 - (weights * np.log(np.where(is_checked, marked, 1 - marked))).sum()
        errors = weights * (marked - is_checked) * (1 - true) / (1 - marked)
        return value, errors @ inputs + pull / deviations

    fitted = minimise(loss, means, lowest)
    return fitted, loss(fitted)[0]
