"""The probability that a candidate is a query's missing answer, and conformal answer sets.

It is a softmax over the query's open candidates. A logit falls with the drop in score below the
best candidate, at a fitted rate within each band of ranks, so the order of the candidates is kept,
ties stay ties, and the scores may have any scale.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kgjax.calibration.lbfgs import minimise
from kgjax.evaluation.candidates import Candidates, Profile, bin_edges, sweep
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


def _log_softmax(
    rates: np.ndarray, profile: Profile
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function of rows and scores: the log probability of that score in that row's query."""
    tops = _band_tops(profile)
    log_totals = np.log((profile.counts * np.exp(_drops(tops, profile.scores) @ -rates)).sum(1))

    def of(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        drops = _drops(tops[rows], scores[:, None])[:, 0]
        return np.asarray(-(drops * rates).sum(1) - log_totals[rows])

    return of


class QueryCalibration(NamedTuple):
    """The fitted `rates`, and the ascending log probabilities that held-out answers were given."""

    rates: np.ndarray
    held_out: np.ndarray

    def log_probabilities(self, among: Candidates, rows: np.ndarray, scores: np.ndarray) -> Any:
        """Those of a candidate with each of `scores`, in each of `rows` of the queries."""
        return _log_softmax(self.rates, among.profile)(rows, scores)

    def set_floors(self, among: Candidates, calibrated: KnownAnswers, coverage: float) -> Any:
        """The least score in each query's conformal set.

        Split conformal prediction with the sets of Sadinle et al. (2019): all candidates above
        one probability, and always the best. With too few held-out answers to vouch for
        `coverage`, the set is every candidate.

        Args:
          among: the queries' candidates.
          calibrated: the answers that calibration hid. It could not see the test facts, so they
            took a share of its probabilities, and must take that share here too.
          coverage: the share of sets that should hold their answer.
        """
        missed = math.floor((1 - coverage) * (len(self.held_out) + 1) + 1e-9)
        least = self.held_out[missed - 1] if missed else -np.inf
        log_softmax = _log_softmax(self.rates, among.hiding(calibrated).profile)
        sizes = among.leading(among.rows, lambda scores: log_softmax(among.rows, scores) >= least)
        return among.score_at(among.rows, np.maximum(sizes, 1) - 1)


def calibrate_queries(scorer: Scorer, triples: np.ndarray, known: KnownAnswers) -> QueryCalibration:
    """Fits to both queries of held-out `triples`, hiding each query's other known answers."""
    queries, answers = scorer.graph.queries(triples)

    def sketch(among: Candidates) -> tuple[np.ndarray, ...]:
        return among.indices, among.scores[among.rows, among.answers], *among.profile

    _, own, *profile = sweep(scorer, queries, known, sketch, answers)
    whole = Profile(*profile)
    # The conformal threshold comes from answers whose triple the rates were not fitted to.
    odd = np.tile(np.arange(len(triples)) % 2 == 1, 2)
    halves = [(Profile(*(x[half] for x in whole)), own[half]) for half in (odd, ~odd)]
    rates = [_fit_rates(*half) for half in halves]
    held_out = [
        _log_softmax(other_rates, half)(np.arange(len(scores)), scores)
        for (half, scores), other_rates in zip(halves, rates[::-1], strict=True)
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
