"""Samplers of each query's negatives: the entities that its answer should outscore."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, override

import jax.numpy as jnp
import numpy as np
from jax import Array

from kgjax.core import randomness
from kgjax.core.arrays import NO_ROW
from kgjax.core.parts import Part, Registry
from kgjax.core.randomness import fold
from kgjax.core.settings import conflict, setting
from kgjax.encoders.neighbours import FEW_NEGATIVES
from kgjax.graph import subgraphs
from kgjax.graph.graph import Graph
from kgjax.step_context import StepContext
from kgjax.training import negatives

if TYPE_CHECKING:
    from kgjax.config import Config


class Examples(NamedTuple):
    """The n queries of a batch, as (n,) arrays.

    Attributes:
      sources, relations, answers: ids. A query for a head has an inverse relation.
      triples: the row of `graph.triples` that each comes from.
      weights: each one's weight in the loss; zero for padding.
    """

    sources: Array
    relations: Array
    answers: Array
    triples: Array
    weights: Array


class Negatives(NamedTuple):
    """Candidates for the n queries of a batch. A query's own answer never counts as one.

    Attributes:
      entities: (n, m) ids, or (n,), for each query's own. With fewer rows than queries, each row
        is shared by an equal run of them, which is much faster. None is all entities.
      allowed: (n, m) which of them count; by default all.
      log_q: in the shape of `entities`, the log of each one's probability in a draw.
      answer_log_q: (n,) that of each answer. A softmax corrects its scores by these two.
      known: (n, k) the entities that do not count, padded with `NO_ROW`, if `entities` is None.
    """

    entities: Any
    allowed: Any = None
    log_q: Any = None
    answer_log_q: Any = None
    known: Any = None


class Sampler(Part):
    """Draws negatives on the device. Only `sample` is required.

    Attributes:
      num_entities: in the graph.
      num_relations: relations, with their inverses.
    """

    negatives: int = setting(
        256, "Sampled negatives per query. 0 scores all entities (full softmax, or 1-N)."
    )
    num_entities: int
    num_relations: int

    required_method: ClassVar[str] = "sample"

    @classmethod
    @override
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        if config.negatives == 0:
            return ["--negatives=1024 in place of all entities"]
        return ["fewer --negatives"] if config.negatives > 1 else []

    def index(self, graph: Graph) -> Any:
        """A pytree of the arrays that `sample` reads. It is built once, on the host."""
        return None

    def sample(
        self, index: Any, examples: Examples, context: StepContext
    ) -> Negatives | list[Negatives]:
        """One or more sets of negatives, as a pure function of its arguments."""
        raise NotImplementedError


class _DegreeIndex(NamedTuple):
    """Parts that the settings do not need are None.

    Attributes:
      proposal: the negatives' distribution.
      ranges: see `Graph.answer_ranges`.
      slots: 0, 1, ... up to the most answers that any query has.
      facts: what a query's own negatives, and its hard ones, must not be.
      links: the triples and `Graph.incidence`, from which neighbours are drawn.
    """

    proposal: negatives.Proposal
    ranges: Any = None
    slots: Any = None
    facts: Any = None
    links: Any = None


_SAMPLED = {"negatives": True}
_SHARED = {"negatives": True, "shared_negatives": True}


class ByDegree(Sampler):
    """Draws entities in proportion to a power of their degree, or takes them all.

    Attributes:
      spares_answers: the objective must know each query's answers among all entities.
    """

    shared_negatives: bool = setting(
        True, "Queries share their negatives. Otherwise each draws its own non-facts."
    )
    negative_group: int = setting(
        512,
        "Most queries that share one set of negatives; a larger batch draws several.",
        minimum=1,
        needs=_SHARED,
    )
    negative_power: float = setting(
        0.5,
        "Negatives are drawn in proportion to degree to this power; 0 is uniform.",
        below=4,
        needs=_SAMPLED,
    )
    source_negative: bool = setting(
        False, "Add each query's own entity to its shared negatives.", needs=_SHARED
    )
    neighbour_negative: float = setting(
        0.0,
        "Add a random neighbour of each query's entity to its shared negatives. In a softmax it "
        "stands for all the neighbours, times this weight.",
        needs=_SHARED,
    )
    spares_answers: bool

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        if config.shard_table and config.negatives == 0:
            raise conflict(
                "negatives=0 reads the whole entity table on every device, which defeats "
                "shard_table",
                {"negatives": cls.negatives},
                {"shard_table": False},
            )
        _refuse_both_kinds(config)

    @property
    def scores_all(self) -> bool:
        """Whether every entity is a candidate: when asked, or when sampling would be no cheaper."""
        return self.shared_negatives and not 0 < self.negatives < self.num_entities

    @override
    def index(self, graph: Graph) -> _DegreeIndex:
        index = _DegreeIndex(negatives.proposal(graph.roles.degrees, self.negative_power))
        if self.scores_all:
            if not self.spares_answers:
                return index
            _, starts, ends = ranges = graph.answer_ranges
            return index._replace(ranges=ranges, slots=np.arange((ends - starts).max()))
        if self.shared_negatives and not (self.source_negative or self.neighbour_negative):
            return index
        links = (graph.triples, *graph.incidence) if self.neighbour_negative else None
        ranges = graph.answer_ranges
        return index._replace(ranges=ranges, facts=negatives.hash_facts(*ranges), links=links)

    @override
    def sample(self, index: Any, examples: Examples, context: StepContext) -> list[Negatives]:
        if self.scores_all:
            return [self._all(index, examples)]
        if self.shared_negatives:
            return self._shared(index, examples, context.key)
        bounds = self._answer_bounds(index, examples)
        own, allowed = negatives.draw_non_facts(
            fold(context.key, "own"), self.negatives, index.proposal, index.facts, *bounds
        )
        log_q = index.proposal.log_q
        return [Negatives(own, allowed, log_q[own], log_q[examples.answers])]

    def _answer_bounds(self, index: _DegreeIndex, examples: Examples) -> tuple[Array, Array]:
        """Where each query's training answers start and end."""
        side = (examples.relations >= self.num_relations // 2).astype(jnp.int32)
        return index.ranges[1][examples.triples, side], index.ranges[2][examples.triples, side]

    def _all(self, index: _DegreeIndex, examples: Examples) -> Negatives:
        if not self.spares_answers:
            return Negatives(None)
        starts, ends = self._answer_bounds(index, examples)
        positions = starts[:, None] + index.slots[None]
        answers = index.ranges[0].at[positions].get(mode="clip")
        return Negatives(None, known=jnp.where(positions < ends[:, None], answers, NO_ROW))

    def _shared(self, index: _DegreeIndex, examples: Examples, key: Array) -> list[Negatives]:
        """A draw for each group, and the hard negatives that it seldom holds."""
        sources, count = examples.sources, len(examples.sources)
        groups = jnp.arange(-(-count // self.negative_group))
        drawn = negatives.draw(
            randomness.grid(fold(key, "shared"), groups, self.negatives), index.proposal
        )
        log_q = index.proposal.log_q
        found = [Negatives(drawn, None, log_q[drawn], log_q[examples.answers])]

        def hard(entities: Array, importance: Array) -> Negatives:
            # These are there for certain, where a drawn entity is expected m x q times.
            expected = self.negatives * jnp.maximum(importance, 1e-9)
            bounds = self._answer_bounds(index, examples)
            allowed = (importance > 0) & ~negatives.is_answer(entities, index.facts, *bounds)
            return Negatives(entities, allowed, -jnp.log(expected), log_q[examples.answers])

        if self.source_negative:
            found[0] = found[0]._replace(allowed=for_each_query(drawn, count) != sources[:, None])
            found.append(hard(sources, jnp.ones(count)))
        if self.neighbour_negative:
            triples, offsets, incident = index.links
            ids = subgraphs.local(fold(key, "nearby"), sources, offsets, incident, count)
            heads, _, tails = triples[ids].T
            importance = self.neighbour_negative * (offsets[sources + 1] - offsets[sources])
            found.append(hard(jnp.where(heads == sources, tails, heads), importance))
        return found


def for_each_query(rows: Array, count: int) -> Array:
    """`rows` that equal runs of `count` queries share, repeated to one for each query."""
    return jnp.repeat(rows, -(-count // len(rows)), 0)[:count]


def _refuse_both_kinds(config: Config) -> None:
    """Queries share their negatives or draw their own, and some settings need one kind."""
    to_shared = config.changes_to({"fusion": "query", "shared_negatives": True})
    to_own = config.changes_to(
        {"shared_negatives": False, "source_negative": False, "neighbour_negative": 0}
    )
    if config.negatives == 0:
        to_own["negatives"] = FEW_NEGATIVES
    if not to_shared or not to_own:
        return
    cause = "With shared_negatives=false each query draws its own negatives"
    if config.fusion == "both":
        cause = "fusion=both makes candidates depend on the relation, so queries cannot share them"
    if config.negatives == 0:
        cause += ", but negatives=0 scores all entities, which every query shares"
    elif config.source_negative or config.neighbour_negative:
        name = "source_negative" if config.source_negative else "neighbour_negative"
        cause += f", but {name} adds to the shared negatives"
    if config.fusion == "both" and config.negatives > FEW_NEGATIVES:
        to_own["negatives"] = FEW_NEGATIVES
    raise conflict(cause, to_own, to_shared)


SAMPLERS = Registry(Sampler, degree=ByDegree)
