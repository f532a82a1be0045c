"""The small network that orders a shortlist, and its fitting."""

import functools
from typing import Any, NamedTuple, override

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from kgjax.core.devices import in_32_bits

NEVER = -1e9
_BATCH = 64
_LEAST_STEPS = 300
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.05
_SAMPLED_LISTS = 2000


class Examples(NamedTuple):
    """Shortlists that hold a held-out answer."""

    features: np.ndarray  # (n, k, features) float16
    relations: np.ndarray  # (n,)
    labels: np.ndarray  # (n, k) int8: 1 for an answer, 0 for a rival, -1 for padding
    from_fold: np.ndarray  # (n,) the models had less to learn from than the final ones


class Orderer(nn.Module):
    """Two hidden layers. Each relation adds to their biases and to the output's weights."""

    relations: int
    width: int

    @nn.compact
    @override
    def __call__(self, features: Array, relations: Array, from_fold: Array) -> Array:
        def own(ids: Array, count: int, width: int) -> Array:
            return nn.Embed(count, width, embedding_init=nn.initializers.zeros)(ids)[:, None]

        half = (self.width + 1) // 2
        first = own(relations, self.relations, self.width) + own(from_fold, 2, self.width)
        hidden = nn.relu(nn.Dense(self.width)(features) + first)
        hidden = nn.relu(nn.Dense(half)(hidden) + own(relations, self.relations, half))
        shared = self.param("output", nn.initializers.normal(half**-0.5), (half,))
        return (hidden * (shared[None, None] + own(relations, self.relations, half))).sum(-1)


def _logits(
    network: Orderer, weights: dict[str, Any], features: Any, relations: Any, from_fold: Any
) -> Array:
    standard = (features.astype(jnp.float32) - weights["mean"][None, None]) * weights["scale"][
        None, None
    ]
    logits: Any = network.apply({"params": weights["params"]}, standard, relations, from_fold)
    return logits


@in_32_bits
@functools.partial(jax.jit, static_argnums=0)
def log_chances(
    network: Orderer, weights: dict[str, Any], features: Array, relations: Array, filled: Array
) -> Array:
    """(n, k): the log probability of each candidate, given that the answer is on the list."""
    with jax.default_matmul_precision("highest"):
        logits = _logits(network, weights, features, relations, jnp.zeros_like(relations))
    return jax.nn.log_softmax(jnp.where(filled, logits, NEVER))


def _optimizer(steps: Any) -> optax.GradientTransformation:
    def rate(step: Array) -> Array:
        done = (step + 1) / steps
        return _LEARNING_RATE * jnp.minimum(20 * done, (1 + jnp.cos(jnp.pi * done)) / 2)

    return optax.adamw(rate, weight_decay=_WEIGHT_DECAY)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=(1, 2))
@jax.default_matmul_precision("highest")
def _step(
    network: Orderer, weights: dict[str, Any], state: Any, batch: Examples, steps: int
) -> tuple[dict[str, Any], Any]:
    def loss(params: Any) -> Array:
        """Each answer's softmax against the rivals, which its fellow answers are not."""
        own = weights | {"params": params}
        logits = _logits(network, own, batch.features, batch.relations, batch.from_fold)
        rivals = jax.nn.logsumexp(jnp.where(batch.labels == 0, logits, NEVER), 1, keepdims=True)
        return (jax.nn.softplus(rivals - logits) * (batch.labels == 1)).sum() / _BATCH

    params = weights["params"]
    updates, state = _optimizer(steps).update(jax.grad(loss)(params), state, params)
    return weights | {"params": optax.apply_updates(params, updates)}, state


@in_32_bits
def fit(
    network: Orderer, examples: Examples, used: np.ndarray, epochs: int, seed: int
) -> dict[str, Any]:
    """The network's weights, and the standardisation of the `used` features; it sees no other."""
    random, count = np.random.default_rng(seed), len(examples.labels)
    some = random.permutation(count)[:_SAMPLED_LISTS]
    sample = examples.features[some][examples.labels[some] >= 0].astype(np.float32)
    mean, deviation = sample.mean(0, float), sample.std(0, float)
    scale = np.where(used & (deviation > 1e-3), 1 / np.maximum(deviation, 0.05), 0)
    first = Examples(*(x[:1] for x in examples))
    variables = network.init(jax.random.key(seed), first.features, first.relations, first.from_fold)
    weights = {"mean": mean.astype("f4"), "scale": scale.astype("f4"), **variables}

    steps = max(count * epochs // _BATCH, _LEAST_STEPS)
    order = np.concatenate([random.permutation(count) for _ in range(steps * _BATCH // count + 1)])
    state = _optimizer(steps).init(weights["params"])
    for batch in order[: steps * _BATCH].reshape(steps, _BATCH):
        weights, state = _step(
            network, weights, state, Examples(*(x[batch] for x in examples)), steps
        )
    return dict(jax.device_get(weights))
