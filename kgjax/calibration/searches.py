"""The probability that a triple which a search finds is a true fact that the graph lacks.

A search that hides only the training facts finds validation facts too. Those are a known share of
the true facts outside training, once the share that the graph lacks is given. So how often a kind
of find is a validation fact tells how often it is true: learning from positive and unlabelled
examples (Elkan and Noto, 2008).
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from kgjax.calibration.lbfgs import minimise
from kgjax.calibration.triple_evidence import COLUMNS
from kgjax.calibration.triples import TripleCalibration, logit, sigmoid, standardised
from kgjax.data.split import splitmix64
from kgjax.graph.graph import Graph

ASSUMED_MISSING = 0.1
# Standard deviations of the priors: on a slope, an intercept, a feature and a relation.
_SLOPE, _INTERCEPT, _FEATURE, _RELATION = 1.0, 10.0, 0.5, 0.5
# The prior's weights give the mean log probability that a query lacks an answer, and that it is
# this one.
_PRIOR_WEIGHTS = np.array([x.endswith(("log_room", "log_probability")) for x in COLUMNS]) / 2
_FOLDS = 8
# The best finds, which are those that people read, get a slope of their own.
_BEST = 1500
# A bound on the share missing allows for this many standard errors, and rests on at least this
# many validation facts if there are so many.
_STANDARD_ERRORS, _FEWEST_CHECKED = 2.0, 30


class Shares(NamedTuple):
    """Shares of the graph's facts: those that a search is checked against, and all held out."""

    checked: float
    held_out: float

    def outside_training(self, missing: float) -> tuple[float, float]:
        """Of the true facts that are not in training: the checked share and the missing share."""
        lacking = missing / (1 - missing)
        return self.checked / (self.held_out + lacking), lacking / (self.held_out + lacking)


class Finds(NamedTuple):
    """The triples that a search found, or a sample of them."""

    merits: np.ndarray  # the log odds of truth among such finds, were half of them true
    is_checked: np.ndarray  # whether each is a validation fact
    weights: np.ndarray  # how many finds each stands for


def calibrate_search(
    graph: Graph,
    triples: np.ndarray,
    evidence: np.ndarray,
    is_checked: np.ndarray,
    weights: np.ndarray,
    shares: Shares,
) -> tuple[Finds, TripleCalibration]:
    """The merits of some finds, from their evidence; and what gives the merit of any other.

    Each find's merit comes from a fit that saw neither it nor its mirror images. Validation facts
    would otherwise do better than the missing facts that they stand for.
    """
    from scipy import sparse  # Slow to import.

    num_relations, (standard, centre, scale) = len(graph.relations), standardised(evidence)
    start = np.append(_PRIOR_WEIGHTS * np.where(np.isinf(scale), 0, scale), 0)
    by_relation = sparse.eye_array(num_relations, format="csr")[triples[:, 1]]
    shared = sparse.csr_array(np.column_stack([standard @ start, standard]))
    inputs, sizes = sparse.hstack([shared, by_relation], "csr"), [1, len(centre), 1, num_relations]
    means = np.repeat([1.0, 0, 0, 0], sizes)
    deviations = np.repeat([_SLOPE, _FEATURE, _INTERCEPT, _RELATION], sizes)
    checked = shares.outside_training(ASSUMED_MISSING)[0]

    folds = splitmix64(triples[:, ::2].sum(1).astype(np.uint64)) % _FOLDS
    log_odds, fits = np.zeros(len(triples)), []
    for held in (folds == fold for fold in range(_FOLDS)):
        rest = inputs[~held], is_checked[~held], weights[~held]
        fits.append(_positive_unlabelled(*rest, checked, means, deviations))
        log_odds[held] = inputs[held] @ fits[-1]
    prior = logit(np.clip(sigmoid(log_odds).mean(), 1e-9, 1 - 1e-9))
    slope, own, intercepts = np.split(np.mean(fits, 0), [1, 1 + len(start)])
    table = np.tile(slope * start + own, (num_relations, 1))
    table[:, -1] += intercepts - prior
    return Finds(log_odds - prior, is_checked, weights), TripleCalibration(centre, scale, table)


class SearchCurve:
    """A rising curve from merit to the probability of truth, for each share that may be missing."""

    def __init__(self, finds: Finds, shares: Shares) -> None:
        self._finds, self._shares = finds, shares
        order = np.argsort(-finds.merits)
        self._knot = np.interp(_BEST, finds.weights[order].cumsum(), finds.merits[order])
        self._fitted = functools.cache(self._coefficients)

    def probabilities(self, merits: np.ndarray, missing: float) -> np.ndarray:
        """The probability that a find with each of `merits`, which is in no split, is true."""
        lacking = self._shares.outside_training(missing)[1]
        return sigmoid(self._inputs(merits) @ self._fitted(missing) + np.log(lacking))

    @functools.cached_property
    def most_missing(self) -> float:
        """The largest share of the true facts that the graph can lack.

        The more it lacks, the fewer of the best finds can be validation facts, however true. So
        this takes the highest rate of those that some leading part of the finds surely has.
        """
        order = np.argsort(-self._finds.merits)
        _, is_checked, weights = (column[order] for column in self._finds)

        def leading(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The log of each leading part's total, with one find more, and its variance."""
            one = weights[chosen].min() if chosen.any() else 1
            total = np.cumsum(weights * chosen) + one
            return np.log(total), (np.cumsum(weights**2 * chosen) + one**2) / total**2

        (checked, variance), (others, more) = leading(is_checked), leading(~is_checked)
        rates = sigmoid(checked - others - _STANDARD_ERRORS * np.sqrt(variance + more))
        is_enough = np.cumsum(is_checked) >= min(_FEWEST_CHECKED, is_checked.sum())
        lacking = max(self._shares.checked / rates[is_enough].max() - self._shares.held_out, 0)
        return float(np.clip(np.ceil(100 * lacking / (1 + lacking)), 1, 99) / 100)

    def _inputs(self, merits: np.ndarray) -> np.ndarray:
        above = merits - self._knot
        return np.stack([np.maximum(above, 0), np.minimum(above, 0), np.ones(len(merits))], 1)

    def _coefficients(self, missing: float) -> np.ndarray:
        merits, is_checked, weights = self._finds
        return _positive_unlabelled(
            self._inputs(merits),
            is_checked,
            weights,
            self._shares.outside_training(missing)[0],
            means=np.array([1.0, 1.0, 0.0]),
            deviations=np.array([_SLOPE, _SLOPE, _INTERCEPT]),
            lowest=np.array([0, 0, -np.inf]),
        )


def _positive_unlabelled(
    inputs: Any,
    is_checked: np.ndarray,
    weights: np.ndarray,
    checked: float,
    means: np.ndarray,
    deviations: np.ndarray,
    lowest: Any = -np.inf,
) -> np.ndarray:
    """Logistic regression on truth, where only a `checked` share of the true rows is marked.

    The coefficients have normal priors, and are no lower than `lowest`.
    """
    # A sample is worth no more than the validation facts in it.
    weights, transposed = weights / weights[is_checked].max(initial=1), inputs.T

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        true = sigmoid(inputs @ coefficients)
        marked = np.clip(checked * true, 1e-300, 1 - 1e-9)
        pull = (coefficients - means) / deviations
        value = pull @ pull / 2 - weights @ np.log(np.where(is_checked, marked, 1 - marked))
        errors = weights * (marked - is_checked) * (1 - true) / (1 - marked)
        return value, transposed @ errors + pull / deviations

    return minimise(loss, means, lowest)
