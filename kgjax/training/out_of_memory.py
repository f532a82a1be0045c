"""What to tell a user whose run does not fit in memory."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kgjax.core import devices
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.config import Config


def remedies(config: Config) -> list[str]:
    """The flags that would make a run with these settings smaller."""
    return [way for part in config.parts() for way in part.ways_to_save_memory(config)]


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
