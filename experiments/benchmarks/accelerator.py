"""Checks kgjax on the device that JAX finds, times it there, and writes a record of both.

    python -m experiments.benchmarks.accelerator --only=agreement,steps

It runs from a clone without being installed. Use a quiet machine. The peers come with
`pip install 'torch<2.16' torch_geometric`, in this Python or another. Without them, kgjax is timed
alone.
"""

import contextlib
import importlib.metadata
import json
import math
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from experiments.benchmarks import timing, workers
from experiments.benchmarks.comparisons import COMPARISONS, save_ids
from experiments.benchmarks.timing import Figures
from experiments.benchmarks.workers import Task
from experiments.cli import output
from experiments.cli.command import Command
from kgjax.core import ownership, storage
from kgjax.core.settings import unknown
from kgjax.data.names import dataset_name
from kgjax.display import tables
from kgjax.errors import KgjaxError

type Rows = list[dict[str, Any]]

# Few, since training amplifies rounding errors. TensorFloat-32 products would miss the tolerance.
_CHECKED_STEPS, _LOSS_TOLERANCE, _MRR_TOLERANCE = 10, 1e-4, 2e-3
_ROUNDS, _ROUND_SECONDS = 3, 0.25
_STEPS = ("sampled_step", "complex_step", "conve_step", "transe_step", "rotate_step")
_PASSES = ("sampled_epoch", "rgcn_layer", "dot_ranking", "l1_ranking")
_SEEDS = tuple(name for name in COMPARISONS if name.startswith("seeds/"))
# These are slower than another side of their rows, and would take minutes.
_LEFT_OUT = ("PyKEEN", "PyTorch, sparse", "PyG RGCNConv", "products alone")
_FLAGFILES = ("gcn_gmvae_iaf", "nkge_conve", "nkge_transe", "complex")
_KEPT = ("seconds", "first_seconds", "gb", "device", "mrr", "fell_short", "note", "stages")


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_list("only", list(PARTS), "The parts to run.", options)
    flags.DEFINE_list(
        "graphs",
        ["fb15k-237", "wn18rr"],
        "The data sets that `train` runs on with no flags. The first also serves the comparisons "
        "and the flagfiles.",
        options,
    )
    flags.DEFINE_string("small", "umls", "The data set of the agreement and the seeds.", options)
    flags.DEFINE_list(
        "models",
        ["complex", "rotate", "nkge_conve", "gcn_gmvae_iaf"],
        "The presets whose results are checked against the CPU's.",
        options,
    )
    flags.DEFINE_string("peers", None, "The Python that has the peers. Default: this one.", options)
    flags.DEFINE_string("record", "docs/results/accelerator.json", "The file to write.", options)


def _kept(figures: Figures) -> Figures:
    return {name: figures[name] for name in _KEPT if name in figures}


def agreement(options: flags.FlagValues, scratch: Path) -> Rows:
    """The same first steps on the device and on the CPU must give the same loss and ranks."""
    tasks = [
        Task("library", "short_run", (options.small, {"model": x}, _CHECKED_STEPS), environment=on)
        for x in options.models
        for on in ({}, {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"})
    ]
    measured = workers.measure(tasks, 0, warm_together=True)
    return list(map(_agreed, options.models, measured[::2], measured[1::2], strict=True))


def _agreed(model: str, found: Figures, expected: Figures) -> dict[str, Any]:
    if "loss" not in found or "loss" not in expected:
        return {"model": model, "agrees": False, "note": (expected | found)["note"]}
    agrees = math.isclose(found["loss"], expected["loss"], rel_tol=_LOSS_TOLERANCE)
    return {
        "model": model,
        "agrees": agrees and abs(found["mrr"] - expected["mrr"]) <= _MRR_TOLERANCE,
        **{name: found[name] for name in ("device", "loss", "mrr")},
        **{f"cpu_{name}": expected[name] for name in ("loss", "mrr")},
    }


def _compared(
    names: Sequence[str], dataset: str, peers: str | None, scratch: Path, rounds: int = _ROUNDS
) -> Rows:
    """All the sides compile at once, and are then timed in turn. With no `rounds`, each runs once.

    A `ratio` is that side's time over the time of its row's first side.
    """
    save_ids(dataset, ids := scratch / "ids.npz")
    comparisons = {
        name: x._replace(sides=[side for side in x.sides if side.name not in _LEFT_OUT])
        for name, x in zip(names, map(COMPARISONS.__getitem__, names), strict=True)
    }
    tasks = [
        task._replace(environment={timing.ROUND_VARIABLE: str(_ROUND_SECONDS)})
        for comparison in comparisons.values()
        for task in comparison.tasks(dataset, ids, peers)
    ]
    measured = iter(workers.measure(tasks, rounds, warm_together=rounds > 0))
    rows = []
    for name, comparison in comparisons.items():
        by_side = comparison.by_side([next(measured) for _ in comparison.sides])
        ours = by_side[comparison.sides[0].name].get("seconds")
        for side, figures in by_side.items():
            ratio = {"ratio": figures["seconds"] / ours} if ours and "seconds" in figures else {}
            rows.append({"work": name, "side": side, **ratio, **_kept(figures)})
    return rows


def steps(options: flags.FlagValues, scratch: Path) -> Rows:
    """Training steps, beside the peers'."""
    return _compared(_STEPS, options.graphs[0], options.peers, scratch)


def passes(options: flags.FlagValues, scratch: Path) -> Rows:
    """Passes over a whole split, beside the peers'."""
    return _compared(_PASSES, options.graphs[0], options.peers, scratch)


def seeds(options: flags.FlagValues, scratch: Path) -> Rows:
    """A step of eight vmapped seeds, beside that of one."""
    return _compared(_SEEDS, options.small, None, scratch)


def whole_command(options: flags.FlagValues, scratch: Path) -> Rows:
    """ComplEx from a new process to a good model, beside the peers."""
    return _compared(["whole_command"], options.graphs[0], options.peers, scratch, rounds=0)


def _train(scratch: Path, *words: str) -> Task:
    return Task("commands", "profiled", (str(scratch), *words))


def defaults(options: flags.FlagValues, scratch: Path) -> Rows:
    """`train` with no flags. JAX's cache starts empty; Numba's is the user's own."""
    tasks = [_train(scratch, f"--dataset={graph}") for graph in options.graphs]
    return [
        {"graph": dataset_name(graph), **_kept(figures)}
        for graph, figures in zip(options.graphs, workers.measure(tasks, 0), strict=True)
    ]


def flagfiles(options: flags.FlagValues, scratch: Path) -> Rows:
    """The accuracy of FB15k-237's flagfiles. They share the device, so their times are bounds."""
    dataset = f"--dataset={options.graphs[0]}"
    tasks = [_train(scratch, f"--flagfile=fb15k-237/{name}", dataset) for name in _FLAGFILES]
    measured = workers.measure(tasks, 0, warm_together=True)
    return [{"flagfile": name, **_kept(x)} for name, x in zip(_FLAGFILES, measured, strict=True)]


PARTS: dict[str, Callable[[flags.FlagValues, Path], Rows]] = {
    part.__name__: part
    for part in (agreement, steps, passes, seeds, whole_command, defaults, flagfiles)
}


def _heading(parts: list[str]) -> dict[str, Any]:
    """What was run, and with what. `ownership` knows a record by its recipe, hardware and jax."""
    found = {"recipe": parts, "hardware": f"{workers.cores()} cores, and each row's device"}
    found["python"] = platform.python_version()
    for package in ("jax", "torch", "torch_geometric"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def _shown(value: Any) -> Any:
    return f"{value:.4g}" if isinstance(value, float) else value


def run(options: flags.FlagValues) -> None:
    for name in options.only:
        if name not in PARTS:
            raise unknown("part", name, PARTS)
    if not options.graphs:
        raise KgjaxError("--graphs is empty: name a data set.")
    path, began = Path(options.record), time.perf_counter()
    ownership.require_own([path])
    path.parent.mkdir(parents=True, exist_ok=True)
    record = _heading(options.only)
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            rows = record[name] = PARTS[name](options, Path(scratch))
        record["seconds"] = time.perf_counter() - began
        storage.write_text(path, json.dumps(record, indent=1) + "\n")
        shown = [{x: _shown(value) for x, value in row.items() if x != "stages"} for row in rows]
        print(f"{name}, after {record['seconds']:.0f} s\n{tables.aligned(shown)}", flush=True)
    output.note(f"The record is in {path}.")
    if differing := [x["model"] for x in record.get("agreement", ()) if not x["agrees"]]:
        raise KgjaxError(f"The device does not give the CPU's results for {', '.join(differing)}.")


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
