"""The ranking network, which orders a shortlist by its features, and its fitting."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.core.scope import LazyRng
from jax import Array

from kgjax.core.devices import in_32_bits
from kgjax.ranker.settings import Reranking

_NEVER = -1e9
_BATCH, _LEAST_STEPS = 64, 300
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.05
_SAMPLED_LISTS = 2000


class LabelledLists(NamedTuple):
    """Shortlists that hold a held-out answer."""

    features: np.ndarray  # (n, k, features) float16
    relations: np.ndarray  # (n,)
    labels: np.ndarray  # (n, k) int8: 1 for an answer, 0 for a negative, -1 for padding
    from_fold: np.ndarray  # (n,) the models had less to learn from than the final ones


class Layers(NamedTuple):
    """The weights of two hidden layers and a linear output."""

    first_kernel: Any  # (features, width)
    first_bias: Any
    fold_bias: Any  # (2, width) added to the first bias, by `from_fold`
    second_kernel: Any  # (width, width / 2)
    second_bias: Any
    output: Any  # (width / 2,)
    # These have a row for each relation and each inverse, which adds to the weights above.
    relation_first_bias: Any
    relation_second_bias: Any
    relation_output: Any


class RankingNetwork(NamedTuple):
    """The `layers`, and the standardisation of their input: (features - mean) x scale."""

    mean: Any
    scale: Any
    layers: Layers

    def for_relations(self, rows: np.ndarray) -> RankingNetwork:
        """This network, for a graph whose relations and inverses have these `rows` in it."""
        own = {k: x[rows] for k, x in self.layers._asdict().items() if k.startswith("relation_")}
        return self._replace(layers=self.layers._replace(**own))


def _new_layers(seed: int, features: int, relations: int, width: int) -> Layers:
    # The keys that Flax gives such layers, so that a seed fits the same ranker in every release.
    paths = ("Dense_0", 1), ("Dense_1", 1), (1,)
    keys = [LazyRng.create(jax.random.key(seed), *path).as_jax_rng() for path in paths]
    half, lecun = (width + 1) // 2, jax.nn.initializers.lecun_normal()
    return Layers(
        first_kernel=lecun(keys[0], (features, width)),
        first_bias=jnp.zeros(width),
        fold_bias=jnp.zeros((2, width)),
        second_kernel=lecun(keys[1], (width, half)),
        second_bias=jnp.zeros(half),
        output=jax.nn.initializers.normal(half**-0.5)(keys[2], (half,)),
        relation_first_bias=jnp.zeros((relations, width)),
        relation_second_bias=jnp.zeros((relations, half)),
        relation_output=jnp.zeros((relations, half)),
    )


@jax.default_matmul_precision("highest")
def _logits(network: RankingNetwork, features: Any, relations: Any, from_fold: Any) -> Array:
    mean, scale, layers = network
    hidden = (features.astype(jnp.float32) - mean[None, None]) * scale[None, None]
    hidden = hidden @ layers.first_kernel + layers.first_bias[None, None]
    hidden += (layers.relation_first_bias[relations] + layers.fold_bias[from_fold])[:, None]
    hidden = jax.nn.relu(hidden) @ layers.second_kernel + layers.second_bias[None, None]
    hidden += layers.relation_second_bias[relations][:, None]
    output = layers.output[None, None] + layers.relation_output[relations][:, None]
    return jnp.sum(jax.nn.relu(hidden) * output, -1)


@in_32_bits
@jax.jit
def log_probabilities(network: RankingNetwork, features: Any, relations: Any, filled: Any) -> Array:
    """(n, k): of each candidate's being the answer, given that the answer is on the list."""
    logits = _logits(network, features, relations, jnp.zeros_like(relations))
    return jax.nn.log_softmax(jnp.where(filled, logits, _NEVER))


def _optimizer(steps: Any) -> optax.GradientTransformation:
    def rate(step: Array) -> Array:
        done = (step + 1) / steps
        return _LEARNING_RATE * jnp.minimum(20 * done, (1 + jnp.cos(jnp.pi * done)) / 2)

    return optax.adamw(rate, weight_decay=_WEIGHT_DECAY)


@functools.partial(jax.jit, donate_argnums=(0, 1))
def _step(network: RankingNetwork, state: Any, batch: LabelledLists, steps: int) -> Any:
    def loss(layers: Layers) -> Array:
        """Each answer's softmax against the negatives, which its fellow answers are not."""
        features, relations, labels, from_fold = batch
        logits = _logits(network._replace(layers=layers), features, relations, from_fold)
        negatives = jax.nn.logsumexp(jnp.where(labels == 0, logits, _NEVER), 1, keepdims=True)
        return (jax.nn.softplus(negatives - logits) * (labels == 1)).sum() / _BATCH

    updates, state = _optimizer(steps).update(jax.grad(loss)(network.layers), state, network.layers)
    return network._replace(layers=optax.apply_updates(network.layers, updates)), state


@in_32_bits
def fit_network(
    lists: LabelledLists, used: np.ndarray, relations: int, settings: Reranking, seed: int
) -> RankingNetwork:
    """A network whose input is those features of `lists` that the mask `used` marks."""
    random, count = np.random.default_rng(seed), len(lists.labels)
    some = random.permutation(count)[:_SAMPLED_LISTS]
    sample = lists.features[some][lists.labels[some] >= 0].astype(np.float32)
    mean, deviation = sample.mean(0, float).astype("f4"), sample.std(0, float)
    # The other features are scaled to zero, which spares a copy of the lists without them.
    scale = np.where(used & (deviation > 1e-3), 1 / np.maximum(deviation, 0.05), 0).astype("f4")
    layers = _new_layers(seed, len(used), relations, settings.rerank_width)
    network = RankingNetwork(mean, scale, layers)

    steps = max(count * settings.rerank_epochs // _BATCH, _LEAST_STEPS)
    order = np.concatenate([random.permutation(count) for _ in range(steps * _BATCH // count + 1)])
    state = _optimizer(steps).init(network.layers)
    for batch in order[: steps * _BATCH].reshape(steps, _BATCH):
        network, state = _step(network, state, LabelledLists(*(x[batch] for x in lists)), steps)
    layers = jax.device_get(network.layers)
    layers = layers._replace(first_kernel=layers.first_kernel[used])
    return RankingNetwork(mean[used], scale[used], layers)
