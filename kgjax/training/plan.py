"""Everything about a training program that is fixed before it is compiled."""

import copy
import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np
from jax import Array

from kgjax.config import TRACED, Config
from kgjax.core.settings import conflict
from kgjax.errors import KgjaxError
from kgjax.model.network import Network, Sizes, parts

# With more entities than this, and fewer triples for each than this, Adagrad needs a gentle start.
_LARGE_GRAPH, _SPARSE_GRAPH = 20_000, 10
_GENTLE_START = {"warmup": 0.5, "penalty_cap": 0.25}


@dataclasses.dataclass(frozen=True)
class Plan:
    """Attributes:
    config: the settings, with nothing left to choose by graph size. Each traced setting is at
      its largest over the runs, so zero means that no run uses it.
    sizes: of the tables.
    num_triples: in the training split.
    varied: the traced settings in which the runs differ.
    """

    config: Config
    sizes: Sizes
    num_triples: int
    varied: tuple[str, ...] = ()

    @property
    def network(self) -> Network:
        return Network(self.config, self.sizes.relations)

    def network_of_run(self, traced: Mapping[str, Array]) -> Network:
        """The network whose parts find one run's own `traced` values in their `config`."""
        config = copy.copy(self.config)
        vars(config).update({name: traced[name] for name in self.varied})
        return Network(config, self.sizes.relations)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.num_triples / self.config.batch_size)

    @property
    def total_steps(self) -> int:
        return self.steps_per_epoch * self.config.epochs

    @property
    def scores_all(self) -> bool:
        """Whether every entity is a candidate: when asked, or when sampling would be no cheaper."""
        config = self.config
        return config.shared_negatives and not 0 < config.negatives < self.sizes.entities

    @property
    def reads_answers(self) -> bool:
        """Whether a step looks up its queries' training answers, as labels or to spare them."""
        config = self.config
        if self.scores_all:
            return config.objective != "softmax"
        has_hard_negatives = config.source_negative or config.neighbour_negative > 0
        return has_hard_negatives or not config.shared_negatives

    @property
    def sees_whole_graph(self) -> bool:
        """Whether each step's sample of the graph is all the training triples."""
        return self.config.subgraph == "uniform" and self.num_triples <= self.config.subgraph_edges

    @property
    def adds_targets(self) -> bool:
        """Whether a step's targets belong in its graph, and its sample may lack them."""
        are_sampled = self.config.subgraph == "bfs" or self.sees_whole_graph
        return not self.config.hide_targets and not are_sampled


def program(config: Config) -> Config:
    """What is compiled for `config`. Runs for which this is equal can be vmapped together."""
    defaults = Config(model=config.model)
    return config.replace(seeds=(0,), **{name: getattr(defaults, name) for name in TRACED})


def make_plan(runs: Sequence[Config], sizes: Sizes, num_triples: int) -> Plan:
    """The plan for runs that differ only in their seeds and traced settings."""
    if len({program(run) for run in runs}) > 1:
        raise KgjaxError("Runs trained together may differ only in seeds and traced settings.")
    config = runs[0].replace(**{name: max(getattr(run, name) for run in runs) for name in TRACED})
    # An R-GCN's cost is mostly per step, so it takes larger batches.
    largest = 4096 if parts(config)[0].uses_edges else 1024
    batch_size = config.batch_size or min(largest, 2 ** int(math.log2(max(1, num_triples / 12))))
    batch_size = min(batch_size, num_triples)
    steps_per_epoch = math.ceil(num_triples / batch_size)
    epochs = config.epochs or int(np.clip(round(config.steps / steps_per_epoch), 3, 200))
    if epochs * steps_per_epoch >= 2**31:
        most = (2**31 - 1) // steps_per_epoch
        raise conflict(f"epochs={epochs} makes over 2 billion steps", {"epochs": most})
    subgraph = config.subgraph
    if subgraph == "auto":
        subgraph = "local" if num_triples > 8 * config.subgraph_edges else "uniform"
    is_large_and_sparse = sizes.entities > max(_LARGE_GRAPH, num_triples / _SPARSE_GRAPH)
    is_gentle = is_large_and_sparse and config.optimizer == "adagrad"
    config = config.replace(
        **{name: x * is_gentle for name, x in _GENTLE_START.items() if getattr(config, name) < 0},
        batch_size=batch_size,
        epochs=epochs,
        validate_every=config.validate_every or max(1, round(epochs / 10)),
        subgraph=subgraph,
    )
    varied = tuple(name for name in TRACED if len({getattr(run, name) for run in runs}) > 1)
    return Plan(config, sizes, num_triples, varied)
