"""The batch of a step, as a pure function of the seed and the step's number."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from kgjax.core import randomness
from kgjax.core.arrays import NO_ROW
from kgjax.core.parts import Part
from kgjax.core.randomness import fold
from kgjax.core.settings import setting
from kgjax.encoders.subgraph import TripleSample
from kgjax.errors import KgjaxError
from kgjax.graph.queries import inverse
from kgjax.graph.rows import unique_rows
from kgjax.model.network import Network, View
from kgjax.step_context import StepContext
from kgjax.training.graph_index import GraphIndex
from kgjax.training.objectives import OBJECTIVES
from kgjax.training.plan import Plan
from kgjax.training.samplers import SAMPLERS, Examples, Negatives, Sampler, for_each_query


class Batching(Part):
    """How triples become queries with negatives."""

    sampler: str = SAMPLERS.choice("degree", "What draws the negatives.")
    bernoulli: bool = setting(
        False, "Ask each triple in one direction, chosen by Bernoulli sampling, not in both."
    )


class Batch(NamedTuple):
    """All that a step reads besides the weights. Its entities are positions among the scored ones.

    Attributes:
      rows: for each table, the distinct rows that the step reads; None is all of them.
      view: what the encoder sees, and which entities are scored.
      examples: the n queries.
      negatives: their sets of negatives, each with two axes.
      cells, filled: see `Neighbours.cells`. A cell is a position in rows["memory"] or, if there is
        no memory table, among the scored entities.
      logs: what the sampler has logged.
    """

    rows: dict[str, Array | None]
    view: View
    examples: Examples
    negatives: list[Negatives]
    cells: Array | None
    filled: Array | None
    logs: dict[str, Array]


def sample_batch(
    plan: Plan, index: GraphIndex, seed: Array, step: Array, traced: Mapping[str, Array]
) -> Batch:
    """An epoch visits each training triple once, unless the subgraph chooses a step's triples."""
    network, key = plan.network(traced), fold(seed, "batch", step)
    subgraph, neighbours = network.subgraph, network.neighbours
    chosen = subgraph.own_targets(key, index.edges) if subgraph else None
    targets = chosen or _next_in_epoch(plan, seed, step)
    examples = _examples(plan, index, key, targets)
    places, progress = jnp.arange(len(examples.weights)), step / plan.total_steps
    context = StepContext(key, traced, places, examples.weights, None, progress)
    sets, drawn = _negatives(plan.sampler(traced), index, examples, context, network)

    # The entities whose vectors the step needs, with repeats.
    named, cells, filled = [index.triples[targets.ids][:, ::2].ravel(), *drawn], None, None
    if neighbours:
        negatives = [x.entities for x in sets]
        cells, filled = neighbours.cells(
            index.memory, examples.sources, examples.answers, negatives
        )
        named += neighbours.entities_in(cells)
    if any(x.entities is None for x in sets):
        named.append(jnp.arange(plan.sizes.entities))
    scored = unique_rows(plan.sizes.entities, *named)

    rows, view = {"entity": scored.ids}, View(scored.listed(plan.sizes.entities))
    if subgraph:
        encoded, edges = subgraph.edges(key, index.edges, targets, named, view.ids)
        rows["entity"], slots = encoded.ids, jax.tree.map(encoded.find, scored.ids)
        view = View(encoded.listed(plan.sizes.entities), edges, scored.ids, slots)
    if neighbours and cells is not None:
        cell_rows = neighbours.rows_of(cells, scored, plan.sizes.memory)
        rows["memory"], cells = cell_rows.ids, cell_rows.find(cells)

    if OBJECTIVES[plan.config.objective].is_multilabel and sets[0].known is not None:
        # 1-N scoring counts a query once, and an epoch asks it once per answer.
        examples = examples._replace(weights=examples.weights / (sets[0].known < NO_ROW).sum(1))
    examples = examples._replace(
        sources=scored.find(examples.sources), answers=scored.find(examples.answers)
    )
    sets = [x._replace(entities=jax.tree.map(scored.find, x.entities)) for x in sets]
    return Batch(rows, view, examples, sets, cells, filled, context.logs)


def _next_in_epoch(plan: Plan, seed: Array, step: Array) -> TripleSample:
    """An epoch's last batch is padded."""
    size, count = plan.config.batch_size, plan.num_triples
    epoch, within = jnp.divmod(step, plan.steps_per_epoch)
    positions = within * size + jnp.arange(size)
    ids = randomness.shuffled(fold(seed, "order", epoch), jnp.minimum(positions, count - 1), count)
    return TripleSample(ids, positions < count)


def _examples(plan: Plan, index: GraphIndex, key: Array, targets: TripleSample) -> Examples:
    """Both queries of each target or, under Bernoulli sampling, one."""
    ids, present = targets
    if index.head_probability is None:
        asks_head = jnp.arange(2 * len(ids)) >= len(ids)
        ids, present = jnp.tile(ids, 2), jnp.tile(present, 2)
    else:
        draws = randomness.uniform(fold(key, "direction", ids))
        asks_head = draws < index.head_probability[index.triples[ids, 1]]
    heads, relations, tails = index.triples[ids].T
    return Examples(
        sources=jnp.where(asks_head, tails, heads),
        relations=jnp.where(asks_head, inverse(relations, plan.sizes.relations), relations),
        answers=jnp.where(asks_head, heads, tails),
        triples=ids,
        weights=present.astype(jnp.float32),
    )


def _negatives(
    sampler: Sampler, index: GraphIndex, examples: Examples, context: StepContext, network: Network
) -> tuple[list[Negatives], list[Array]]:
    """The sampler's sets of negatives, and the ids that they add to the batch."""
    drawn, sets, ids = sampler.sample(index.sampler, examples, context), [], []
    for given in drawn if isinstance(drawn, list) else [drawn]:
        sets.append(_checked(given, sampler, len(examples.sources), network.fuses_candidates))
        # The sources are in the batch already, and every repeat makes the step's rows more.
        if given.entities is not None and given.entities is not examples.sources:
            ids.append(sets[-1].entities.ravel())
    return sets, ids


def _checked(drawn: Negatives, sampler: Sampler, count: int, must_be_own: bool) -> Negatives:
    """A sampler's negatives for `count` queries, with two axes, and only ids that exist."""
    name = f"The sampler {type(sampler).__name__}"
    if not isinstance(drawn, Negatives):
        raise KgjaxError(f"{name} must give kgjax.Negatives(ids), not a {type(drawn).__name__}.")
    if drawn.entities is None:
        if must_be_own:
            raise KgjaxError(f"{name} scores all entities, which fused candidates do not allow.")
        if drawn.allowed is not None:
            raise KgjaxError(f"{name} scores all entities, so it cannot give allowed: give ids.")
        return drawn
    shape = drawn.entities.shape
    drawn = drawn._replace(
        log_q=jax.tree.map(lambda x: jnp.broadcast_to(x, shape), drawn.log_q),
        answer_log_q=jax.tree.map(lambda x: jnp.broadcast_to(x, (count,)), drawn.answer_log_q),
    )
    if shape == (count,):
        columns = jax.tree.map(lambda x: x[:, None], drawn._replace(answer_log_q=None))
        drawn = columns._replace(answer_log_q=drawn.answer_log_q)
    elif len(shape) != 2 or shape[0] > count or 0 in shape:
        raise KgjaxError(f"{name} must give ids of shape ({count}, m) or (1, m), not {shape}.")
    if must_be_own:
        entities, log_q = jax.tree.map(
            lambda x: for_each_query(x, count), (drawn.entities, drawn.log_q)
        )
        drawn = drawn._replace(entities=entities, log_q=log_q)
    if sampler.is_builtin():
        return drawn
    exists = (drawn.entities >= 0) & (drawn.entities < sampler.num_entities)
    allowed = for_each_query(exists, count) & (True if drawn.allowed is None else drawn.allowed)
    return drawn._replace(entities=jnp.where(exists, drawn.entities, 0), allowed=allowed)
