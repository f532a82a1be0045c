"""Runs `train`, and writes the seconds of each of its stages to a JSON file.

python -m experiments.benchmarks.stages stages.json --dataset=world

A thread looks at every stack a hundred times a second, so the code that is timed needs no change.
"""

import collections
import json
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 0.01
# A moment belongs to the first stage that has a file on the stack of any thread.
STAGES = {
    "importing": ("<frozen importlib",),
    "compiling with Numba": ("numba/core/",),
    "compiling with JAX": ("jax/_src/compiler.py", "jax/_src/interpreters/"),
    "reading": ("kgjax/data/load.py",),
    "validating": ("kgjax/training/validation.py",),
    "steps": ("kgjax/training/program.py",),
    "counting paths": ("kgjax/paths/rules.py", "kgjax/paths/text_links.py", "kgjax/ranker/ease.py"),
    "fitting the ranker": ("kgjax/ranker/network.py",),
    "describing shortlists": ("kgjax/ranker/scorer.py", "kgjax/ranker/evidence.py"),
    "ranking and calibrating": ("kgjax/evaluation/", "kgjax/calibration/"),
}


def stage_of(files: Iterable[str]) -> str:
    """The stage that is running while these files are on the stacks."""
    text = "\n".join(files).replace("\\", "/")
    return next((name for name, marks in STAGES.items() if any(x in text for x in marks)), "other")


def _watch(seconds: dict[str, float], done: threading.Event) -> None:
    last = time.perf_counter()
    while not done.wait(_SECONDS_BETWEEN_LOOKS):
        stacks = map(traceback.walk_stack, sys._current_frames().values())
        stage = stage_of({frame.f_code.co_filename for stack in stacks for frame, _ in stack})
        now = time.perf_counter()
        seconds[stage] += now - last
        last = now


def main(words: Sequence[str]) -> int:
    """`words` are the file to write, and then the flags of `train`."""
    seconds: dict[str, float] = collections.defaultdict(float)
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(seconds, done), daemon=True)
    watcher.start()
    from experiments import train

    status = train.main(words[1:])
    done.set()
    watcher.join()
    Path(words[0]).write_text(json.dumps({name: seconds[name] for name in (*STAGES, "other")}))
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
