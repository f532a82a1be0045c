"""The rank of each query's answer among all entities. Ties share the mean of their ranks."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.devices import fetch, pad_rows
from kgjax.errors import KgjaxError
from kgjax.graph.answers import KnownAnswers
from kgjax.model.scoring import ScoreChunks

_PAIRS_AT_ONCE = 2**15
_LONG_ROW = 2**17


class NonFiniteScores(KgjaxError):
    """A model gave a NaN or an infinity, which has no rank."""

    def __init__(self) -> None:
        super().__init__(
            "The model gives scores that are not finite, so it cannot rank: "
            "train again with a lower learning rate."
        )


class Ranks(NamedTuple):
    """Among all entities, and among those left after removing the query's other known answers."""

    raw: np.ndarray
    filtered: np.ndarray


@functools.partial(jax.jit, static_argnums=2)
def _balance(scores: Array, answers: Array, num_entities: int) -> tuple[Array, Array]:
    """Each answer's score, and the candidates above less those below: NaN if any is not finite."""

    def of_query(row: Array, answer: Array) -> tuple[Array, Array]:
        row, own = row[:num_entities], row[answer]
        sides = jnp.where(row > own, 1.0, jnp.where(row < own, -1.0, 0.0))
        return own, jnp.where(jnp.isfinite(row), sides, jnp.nan).sum()

    if num_entities < _LONG_ROW:
        return jax.vmap(of_query)(scores, answers)
    # One row at a time, the intermediate arrays stay in the cache: four times faster on CPU.
    own, balance = jax.lax.map(lambda query: of_query(*query), (scores, answers))
    return own, balance


@jax.jit
def _sides(scores: Array, own: Array, pairs: Array) -> Array:
    """1, 0 or -1 as each (query, candidate) pair scores above, level with or below the answer."""
    rival, answer = scores[pairs[:, 0], pairs[:, 1]], own[pairs[:, 0]]
    return (rival > answer).astype(jnp.int8) - (rival < answer)


def rank(
    score_chunks: ScoreChunks, queries: np.ndarray, known: KnownAnswers, num_entities: int
) -> Ranks:
    """Ranks for (n, 3) queries of source, relation and answer.

    Among m candidates, a rank is (m + 1 + those above - those below) / 2. The answer's score is
    read from the same product as its rivals', since a separate one would round differently.
    """
    sources, relations, answers = queries.T
    raw, filtered = np.empty(len(queries)), np.empty(len(queries))
    for indices, scores in score_chunks(sources, relations):
        own, balance = _balance(scores, pad_rows(answers[indices], len(scores)), num_entities)
        pairs = np.stack(known.of(sources[indices], relations[indices]), 1).astype(np.int32)
        pairs = pairs[pairs[:, 1] != answers[indices][pairs[:, 0]]]
        blocks = np.split(pairs, range(_PAIRS_AT_ONCE, len(pairs), _PAIRS_AT_ONCE))
        sides = fetch([_sides(scores, own, pad_rows(block, _PAIRS_AT_ONCE)) for block in blocks])
        removed = np.bincount(pairs[:, 0], np.concatenate(sides)[: len(pairs)] + 1, len(indices))
        raw[indices] = (num_entities + 1 + fetch(balance).astype(float)[: len(indices)]) / 2
        filtered[indices] = raw[indices] - removed / 2
    if np.isnan(raw).any():
        raise NonFiniteScores
    return Ranks(raw, filtered)
