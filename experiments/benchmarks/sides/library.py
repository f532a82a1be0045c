"""kgjax through Python. Each job takes a data set's name or path, and then some settings."""

import functools
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import kgjax
from experiments.benchmarks import timing
from experiments.benchmarks.timing import Figures, Job
from kgjax.core.gradients import hand_written
from kgjax.display import report
from kgjax.encoders.rgcn import convolve
from kgjax.evaluation.metrics import rank_split
from kgjax.graph.edges import to_edges
from kgjax.graph.neighbours import build_memory
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.weights import Weights
from kgjax.training import loop
from kgjax.training.batches import sample_batch
from kgjax.training.outcome import Outcome, save_checkpoint
from kgjax.training.program import each_run

type Settings = dict[str, Any]


def device() -> Figures:
    """Where the work runs and, on an accelerator, its peak memory there."""
    first = jax.devices()[0]
    stats = first.memory_stats() or {}
    peak = {"gb": stats["peak_bytes_in_use"] / 1e9} if "peak_bytes_in_use" in stats else {}
    return {"device": first.device_kind, **peak}


class Run:
    """A model in training, whose stages can be timed one by one."""

    def __init__(self, data: kgjax.Dataset, config: kgjax.Config) -> None:
        runs = [config.replace(seeds=(seed,)) for seed in config.seeds]
        self.data, self.trainer = data, loop.Trainer(data, runs)
        self.program = self.trainer.program(len(runs))
        self.state = self.program.init(runs)
        self.step = timing.adaptive(self.advance)

    @classmethod
    def of(cls, dataset: str, settings: Settings) -> Run:
        return cls(kgjax.load_dataset(dataset), kgjax.Config(**settings))

    def advance(self, steps: int) -> None:
        self.state, _ = self.program.advance(self.state, steps)

    def weights(self) -> Weights:
        return self.program.weights(self.state)[0]

    def scorer(self) -> EmbeddingScorer:
        return EmbeddingScorer.of(self.trainer.plan.config, self.data.graph, {0: self.weights()})

    def validate(self) -> dict[str, float]:
        return self.trainer.validator(self.scorer())

    def checkpoint(self) -> None:
        """As the loop's: the state, and the best weights so far."""
        state = each_run(self.program.to_host(self.state))[0]
        outcome = Outcome(state.weights)
        outcome.keep(state)
        with tempfile.TemporaryDirectory() as folder:
            save_checkpoint([outcome], Path(folder, "state"))


def step(dataset: str, settings: Settings) -> Job:
    """A training step, with its sampling, in dispatches as long as the loop's."""
    return Run.of(dataset, settings).step


def epoch_of_steps(dataset: str, settings: Settings) -> Job:
    """One pass over the training triples, with no validation."""
    run = Run.of(dataset, settings)
    return timing.repeated(lambda: run.advance(run.trainer.plan.steps_per_epoch))


def short_run(dataset: str, settings: Settings, steps: int) -> Job:
    """The mean loss of a run's first steps, and its validation MRR then, to compare devices by."""

    def job() -> Figures:
        began, run = time.perf_counter(), Run.of(dataset, settings)
        run.state, totals = run.program.advance(run.state, steps)
        mrr = run.validate()["valid_mrr"]
        loss = float(totals["loss"][0] / steps)
        return {"seconds": time.perf_counter() - began, "loss": loss, "mrr": mrr}

    return job


def epoch(dataset: str, settings: Settings) -> Job:
    """An epoch from the times of its parts, and the share of it "outside" the compiled step."""
    run = Run.of(dataset, settings)
    plan = run.trainer.plan

    def job() -> Figures:
        each = run.step()["seconds"]
        validation, checkpoint = timing.seconds(run.validate), timing.seconds(run.checkpoint)
        inside = each * plan.steps_per_epoch
        working = inside + validation / plan.config.validate_every
        whole = working * (1 + checkpoint / loop.CHECKPOINT_SECONDS)
        return {
            "seconds": whole,
            "piece_seconds": each + validation + checkpoint,
            "outside": 1 - inside / whole,
            "note": f"{plan.steps_per_epoch:,} steps x {each * 1e3:,.1f} ms; a validation of "
            f"{validation:.2f} s every {plan.config.validate_every}",
        }

    return job


def product(dataset: str, settings: Settings) -> Job:
    """A full-softmax step's three products, at the rate of one that is large and well shaped."""
    entities = len(kgjax.load_dataset(dataset).entities)
    needed = 3 * 2 * settings["batch_size"] * entities * settings["dim"]
    a, b = jnp.ones((1024, 4096)), jnp.ones((4096, 1024))
    multiply = jax.jit(functools.partial(jnp.matmul, precision="highest"))
    job = timing.repeated(lambda: multiply(a, b).block_until_ready(), scale=needed / a.size / 1024)

    def with_rate() -> Figures:
        figures = job()
        return figures | {"note": f"{2 * needed / figures['seconds'] / 1e9:,.0f} GFLOP/s"}

    return with_rate


def layer(dataset: str, settings: Settings) -> Job:
    """An R-GCN layer with block weights on the whole graph, and its gradients."""
    data = kgjax.load_dataset(dataset)
    entities, relations = len(data.entities), len(data.relations)
    dim, blocks = settings["dim"], settings["rgcn_blocks"]
    random = np.random.default_rng(0)
    shapes = (entities, dim), (2 * relations + 1, blocks, dim // blocks, dim // blocks), (dim,)
    arrays = [jnp.asarray(random.standard_normal(shape, np.float32)) for shape in shapes]
    triples = jnp.asarray(data.graph.by_relation.triples)

    @jax.jit
    @hand_written()
    @jax.grad
    @jax.default_matmul_precision("highest")
    def gradients(arrays: Sequence[jax.Array], triples: jax.Array) -> jax.Array:
        edges = to_edges(triples, jnp.ones(len(triples), bool), entities, relations)
        x, weights, bias = arrays
        return (convolve(x, edges, weights, bias) ** 2).sum()

    return timing.repeated(lambda: jax.block_until_ready(gradients(arrays, triples)))


def ranking(dataset: str, settings: Settings) -> Job:
    """Filtered ranks of the test split, with the building of the filter."""
    run = Run.of(dataset, settings)
    scorer = run.scorer()
    return timing.repeated(lambda: rank_split(scorer, run.data, "test"))


def reading(dataset: str) -> Job:
    return timing.repeated(lambda: kgjax.load_dataset(dataset))


def neighbours(dataset: str, settings: Settings) -> Job:
    data, config = kgjax.load_dataset(dataset), kgjax.Config(**settings)
    lists = {"source": config.memory, "size": config.memory_size, "matching": config.matching}
    return timing.repeated(lambda: build_memory(data.graph, **lists))


def sampling(dataset: str, settings: Settings) -> Job:
    """One batch, with its subgraph."""
    program = Run.of(dataset, settings).program
    sample = jax.jit(functools.partial(sample_batch, program.plan))
    return timing.repeated(lambda: jax.block_until_ready(sample(program.index, 0, 0, {})))


def checkpoint(dataset: str, settings: Settings) -> Job:
    return timing.repeated(Run.of(dataset, settings).checkpoint)


def training(dataset: str, settings: Settings) -> Job:
    data, config = kgjax.load_dataset(dataset), kgjax.Config(**settings)
    return timing.repeated(lambda: kgjax.train(data, config))


def trained(workdir: str, use: str, head: str, relation: str) -> Job:
    """A use of a stored model."""
    model = kgjax.load_model(workdir)
    uses: dict[str, Callable[[], Any]] = {
        "load": lambda: kgjax.load_model(workdir),
        "evaluate": lambda: kgjax.evaluate(model),
        "predict": lambda: model.predict(head=head, relation=relation),
        "explain": lambda: model.predict(head=head, relation=relation, explain=True),
        "rerank": lambda: kgjax.add_reranker(model),
        "suggest": lambda: model.suggest(head),
        "report": lambda: report.page(model),
        "export": lambda: model.export(Path(workdir, "vectors.parquet"), overwrite=True),
    }
    return timing.repeated(uses[use])
