"""Several processes as one program: joining them, and making them take the same decisions.

Nothing here opens a socket or looks for a cluster until `join` or `join_cluster` is called. The
other functions must be called by every process in the same order; alone, they cost nothing.
"""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from kgjax.core import devices
from kgjax.core.arrays import pad_rows, round_up
from kgjax.core.settings import unknown
from kgjax.errors import KgjaxError

# JAX's names for: Slurm, a pod of TPU VMs, and a TPU pod on Kubernetes Engine.
CLUSTERS = {"slurm": "slurm", "tpu": "gcetpu", "tpu_gke": "gketpu"}
_MESSAGE_BYTES = 1024


def join(coordinator: str, process_count: int, process_index: int) -> None:
    """Joins the other processes, whose devices then count as this one's. Call it before any JAX.

    Args:
      coordinator: HOST:PORT of process 0, which listens on that address and no other.
      process_count: how many processes there are.
      process_index: this one's number, from 0.
    """
    if not 0 <= process_index < process_count:
        raise KgjaxError(
            f"process_index={process_index} does not fit process_count={process_count}: "
            "give the number of processes, and number them from 0."
        )
    _initialize(
        "Check the coordinator's address, and that every process was started.",
        **_listening_on(coordinator),
        num_processes=process_count,
        process_id=process_index,
        cluster_detection_method="deactivate",
    )


def join_cluster(cluster: str, coordinator: str | None = None) -> None:
    """As `join`, with the settings that one of `CLUSTERS` gives its processes.

    Without a `coordinator`, JAX chooses one, and process 0 listens on all its interfaces.
    """
    if cluster not in CLUSTERS:
        raise unknown("cluster", cluster, CLUSTERS)
    _initialize(
        f"cluster={cluster} works only inside such a job; elsewhere, give coordinator, "
        "process_count and process_index.",
        **(_listening_on(coordinator) if coordinator else {}),
        cluster_detection_method=CLUSTERS[cluster],
    )


def _listening_on(coordinator: str) -> dict[str, Any]:
    address = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):([0-9]+)", coordinator)
    if not address or not 0 < int(address[1]) < 2**16:
        raise KgjaxError(f"coordinator must be HOST:PORT of process 0, not {coordinator!r}.")
    return {"coordinator_address": coordinator, "coordinator_bind_address": coordinator}


def _initialize(remedy: str, **settings: Any) -> None:
    # That service would swallow SIGTERM, on which training saves a checkpoint itself.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(**settings)
    except (ValueError, RuntimeError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise KgjaxError(f"Cannot join the other processes ({reason}). {remedy}") from error


def is_first() -> bool:
    """Whether this is process 0, the only one that writes."""
    return jax.process_index() == 0


def _exchange(text: str) -> list[str]:
    """Every process's `text`."""
    raw = np.frombuffer(text.encode(errors="replace"), np.uint8)
    size = round_up(devices.all_reduce_max(len(raw))[0] + 1, _MESSAGE_BYTES)
    rows = multihost_utils.process_allgather(pad_rows(raw, size))
    return [row.tobytes().rstrip(b"\0").decode() for row in rows]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """A block, using no array on the mesh, that all wait for, and that fails in all or none."""
    if jax.process_count() == 1:
        yield
        return
    try:
        yield
    except Exception as error:
        _exchange(f"Process {jax.process_index()} stopped: {error}")
        raise
    if failure := next(filter(None, _exchange("")), ""):
        raise KgjaxError(failure)


def on_first(action: Callable[..., object], *arguments: Any) -> None:
    """Process 0 calls `action`, `together` with the others' waiting."""
    with together():
        if is_first():
            action(*arguments)


def require_same(values: dict[str, Any], remedy: str) -> None:
    """Refuses, by name, those of the plain `values` that differ between the processes."""
    if jax.process_count() == 1:
        return
    own = {name: hashlib.sha256(repr(x).encode()).hexdigest()[:16] for name, x in values.items()}
    everyone = [json.loads(text) for text in _exchange(json.dumps(own))]
    if names := [name for name in own if any(other.get(name) != own[name] for other in everyone)]:
        raise KgjaxError(f"The processes differ in {', '.join(names)}. {remedy}")
