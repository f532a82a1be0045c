"""The settings of a run as a whole: how long it trains, and on how much of the hardware."""

import math
from typing import TYPE_CHECKING, Any, override

import jax
import numpy as np

from kgjax.core.parts import Part
from kgjax.core.settings import conflict, setting
from kgjax.encoders import ENCODERS

if TYPE_CHECKING:
    from kgjax.config import Config


class Schedule(Part):
    """The steps of a run, and when it validates and stops."""

    batch_size: int = setting(0, "Triples per step, over all devices; 0 chooses by graph size.")
    epochs: int = setting(0, "Most passes over the training triples; 0 derives them from steps.")
    steps: int = setting(
        3000,
        "With epochs=0, train for about this many steps, within 3 to 200 epochs.",
        minimum=1,
        needs={"epochs": 0},
    )
    validate_every: int = setting(0, "Epochs between validations; 0 makes about ten in a run.")
    patience: int = setting(5, "Stop after this many validations with no gain; 0 never stops.")
    valid_triples: int = setting(
        2000, "Early stopping ranks a fixed sample of at most this many triples.", minimum=1
    )

    @classmethod
    @override
    def automatic(cls, config: Config, num_entities: int, num_triples: int) -> dict[str, Any]:
        # The cost of passing messages is mostly per step, so such encoders take larger batches.
        largest = 4096 if ENCODERS[config.encoder].uses_edges else 1024
        size = config.batch_size or min(largest, 2 ** int(math.log2(max(1, num_triples / 12))))
        size = min(size, num_triples)
        steps_per_epoch = math.ceil(num_triples / size)
        epochs = config.epochs or int(np.clip(round(config.steps / steps_per_epoch), 3, 200))
        if epochs * steps_per_epoch >= 2**31:
            most = (2**31 - 1) // steps_per_epoch
            raise conflict(f"epochs={epochs} makes over 2 billion steps", {"epochs": most})
        every = config.validate_every or max(1, round(epochs / 10))
        return {"batch_size": size, "epochs": epochs, "validate_every": every}

    @classmethod
    @override
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        return ["a lower --batch_size"]


class Execution(Part):
    """Where a run starts from, and how it uses the devices."""

    seeds: tuple[int, ...] = setting((0,), "One model is trained per seed, in one program.")
    init_from: str = setting("", "A stored model whose matching weights to start from, by label.")
    parallel_seeds: int = setting(0, "Most seeds trained at once, to save memory; 0 is all.")
    shard_table: bool = setting(False, "Split the entity tables by rows across the devices.")
    precision: str = setting(
        "float32",
        "Precision of training's matrix products. Parameters, sums and ranking stay float32.",
        choices=("float32", "bfloat16"),
    )

    @classmethod
    @override
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        ways = []
        if len(config.seeds) > 1 and config.parallel_seeds != 1:
            ways.append("--parallel_seeds=1")
        if jax.device_count() > 1 and config.negatives > 0 and not config.shard_table:
            ways.append("--shard_table")
        return ways
