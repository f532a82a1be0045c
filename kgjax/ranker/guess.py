"""A first guess at every entity, from its prior and its nearness, and the features behind it."""

import numpy as np

from kgjax.paths.adjacency import Adjacency, group_range
from kgjax.paths.kernels import int64, kernel
from kgjax.ranker.nearness import Nearness, classes, reached, spread_from
from kgjax.ranker.priors import Prior
from kgjax.ranker.shortlist import Shortlist, insert, keep_best

_LEAST_MASS, _LEAST_SHARE = 1e-5, -14.0


@kernel
def guess(
    index: Adjacency, prior: Prior, near: Nearness, source: int, relation: int, out: np.ndarray
) -> None:
    """Fills `out` with each entity's log odds of being an answer."""
    spread_from(index, near, source, relation, int64(-1))
    logs, odds = prior.logs, prior.odds[-1]
    far = odds[0, 0, 0]
    for entity in range(len(out)):
        out[entity] = logs[entity] + far
    for entity in reached(near):
        out[entity] += odds[classes(index, near, int64(entity))] - far


@kernel
def keep_best_guesses(
    prior: Prior,
    near: Nearness,
    guesses: np.ndarray,
    hidden: np.ndarray,
    ids: np.ndarray,
    values: np.ndarray,
) -> None:
    """As `keep_best`. The entities that are not reached keep the prior's order, so few are read."""
    keep_best(guesses, reached(near), hidden, ids, values)
    for entity in prior.order:
        if near.arrivals[entity].distance == 0 and not hidden[entity]:
            if guesses[entity] <= values[-1]:
                break
            insert(ids, values, entity, guesses[entity])


@kernel
def describe_guess(
    index: Adjacency,
    prior: Prior,
    near: Nearness,
    guesses: np.ndarray,
    best: np.ndarray,
    shortlist: Shortlist,
    out: np.ndarray,
) -> None:
    """Fills the records `out` up to their `prior`, given the `best` of the open `guesses`."""
    _, relation, candidates = shortlist
    total = typical = 0.0
    for value in best:
        total += np.exp(value - best[0])
    for share in prior.typical:
        typical += share
    for i, candidate in enumerate(candidates):
        row, there, above = out[i], near.arrivals[candidate], 0
        for value in best:
            above += value > guesses[candidate]
        row.guess.share = max(guesses[candidate] - best[0] - np.log(total), _LEAST_SHARE)
        row.guess.rank = np.log1p(above)

        distance, mass, part = classes(index, near, int64(candidate))
        row.near.distance = 1 / there.distance if distance else 0
        row.near.first = np.log1p(there.first / _LEAST_MASS) if distance else 0
        row.near.second = np.log1p(there.second / _LEAST_MASS)
        row.near.first_along = np.log1p(there.first_along / _LEAST_MASS)
        row.near.second_along = np.log1p(there.second_along / _LEAST_MASS)
        odds = prior.odds[:, distance, mass, part]
        row.odds.distance, row.odds.mass = odds[0], odds[1]
        row.odds.along, row.odds.joint = odds[2], odds[3]

        start, end = group_range(index, int64(candidate), int64(index.inverses[relation]))
        rates, own = prior.rates[:, min(end - start, 2)], row.prior
        own.share = max(prior.logs[candidate], _LEAST_SHARE)
        first, last = index.first_groups[candidate], index.first_text_groups[candidate]
        own.best = own.worst = rates[
            index.inverses[index.steps[first]] if last > first else relation
        ]
        own.mean = 0 if last > first else own.best
        for step in index.steps[first:last]:
            role = index.inverses[step]
            own.best, own.worst = max(own.best, rates[role]), min(own.worst, rates[role])
            own.mean += rates[role] / (last - first)
            own.typical += prior.typical[role] / (last - first)
            own.covered += prior.typical[role] / (typical + 0.1)
            own.related += prior.related[role] / (last - first)
