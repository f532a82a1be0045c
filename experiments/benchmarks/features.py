"""Every feature, through Python and through its command, on one graph."""

import concurrent.futures
import multiprocessing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kgjax
from experiments.benchmarks import timing
from experiments.benchmarks.workers import Task
from experiments.cli import flagfiles, setting_flags
from kgjax.presets import TRAINED

TENFOLD = "tenfold"

# The stored model that the later features use. Nothing was tuned at this size.
_MODEL = {"model": "complex", "dim": 96, "epochs": 1}
_USES = ("evaluate", "predict", "suggest", "report", "export")
# A training feature by name, and the settings that it is timed with.
_TRAINING: dict[str, tuple[str, dict[str, Any]]] = {
    "neighbours": ("neighbours", {"model": "nkge_transe"}),
    **{
        f"subgraph/{name}": ("sampling", {"model": "rgcn", "subgraph": name})
        for name in ("uniform", "bfs", "local")
    },
    **{f"epoch/{name}": ("epoch", {"model": name}) for name in TRAINED},
    "checkpoint": ("checkpoint", {"model": "complex"}),
}


def _papers() -> dict[str, str]:
    """The `_paper` flagfiles of FB15k-237, whose settings are timed on every graph."""
    return {
        f"epoch/{name.partition('/')[2]}": name
        for name in flagfiles.shipped()
        if name.startswith("fb15k-237/") and name.endswith("_paper")
    }


def _paper_epochs() -> dict[str, tuple[str, dict[str, Any]]]:
    from experiments import train  # Its settings import JAX.

    options = {x: train.main.parse([f"--flagfile={name}"]) for x, name in _papers().items()}
    return {x: ("epoch", setting_flags.given(options[x]) | {"init_from": ""}) for x in options}


def names() -> list[str]:
    """In the order in which they are timed."""
    return [
        "start",
        "read",
        "split",
        *_TRAINING,
        *_papers(),
        "train",
        "load",
        *_USES,
        "explain",
        "rerank",
    ]


def tasks(graph: str, wanted: list[str], scratch: Path) -> Iterator[tuple[str, str, Task]]:
    """The name of each wanted feature, the way in which it is used, and its task.

    Args:
      graph: a data set, or `TENFOLD`.
      wanted: some of `names()`.
      scratch: an empty folder that outlives the tasks, which must run as they are yielded.
    """
    # In another process, since this one's peak memory would pass to every worker.
    spawn = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, spawn) as pool:
        dataset, file, head, relation = pool.submit(_prepare, graph, scratch).result()
        training = _TRAINING | pool.submit(_paper_epochs).result()
    workdir = str(scratch / "run")
    learn = ["train", *timing.as_flags({"dataset": dataset, "workdir": workdir, **_MODEL})]
    asks = {"predict": {"head": head, "relation": relation}, "suggest": {"entity": head}}

    def python(function: str, *arguments: Any) -> tuple[str, Task]:
        return "Python", Task("library", function, arguments)

    def command(*words: str) -> tuple[str, Task]:
        return "command", Task("commands", "command", (str(scratch), *words))

    def ways(name: str) -> list[tuple[str, Task]]:
        if name == "start":
            return [("Python", Task("commands", "start_up", ())), command("train", "--help")]
        if name in ("read", "split"):
            source = dataset if name == "read" else file
            return [python("reading", source), command("describe", f"--dataset={source}")]
        if name in training:
            return [python(training[name][0], dataset, training[name][1])]
        if name == "train":
            return [python("training", dataset, _MODEL), command(*learn, "--overwrite")]
        if not Path(workdir).exists():
            timing.command(scratch, *learn)
        use = python("trained", workdir, name, head, relation)
        if name == "rerank":
            return [
                use,
                command(*learn, f"--workdir={workdir}-reranked", "--rerank", "--overwrite"),
            ]
        if name == "explain":
            words = timing.as_flags({"workdir": workdir, **asks["predict"]})
            return [use, command("predict", *words, "--explain")]
        words = timing.as_flags({"workdir": workdir, **asks.get(name, {})})
        if name in ("report", "export"):
            words.append("--overwrite")
        return [use, command(name, *words)] if name in _USES else [use]

    for name in wanted:
        for way, task in ways(name):
            yield name, way, task


def _prepare(graph: str, scratch: Path) -> tuple[str, str, str, str]:
    """The graph with its splits, the same in one file, and a query's head and relation."""
    import numpy as np

    from experiments.benchmarks import graphs
    from kgjax.data.dataset import SPLITS

    generated = graph == TENFOLD
    if generated:
        data = graphs.as_dataset(graphs.power_law_graph(*graphs.TENFOLD, seed=0))
    else:
        data = kgjax.load_dataset(graph)
    whole, file = np.concatenate([data.split(name) for name in SPLITS]), scratch / "whole.tsv"
    graphs.write_tsv(whole, file)
    if generated:
        graph = str(scratch / TENFOLD)
        Path(graph).mkdir()
        for name in SPLITS:
            graphs.write_tsv(data.split(name), Path(graph, f"{name}.tsv"), whole)
    head, relation, _ = data.train[len(data.train) // 2]
    return graph, str(file), data.entities[head], data.relations[relation]
