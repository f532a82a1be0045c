"""Drawing entities, and telling facts from non-facts.

Look-up tables spare most steps of the searches.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.core import randomness
from kgjax.core.arrays import take_rows

_TRIES = 3


class Proposal(NamedTuple):
    """A distribution over the entities.

    Attributes:
      log_q: (entities,) the log of each one's probability.
      thresholds: the uint32 at which each entity but the first begins, and then padding.
      guide: the first entity of each equal run of the uint32s; the runs are a power of two.
      strides: falling powers of two, which together cross the entities of any run.
    """

    log_q: Any
    thresholds: Any
    guide: Any
    strides: Any


def proposal(degrees: np.ndarray, power: float) -> Proposal:
    """The distribution in proportion to (degree + 1)^power."""
    q = (degrees + 1.0) ** power
    q /= q.sum()
    thresholds = np.minimum(np.cumsum(q[:-1]) * 2.0**32, 2**32 - 1).astype(np.uint32)
    run = 2**32 >> len(q).bit_length()
    guide = thresholds.searchsorted(np.arange(0, 2**32 + 1, run)).astype(np.int32)
    strides = 2 ** np.arange(int(np.diff(guide).max()).bit_length(), dtype=np.int32)[::-1]
    padded = np.pad(thresholds, (0, int(strides.sum()) + 1), constant_values=2**32 - 1)
    return Proposal(np.log(q).astype(np.float32), padded, guide[:-1], strides)


def draw(bits: Array, proposal: Proposal) -> Array:
    """One entity for each random uint32: a binary search that starts from the guide."""
    log_q, thresholds, guide, strides = map(jnp.asarray, proposal)

    def advance(entities: Array, stride: Array) -> tuple[Array, None]:
        return entities + stride * (take_rows(thresholds, entities + stride - 1) <= bits), None

    first = take_rows(guide, bits >> (33 - len(guide).bit_length()))
    entities, _ = jax.lax.scan(advance, first, strides)
    return jnp.minimum(entities, len(log_q) - 1)


class FactTable(NamedTuple):
    """For each query, a hash table with as many buckets as answers, in its range of answers.

    Attributes:
      answers: in the order of their buckets, and then padding.
      firsts: where in `answers` each bucket starts.
      places: 0, 1, ... up to the most answers in any bucket.
    """

    answers: Any
    firsts: Any
    places: Any


def _buckets(entities: Any, starts: Any, ends: Any) -> Any:
    return starts + randomness.below(randomness.mix(entities.astype(np.uint32)), ends - starts)


def hash_facts(answers: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> FactTable:
    """From the results of `Graph.answer_ranges`."""
    # A range of k answers belongs to k queries, so the sorted bounds line up with the answers.
    buckets = _buckets(answers, np.sort(starts, None), np.sort(ends, None))
    sizes = np.bincount(buckets, minlength=len(answers)).astype(np.int32)
    ordered = np.pad(answers[np.argsort(buckets)], (0, int(sizes.max())))
    return FactTable(ordered, np.cumsum(sizes, dtype=np.int32) - sizes, np.arange(sizes.max()))


def is_answer(entities: Array, facts: FactTable, starts: Array, ends: Array) -> Array:
    """Whether each entity answers the query whose range is `starts` to `ends`; these broadcast."""
    first = take_rows(facts.firsts, _buckets(entities, starts, ends))
    places = first[..., None] + jnp.expand_dims(facts.places, range(first.ndim))
    found = take_rows(facts.answers, places) == entities[..., None]
    return (found & (places < ends[..., None])).any(-1)


def draw_non_facts(
    key: Array, count: int, proposal: Proposal, facts: FactTable, starts: Array, ends: Array
) -> tuple[Array, Array]:
    """(n, count) negatives for n queries, and a mask of those that are no training fact.

    A draw that is a fact is repeated a few times, and then left to the mask.
    """

    def redraw(attempt: Array, drawn: tuple[Array, Array]) -> tuple[Array, Array]:
        bits = randomness.grid(randomness.fold(key, attempt), jnp.arange(len(starts)), count)
        entities = jnp.where(drawn[1], drawn[0], draw(bits, proposal))
        return entities, ~is_answer(entities, facts, starts[:, None], ends[:, None])

    shape = (len(starts), count)
    none = jnp.zeros(shape, jnp.int32), jnp.zeros(shape, bool)
    # Not unrolled: fused with the whole chain of its key's hashes, a draw takes minutes to compile.
    return jax.lax.fori_loop(0, _TRIES, redraw, none)
