"""A researcher's file: an encoder, an objective, a sampler and an optimiser."""

import jax
import optax

import kgjax
from kgjax.step_context import log


class Shrink(kgjax.Encoder):
    shrinkage: float = kgjax.setting(0.5, "How far entities are drawn in.", traced=True)

    def encode(self, entities, relations, ids, edges, context):
        log(context, "shrunk_by", self.shrinkage)
        return entities * (1 - self.shrinkage), relations


class Squares(kgjax.Objective):
    target_score: float = kgjax.setting(1.0, "An answer's ideal score.", traced=True)

    def loss(self, scores, context):
        wrong = (scores.allowed * scores.negative**2).mean(1)
        return (scores.positive - self.target_score) ** 2 + wrong


class Lowest(kgjax.Sampler):
    pool: int = kgjax.setting(10, "Negatives come from this many entities.", minimum=1)

    def sample(self, index, examples, context):
        shape = (1, self.negatives)
        return kgjax.Negatives(jax.random.randint(context.random_key("pool"), shape, 0, self.pool))


class Momentum(kgjax.Optimizer):
    momentum: float = kgjax.setting(0.9, "The decay of the velocity.", traced=True)

    def transformation(self, learning_rate):
        return optax.sgd(learning_rate, self.momentum)


kgjax.ENCODERS["shrink"] = Shrink
kgjax.OBJECTIVES["squares"] = Squares
kgjax.SAMPLERS["lowest"] = Lowest
kgjax.OPTIMIZERS["momentum"] = Momentum
