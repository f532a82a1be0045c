"""kgjax through its commands."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import kgjax
from experiments.benchmarks import timing
from experiments.benchmarks.timing import Figures, Job


def device() -> Figures:
    return {}


def command(scratch: str, name: str, *words: str) -> Job:
    """After the first call, `scratch` holds the compiled programs."""

    def job() -> Figures:
        seconds, gb = timing.command(Path(scratch), name, *words)
        return {"seconds": seconds, "gb": gb}

    return job


def start_up() -> Job:
    """A new Python, up to the point at which it can train."""
    line = [sys.executable, "-c", "import kgjax; kgjax.load_dataset, kgjax.train"]
    return timing.repeated(lambda: subprocess.run(line, check=True))


def show_help(*_: Any) -> Job:
    """Of `train`, which has the most flags. It compiles nothing."""
    return command(tempfile.gettempdir(), "train", "--help")


def to_goal(dataset: str, settings: dict[str, Any], goal: float) -> Job:
    """`train`, from reading to the stored model and its metrics, with nothing compiled before."""
    words = timing.as_flags({"dataset": dataset, **settings})

    def job() -> Figures:
        with tempfile.TemporaryDirectory() as scratch:
            workdir = Path(scratch, "run")
            figures = command(scratch, "train", *words, f"--workdir={workdir}")()
            mrr = _usual_validation_mrr(workdir)
        return figures | {"note": f"validation MRR {mrr:.4f}", "fell_short": mrr < goal}

    return job


def profiled(scratch: str, *words: str) -> Job:
    """`train` in a new process: its test MRR, and the seconds of each of its stages."""

    def job() -> Figures:
        with tempfile.TemporaryDirectory() as folder:
            workdir, stages = Path(folder, "run"), Path(folder, "stages.json")
            line = "benchmarks.stages", str(stages), *words, f"--workdir={workdir}"
            figures = command(scratch, *line)()
            metrics = json.loads((workdir / "metrics.json").read_bytes())
            mrr = metrics["test"]["filtered"]["mrr"]
            return figures | {"mrr": mrr, "stages": json.loads(stages.read_bytes())}

    return job


def _usual_validation_mrr(workdir: Path) -> float:
    """With the filter of all three splits, as the field reports it and training never does."""
    from kgjax.answers.known import all_splits
    from kgjax.evaluation import metrics, ranks

    model = kgjax.load_model(workdir)
    queries, answers = model.graph.queries(model.data.valid)
    found = ranks.rank(model.scorer, queries, answers, all_splits(model.data).answers)
    return metrics.metrics(found.filtered)["mrr"]
