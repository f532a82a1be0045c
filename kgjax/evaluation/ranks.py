"""The rank of each query's answer among its candidates. Ties share the mean of their ranks."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.core.arrays import pad_rows, round_up, take_rows
from kgjax.core.devices import fetch, on_cpu
from kgjax.errors import KgjaxError
from kgjax.graph.answers import Grouped, KnownAnswers
from kgjax.graph.queries import Queries
from kgjax.model.scorer import NonFiniteScores, Scorer

_PAIRS_FOR_EACH_QUERY = 32


class Ranks(NamedTuple):
    """Ranks among the allowed candidates: all of them, and without the other known answers."""

    raw: np.ndarray
    filtered: np.ndarray


@functools.partial(jax.jit, static_argnums=3)
def _balance(scores: Array, allowed: Any, pairs: Array, num_entities: int) -> tuple[Array, Array]:
    """For (row, answer) pairs: the answer's score, NaN if its row has one that is not finite, and
    the candidates above it less those below. One that is not `allowed` counts as below."""
    own = _pick(scores, pairs)
    others = take_rows(scores, pairs[:, 0])[:, :num_entities]
    sides = (others > own[:, None]).astype(jnp.int32) - (others < own[:, None])
    if allowed is not None:
        sides = jnp.where(take_rows(allowed, pairs[:, 0]), sides, -1)
    # On CPU, XLA stores the operand of a lone sum, but computes two in one pass over their input.
    balance, finite = jax.lax.reduce(
        (sides, jnp.isfinite(others).astype(jnp.int32)),
        (np.int32(0), np.int32(0)),
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        (1,),
    )
    return jnp.where(finite == num_entities, own, jnp.nan), balance


@jax.jit
def _pick(scores: Array, pairs: Array) -> Array:
    return scores[pairs[:, 0], pairs[:, 1]]


def _in_blocks(
    function: Callable[[Any], Any], size: int, *columns: np.ndarray
) -> Callable[[], Any]:
    """Starts a row-wise `function` of the stacked columns, and returns what waits for its result.

    It works on blocks of one shape, which compiles once.
    """
    count = len(columns[0])
    rows = np.zeros((round_up(max(count, 1), size), len(columns)), np.int32)
    rows[:count] = np.stack(columns, 1)
    results = [function(block) for block in rows.reshape(-1, size, len(columns))]
    return lambda: jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *fetch(results))


def _in_order(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Integers that sort by row and then by score, many times faster than pairs do."""
    bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
    return (rows << 32) + np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


def rank(scorer: Scorer, queries: Queries, answers: np.ndarray, known: KnownAnswers) -> Ranks:
    """The ranks of each query's answer, which it must allow. A repeated query is scored once.

    Among m candidates, a rank is (m + 1 + those above - those below) / 2. The answer's score is
    read from the same product as the others', since a separate one would round differently.
    """
    grouped, num_entities = Grouped(queries), len(scorer.graph.entities)
    raw, filtered = np.empty(len(answers)), np.empty(len(answers))

    def start(indices: np.ndarray, scores: Array) -> Callable[[], None]:
        (rows, asked), some = grouped.members(indices), grouped.distinct.take(indices)
        hidden = known.of(some.sources, some.relations)
        if (allowed := some.mask()) is not None:
            allowed = pad_rows(np.broadcast_to(allowed, (len(indices), num_entities)), len(scores))
            if not allowed[rows, answers[asked]].all():
                raise KgjaxError("A query does not allow its own answer, so that has no rank.")
            hidden = hidden[0][allowed[hidden]], hidden[1][allowed[hidden]]
        balances = functools.partial(_balance, scores, allowed, num_entities=num_entities)
        of_answers = _in_blocks(balances, len(scores), rows, answers[asked])
        pairs_at_once = _PAIRS_FOR_EACH_QUERY * len(scores)
        of_hidden = _in_blocks(functools.partial(_pick, scores), pairs_at_once, *hidden)

        def finish() -> None:
            own, balance = of_answers()
            if np.isnan(own).any():
                raise NonFiniteScores
            raw[asked] = (num_entities + 1.0 + balance) / 2
            ordered, own = np.sort(_in_order(hidden[0], of_hidden())), _in_order(rows, own)
            below, not_above = (ordered.searchsorted(own, x) for x in ("left", "right"))
            above = hidden[0].searchsorted(rows, "right") - not_above
            itself = _occurrences(rows << 32 | answers[asked], hidden[0] << 32 | hidden[1])
            filtered[asked] = raw[asked] - above - (not_above - below - itself) / 2

        return finish

    # An accelerator scores the next chunk while the host finishes the last. A CPU does better to
    # reuse the last one's memory, where fresh pages would cost a fault each.
    unfinished: list[Callable[[], None]] = []
    for chunk in scorer.chunks(grouped.distinct):
        unfinished.append(start(*chunk))
        del chunk
        if on_cpu() or len(unfinished) > 1:
            unfinished.pop(0)()
    for finish in unfinished:
        finish()
    return Ranks(raw, filtered)


def _occurrences(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    among = np.sort(among)
    return np.asarray(among.searchsorted(keys, "right") - among.searchsorted(keys))
