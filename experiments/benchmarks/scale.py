"""Measures how training scales with seeds and with the size of the graph. Use a quiet machine.

python -m experiments.benchmarks.scale --only=seed_commands,seed_step,entity_step
"""

import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from absl import flags

import kgjax
from experiments.benchmarks import graphs, timing
from experiments.benchmarks.sides.library import Run
from experiments.cli.command import Command
from kgjax import api
from kgjax.core.settings import unknown
from kgjax.training.outcome import Outcome

type Figures = Iterator[tuple[str, float]]

_ROUNDS = 5
_SHORT_RUN = 30


def _step_milliseconds(*runs: Run) -> list[float]:
    """Medians of rounds in which the runs take turns, after one that compiles."""
    rounds = [[run.step()["seconds"] * 1e3 for run in runs] for _ in range(1 + _ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def seed_commands(options: flags.FlagValues, scratch: Path) -> Figures:
    """Eight seeds in one command, and in eight. Each side starts with nothing compiled."""
    words = [f"--dataset={options.small}", "--model=gcn_gmvae_iaf", "--epochs=3"]

    def train(side: str, seeds: str) -> float:
        workdir = f"--workdir={scratch / side / seeds}"
        return timing.command(scratch / side, "train", *words, f"--seeds={seeds}", workdir)[0]

    yield "one command, s", (together := train("together", "0,1,2,3,4,5,6,7"))
    yield "eight commands, s", (apart := sum(train("apart", str(seed)) for seed in range(8)))
    yield "ratio", together / apart


def seed_step(options: flags.FlagValues, scratch: Path) -> Figures:
    """A step of `gcn_gmvae_iaf`, alone and as one of four vmapped seeds."""
    data, config = kgjax.load_dataset(options.large), kgjax.Config(model="gcn_gmvae_iaf")
    lone, four = _step_milliseconds(Run(data, config), Run(data, config.replace(seeds=range(4))))
    yield "lone seed, ms", lone
    yield "vmapped seed, ms", four / 4
    yield "ratio", four / 4 / lone


def entity_step(options: flags.FlagValues, scratch: Path) -> Figures:
    """A step of `complex` at 15,000 and at 1.5 million entities."""
    config = kgjax.Config(model="complex")
    sets = (
        graphs.as_dataset(graphs.power_law_graph(entities, 237, triples, seed=0))
        for entities, triples in ((15_000, 300_000), (1_500_000, 6_000_000))
    )
    small, large = _step_milliseconds(*(Run(data, config) for data in sets))
    yield "15,000 entities, ms", small
    yield "1.5 million entities, ms", large
    yield "ratio", large / small


def _generated(scratch: Path, entities: int, relations: int, triples: int) -> str:
    path = scratch / "graph.tsv"
    graphs.write_tsv(graphs.power_law_graph(entities, relations, triples, seed=0), path)
    return f"--dataset={path}"


_WRITERS: dict[str, Callable[..., None]] = {
    "tsv": graphs.write_tsv,
    "parquet": graphs.write_parquet,
    "nt": graphs.write_n_triples,
}


def _apart[T](work: Callable[..., T], *arguments: object) -> T:
    """The result of `work` in a process of its own, which has its own peak of memory."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def _write_each_format(scratch: Path, millions: int) -> None:
    triples = graphs.power_law_graph(millions * 100_000, 237, millions * 1_000_000, seed=0)
    for extension, write in _WRITERS.items():
        write(triples, scratch / f"graph.{extension}")


def _load(path: Path) -> tuple[float, float, float]:
    began, used = time.perf_counter(), time.process_time()
    kgjax.load_dataset(path)
    return time.perf_counter() - began, time.process_time() - used, timing.peak_gb()


def reading(options: flags.FlagValues, scratch: Path) -> Figures:
    """Reading, indexing and splitting tab-separated text, Parquet and N-Triples."""
    for millions in (1, 10):
        _apart(_write_each_format, scratch, millions)
        for extension in _WRITERS:
            names = (f"{millions} million, {extension}, {x}" for x in ("s", "CPU s", "GB"))
            yield from zip(names, _apart(_load, scratch / f"graph.{extension}"), strict=True)


def huge(options: flags.FlagValues, scratch: Path) -> Figures:
    """One epoch of `complex` on a file the size of ogbl-wikikg2, and one query."""
    dataset, workdir = _generated(scratch, 2_500_000, 535, 16_000_000), f"--workdir={scratch}/run"
    settings = ("--model=complex", "--dim=128", "--epochs=1")
    yield from zip(
        ("train, s", "train, GB"),
        timing.command(scratch, "train", dataset, workdir, *settings),
        strict=True,
    )
    with (scratch / "graph.tsv").open() as file:
        head, relation, _ = file.readline().split("\t")
    query = (f"--head={head}", f"--relation={relation}")
    yield from zip(
        ("predict, s", "predict, GB"),
        timing.command(scratch, "predict", workdir, *query),
        strict=True,
    )


def _short_run(path: Path, model: str) -> tuple[float, float]:
    """A step's milliseconds, and the peak gigabytes of every stage of a run of a few steps."""
    data, config = kgjax.load_dataset(path), kgjax.Config(model=model)
    run = Run(data, config)
    run.advance(1)
    milliseconds = timing.seconds(lambda: run.advance(_SHORT_RUN)) / _SHORT_RUN * 1e3
    outcomes = [Outcome(run.weights())]
    run.validate()
    run.checkpoint()
    api.finish(api.model_of(data, config, outcomes), outcomes[0].history, path.parent)
    return milliseconds, timing.peak_gb()


def tenfold(options: flags.FlagValues, scratch: Path) -> Figures:
    """Each paper's model on a graph ten times the size of FB15k-237, in a process of its own."""
    _generated(scratch, *graphs.TENFOLD)
    for model in ("gcn_gmvae_iaf", "nkge_conve"):
        figures = _apart(_short_run, scratch / "graph.tsv", model)
        yield from zip((f"{model}, ms a step", f"{model}, GB"), figures, strict=True)


_PARTS = {
    part.__name__: part for part in (seed_commands, seed_step, entity_step, reading, huge, tenfold)
}


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_list("only", list(_PARTS), "The parts to measure.", flag_values=options)
    flags.DEFINE_string("small", "umls", "The data set of seed_commands.", flag_values=options)
    flags.DEFINE_string("large", "fb15k-237", "The data set of seed_step.", flag_values=options)


def run(options: flags.FlagValues) -> None:
    for name in options.only:
        if name not in _PARTS:
            raise unknown("part", name, _PARTS)
    for name in options.only:
        if len(options.only) > 1:
            # A process inherits its parent's peak memory, so each part starts from a small one.
            words = [f"--only={name}", f"--small={options.small}", f"--large={options.large}"]
            subprocess.run(
                [sys.executable, "-m", "experiments.benchmarks.scale", *words], check=True
            )
            continue
        with tempfile.TemporaryDirectory() as scratch:
            for figure, value in _PARTS[name](options, Path(scratch)):
                print(f"{name}: {figure}: {value:.2f}", flush=True)


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
