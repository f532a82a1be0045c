"""The chance that a candidate is a query's missing answer, and conformal answer sets.

The chances are a softmax over the query's open candidates. A logit falls with the drop in score
below the best candidate, at a fitted rate within each band of ranks, so the order of the
candidates is kept, ties stay ties, and the scores may have any scale.
"""

import math
from typing import NamedTuple

import numpy as np

from kgjax.calibration.fitting import minimise
from kgjax.evaluation.candidates import Block, Profile, bin_edges, in_query_order, sweep
from kgjax.graph.answers import KnownAnswers
from kgjax.model.scorer import Scorer

# Bands start at ranks 1, 2, 10, 100 and 1,000.
_BAND_BINS = np.searchsorted(bin_edges(1000), [0, 1, 9, 99, 999], side="right") - 1
# The prior's standard deviation for the nats that a logit loses across one band.
_PRIOR_NATS = 5.0


def _band_tops(profile: Profile) -> np.ndarray:
    return profile.scores.take(_BAND_BINS, 1, mode="clip")


def _drops(tops: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(n, m, 2 x bands): how far (n, m) scores lie down each band, and the roots of those."""
    depths = -np.diff(tops, append=np.float32(-np.inf))
    drops = np.clip(tops[:, None] - scores[..., None], 0, depths[:, None])
    return np.concatenate([drops, np.sqrt(drops)], -1)


class Chances:
    """The probabilities of any candidates of some queries."""

    def __init__(self, rates: np.ndarray, profile: Profile) -> None:
        self._rates, self._tops = rates, _band_tops(profile)
        logits = _drops(self._tops, profile.scores) @ -rates
        self._log_totals = np.log((profile.counts * np.exp(logits)).sum(1))

    def log(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The log probability of a candidate with each score, in each row's query."""
        drops = _drops(self._tops[rows], scores[:, None])[:, 0]
        return np.asarray(-(drops * self._rates).sum(1) - self._log_totals[rows])


class QueryCalibration(NamedTuple):
    """The fitted `rates`, and the ascending log probabilities that held-out answers were given."""

    rates: np.ndarray
    held_out: np.ndarray

    def chances(self, profile: Profile) -> Chances:
        """The probabilities within these queries."""
        return Chances(self.rates, profile)

    def set_floors(self, block: Block, rivals: Block, coverage: float) -> np.ndarray:
        """The least score in each query's conformal set.

        Split conformal prediction with the sets of Sadinle et al. (2019): all candidates above
        one probability, and always the best. With too few held-out answers to vouch for
        `coverage`, the set is every candidate.

        Args:
          block: the queries.
          rivals: the same, hiding only what calibration hid. It could not see the test facts, so
            they took a share of its probabilities, and must take that share here too.
          coverage: the share of sets that should hold their answer.
        """
        missed = math.floor((1 - coverage) * (len(self.held_out) + 1) + 1e-9)
        least = self.held_out[missed - 1] if missed else -np.inf
        rows, chances = block.rows, self.chances(rivals.profile)
        sizes = block.leading(rows, lambda scores: chances.log(rows, scores) >= least)
        return block.score_at(rows, np.maximum(sizes, 1) - 1)


def fit(
    scorer: Scorer, queries: np.ndarray, known: KnownAnswers, num_entities: int
) -> QueryCalibration:
    """Fits to the `as_queries` of held-out triples, hiding each query's other known answers."""

    def sketch(block: Block) -> tuple[np.ndarray, ...]:
        return block.indices, block.scores[block.rows, queries[block.indices, 2]], *block.profile

    _, own, *profile = in_query_order(sweep(scorer, queries, known, num_entities, sketch))
    whole = Profile(*profile)
    # The conformal threshold comes from answers whose triple the rates were not fitted to.
    odd = np.tile(np.arange(len(queries) // 2) % 2 == 1, 2)
    halves = [(Profile(*(x[half] for x in whole)), own[half]) for half in (odd, ~odd)]
    rates = [_fit_rates(*half) for half in halves]
    held_out = [
        Chances(other_rates, half).log(np.arange(len(answers)), answers)
        for (half, answers), other_rates in zip(halves, rates[::-1], strict=True)
    ]
    return QueryCalibration(np.mean(rates, 0), np.sort(np.concatenate(held_out)))


def _fit_rates(profile: Profile, own: np.ndarray) -> np.ndarray:
    """The rates, none negative, that make the answers likeliest. The problem is convex."""
    tops = _band_tops(profile)
    drops = _drops(tops, profile.scores)
    units = drops[:, -1].mean(0)
    units = np.where(units > 0, units, np.inf)
    drops /= units
    answers = (_drops(tops, own[:, None])[:, 0] / units).sum(0, float)
    flat = drops.reshape(-1, len(units))

    def loss(rates: np.ndarray) -> tuple[float, np.ndarray]:
        weights = profile.counts * np.exp(flat @ -rates.astype("f4")).reshape(drops.shape[:2])
        totals = weights.sum(1, keepdims=True)
        value = answers @ rates + np.log(totals).sum(dtype=float)
        gradient = answers - (weights / totals).ravel() @ flat
        pull = rates / _PRIOR_NATS**2
        return (value + rates @ pull / 2) / len(own), (gradient + pull) / len(own)

    return np.asarray(minimise(loss, np.ones(len(units)), lowest=0) / units, np.float32)
