"""The device mesh, moving arrays to it and from it, and the devices' memory."""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from kgjax.errors import KgjaxError

SEEDS = "seeds"
BATCH = "batch"
# A CPU back end can report a failed allocation under another status than an accelerator's.
_EXHAUSTED = re.compile("RESOURCE_EXHAUSTED|Out of memory")


class OutOfMemory(KgjaxError):
    """A computation did not fit on the device."""

    def __init__(self) -> None:
        super().__init__(
            "The device ran out of memory. Stop other programs that use it, load one seed at a "
            "time, or set JAX_PLATFORMS=cpu to work in the host's memory."
        )


@contextlib.contextmanager
def memory_errors() -> Iterator[None]:
    """Raises `OutOfMemory` in place of JAX's reports of a failed allocation."""
    try:
        yield
    except KgjaxError:
        raise
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if _EXHAUSTED.search(str(error)):
            raise OutOfMemory from error
        raise


def in_32_bits[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """`function` with JAX's 64-bit mode off while it runs, whatever the user's program has set.

    It marks the calls at which host arrays enter a model's computations, and so also those that
    can raise `OutOfMemory`.
    """

    @functools.wraps(function)
    def narrowed(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(False), memory_errors():
            return function(*args, **kwargs)

    return narrowed


def make_mesh(seeds: int = 1, devices: Sequence[Any] | None = None) -> Mesh:
    """Spread as many seeds as divide the devices evenly; the remaining factor splits the batch."""
    grid = np.array(jax.devices() if devices is None else devices)
    return Mesh(grid.reshape(math.gcd(seeds, grid.size), -1), (SEEDS, BATCH))


@in_32_bits
def place(tree: Any, mesh: Mesh, specs: Any = None) -> Any:
    """Put host arrays, equal in every process, on the mesh; replicated if there are no `specs`."""

    def put(spec: PartitionSpec, subtree: Any) -> Any:
        sharding = NamedSharding(mesh, spec)
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(
                np.shape(x), sharding, np.asarray(x).__getitem__
            ),
            subtree,
        )

    return jax.tree.map(put, PartitionSpec() if specs is None else specs, tree)


def shardings(mesh: Mesh, specs: Any) -> Any:
    """A tree of partition specs as shardings."""
    return jax.tree.map(lambda spec: NamedSharding(mesh, spec), specs)


@memory_errors()
def fetch(tree: Any) -> Any:
    """Host copies of arrays on the mesh. Every process must call this together."""

    def get(x: Array) -> np.ndarray:
        if x.is_fully_addressable or x.is_fully_replicated:
            return np.array(x)
        return np.array(multihost_utils.process_allgather(x, tiled=True))

    # All the copies start at once, so that an accelerator is waited for only once.
    jax.copy_to_host_async([x for x in jax.tree.leaves(tree) if x.is_fully_addressable])
    return jax.tree.map(get, tree)


def all_reduce_max(*values: int) -> list[int]:
    """The maximum of each value over the processes, so that all take the same decision."""
    if jax.process_count() == 1:
        return list(values)
    return list(multihost_utils.process_allgather(np.array(values)).max(0).tolist())


def on_cpu() -> bool:
    """Whether there is no accelerator, on which few large kernels are quicker than many small."""
    return jax.default_backend() == "cpu"


def chunk_elements() -> int:
    """Floats in one chunk of work: within a CPU's cache, or 0.5% of an accelerator's memory."""
    if on_cpu():
        return 2**18
    memory: int = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 2**33)
    # A power of two, so that hosts whose limits differ a little compile the same program.
    return 2 ** (memory.bit_length() - 10)
