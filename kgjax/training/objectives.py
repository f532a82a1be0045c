"""Each query's loss, from its answer's score (n,) and its rivals' (n, m).

`allowed` (n, m) marks the rivals that count as negatives.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_NEVER = -1e30


def softmax(positive: Array, negative: Array, allowed: Array) -> Array:
    """Cross-entropy of the answer. With sampled rivals, subtract log q from every score first."""
    negative = jnp.where(allowed, negative, _NEVER)
    top = jax.lax.stop_gradient(jnp.maximum(positive, negative.max(1)))
    total = jnp.exp(positive - top) + jnp.exp(negative - top[:, None]).sum(1)
    return jnp.log(total) + top - positive


def _cross_entropies(logits: Array, labels: ArrayLike, smoothing: ArrayLike, count: int) -> Array:
    return jax.nn.softplus(logits) - logits * ((1 - smoothing) * labels + smoothing / count)


def sampled_bce(positive: Array, negative: Array, allowed: Array, smoothing: ArrayLike) -> Array:
    """GCN-VAE Eq. 2's reconstruction term: -log p(answer) - the sum of log(1 - p(negative))."""
    count = 1 + negative.shape[1]
    negatives = (_cross_entropies(negative, 0.0, smoothing, count) * allowed).sum(1)
    return _cross_entropies(positive, 1.0, smoothing, count) + negatives


def one_to_n_bce(scores: Array, labels: Array, smoothing: ArrayLike) -> Array:
    """NKGE Eq. 13 over all entities, as a sum, so that penalties weigh as in the other losses."""
    return _cross_entropies(scores, labels, smoothing, scores.shape[1]).sum(1)


def margin_ranking(positive: Array, negative: Array, allowed: Array, margin: ArrayLike) -> Array:
    """NKGE Eq. 10, with scores for distances: the mean of max(0, margin - answer + negative)."""
    violations = jax.nn.relu(margin - positive[:, None] + negative) * allowed
    return violations.sum(1) / jnp.maximum(allowed.sum(1), 1)


def self_adversarial(
    positive: Array, negative: Array, allowed: Array, temperature: ArrayLike
) -> Array:
    """Sun et al. (2019), Eq. 6: each negative weighs by the softmax of its own score."""
    logits = jnp.where(allowed, temperature * jax.lax.stop_gradient(negative), _NEVER)
    weights = jax.nn.softmax(logits) * allowed
    return jax.nn.softplus(-positive) + (weights * jax.nn.softplus(negative)).sum(1)


def n3(*magnitudes: Array) -> Array:
    """Lacroix et al. (2018): the sum of the cubed components of a query's vectors."""
    return jnp.stack([(x**3).sum(1) for x in magnitudes]).sum(0)


def dura(queries: Array, answers: Array) -> Array:
    """Zhang, Cai and Wang (2020): the squared lengths of the two vectors that a score compares.

    Unlike N3, it cannot be dodged by a decoder that rescales its inputs, as batch norm does.
    """
    return (queries**2 + answers**2).sum(1)


def capped(penalty: Array, most: Array) -> Array:
    """`penalty`, with its weight lowered so that it is at most `most`.

    A trilinear score and N3 are both cubic, so where a graph's patterns are faint a fixed weight
    makes all-zero vectors the optimum. Held to a share of the gain over chance, it never does.
    """
    weight = jnp.clip(most / jnp.maximum(penalty, 1e-30), 0, 1)
    return jax.lax.stop_gradient(weight) * penalty
