"""The ranking network, which orders a shortlist by its features, and its fitting."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from kgjax.core.devices import in_32_bits

# The label of a candidate that is neither an answer nor a negative.
DOUBTED = 2
_NEVER = -1e9
_BATCH = 64
_WEIGHT_DECAY = 0.05
_SAMPLED_LISTS = 2000
_COMPARISONS = 1


class LabelledLists(NamedTuple):
    """Shortlists that hold a held-out answer."""

    features: np.ndarray  # (n, k, features) float16
    relations: np.ndarray  # (n,)
    labels: np.ndarray  # (n, k) int8: 1 for an answer, 0 for a negative, -1 for padding, or DOUBTED
    from_fold: np.ndarray  # (n,) the models had less to learn from than the final ones


class Pace(NamedTuple):
    """How a network is fitted."""

    learning_rate: float
    least_steps: int


FROM_RANDOM, FROM_PRETRAINED = Pace(4e-3, 300), Pace(2e-3, 100)


class Comparison(NamedTuple):
    """A residual layer in which each candidate also sees the rest of its list."""

    attention: Any  # (width,) scores the candidates, for a weighted mean of them
    own_kernel: Any  # (width, width)
    list_kernel: Any  # (2, width, width) of that mean, and of the candidates' maximum
    bias: Any
    output_kernel: Any  # (width, width)


class Layers(NamedTuple):
    """A hidden layer, any `comparisons`, another hidden layer, and a linear output."""

    first_kernel: Any  # (features, width)
    first_bias: Any
    second_kernel: Any  # (width, width / 2)
    second_bias: Any
    output: Any  # (width / 2,)
    comparisons: tuple[Comparison, ...] = ()
    # Only a network that was fitted on its graph has the rest, which add to the weights above.
    fold_bias: Any = None  # (2, width) by `from_fold`
    relation_first_bias: Any = None  # These have a row for each relation and each inverse.
    relation_second_bias: Any = None
    relation_output: Any = None


class RankingNetwork(NamedTuple):
    """The `layers`, and the standardisation of their input: (features - mean) x scale."""

    mean: Any
    scale: Any
    layers: Layers

    def for_relations(self, rows: np.ndarray) -> RankingNetwork:
        """This network, for a graph whose relations and inverses have these `rows` in it, or -1."""
        own = {
            name: x[rows] * (rows >= 0)[:, None]
            for name, x in self.layers._asdict().items()
            if name.startswith("relation_") and x is not None
        }
        return self._replace(layers=self.layers._replace(**own))

    def of_features(self, used: np.ndarray) -> RankingNetwork:
        """This network, with only those inputs that the mask `used` marks."""
        layers = self.layers._replace(first_kernel=self.layers.first_kernel[used])
        return RankingNetwork(self.mean[used], self.scale[used], layers)

    def to_arrays(self) -> dict[str, Any]:
        """Nested arrays, for storage."""
        layers = {name: x for name, x in self.layers._asdict().items() if x is not None}
        comparisons = {str(i): x._asdict() for i, x in enumerate(self.layers.comparisons)}
        return self._asdict() | {"layers": layers | {"comparisons": comparisons}}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> RankingNetwork:
        """The inverse of `to_arrays`."""
        stored = sorted(arrays["layers"].get("comparisons", {}).items())
        comparisons = tuple(Comparison(**x) for _, x in stored)
        layers = Layers(**arrays["layers"] | {"comparisons": comparisons})
        return cls(arrays["mean"], arrays["scale"], layers)


def new_network(lists: LabelledLists, width: int, seed: int) -> RankingNetwork:
    """Random layers, for features that are spread as those of `lists` are."""
    random, half = np.random.default_rng(seed), (width + 1) // 2
    some = random.permutation(len(lists.labels))[:_SAMPLED_LISTS]
    sample = lists.features[some][lists.labels[some] >= 0].astype(np.float32)
    sample = sample if len(sample) else np.zeros((1, sample.shape[1]), np.float32)
    mean, deviation = sample.mean(0, float).astype("f4"), sample.std(0, float)
    scale = np.where(deviation > 1e-3, 1 / np.maximum(deviation, 0.05), 0).astype("f4")

    def drawn(*shape: int) -> np.ndarray:
        return random.standard_normal(shape, np.float32) * shape[0] ** -0.5

    def comparison() -> Comparison:
        own, of_list = drawn(width, width), drawn(2 * width, width).reshape(2, width, width) / 4
        return Comparison(
            drawn(width), own, of_list, np.zeros(width, "f4"), drawn(width, width) / 4
        )

    first = drawn(len(mean), width), np.zeros(width, "f4")
    second = drawn(width, half), np.zeros(half, "f4")
    comparisons = tuple(comparison() for _ in range(_COMPARISONS))
    return RankingNetwork(mean, scale, Layers(*first, *second, drawn(half), comparisons))


def with_own_weights(network: RankingNetwork, relations: int) -> RankingNetwork:
    """The same function, with weights of zero for the folds and for so many `relations`."""
    width, half = network.layers.second_kernel.shape
    layers = network.layers._replace(
        fold_bias=np.zeros((2, width), "f4"),
        relation_first_bias=np.zeros((relations, width), "f4"),
        relation_second_bias=np.zeros((relations, half), "f4"),
        relation_output=np.zeros((relations, half), "f4"),
    )
    return network._replace(layers=layers)


def _compared(layer: Comparison, hidden: Array, filled: Array) -> Array:
    weights = jax.nn.softmax(jnp.where(filled, hidden @ layer.attention, _NEVER))
    mean = jnp.einsum("nk,nkw->nw", weights, hidden)
    most = jnp.where(filled[..., None], hidden, 0).max(1)
    of_list = mean @ layer.list_kernel[0] + most @ layer.list_kernel[1] + layer.bias[None]
    return hidden + jax.nn.relu(hidden @ layer.own_kernel + of_list[:, None]) @ layer.output_kernel


@jax.default_matmul_precision("highest")
def _logits(
    network: RankingNetwork, features: Any, relations: Any, filled: Any, from_fold: Any
) -> Array:
    def own(table: Any, rows: Any) -> Any:
        return 0 if table is None else table[rows][:, None]

    mean, scale, layers = network
    hidden = (features.astype(jnp.float32) - mean[None, None]) * scale[None, None]
    hidden = hidden @ layers.first_kernel + layers.first_bias[None, None]
    hidden += own(layers.relation_first_bias, relations) + own(layers.fold_bias, from_fold)
    hidden = jax.nn.relu(hidden)
    for layer in layers.comparisons:
        hidden = _compared(layer, hidden, filled)
    hidden = hidden @ layers.second_kernel + layers.second_bias[None, None]
    hidden += own(layers.relation_second_bias, relations)
    output = layers.output[None, None] + own(layers.relation_output, relations)
    return jnp.where(filled, jnp.sum(jax.nn.relu(hidden) * output, -1), _NEVER)


@in_32_bits
@jax.jit
def log_probabilities(network: RankingNetwork, features: Any, relations: Any, filled: Any) -> Array:
    """(n, k): of each candidate's being the answer, given that the answer is on the list."""
    logits = _logits(network, features, relations, filled, jnp.zeros_like(relations))
    return jax.nn.log_softmax(logits)


def _optimizer(peak: Any, steps: Any) -> optax.GradientTransformation:
    def rate(step: Array) -> Array:
        done = (step + 1) / steps
        return peak * jnp.minimum(20 * done, (1 + jnp.cos(jnp.pi * done)) / 2)

    return optax.adamw(rate, weight_decay=_WEIGHT_DECAY)


@functools.partial(jax.jit, donate_argnums=(0, 1))
def _step(network: RankingNetwork, state: Any, batch: LabelledLists, *schedule: Any) -> Any:
    def loss(layers: Layers) -> Array:
        """Each answer's softmax against the negatives, which its fellow answers are not."""
        features, relations, labels, folds = batch
        logits = _logits(network._replace(layers=layers), features, relations, labels >= 0, folds)
        negatives = jax.nn.logsumexp(jnp.where(labels == 0, logits, _NEVER), 1, keepdims=True)
        return jnp.where(labels == 1, jax.nn.softplus(negatives - logits), 0).sum() / _BATCH

    gradient = jax.grad(loss)(network.layers)
    updates, state = _optimizer(*schedule).update(gradient, state, network.layers)
    return network._replace(layers=optax.apply_updates(network.layers, updates)), state


@in_32_bits
def fit_network(
    network: RankingNetwork, lists: LabelledLists, epochs: int, pace: Pace, seed: int
) -> RankingNetwork:
    """`network`, after so many passes over `lists`."""
    random, count = np.random.default_rng(seed), len(lists.labels)
    if not count:
        return network
    steps = max(count * epochs // _BATCH, pace.least_steps)
    order = np.concatenate([random.permutation(count) for _ in range(steps * _BATCH // count + 1)])
    state = _optimizer(pace.learning_rate, steps).init(network.layers)
    for chosen in order[: steps * _BATCH].reshape(steps, _BATCH):
        batch = LabelledLists(*(x[chosen] for x in lists))
        network, state = _step(network, state, batch, pace.learning_rate, steps)
    return RankingNetwork(*jax.device_get(network))
