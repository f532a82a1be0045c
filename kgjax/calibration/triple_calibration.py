"""The chance that a stand-alone triple is true: a logistic regression on its evidence."""

from typing import NamedTuple

import numpy as np

from kgjax.calibration.fitting import minimise
from kgjax.evaluation.candidates import Block, in_query_order, sweep
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.queries import as_queries, from_queries
from kgjax.graph.roles import Roles
from kgjax.model.scorer import Scorer

# Standard deviations of the priors on the shared weights, and on each relation's departure.
_SHARED_PRIOR = 1.0
_RELATION_PRIOR = 0.4
_MOST_DEVIATIONS = 6.0
GUESSED_PLACES = 3


class TripleCalibration(NamedTuple):
    """(features,) `centre` and `scale` of the evidence, and (relations, features + 1) `weights`."""

    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray

    def log_odds(self, evidence: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """The log odds of truth among triples of which half are true."""
        inputs = _inputs(evidence, self.centre, self.scale)
        return np.asarray((inputs * self.weights[relations]).sum(1))


def probabilities(log_odds: np.ndarray, base_rate: float) -> np.ndarray:
    """Bayes' rule: the chance of truth among triples of which `base_rate` are true."""
    return sigmoid(log_odds + logit(base_rate))


def logit(chance: float) -> float:
    """The inverse of `sigmoid`."""
    return float(np.log(chance / (1 - chance)))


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


def fit(
    evidence: np.ndarray, relations: np.ndarray, truth: np.ndarray, num_relations: int
) -> TripleCalibration:
    """Fits weights that all relations share, from which each departs as far as its triples show."""
    inputs, centre, scale = standardised(evidence)
    present, groups = np.unique(relations, return_inverse=True)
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
    weights = np.tile(fitted[0], (num_relations, 1))
    weights[present] += fitted[1:]
    return TripleCalibration(centre, scale, weights)


def corrupt(triples: np.ndarray, roles: Roles, copies: int, seed: int = 0) -> np.ndarray:
    """Copies of `triples` with one end replaced, some of which may be facts.

    Half the new ends are drawn from all entities, and half from those seen in that role.
    """
    num_entities, num_relations = roles.num_entities, roles.num_relations
    random = np.random.RandomState(seed)
    repeated = np.repeat(triples, copies, 0)
    count = len(repeated)
    at_head = random.randint(2, size=count)
    directed = as_queries(repeated, num_relations)[np.arange(count) + count * at_head, 1]
    repeated[np.arange(count), 2 - 2 * at_head] = np.where(
        random.randint(2, size=count),
        roles.sample(directed, random),
        random.randint(num_entities, size=count),
    )
    return repeated


def search_queries(roles: Roles, count: int) -> np.ndarray:
    """(count, 2) queries like a search's: two thirds have an answer, and the rest are any."""
    random, answered = np.random.RandomState(0), roles.queries()
    unseen = random.randint([roles.num_entities, 2 * roles.num_relations], size=(count // 3, 2))
    return np.concatenate(
        [answered[random.randint(len(answered), size=count - count // 3)], unseen]
    )


def guess(scorer: Scorer, queries: np.ndarray, known: KnownAnswers, roles: Roles) -> np.ndarray:
    """A triple for each of (n, 2) queries, from the model's best few answers that are not known."""

    def pick(block: Block) -> tuple[np.ndarray, ...]:
        wanted = block.score_at(block.rows, block.indices % GUESSED_PLACES)
        return block.indices, (block.open_scores == wanted[:, None]).argmax(1)

    _, answers = in_query_order(sweep(scorer, queries, known, roles.num_entities, pick))
    return from_queries(np.column_stack([queries, answers]), roles.num_relations)
