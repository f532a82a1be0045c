"""Clocks and peak memory. A peer's Python imports this too, so it needs no other package."""

import functools
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# A parent process sets this for its workers, where short work needs only short rounds.
ROUND_VARIABLE = "KGJAX_ROUND_SECONDS"
ROUND_SECONDS = float(os.environ.get(ROUND_VARIABLE, 1))

# "seconds" for one piece of work, and perhaps its peak "gb", a "note", and other numbers.
# If the seconds are scaled up from a part, "piece_seconds" is the time of what was really run.
type Figures = dict[str, Any]
# Times one round. Its first call does the work once, and includes any compiling.
type Job = Callable[[], Figures]


def seconds(action: Callable[[], Any]) -> float:
    """The time that one call takes."""
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def adaptive(work: Callable[[int], Any], scale: float = 1.0, **facts: Any) -> Job:
    """A job that asks `work` for as many pieces as fill a round, and multiplies one's time."""
    count = 0

    def job() -> Figures:
        nonlocal count
        while True:
            asked, first = max(count, 1), not count
            each = seconds(functools.partial(work, asked)) / asked
            count = math.ceil(ROUND_SECONDS / each)
            if first or each * asked > ROUND_SECONDS / 2:
                return {"seconds": each * scale, "piece_seconds": each, **facts}

    return job


def repeated(
    action: Callable[[], Any], wait: Callable[[], Any] = lambda: None, **options: Any
) -> Job:
    """`adaptive` for one piece a call. `wait` returns when a device has finished."""

    def work(count: int) -> None:
        for _ in range(count):
            action()
        wait()

    return adaptive(work, **options)


def peak_gb(usage: resource.struct_rusage | None = None) -> float:
    """A process's peak memory; by default this one's. It is never less than its parent's."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def as_flags(values: dict[str, Any]) -> list[str]:
    """The words of a command line that give these values."""
    return [f"--{name}={value}" for name, value in values.items()]


def command(scratch: Path, name: str, *words: str) -> tuple[float, float]:
    """Seconds and peak gigabytes of a command, whose compilation cache is in `scratch`."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(scratch / "compiled")}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"
    line = [sys.executable, "-m", f"experiments.{name}", *words]
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen(line, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise ChildProcessError(f"{' '.join(line)} failed: {log.read()[-500:].strip()}")
    return elapsed, peak_gb(usage)
