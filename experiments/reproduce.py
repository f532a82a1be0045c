"""Reruns shipped flagfiles as their headers say, and records the figures of the results page.

    python -m experiments.reproduce --only=fb15k-237/complex,claims/latent --overwrite

Each run is timed from start to end, so use a quiet machine. `make docs` then rewrites the page and
the flagfiles' headers from the records.
"""

import copy
import importlib.metadata
import json
import platform
import shlex
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

import kgjax
from experiments.benchmarks import timing, workers
from experiments.cli import flagfiles, output
from experiments.cli.command import Command
from kgjax.core import ownership
from kgjax.core.locations import local_path
from kgjax.core.settings import unknown
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.answers.model import Model

type Record = dict[str, Any]

_COMMAND = "# python -m experiments."


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_list("only", None, "The shipped flagfiles to run, by name.", options)
    flags.DEFINE_string("output", "docs/results", "The folder for the records.", options)
    flags.DEFINE_string("workdir", "runs/reproduce", "The folder for the runs.", options)
    flags.DEFINE_bool("overwrite", False, "Replace earlier records and runs.", options)


def commands(name: str) -> list[list[str]]:
    """The words of each command in a shipped flagfile's header, from the command's name on."""
    lines = flagfiles.shipped()[name].read_text(encoding="utf-8").splitlines()
    return [shlex.split(x.removeprefix(_COMMAND)) for x in lines if x.startswith(_COMMAND)]


def recipe(name: str) -> list[str]:
    """All that a shipped flagfile's figures rest on: its commands and its flags."""
    given = flagfiles.read(flagfiles.Argument("flagfile", name))
    return [*map(shlex.join, commands(name)), *(f"{x.name}={x.value}" for x in given)]


def without_graph(model: Model) -> Model:
    """The trained weights of `model`, with no edges for its R-GCN and nothing in its memories."""
    own = model.embedding
    graph = copy.replace(model.graph, triples=model.data.train[:0])
    edgeless = own.of(model.config, graph, {x.seed: x.weights for x in own.members})
    memory = own.memory and own.memory._replace(kinds=0 * own.memory.kinds)
    scorer = copy.replace(own, members=edgeless.members, memory=memory)
    return copy.replace(model, scorer=scorer, calibrations={})


def read_json(path: Path) -> Any:
    """A record, or a run's metrics."""
    return json.loads(path.read_text(encoding="utf-8"))


def _of_run(workdir: Path) -> Record:
    from kgjax.runs import workdir as runs

    model, metrics = kgjax.load_model(workdir), read_json(workdir / runs.METRICS)
    history = [row for row in runs.read_history(workdir) if row["seed"] == model.seeds[0]]
    record: Record = {"seeds": model.seeds}
    record |= {"epochs": history[-1]["epoch"], "steps": history[-1]["step"]}
    for split in ("valid", "test"):
        record[split] = {name: metrics[split][name] for name in ("filtered", "raw")}
    if model.ranker is not None:
        del record["valid"]["raw"], record["test"]["raw"]
    elif model.config.encoder != "lookup":
        record["test_without_graph"] = kgjax.evaluate(without_graph(model))["filtered"]
    return record


def _of_ablation(workdir: Path) -> Record:
    from kgjax.runs.study import ARMS
    from kgjax.runs.workdir import METRICS

    return {
        "valid_mrr": {
            path.parent.name: {
                seed: own["valid"]["filtered"]["mrr"]
                for seed, own in read_json(path)["seeds"].items()
            }
            for path in sorted(workdir.glob(f"{ARMS}/*/{METRICS}"))
        }
    }


def _hardware() -> str:
    import jax

    if jax.default_backend() != "cpu":
        return f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    cores = workers.cores()
    return f"{cores} {platform.machine()} core{'s' * (cores > 1)}"


def _would_resume(workdir: Path) -> bool:
    """Whether `workdir` has a checkpoint. This imports no JAX, unlike the workdir's own module."""
    return any(workdir.rglob("checkpoint*.safetensors"))


def _measure(name: str, workdir: Path) -> Record:
    """Runs the commands with nothing compiled before. Each starts from the last one's model."""
    record: Record = {"recipe": recipe(name), "seconds": 0.0, "gb": 0.0}
    lines, start = commands(name), list[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for words in lines:
            folder = workdir if words is lines[-1] else Path(scratch, "start")
            seconds, gb = timing.command(
                Path(scratch), *words, *start, f"--workdir={folder}", "--overwrite"
            )
            record |= {"seconds": record["seconds"] + seconds, "gb": max(record["gb"], gb)}
            start = [f"--init_from={folder}"]
    return record


def _write(name: str, record: Record, workdir: Path, path: Path) -> None:
    from kgjax.core import storage

    record |= (_of_ablation if commands(name)[-1][0] == "ablate" else _of_run)(workdir)
    record |= {"hardware": _hardware(), "jax": importlib.metadata.version("jax")}
    path.parent.mkdir(parents=True, exist_ok=True)
    storage.write_text(path, json.dumps(record, indent=1) + "\n")
    output.note(f"Wrote {path}.")


def run(options: flags.FlagValues) -> None:
    for name in options.only:
        if name not in flagfiles.shipped():
            raise unknown("flagfile", name, flagfiles.shipped())
    workdirs = {name: local_path(options.workdir) / name.replace("/", "-") for name in options.only}
    records = {name: local_path(options.output) / f"{name}.json" for name in options.only}
    for name, workdir in workdirs.items():
        ownership.require_free(records[name], options.overwrite)
        if any(workdir.glob("*")) and not options.overwrite:
            raise KgjaxError(f"{workdir} is in use: choose another --workdir, or set --overwrite.")
        if _would_resume(workdir):
            raise KgjaxError(
                f"{workdir} holds an unfinished run, and resuming it would understate the time: "
                "delete it, or choose another --workdir."
            )
    measured = {}
    # All the commands come first: once this process has used JAX, it would hold an accelerator's
    # memory, and pass its own peak on to them.
    try:
        for name, workdir in workdirs.items():
            measured[name] = _measure(name, workdir)
    finally:
        for name, record in measured.items():
            _write(name, record, workdirs[name], records[name])


main = Command(__doc__, define, run, required=("only",))

if __name__ == "__main__":
    sys.exit(main())
