"""The rank of each query's answer among all entities. Ties share the mean of their ranks."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.devices import fetch, pad_rows, take_rows
from kgjax.errors import KgjaxError
from kgjax.graph.answers import Grouped, KnownAnswers
from kgjax.model.scoring import ScoreChunks

_PAIRS_AT_ONCE = 2**13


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
def _balance(scores: Array, pairs: Array, num_entities: int) -> tuple[Array, Array]:
    """For (row, answer) pairs: the answer's score, NaN if its row has one that is not finite, and
    the candidates above it less those below."""
    own = _pick(scores, pairs)
    rivals = take_rows(scores, pairs[:, 0])[:, :num_entities]
    sides = (rivals > own[:, None]).astype(jnp.int32) - (rivals < own[:, None])
    # On CPU, XLA stores the operand of a lone sum, but computes two in one pass over their input.
    balance, finite = jax.lax.reduce(
        (sides, jnp.isfinite(rivals).astype(jnp.int32)),
        (np.int32(0), np.int32(0)),
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        (1,),
    )
    return jnp.where(finite == num_entities, own, jnp.nan), balance


@jax.jit
def _pick(scores: Array, pairs: Array) -> Array:
    return scores[pairs[:, 0], pairs[:, 1]]


def _in_blocks(function: Callable[[Any], Any], size: int, *columns: np.ndarray) -> Any:
    """A row-wise `function` of the stacked columns, in blocks of one shape, which compiles once."""
    rows = np.stack(columns, 1).astype(np.int32)
    blocks = np.split(rows, range(size, len(rows), size))
    results = fetch([function(pad_rows(block, size)) for block in blocks])
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(rows)], *results)


def rank(
    score_chunks: ScoreChunks, queries: np.ndarray, known: KnownAnswers, num_entities: int
) -> Ranks:
    """Ranks for (n, 3) queries of source, relation and answer. A repeated query is scored once.

    Among m candidates, a rank is (m + 1 + those above - those below) / 2. The answer's score is
    read from the same product as its rivals', since a separate one would round differently.
    """
    grouped = Grouped(queries)
    raw, filtered = np.empty(len(queries)), np.empty(len(queries))

    def rank_chunk(indices: np.ndarray, scores: Array) -> None:
        rows, asked = grouped.members(indices)
        answers, hidden = queries[asked, 2], known.of(*grouped.distinct[indices].T)
        balances = functools.partial(_balance, scores, num_entities=num_entities)
        own, balance = _in_blocks(balances, len(scores), rows, answers)
        if np.isnan(own).any():
            raise NonFiniteScores
        raw[asked] = (num_entities + 1.0 + balance) / 2

        # Complex numbers sort by their real part first: here by row, and then by score.
        rivals = _in_blocks(functools.partial(_pick, scores), _PAIRS_AT_ONCE, *hidden)
        ordered = np.sort(hidden[0] + 1j * rivals)
        below, not_above = (ordered.searchsorted(rows + 1j * own, x) for x in ("left", "right"))
        above = hidden[0].searchsorted(rows, "right") - not_above
        level = not_above - below - _occurrences(rows << 32 | answers, hidden[0] << 32 | hidden[1])
        filtered[asked] = raw[asked] - above - level / 2

    for chunk in score_chunks(*grouped.distinct.T):
        rank_chunk(*chunk)
        del chunk  # The next one reuses its memory, where fresh pages would cost a fault each.
    return Ranks(raw, filtered)


def _occurrences(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    among = np.sort(among)
    return np.asarray(among.searchsorted(keys, "right") - among.searchsorted(keys))
