"""The batch of a step, as a pure function of the seed and the step's number."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from kgjax.core import randomness
from kgjax.core.arrays import NO_ROW, gather_rows
from kgjax.core.randomness import fold
from kgjax.graph import subgraphs
from kgjax.graph.edges import Edges, to_edges
from kgjax.graph.rows import RowSet, unique_rows
from kgjax.model.network import parts
from kgjax.training import negatives
from kgjax.training.graph_index import GraphIndex
from kgjax.training.plan import Plan


class Examples(NamedTuple):
    """The n queries of a batch. Entities are positions in `Batch.entities`.

    Attributes:
      sources, relations, answers: (n,).
      weights: (n,) each query's weight in the loss; zero for padding.
      negatives, allowed: (n, m) each query's own negatives, and which of them count.
      nearby, stands_for: (n, k) the rivals that join a query's shared negatives, and how many
        entities each stands for; zero if it does not count.
      known: (n, most) all training answers, padded with NO_ROW, when all entities are scored.
      cells, filled: (n, ends, K) memories, as positions in the named memory rows or, under
        `tie_memory`, in the entities. The ends are the source and, if candidates are fused too,
        the answer and the negatives.
    """

    sources: Array
    relations: Array
    answers: Array
    weights: Array
    negatives: Array | None = None
    allowed: Array | None = None
    nearby: Array | None = None
    stands_for: Array | None = None
    known: Array | None = None
    cells: Array | None = None
    filled: Array | None = None


class Batch(NamedTuple):
    """Attributes:
    rows: for each table group, the distinct rows that the step reads; None is all of them.
    entities: the distinct ids that are scored, then padding.
    slots: their positions in rows["entity"], if that also holds a subgraph's entities.
    edges: the subgraph, between positions in rows["entity"].
    examples: the queries.
    negatives: (groups, m) positions in `entities`; each equal run of the queries shares a row.
    log_chances: for each of `entities`, the log of its chance in a draw, if negatives are drawn.
    """

    rows: dict[str, Array | None]
    entities: Array
    slots: Array | None
    edges: Edges | None
    examples: Examples
    negatives: Array | None
    log_chances: Array | None


def sample_batch(
    plan: Plan, index: GraphIndex, seed: Array, step: Array, traced: Mapping[str, Array]
) -> Batch:
    """An epoch visits each training triple once; breadth-first steps take their own subgraph's."""
    config, sizes = plan.config, plan.sizes
    key = fold(seed, "batch", step)
    uses_edges = parts(config)[0].uses_edges
    sample = None
    if uses_edges and config.subgraph == "bfs":
        size = max(config.subgraph_edges, config.batch_size)
        sample = subgraphs.breadth_first(
            key, index.triples, sizes.entities, config.subgraph_entities, size
        )
        targets, real = (x[: config.batch_size] for x in sample)
    else:
        targets, real = _next_in_epoch(plan, seed, step)

    examples = _examples(plan, index, key, targets, real)
    shared = None
    if config.shared_negatives and not plan.scores_all:
        groups = jnp.arange(-(-len(examples.weights) // config.negative_group))
        bits = randomness.grid(fold(key, "shared"), groups, config.negatives)
        shared = negatives.draw(bits, index.proposal)
    drawn = examples.negatives if shared is None else shared
    scored = [x.ravel() for x in (index.triples[targets][:, ::2], drawn) if x is not None]
    if examples.nearby is not None and config.neighbour_negative:
        scored.append(examples.nearby[:, -1])
    if index.memory is not None:
        examples = _with_memories(plan, index, examples)
    if examples.cells is not None and config.tie_memory:
        scored.append(examples.cells.ravel())
    entities = RowSet(None) if plan.scores_all else unique_rows(sizes.entities, *scored)
    listed = entities.listed(sizes.entities)

    rows, slots, edges = {"entity": entities.ids}, None, None
    if uses_edges:
        if sample is None:
            sample = _sample_triples(plan, index, key, jnp.concatenate(scored))
        ids, present = _graph_triples(plan, key, traced, *sample, targets, real)
        nodes, edges = _subgraph(plan, index, ids, present, listed)
        rows["entity"] = nodes.ids
        slots = None if entities.ids is None else nodes.find(listed)
    if examples.cells is not None:
        cells = entities
        if not config.tie_memory:
            cells = unique_rows(sizes.memory, examples.cells)
            rows["memory"] = cells.ids
        examples = examples._replace(cells=cells.find(examples.cells))

    examples = examples._replace(
        sources=entities.find(examples.sources),
        answers=entities.find(examples.answers),
        negatives=None if examples.negatives is None else entities.find(examples.negatives),
        nearby=None if examples.nearby is None else entities.find(examples.nearby),
    )
    return Batch(
        rows=rows,
        entities=listed,
        slots=slots,
        edges=edges,
        examples=examples,
        negatives=None if shared is None else entities.find(shared),
        log_chances=None
        if drawn is None
        else gather_rows(index.proposal.log_chances, entities.ids),
    )


def _next_in_epoch(plan: Plan, seed: Array, step: Array) -> tuple[Array, Array]:
    """Triple ids, and a mask that is false for the padding of an epoch's last batch."""
    size, count = plan.config.batch_size, plan.num_triples
    epoch, within = jnp.divmod(step, plan.steps_per_epoch)
    positions = within * size + jnp.arange(size)
    order = fold(seed, "order", epoch)
    return randomness.shuffled(order, jnp.minimum(positions, count - 1), count), positions < count


def _examples(plan: Plan, index: GraphIndex, key: Array, targets: Array, real: Array) -> Examples:
    """The targets' queries, with entities still as ids."""
    config = plan.config
    if config.bernoulli:
        chances = index.head_chance[index.triples[targets, 1]]
        inverse = randomness.uniform(fold(key, "direction", targets)) < chances
    else:
        inverse = jnp.arange(2 * len(targets)) >= len(targets)
        targets, real = jnp.tile(targets, 2), jnp.tile(real, 2)
    heads, relations, tails = index.triples[targets].T
    examples = Examples(
        sources=jnp.where(inverse, tails, heads),
        relations=relations + inverse * plan.sizes.relations,
        answers=jnp.where(inverse, heads, tails),
        weights=real.astype(jnp.float32),
    )
    if not plan.reads_answers:
        return examples
    starts, ends = (bounds[targets, inverse.astype(jnp.int32)] for bounds in index.ranges[1:])
    if not config.shared_negatives:
        own, allowed = negatives.draw_non_facts(
            fold(key, "own"), config.negatives, index.proposal, index.facts, starts, ends
        )
        return examples._replace(negatives=own, allowed=allowed)
    if not plan.scores_all:
        return _with_nearby(plan, index, fold(key, "nearby"), examples, starts, ends)
    answers, positions = index.ranges[0], starts[:, None] + index.slots[None]
    known = jnp.where(positions < ends[:, None], answers.at[positions].get(mode="clip"), NO_ROW)
    # 1-N scoring counts a query once, and an epoch asks it once per answer.
    repeats = ends - starts if config.objective == "bce" else 1
    return examples._replace(known=known, weights=examples.weights / repeats)


def _with_nearby(
    plan: Plan, index: GraphIndex, key: Array, examples: Examples, starts: Array, ends: Array
) -> Examples:
    """Adds the hard negatives that a shared draw seldom holds: the source, and its neighbours.

    One that is among the query's training answers, from `starts` to `ends`, does not count.
    """
    sources, rivals = examples.sources[:, None], []
    if plan.config.source_negative:
        rivals.append((sources, jnp.ones(sources.shape)))
    if weight := plan.config.neighbour_negative:
        offsets, incident = index.incidence
        ids = subgraphs.local(key, examples.sources, offsets, incident, len(sources))
        heads, _, tails = index.triples[ids].T[..., None]
        degrees = offsets[sources + 1] - offsets[sources]
        rivals.append((jnp.where(heads == sources, tails, heads), weight * degrees))
    nearby, stands_for = (jnp.concatenate(x, 1) for x in zip(*rivals, strict=True))
    stands_for *= ~negatives.is_answer(nearby, index.facts, starts[:, None], ends[:, None])
    return examples._replace(nearby=nearby, stands_for=stands_for)


def _sample_triples(
    plan: Plan, index: GraphIndex, key: Array, scored: Array
) -> tuple[Array, Array]:
    """Ids of triples for the step's graph, and a mask. It leaves room for any targets to add."""
    key, size = fold(key, "subgraph"), plan.config.subgraph_edges
    reserved = plan.config.batch_size if plan.adds_targets else 0
    if plan.config.subgraph == "local":
        if plan.scores_all:
            # Otherwise, having edges would give the batch's answers away among the candidates.
            scored = jnp.concatenate([scored, jnp.arange(plan.sizes.entities)])
        size = min(size, max(2 * plan.num_triples, len(scored) + reserved))
        offsets, incident = index.incidence
        ids = subgraphs.local(key, scored, offsets, incident, max(0, size - reserved))
    else:
        ids = subgraphs.uniform(key, plan.num_triples, max(0, size - reserved))
    return ids, jnp.ones(len(ids), bool)


def _graph_triples(
    plan: Plan,
    key: Array,
    traced: Mapping[str, Array],
    ids: Array,
    present: Array,
    targets: Array,
    real: Array,
) -> tuple[Array, Array]:
    """The sample in ascending order, without or with the targets, after edge dropout."""
    marks = jnp.zeros(plan.num_triples, bool).at[targets].max(real)
    if plan.config.hide_targets:
        present &= ~marks[ids]
    elif plan.adds_targets:
        present = jnp.concatenate([real, present & ~marks[ids]])
        ids = jnp.concatenate([targets, ids])
    if "edge_dropout" in traced:
        present &= randomness.uniform(fold(key, "edges", ids)) >= traced["edge_dropout"]
    if plan.sees_whole_graph:
        return ids, present
    packed = jnp.sort(2 * ids + present)
    return packed // 2, packed % 2 == 1


def _subgraph(
    plan: Plan, index: GraphIndex, ids: Array, present: Array, scored: Array
) -> tuple[RowSet, Edges]:
    heads, relations, tails = index.triples[ids].T
    nodes = unique_rows(plan.sizes.entities, scored, heads, tails)
    pairs = None
    if plan.config.normalisation == "symmetric":
        pairs = index.ranges[1][ids]
        pairs = unique_rows(2 * plan.num_triples, pairs).find(pairs)
    triples = jnp.stack([nodes.find(heads), relations, nodes.find(tails)], 1)
    count = len(nodes.listed(plan.sizes.entities))
    return nodes, to_edges(triples, present, count, plan.sizes.relations, pairs)


def _with_memories(plan: Plan, index: GraphIndex, examples: Examples) -> Examples:
    sources, answers = examples.sources[:, None], examples.answers[:, None]
    ends, partners = sources, answers
    if plan.config.fusion == "both":
        assert examples.negatives is not None
        ends = jnp.concatenate([sources, answers, examples.negatives], 1)
        partners = jnp.concatenate([answers, sources, jnp.full_like(examples.negatives, -1)], 1)
    cells, filled, sole = (table[ends] for table in index.memory)
    if plan.config.hide_targets:
        filled &= ~(sole & (cells == partners[..., None]))
    return examples._replace(cells=cells, filled=filled)
