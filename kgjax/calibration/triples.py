"""The probability that a stand-alone triple is true: a logistic regression on its evidence."""

from typing import NamedTuple

import numpy as np

from kgjax.calibration.lbfgs import minimise
from kgjax.graph.graph import Graph

# Standard deviations of the priors on the shared weights, and on each relation's departure.
_SHARED_PRIOR = 1.0
_RELATION_PRIOR = 0.4
_MOST_DEVIATIONS = 6.0


class TripleCalibration(NamedTuple):
    """A regression: each column's `centre` and `scale`, and (relations, columns + 1) `weights`."""

    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray

    def log_odds(self, evidence: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """The log odds of truth among triples of which half are true."""
        inputs = _inputs(evidence, self.centre, self.scale)
        return np.asarray((inputs * self.weights[relations]).sum(1))

    def for_relations(self, count: int) -> TripleCalibration:
        """For a graph with further relations, which get the mean of the others' weights."""
        more = (0, count - len(self.weights)), (0, 0)
        return self._replace(weights=np.pad(self.weights, more, "mean"))


def at_base_rate(log_odds: np.ndarray, base_rate: float) -> np.ndarray:
    """Bayes' rule: the probability of truth among triples of which `base_rate` are true."""
    return sigmoid(log_odds + logit(base_rate))


def logit(probability: float) -> float:
    """The inverse of `sigmoid`."""
    return float(np.log(probability / (1 - probability)))


def sigmoid(x: np.ndarray) -> np.ndarray:
    """1 / (1 + exp(-x)), without overflow."""
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def _inputs(evidence: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    standard = np.clip((evidence - centre) / scale, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    return np.column_stack([standard, np.ones(len(evidence))])


def standardised(evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inputs of a regression, whose last column is 1; and their `centre` and `scale`."""
    centre, scale = evidence.mean(0), evidence.std(0)
    scale = np.where(scale > 1e-9, scale, np.inf)
    return _inputs(evidence, centre, scale), centre, scale


def calibrate_triples(
    graph: Graph, triples: np.ndarray, evidence: np.ndarray, truth: np.ndarray
) -> TripleCalibration:
    """Fits weights that all relations share, from which each departs as far as its triples show."""
    inputs, centre, scale = standardised(evidence)
    present, groups = np.unique(triples[:, 1], return_inverse=True)
    offset = np.log(truth.sum() / (~truth).sum())
    priors = np.r_[_SHARED_PRIOR, np.full(len(present), _RELATION_PRIOR)][:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(len(priors), -1) * priors
        logits = np.einsum("nf,nf->n", inputs, (weights[0] + weights[1:])[groups]) + offset
        errors = inputs.T * (sigmoid(logits) - truth)
        by_relation = np.stack([np.bincount(groups, column) for column in errors], 1)
        gradient = np.vstack([by_relation.sum(0), by_relation]) * priors
        value = np.logaddexp(0, np.where(truth, -logits, logits)).sum() + flat @ flat / 2
        return value, gradient.ravel() + flat

    fitted = minimise(loss, np.zeros(len(priors) * inputs.shape[1]))
    fitted = fitted.reshape(len(priors), -1) * priors
    weights = np.tile(fitted[0], (len(graph.relations), 1))
    weights[present] += fitted[1:]
    return TripleCalibration(centre, scale, weights)


def corrupt(triples: np.ndarray, graph: Graph, copies: int, seed: int = 0) -> np.ndarray:
    """Copies of `triples` with one end replaced, some of which may be facts.

    Half the new ends are drawn from all entities, and half from those seen in that role.
    """
    random = np.random.RandomState(seed)
    repeated = np.repeat(triples, copies, 0)
    count, relations = len(repeated), repeated[:, 1]
    at_head = random.randint(2, size=count)
    repeated[np.arange(count), 2 - 2 * at_head] = np.where(
        random.randint(2, size=count),
        graph.roles.sample(np.where(at_head, graph.inverse(relations), relations), random),
        random.randint(len(graph.entities), size=count),
    )
    return repeated
