"""Everything about a training program that is fixed before it is compiled."""

import copy
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kgjax.core.parts import SETTINGS, Part
from kgjax.errors import KgjaxError
from kgjax.model.network import Network, Sizes
from kgjax.training.objectives import OBJECTIVES
from kgjax.training.samplers import SAMPLERS, Sampler

if TYPE_CHECKING:
    from kgjax.config import Config

type Traced = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Plan:
    """The settings and sizes of runs that are trained together.

    Attributes:
      config: the settings, with nothing left to choose by graph size. Each traced setting has its
        value farthest from zero among the runs, so zero means that no run uses it.
      sizes: of the tables.
      num_triples: in the training split.
      varied: the traced settings in which the runs differ.
    """

    config: Config
    sizes: Sizes
    num_triples: int
    varied: tuple[str, ...] = ()

    def network(self, traced: Traced | None = None) -> Network:
        """The network or, inside a step, that of the run with these `traced` values."""
        own = {name: x for name, x in (traced or {}).items() if name in self.varied}
        return Network.of(self.config.unchecked(**own), self.sizes, traced)

    def part[P: Part](self, part: type[P], traced: Traced | None = None, **others: Any) -> P:
        """As `network`, for any other part."""
        counts = {"num_entities": self.sizes.entities, "num_relations": 2 * self.sizes.relations}
        return part.of(self.config, traced, **counts, **others)

    def sampler(self, traced: Traced | None = None) -> Sampler:
        """What draws the negatives."""
        spares_answers = OBJECTIVES[self.config.objective].spares_answers
        return self.part(SAMPLERS[self.config.sampler], traced, spares_answers=spares_answers)

    def without_values(self) -> Plan:
        """The same program, which is given its seeds and traced values when it runs."""
        is_used = {name: float(value != 0) for name, value in self.config.traced().items()}
        return copy.replace(self, config=self.config.unchecked(seeds=(0,), **is_used))

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.num_triples / self.config.batch_size)

    @property
    def total_steps(self) -> int:
        return int(self.steps_per_epoch * self.config.epochs)


def program_of(config: Config) -> Config:
    """What is compiled for `config`. Runs for which this is equal can be vmapped together."""
    return config.unchecked(
        seeds=(0,), **{name: SETTINGS[name].default for name in config.traced()}
    )


def make_plan(runs: Sequence[Config], sizes: Sizes, num_triples: int) -> Plan:
    """The plan for runs that differ only in their seeds and traced settings."""
    if len({program_of(run) for run in runs}) > 1:
        raise KgjaxError("Runs trained together may differ only in seeds and traced settings.")
    runs[0].require_parts()
    values = {name: {getattr(run, name) for run in runs} for name in runs[0].traced()}
    config = runs[0].unchecked(**{name: max(x, key=abs) for name, x in values.items()})
    for part in config.parts():
        config = config.unchecked(**part.automatic(config, sizes.entities, num_triples))
    varied = tuple(name for name, x in values.items() if len(x) > 1)
    return Plan(config, sizes, num_triples, varied)
