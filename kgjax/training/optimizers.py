"""Optimisers, and the schedule of their learning rates."""

from typing import TYPE_CHECKING, Any, ClassVar, override

import jax.numpy as jnp
import optax
from jax import Array

from kgjax.core.parts import Part, Registry
from kgjax.core.settings import conflict, setting

if TYPE_CHECKING:
    from kgjax.config import Config

# With more entities than this, and fewer triples for each than this, Adagrad needs a gentle start.
_LARGE_GRAPH, _SPARSE_GRAPH = 20_000, 10


class Optimizer(Part):
    """Any optax transformation."""

    required_method: ClassVar[str] = "transformation"
    # A step updates only the rows of a table that it read, with their part of the state. That is
    # much faster on a large graph, and right if the state has a number for each parameter.
    row_wise: ClassVar[bool] = False

    def transformation(self, learning_rate: Any) -> optax.GradientTransformation:
        """Such as `optax.lion(learning_rate)`. The rate is this step's, after the schedule."""
        raise NotImplementedError


class Adagrad(Optimizer):
    """Duchi et al. (2011)."""

    row_wise: ClassVar[bool] = True

    @override
    def transformation(self, learning_rate: Any) -> optax.GradientTransformation:
        # optax's accumulator starts at 0.1 and its epsilon is under the root; both would stall the
        # tiny gradients of small initial embeddings.
        return optax.adagrad(learning_rate, initial_accumulator_value=0.0, eps=1e-20)


class Adam(Optimizer):
    """Kingma and Ba (2015). A row's moments decay only in the steps that read it."""

    row_wise: ClassVar[bool] = True

    @override
    def transformation(self, learning_rate: Any) -> optax.GradientTransformation:
        return optax.adam(learning_rate)


class SGD(Optimizer):
    """Plain gradient descent."""

    row_wise: ClassVar[bool] = True

    @override
    def transformation(self, learning_rate: Any) -> optax.GradientTransformation:
        return optax.sgd(learning_rate)


OPTIMIZERS = Registry(Optimizer, adagrad=Adagrad, adam=Adam, sgd=SGD)


def needs_gentle_start(config: Config, num_entities: int, num_triples: int) -> bool:
    """Whether full steps from the start would let each entity memorise its few triples, before
    any pattern that they share has formed."""
    is_large_and_sparse = num_entities > max(_LARGE_GRAPH, num_triples / _SPARSE_GRAPH)
    return is_large_and_sparse and OPTIMIZERS[config.optimizer] is Adagrad


class Optimization(Part):
    """One optimiser for the embedding tables, and one for the stages' own weights."""

    optimizer: str = OPTIMIZERS.choice("adagrad", "Optimiser of the embeddings.")
    learning_rate: float = setting(
        0.2, "The embeddings' learning rate.", positive=True, traced=True
    )
    network_optimizer: str = OPTIMIZERS.choice("adam", "Optimiser of all other weights.")
    network_learning_rate: float = setting(
        0.003, "Learning rate of all other weights.", positive=True, traced=True
    )
    schedule: str = setting(
        "cosine",
        "The learning rates fall to zero over the epochs, or stay constant.",
        choices=("cosine", "constant"),
    )
    warmup: float = setting(
        -1.0,
        "The share of the steps over which the learning rates rise, quadratically. "
        "-1 is 0.5 with Adagrad on a large, sparse graph, and otherwise 0.",
        minimum=-1,
        below=1,
    )
    clip_norm: float = setting(0.0, "Clip gradients to this global norm; 0 does not clip.")

    # These are read only if some stage has weights.
    of_network: ClassVar[tuple[str, ...]] = ("network_optimizer", "network_learning_rate")

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        if config.shard_table and not OPTIMIZERS.get(config.optimizer, SGD).row_wise:
            raise conflict(
                f"optimizer={config.optimizer} is not row_wise, so it updates whole tables",
                {"shard_table": False},
            )

    @classmethod
    @override
    def automatic(cls, config: Config, num_entities: int, num_triples: int) -> dict[str, Any]:
        is_gentle = needs_gentle_start(config, num_entities, num_triples)
        return {"warmup": 0.5 * is_gentle} if config.warmup < 0 else {}

    def decay(self, step: Array, total_steps: int) -> Any:
        """What the learning rates are multiplied by in a step."""
        decay: Any = 1.0
        if self.schedule == "cosine":
            decay = optax.cosine_decay_schedule(1.0, total_steps)(step)
        if self.warmup:
            decay *= jnp.minimum(1, (step + 1) / (self.warmup * total_steps)) ** 2
        return decay
