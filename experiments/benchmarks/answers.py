"""Measures trained models' probabilities, uncertainty and speed on their test splits.

python -m experiments.benchmarks.answers --workdirs=runs/iaf,runs/iaf-seeds,runs/codex-s
"""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from absl import flags

import kgjax
from experiments.benchmarks import timing
from experiments.cli import output
from experiments.cli.command import Command
from kgjax.answers import latents
from kgjax.answers.model import Model
from kgjax.calibration import reliability
from kgjax.core.settings import unknown
from kgjax.evaluation import metrics
from kgjax.evaluation.candidates import Candidates, sweep
from kgjax.evaluation.ranks import rank

_PARTS = ("calibration", "uncertainty", "speed")
_POSTERIOR_SAMPLES = 8
_BATCH = 10_000

type Figures = Iterator[tuple[str, Any]]


def calibration(model: Model) -> Figures:
    """Coverage and calibration error of queries, and the classification of verified triples."""
    assert model.calibration is not None
    scorer, data = model.scorer, model.data
    queries = reliability.check_queries(scorer, model.calibration, data)
    yield "test queries", queries["queries"]
    yield "coverage of 90% sets", queries["covered"]
    yield "median set size", queries["median_size"]
    yield "top-1 calibration error", queries["ece"]
    triples = reliability.classify_split(scorer, model.calibration, data, "test")
    for name in ("accuracy", "f1", "brier", "ece") if triples else ():
        yield f"verified triples: {name}", triples and triples[name]


def uncertainty(model: Model) -> Figures:
    """Filtered MRR by fifths of the queries, from most to least certain, by each kind of doubt."""
    ranks = metrics.rank_split(model.scorer, model.data, "test").filtered
    yield "MRR", float(np.mean(1 / ranks))
    shuffled = np.random.RandomState(0).permutation(len(ranks))  # Breaks ties.
    for name, doubts in _doubts(model):
        order = shuffled[np.argsort(doubts[shuffled], kind="stable")]
        fifths = [f"{np.mean(1 / ranks[fifth]):.3f}" for fifth in np.array_split(order, 5)]
        yield f"MRR by {name}", " ".join(fifths)


def _doubts(model: Model) -> Figures:
    """Measures of each test query that know nothing of its answer; higher is less certain."""
    queries, _ = model.graph.queries(model.data.test)
    known = metrics.known_answers(model.data, "valid")

    def read(among: Candidates) -> tuple[np.ndarray, ...]:
        assert model.calibration is not None
        rows, best = among.rows, among.open_scores.argmax(1)
        logs = model.calibration.queries.log_probabilities(among, rows, among.scores[rows, best])
        return among.indices, best, logs

    _, best, log_probabilities = sweep(model.scorer, queries, known, read)

    def disagreement(others: Iterable[Model]) -> Any:
        """The mean log rank that other models give this one's best candidate."""
        return np.mean([np.log(rank(x.scorer, queries, best, known).filtered) for x in others], 0)

    if model.config.latent != "none":
        yield (
            "the entity's posterior spread",
            model.embedding.posterior("entity")["spread"][queries.sources],
        )
        samples = latents.sampled_models(model, _POSTERIOR_SAMPLES, 0)
        yield "disagreement of posterior samples", disagreement(samples)
    yield "the entity's degree, highest first", -model.graph.roles.degrees[queries.sources]
    if len(model.seeds) > 1:
        yield "disagreement of seeds", disagreement(map(model.member, model.seeds))
    yield "top-1 probability, highest first", -log_probabilities


def speed(model: Model, workdir: str) -> Figures:
    """Medians of warm top-10 queries, singly and in a batch; of ranking; and of the command."""
    triples = model.data.test[np.random.RandomState(0).randint(len(model.data.test), size=_BATCH)]
    heads = [model.entities[i] for i in triples[:, 0]]
    relations = [model.relations[i] for i in triples[:, 1]]
    singles = zip(heads, relations, strict=True)

    def one(explain: bool = False) -> None:
        head, relation = next(singles)
        model.predict(head=head, relation=relation, explain=explain)

    yield "one query, ms", 1000 * _seconds(one, 200)
    if model.ranker is not None:
        yield "one explained query, ms", 1000 * _seconds(lambda: one(explain=True), 200)
    yield (
        f"{_BATCH:,} queries, s",
        _seconds(lambda: model.predict(head=heads, relation=relations), 3),
    )
    ranking = lambda: metrics.rank_split(model.scorer, model.data, "test")  # noqa: E731
    yield "ranking the test split, s", _seconds(ranking, 3)
    words = [f"--workdir={workdir}", f"--head={heads[0]}", f"--relation={relations[0]}"]
    command = [sys.executable, "-m", "experiments.predict", *words]
    run = lambda: subprocess.run(command, check=True, capture_output=True)  # noqa: E731
    yield "predict command, s", _seconds(run, 3)


def _seconds(action: Callable[[], Any], repeats: int) -> float:
    action()
    return statistics.median(timing.seconds(action) for _ in range(repeats))


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_list("workdirs", None, "Finished runs: A,B,C.", options)
    flags.DEFINE_list("only", list(_PARTS), "What to measure.", options)
    output.define_format(options)


def run(options: flags.FlagValues) -> None:
    for part in set(options.only) - set(_PARTS):
        raise unknown("part", part, _PARTS)
    rows = []
    for workdir in options.workdirs:
        model = kgjax.load_model(workdir)
        if model.calibration is None:
            model = model.calibrated()
        if model.uncalibrated or not len(model.data.test):
            raise kgjax.KgjaxError(model.uncalibrated or f"{workdir} has no test triples.")
        parts = calibration(model), uncertainty(model), speed(model, workdir)
        for part, figures in zip(_PARTS, parts, strict=True):
            if part in options.only:
                rows += [{"workdir": workdir, "figure": name, "value": x} for name, x in figures]
    output.results(options.format, rows)


main = Command(__doc__, define, run, required=("workdirs",))

if __name__ == "__main__":
    sys.exit(main())
