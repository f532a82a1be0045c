"""What to tell a user whose run does not fit in memory."""

import contextlib
from collections.abc import Iterator

import jax

from kgjax.config import Config
from kgjax.core import devices
from kgjax.errors import KgjaxError
from kgjax.model.network import parts


def remedies(config: Config) -> list[str]:
    """The flags that would make a run with these settings smaller."""
    encoder = parts(config)[0]
    helps = {
        "--parallel_seeds=1": len(config.seeds) > 1 and config.parallel_seeds != 1,
        "a lower --batch_size": True,
        "--negatives=1024 in place of all entities": config.negatives == 0,
        "fewer --negatives": config.negatives > 1,
        "fewer --subgraph_edges": encoder.uses_edges,
        "--rgcn_weights=diagonal": encoder.uses_edges and config.rgcn_weights != "diagonal",
        "a lower --memory_size": encoder.uses_memory,
        "--shard_table": jax.device_count() > 1 and config.negatives > 0 and not config.shard_table,
        "a shorter --shortlist": config.rerank,
        "fewer --rerank_folds": config.rerank and config.rerank_folds != 0,
        "a lower --dim": True,
    }
    return [remedy for remedy, applies in helps.items() if applies]


@contextlib.contextmanager
def explained(config: Config) -> Iterator[None]:
    """Turns running out of memory into a KgjaxError that names the flags which would help."""
    try:
        with devices.memory_errors():
            yield
    except (devices.OutOfMemory, MemoryError) as error:
        where = "host" if isinstance(error, MemoryError) else "device"
        raise KgjaxError(
            f"The {where} ran out of memory. Try one of: {', '.join(remedies(config))}."
        ) from error
