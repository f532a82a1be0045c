"""Objectives: each query's loss, from its answer's score (n,) and its negatives' (n, m).

`allowed` (n, m) marks the negatives that count.
"""

import copy
from typing import TYPE_CHECKING, ClassVar, NamedTuple, override

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from kgjax.core.parts import Part, Registry
from kgjax.core.settings import rate, setting
from kgjax.decoders import DECODERS
from kgjax.errors import KgjaxError
from kgjax.step_context import StepContext

if TYPE_CHECKING:
    from kgjax.config import Config

_NEVER = -1e30


class Scores(NamedTuple):
    """What an objective sees of n queries.

    Attributes:
      positive: (n,) each answer's score.
      negative: (n, m) the negatives' scores.
      allowed: (n, m) which of those count. The answer itself does not.
      queries, answers: (n, dim) the two vectors that `positive` compares.
      is_complete: the negatives are all the entities, in order, and not a sample.
    """

    positive: Array
    negative: Array
    allowed: Array
    queries: Array
    answers: Array
    is_complete: bool


class Objective(Part):
    """Turns scores into losses. Only `loss` is required."""

    required_method: ClassVar[str] = "loss"
    # The sampler's log q is subtracted from the scores, as a sampled softmax needs.
    corrects_sampling: ClassVar[bool] = False
    # When all entities are scored, a query's other training answers are not allowed as negatives.
    spares_answers: ClassVar[bool] = True
    # It then takes those as positives, so a query counts once however many answers it has.
    is_multilabel: ClassVar[bool] = False

    def loss(self, scores: Scores, context: StepContext) -> Array:
        """(n,) each query's loss."""
        raise NotImplementedError

    def checked_loss(self, scores: Scores, context: StepContext) -> Array:
        """`loss`. A mean over the queries would count padding, so that is refused."""
        losses = self.loss(scores, context)
        if jnp.shape(losses) != scores.positive.shape:
            raise KgjaxError(
                f"The objective {type(self).__name__} must give a loss for each query, of shape "
                f"{scores.positive.shape}, not {jnp.shape(losses)}."
            )
        return losses

    def loss_of_chance(self, scores: Scores, context: StepContext) -> Array:
        """The loss of one such query if all its scores were equal."""
        positive, negative, _, queries, answers = (jnp.zeros_like(x[:1]) for x in scores[:-1])
        level = Scores(positive, negative, negative == 0, queries, answers, scores.is_complete)
        one = copy.replace(context, rows=context.rows[:1], mask=context.mask[:1], logs={})
        return self.loss(level, one)[0]


def softmax(positive: Array, negative: Array, allowed: Array) -> Array:
    """Cross-entropy of the answer. Sampled scores need their log q subtracted first."""
    negative = jnp.where(allowed, negative, _NEVER)
    top = jax.lax.stop_gradient(jnp.maximum(positive, negative.max(1)))
    total = jnp.exp(positive - top) + jnp.exp(negative - top[:, None]).sum(1)
    return jnp.log(total) + top - positive


def relation_loss(scores: Array, relations: Array) -> Array:
    """Chen et al. (2021): the cross-entropy of (n,) `relations`, given all (n, r) scores."""
    is_true = jnp.arange(scores.shape[1])[None] == relations[:, None]
    return softmax((scores * is_true).sum(1), scores, ~is_true)


class Softmax(Objective):
    """`softmax`, over sampled negatives or all entities."""

    softmax_margin: float = setting(
        0.0,
        "Taken off the answer's score in a softmax over sampled negatives.",
        traced=True,
        needs={"negatives": True},
    )

    corrects_sampling: ClassVar[bool] = True
    spares_answers: ClassVar[bool] = False

    @override
    def loss(self, scores: Scores, context: StepContext) -> Array:
        # The margin makes up for the entities that were not drawn, so a full softmax has none.
        margin = 0.0 if scores.is_complete else self.softmax_margin
        return softmax(scores.positive - margin, scores.negative, scores.allowed)


def margin_ranking(positive: Array, negative: Array, allowed: Array, margin: ArrayLike) -> Array:
    """NKGE Eq. 10, with scores for distances: the mean of max(0, margin - answer + negative)."""
    violations = jax.nn.relu(margin - positive[:, None] + negative) * allowed
    return violations.sum(1) / jnp.maximum(allowed.sum(1), 1)


class Margin(Objective):
    """`margin_ranking`."""

    margin: float = setting(
        6.0, "The margin loss's margin, and a distance's offset under a sigmoid.", traced=True
    )

    @override
    def loss(self, scores: Scores, context: StepContext) -> Array:
        return margin_ranking(scores.positive, scores.negative, scores.allowed, self.margin)


class _Sigmoid(Objective):
    """An objective on the scores' sigmoid. A distance is never positive, so it gets the margin."""

    margin: float
    is_distance: bool

    @classmethod
    @override
    def reads(cls, config: Config) -> list[str]:
        is_distance = config.decoder in DECODERS and DECODERS[config.decoder].is_distance
        return [name for name in super().reads(config) if is_distance or name != "margin"]

    def logits(self, scores: Scores) -> tuple[Array, Array]:
        """Of the answers, and of the negatives."""
        offset = self.margin if self.is_distance else 0.0
        return scores.positive + offset, scores.negative + offset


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


class BinaryCrossEntropy(_Sigmoid):
    """`sampled_bce` or, over all entities, `one_to_n_bce`."""

    label_smoothing: float = rate(0.0, "Label smoothing of the bce objective.")

    is_multilabel: ClassVar[bool] = True

    @override
    def loss(self, scores: Scores, context: StepContext) -> Array:
        positive, negative = self.logits(scores)
        if scores.is_complete:
            return one_to_n_bce(negative, ~scores.allowed, self.label_smoothing)
        return sampled_bce(positive, negative, scores.allowed, self.label_smoothing)


def self_adversarial(
    positive: Array, negative: Array, allowed: Array, temperature: ArrayLike
) -> Array:
    """Sun et al. (2019), Eq. 6: each negative weighs by the softmax of its own score."""
    logits = jnp.where(allowed, temperature * jax.lax.stop_gradient(negative), _NEVER)
    weights = jax.nn.softmax(logits) * allowed
    return jax.nn.softplus(-positive) + (weights * jax.nn.softplus(negative)).sum(1)


class SelfAdversarial(_Sigmoid):
    """`self_adversarial`."""

    temperature: float = setting(1.0, "Sharpness of the self-adversarial weights.", traced=True)

    @override
    def loss(self, scores: Scores, context: StepContext) -> Array:
        return self_adversarial(*self.logits(scores), scores.allowed, self.temperature)


OBJECTIVES = Registry(
    Objective,
    softmax=Softmax,
    bce=BinaryCrossEntropy,
    margin=Margin,
    self_adversarial=SelfAdversarial,
)
