"""Each side of a comparison runs in a process of its own, with its own threads and peak memory.

A peer's Python imports this too, so it needs no other package.
"""

import contextlib
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from experiments.benchmarks import timing
from experiments.benchmarks.timing import Figures

# Work that takes longer than this is not repeated.
_LONG_SECONDS = 20.0
# Last on the path, so that a peer's Python prefers its own packages to those installed beside ours.
_START = (
    f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
    f"import {__name__} as workers; workers.serve()"
)
# The first GPU, if there is one, and no more of its memory than is needed.
_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "0", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


class Task(NamedTuple):
    """A function in a module of `sides` that makes a `Job`, and its arguments as plain data.

    If it `compiles`, a long first call says nothing about the later ones, so those are always made.
    """

    module: str
    function: str
    arguments: Sequence[Any]
    python: str = sys.executable
    environment: Mapping[str, str] = {}
    compiles: bool = False


def cores() -> int:
    """How many threads each side gets: JAX takes every core that it may use."""
    return os.process_cpu_count() or 1


def measure(tasks: Sequence[Task], rounds: int, warm_together: bool = False) -> list[Figures]:
    """Warms each task up, then runs them in turn, one at a time.

    With `warm_together` all make their first calls at once, and only later calls are timed alone.

    Returns:
      For each, the medians of its figures, its peak "gb", and the "first_seconds" that its first
      call took beyond the median. One that lacks a package or fails has only a "note".
    """
    with contextlib.ExitStack() as stack:
        workers, firsts = [], []
        for task in tasks:
            workers.append(stack.enter_context(_start(task)))
            stack.callback(workers[-1].terminate)
            _ask(workers[-1])
            if not warm_together:
                firsts.append(_answer(workers[-1]))
        firsts += map(_answer, workers[len(firsts) :])
        later: list[list[Figures]] = [[] for _ in tasks]
        for _ in range(rounds):
            for task, worker, first, figures in zip(tasks, workers, firsts, later, strict=True):
                is_repeated = warm_together or task.compiles
                if "seconds" in first and (is_repeated or first["wall_seconds"] < _LONG_SECONDS):
                    _ask(worker)
                    figures.append(_answer(worker))
    return list(map(_summary, firsts, later, strict=True))


def _start(task: Task) -> subprocess.Popen[str]:
    environment = {**_ENVIRONMENT, **os.environ, "OMP_NUM_THREADS": str(cores())}
    environment |= task.environment
    line = [task.python, "-c", _START, json.dumps(task[:3])]
    pipe = subprocess.PIPE
    return subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True, env=environment)


def _ask(worker: subprocess.Popen[str]) -> None:
    assert worker.stdin
    with contextlib.suppress(BrokenPipeError):
        os.write(worker.stdin.fileno(), b"\n")


def _answer(worker: subprocess.Popen[str]) -> Figures:
    assert worker.stdout
    answer = worker.stdout.readline()
    return json.loads(answer) if answer else {"note": f"failed with status {worker.wait()}"}


def _summary(first: Figures, later: list[Figures]) -> Figures:
    for figures in (first, *later):
        if "seconds" not in figures:
            return figures
    if not later:
        return first
    summary = {
        name: statistics.median(x[name] for x in later) if isinstance(value, float) else value
        for name, value in later[-1].items()
    }
    summary["gb"] = max(x["gb"] for x in (first, *later))
    excess = first["piece_seconds"] - summary["piece_seconds"]
    return summary | {"first_seconds": max(0.0, excess)}


def serve() -> None:
    """The worker: answers each line of its input with the figures of one round."""
    module, function, arguments = json.loads(sys.argv[1])
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        side = importlib.import_module(f"experiments.benchmarks.sides.{module}")
    except ModuleNotFoundError as error:
        note = f"{error.name} is not installed: pip install 'torch<2.16' pykeen torch_geometric"
        print(json.dumps({"note": note}), file=answers, flush=True)
        return
    job = getattr(side, function)(*arguments)
    for _ in sys.stdin:
        began = time.perf_counter()
        figures = job()
        spent = {"wall_seconds": time.perf_counter() - began, "gb": timing.peak_gb()}
        spent["piece_seconds"] = figures["seconds"]
        print(json.dumps(spent | side.device() | figures), file=answers, flush=True)
