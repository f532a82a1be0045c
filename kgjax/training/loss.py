"""The loss of a batch: the negative ELBO, of which a model with no latent has the first term."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from kgjax.core.arrays import NO_ROW, gather_rows, local_shard, take_each, take_rows
from kgjax.core.devices import chunk_elements
from kgjax.encoders.base import Cells
from kgjax.model.network import Network, Weights, memory_table
from kgjax.step_context import StepContext
from kgjax.training import objectives
from kgjax.training.batches import Batch, Examples
from kgjax.training.plan import Plan


def batch_loss(
    network: Network, plan: Plan, rows: Weights, batch: Batch, context: StepContext
) -> dict[str, Array]:
    """The whole batch's "loss" and mean entity "kl", from this device's part of the queries.

    Args:
      network: bound to its variables.
      plan: the program.
      rows: the parameters, with each table cut down to the rows that the batch names.
      batch: the whole batch, equal on every device.
      context: of the step, about no rows yet.
    """
    entities, entity_kl = _entities(network, rows["entity"], batch, context)
    table = rows["relation"]
    of_relations = _about(context, "relations", jnp.arange(len(table["vector"])))
    relations, relation_kl = network.draw(
        "relation", table["vector"], table.get("spread"), of_relations
    )

    groups = 1 if batch.negatives is None else len(batch.negatives)
    examples, places = jax.tree.map(
        lambda x: local_shard(x, context.axis_name, groups),
        (batch.examples, jnp.arange(len(batch.examples.weights))),
    )
    of_examples = context.about("examples", places, (examples.weights > 0).astype(jnp.float32))
    memory = None if examples.cells is None else memory_table(rows, entities["vector"])
    terms = _query_losses(network, plan, entities, relations, memory, batch, examples, of_examples)
    loss, chance, penalty = (
        context.total((x * examples.weights).sum())
        / jnp.maximum(batch.examples.weights.sum(), 1e-9)
        for x in terms
    )
    if plan.config.penalty_cap:
        penalty = objectives.capped(penalty, plan.config.penalty_cap * (chance - loss))
    loss += penalty

    traced = context.traced
    if "kl_weight" in traced:
        total_kl = plan.sizes.entities * entity_kl + relation_kl.sum()
        loss += traced["kl_weight"] * total_kl / (2 * plan.num_triples)
    if "l2" in traced:
        loss += traced["l2"] * optax.tree.norm(rows, squared=True)
    return {"loss": loss, "kl": entity_kl}


def _about(context: StepContext, name: str, ids: Array) -> StepContext:
    return context.about(name, ids, (ids < NO_ROW).astype(jnp.float32))


def _entities(
    network: Network, tables: dict[str, Array], batch: Batch, context: StepContext
) -> tuple[dict[str, Array], Array]:
    """The scored entities' rows, with their vectors encoded and drawn; and their mean KL."""
    named = batch.rows["entity"]
    of_rows = _about(context, "rows", jnp.arange(len(tables["vector"])) if named is None else named)
    edges = batch.edges
    if edges is not None:
        # Padding repeats the last relation, since edges must stay sorted.
        last = edges.relations[-1]
        edges = edges._replace(relations=edges.relations - last)
        edges = jax.tree.map(lambda x: local_shard(x, context.axis_name), edges)
        edges = edges._replace(relations=edges.relations + last)
    tables = {**tables, "vector": network.encode(tables["vector"], edges, of_rows)}
    tables = {name: gather_rows(table, batch.slots) for name, table in tables.items()}
    of_entities = _about(context, "entities", batch.entities)
    tables["vector"], kl = network.draw(
        "entity", tables["vector"], tables.get("spread"), of_entities
    )
    return tables, (kl * of_entities.mask).sum() / of_entities.mask.sum()


def _query_losses(
    network: Network,
    plan: Plan,
    entities: dict[str, Array],
    all_relations: Array,
    memory: Array | None,
    batch: Batch,
    examples: Examples,
    context: StepContext,
) -> tuple[Array, Array, Array]:
    """Each query's loss, the loss of a model whose scores are all level, and its penalty."""
    relations = take_rows(all_relations, examples.relations)
    own = examples.answers[:, None]
    if examples.negatives is not None:
        own = jnp.concatenate([own, examples.negatives], 1)
    table, shared = entities["vector"], batch.negatives
    # Many candidates of each query's own would not stay in the cache, or fit in memory.
    chunked = plan.config.fusion != "both" and own.shape[1] > 2
    taken = (examples.sources, own[:, :1] if chunked else own, shared, examples.nearby)
    sources, candidates, *rivals = take_each(table, tuple(x for x in taken if x is not None))
    fused, answers = sources, candidates[:, 0]
    if memory is not None:
        ends = _fuse(network, entities, relations, memory, examples, own, context)
        fused, candidates = ends[:, 0], ends[:, 1:] if ends.shape[1] > 1 else candidates
    queries = network.query(fused, relations, context)

    offsets = entities.get("bias")
    log_q = batch.log_chances if plan.config.objective == "softmax" else None
    if log_q is not None:
        # The log q correction. Unless the answer gets it too, popular entities are underrated.
        offsets = -log_q if offsets is None else offsets - log_q

    if chunked:
        own_scores = _scores_in_chunks(network, queries, table, own, _at(offsets, own))
    else:
        own_scores = network.scores(queries, candidates, _at(offsets, own))
    if examples.negatives is not None:
        assert examples.allowed is not None
        negative, allowed = own_scores[:, 1:], examples.allowed
    elif shared is not None:
        negative, allowed = _against_shared(network, queries, rivals[0], shared, own, offsets)
        if plan.config.source_negative:
            allowed &= _other_than(examples.sources[:, None], shared)
        if (nearby := examples.nearby) is not None:
            assert examples.stands_for is not None
            scores = network.scores(queries, rivals[1], _at(offsets, nearby))
            if log_q is not None:
                # These are there for certain, where a drawn entity is expected m x q times.
                expected = shared.shape[1] * jnp.maximum(examples.stands_for, 1e-9)
                scores += jnp.log(expected) + log_q[nearby]
            negative = jnp.concatenate([negative, scores], 1)
            allowed = jnp.concatenate([allowed, examples.stands_for > 0], 1)
    else:
        negative, allowed = _against_all(network, queries, table, examples, offsets)
    losses = _objective(network, plan, own_scores[:, 0], negative, allowed, context)
    level = jnp.zeros_like(negative[:1])
    chance = _objective(network, plan, level[:, 0], level, level == 0, context)

    decoder, traced = network.decoder, context.traced
    if "relation_weight" in traced:
        # The unfused source, since the fused one has seen the relation.
        scores = decoder.relation_scores(sources, answers, all_relations)
        true = jnp.arange(len(all_relations))[None] == examples.relations[:, None]
        losses += traced["relation_weight"] * objectives.softmax(
            (scores * true).sum(1), scores, ~true
        )
        chance += traced["relation_weight"] * jnp.log(len(all_relations))
    penalties = _penalties(network, (fused, answers), queries, all_relations, examples, context)
    return losses, chance, penalties


def _penalties(
    network: Network,
    ends: tuple[Array, Array],
    queries: Array,
    all_relations: Array,
    examples: Examples,
    context: StepContext,
) -> Array:
    """Each query's N3 and DURA, given the vectors of its source and its answer."""
    magnitudes, traced = network.decoder.magnitudes, context.traced
    penalties = jnp.zeros(len(queries))
    if "n3" in traced:
        of_relations = objectives.n3(magnitudes(all_relations))[examples.relations]
        penalties += traced["n3"] * (objectives.n3(*map(magnitudes, ends)) + of_relations)
    if "dura" in traced:
        penalties += traced["dura"] * objectives.dura(queries, ends[1])
    return penalties


def _at(offsets: Array | None, positions: Array) -> Array | None:
    return None if offsets is None else offsets[positions]


def _against_shared(
    network: Network,
    queries: Array,
    vectors: Array,
    shared: Array,
    answers: Array,
    offsets: Array | None,
) -> tuple[Array, Array]:
    """(n, m) scores of each group's `shared` negatives, and which of them count."""
    grouped = queries.reshape(len(shared), -1, queries.shape[1])
    scores = jax.vmap(network.scores)(grouped, vectors, _at(offsets, shared))
    return scores.reshape(len(queries), -1), _other_than(answers, shared)


def _against_all(
    network: Network, queries: Array, table: Array, examples: Examples, offsets: Array | None
) -> tuple[Array, Array]:
    """(n, entities) scores, and which count: all but the known answers, or else the query's own."""
    scores = network.scores(queries, table, offsets)
    if examples.known is None:
        return scores, jnp.arange(len(table))[None] != examples.answers[:, None]
    known = jnp.arange(len(queries))[:, None], examples.known
    return scores, jnp.ones(scores.shape, bool).at[known].set(False, mode="drop")


def _other_than(entities: Array, shared: Array) -> Array:
    """(n, m): which of its group's `shared` negatives differ from each query's (n, 1) entity."""
    return (shared[:, None] != entities.reshape(len(shared), -1, 1)).reshape(len(entities), -1)


def _scores_in_chunks(
    network: Network, queries: Array, table: Array, own: Array, bias: Array | None
) -> Array:
    """Scores of each query's `own` rows of `table`, which both passes gather a chunk at a time."""

    @jax.checkpoint
    def of_query(parts: tuple[Array, Array, Array | None]) -> Array:
        query, rows, bias = parts
        return network.scores(query[None], take_rows(table, rows)[None], bias)[0]

    # A power of two seldom leaves a remainder, which would be compiled apart.
    size = 2 ** (chunk_elements() // (2 * own.shape[1] * table.shape[1])).bit_length()
    return jax.lax.map(of_query, (queries, own, bias), batch_size=size)


def _fuse(
    network: Network,
    entities: dict[str, Array],
    relations: Array,
    memory: Array,
    examples: Examples,
    candidates: Array,
    context: StepContext,
) -> Array:
    """(n, ends, dim): each end with a memory in `examples`, fused under its query's relation."""
    assert examples.cells is not None and examples.filled is not None
    _, count, size = examples.cells.shape
    ends = jnp.concatenate([examples.sources[:, None], candidates], 1)[:, :count].ravel()
    cells = Cells(
        memory[examples.cells.reshape(-1, size)],
        examples.filled.reshape(-1, size),
        entities["gate"][ends],
    )
    places = (context.rows[:, None] * count + jnp.arange(count)[None]).ravel()
    of_ends = context.about("ends", places, jnp.repeat(context.mask, count))
    fused = network.fuse(entities["vector"][ends], jnp.repeat(relations, count, 0), cells, of_ends)
    return fused.reshape(len(relations), count, -1)


def _objective(
    network: Network,
    plan: Plan,
    positive: Array,
    negative: Array,
    allowed: Array,
    context: StepContext,
) -> Array:
    name = plan.config.objective
    margin, lead, smoothing, temperature = (
        context.traced.get(setting, 0.0)
        for setting in ("margin", "softmax_margin", "label_smoothing", "temperature")
    )
    if name == "softmax":
        # The margin makes up for the entities that were not drawn, so a full softmax has none.
        return objectives.softmax(
            positive if plan.scores_all else positive - lead, negative, allowed
        )
    if name == "margin":
        return objectives.margin_ranking(positive, negative, allowed, margin)
    if network.decoder.is_distance:
        positive, negative = positive + margin, negative + margin
    if name == "self_adversarial":
        return objectives.self_adversarial(positive, negative, allowed, temperature)
    if plan.scores_all:
        return objectives.one_to_n_bce(negative, ~allowed, smoothing)
    return objectives.sampled_bce(positive, negative, allowed, smoothing)
