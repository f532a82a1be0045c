"""The loss of a batch: the negative ELBO, of which a model with no latent has the first term."""

from typing import TYPE_CHECKING, Any, NamedTuple, override

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from kgjax.core.arrays import gather_rows, local_shard, take_each, take_rows
from kgjax.core.devices import chunk_elements
from kgjax.core.parts import Part
from kgjax.core.settings import conflict, is_off, setting
from kgjax.decoders import DECODERS, Decoder
from kgjax.encoders.base import Cells
from kgjax.graph.edges import Edges
from kgjax.model import penalties
from kgjax.model.network import Network
from kgjax.model.weights import Weights
from kgjax.step_context import StepContext, psum
from kgjax.training.batches import Batch
from kgjax.training.objectives import OBJECTIVES, Objective, Scores, relation_loss
from kgjax.training.optimizers import needs_gentle_start
from kgjax.training.plan import Plan
from kgjax.training.samplers import Negatives, for_each_query

if TYPE_CHECKING:
    from kgjax.config import Config

# More negatives of each query's own than this would not stay in the cache, or fit in memory.
_MOST_UNCHUNKED = 1


class Loss(Part):
    """The objective, and the terms that are added to it."""

    objective: str = OBJECTIVES.choice("softmax", "The loss of each query.")
    n3: float = setting(0.0, "N3 penalty on each query's three vectors.", traced=True)
    dura: float = setting(
        0.0, "Penalty on the squared lengths of each query vector and its answer.", traced=True
    )
    penalty_cap: float = setting(
        -1.0,
        "n3 and dura take at most this share of the loss's gain over chance; 0 is no limit. "
        "-1 is 0.25 with Adagrad on a large, sparse graph, and otherwise 0.",
        minimum=-1,
        below=1,
    )
    l2: float = setting(0.0, "Penalty on the squares of the parameters a step reads.", traced=True)
    relation_weight: float = setting(
        0.0, "Weight of the loss for predicting the relation from head and tail.", traced=True
    )

    @classmethod
    @override
    def reads(cls, config: Config) -> list[str]:
        return [x for x in super().reads(config) if config.n3 or config.dura or x != "penalty_cap"]

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        decoder = DECODERS.get(config.decoder)
        if (
            config.relation_weight
            and decoder
            and decoder.relation_scores is Decoder.relation_scores
        ):
            raise conflict(
                f"decoder={config.decoder} cannot score all relations in one product, which the "
                "relation-prediction loss needs",
                {"relation_weight": 0},
            )

    @classmethod
    @override
    def automatic(cls, config: Config, num_entities: int, num_triples: int) -> dict[str, Any]:
        is_gentle = needs_gentle_start(config, num_entities, num_triples)
        return {"penalty_cap": 0.25 * is_gentle} if config.penalty_cap < 0 else {}


class _Ends(NamedTuple):
    """The (n, dim) vectors of the queries' entities, and of the sources fused with a memory."""

    sources: Array
    answers: Array
    fused_sources: Array


def batch_loss(
    network: Network, plan: Plan, rows: Weights, batch: Batch, context: StepContext
) -> Array:
    """The whole batch's loss, from this device's part of the edges and the queries.

    Args:
      network: bound to its variables.
      plan: the program.
      rows: the weights, with each table cut down to the rows that the batch names.
      batch: the whole batch, equal on every device.
      context: of the step.
    """
    terms = plan.part(Loss, context.traced)
    objective = plan.part(
        OBJECTIVES[terms.objective], context.traced, is_distance=network.decoder.is_distance
    )
    view = batch.view._replace(edges=_local_edges(batch.view.edges, context.axis_name))
    vectors, kl = network.encode(rows, view, context)
    entity = jax.tree.map(lambda x: gather_rows(x, view.slots), rows.entity._replace(vector=None))
    tables = rows._replace(entity=entity).with_vectors(vectors)

    local, of_examples = _local_queries(batch, context)
    weights, total_weight = local.examples.weights, jnp.maximum(batch.examples.weights.sum(), 1e-9)

    def mean(of_each: Array) -> Array:
        return psum((of_each * weights).sum(), context) / total_weight

    scores, ends = _scores(network, objective, tables, local, of_examples)
    loss = mean(objective.checked_loss(scores, of_examples))
    relations, asked = tables.relation.vector, local.examples.relations
    if not is_off(terms.relation_weight):
        # The unfused source, since the fused one has seen the relation.
        of_relations = network.decoder.relation_scores(ends.sources, ends.answers, relations)
        loss += terms.relation_weight * mean(relation_loss(of_relations, asked))

    of_queries = jnp.zeros(len(weights))
    if not is_off(terms.n3):
        magnitudes = network.decoder.magnitudes
        of_ends = penalties.n3(magnitudes(ends.fused_sources), magnitudes(ends.answers))
        of_queries += terms.n3 * (of_ends + penalties.n3(magnitudes(relations))[asked])
    if not is_off(terms.dura):
        of_queries += terms.dura * penalties.dura(scores.queries, ends.answers)
    penalty = mean(of_queries)
    if terms.penalty_cap:
        chance = objective.loss_of_chance(scores, of_examples)
        chance += terms.relation_weight * jnp.log(len(relations))
        penalty = penalties.capped(penalty, terms.penalty_cap * (chance - loss))
    loss += penalty + kl / (2 * plan.num_triples)
    if not is_off(terms.l2):
        loss += terms.l2 * optax.tree.norm(rows, squared=True)
    return loss


def _local_edges(edges: Edges | None, axis_name: str | None) -> Edges | None:
    """This device's part. Its padding repeats the last relation, since edges must stay sorted."""
    if edges is None:
        return None
    last = edges.relations[-1]
    shifted = edges._replace(relations=edges.relations - last)
    local = Edges(*(local_shard(x, axis_name) for x in shifted))
    return local._replace(relations=local.relations + last)


def _local_queries(batch: Batch, context: StepContext) -> tuple[Batch, StepContext]:
    """This device's part of each run of queries that shares negatives; and their context.

    In the result, shared negatives have three axes: (runs, 1, m).
    """
    count = len(batch.examples.weights)
    runs = {len(x.entities) for x in batch.negatives if x.entities is not None} - {count}
    most = max(runs, default=1)

    def local(tree: Any) -> Any:
        return jax.tree.map(lambda x: local_shard(x, context.axis_name, most), tree)

    def local_set(drawn: Negatives) -> Negatives:
        if drawn.entities is None or len(drawn.entities) == count:
            return Negatives(*local(drawn))
        rows = drawn.entities, drawn.log_q
        if len(drawn.entities) == most:
            entities, log_q = jax.tree.map(lambda x: x[:, None], rows)
        else:
            entities, log_q = local(jax.tree.map(lambda x: for_each_query(x, count), rows))
        return Negatives(entities, local(drawn.allowed), log_q, local(drawn.answer_log_q))

    examples, cells, filled = local((batch.examples, batch.cells, batch.filled))
    negatives = list(map(local_set, batch.negatives))
    mask = (examples.weights > 0).astype(jnp.float32)
    return (
        batch._replace(examples=examples, negatives=negatives, cells=cells, filled=filled),
        context.about("examples", local(jnp.arange(count)), mask),
    )


def _scores(
    network: Network, objective: Objective, tables: Weights, batch: Batch, context: StepContext
) -> tuple[Scores, _Ends]:
    """The scores of each query's answer and negatives."""
    examples, table, sets = batch.examples, tables.entity.vector, batch.negatives
    relations, bias = take_rows(tables.relation.vector, examples.relations), tables.entity.bias
    # A query's few own negatives are gathered and scored together with its answer.
    few = [i for i, x in enumerate(sets) if network.fuses_candidates or _are_few(x.entities)]
    own = jnp.concatenate([examples.answers[:, None], *(sets[i].entities for i in few)], 1)
    shared = [x.entities if x.entities is not None and x.entities.ndim == 3 else None for x in sets]
    sources, candidates, *shared = take_each(table, (examples.sources, own, *shared))
    ends = _Ends(sources, candidates[:, 0], sources)
    if batch.cells is not None:
        fused = _fuse(network, tables, relations, own, batch, context)
        ends = ends._replace(fused_sources=fused[:, 0])
        candidates = fused[:, 1:] if network.fuses_candidates else candidates
    queries = network.query(ends.fused_sources, relations, context)
    widths = np.cumsum([1, *(sets[i].entities.shape[1] for i in few)])
    positive, *of_few, _ = jnp.split(network.scores(queries, candidates, _at(bias, own)), widths, 1)

    blocks = []
    for i, drawn in enumerate(sets):
        scores = of_few.pop(0) if i in few else _against(network, queries, tables, drawn, shared[i])
        if objective.corrects_sampling and drawn.log_q is not None:
            scores -= _by_query(drawn.log_q, len(queries))
        if objective.corrects_sampling and drawn.answer_log_q is not None:
            # Unless the answer is corrected too, popular entities are underrated.
            scores += drawn.answer_log_q[:, None]
        blocks.append((scores, _allowed(drawn, examples.answers, len(table))))
    negative, allowed = (jnp.concatenate(x, 1) for x in zip(*blocks, strict=True))
    is_complete = len(sets) == 1 and sets[0].entities is None
    return Scores(positive[:, 0], negative, allowed, queries, ends.answers, is_complete), ends


def _are_few(ids: Array | None) -> bool:
    return ids is not None and ids.ndim == 2 and ids.shape[1] <= _MOST_UNCHUNKED


def _at(bias: Array | None, ids: Array) -> Array | None:
    return None if bias is None else bias[ids]


def _by_query(x: Array, count: int) -> Array:
    """(count, m), from shared (runs, 1, m) values or each query's own."""
    return x if x.ndim == 2 else for_each_query(x[:, 0], count)


def _against(
    network: Network, queries: Array, tables: Weights, drawn: Negatives, shared: Array | None
) -> Array:
    """(n, m) scores of all entities, of each query's own negatives, or of `shared` vectors."""
    ids, table, bias = drawn.entities, tables.entity.vector, tables.entity.bias
    if ids is None:
        return network.scores(queries, table, bias)
    if shared is None:
        return _scores_in_chunks(network, queries, table, ids, _at(bias, ids))
    runs = queries.reshape(len(ids), -1, queries.shape[1])
    return jax.vmap(network.scores)(runs, shared[:, 0], _at(bias, ids)).reshape(len(queries), -1)


def _allowed(drawn: Negatives, answers: Array, num_entities: int) -> Array:
    """(n, m): which of the negatives count."""
    if drawn.known is not None:
        known = jnp.arange(len(answers))[:, None], drawn.known
        return jnp.ones((len(answers), num_entities), bool).at[known].set(False, mode="drop")
    if drawn.entities is None:
        return jnp.arange(num_entities)[None] != answers[:, None]
    allowed = _by_query(drawn.entities, len(answers)) != answers[:, None]
    return allowed if drawn.allowed is None else allowed & drawn.allowed


def _scores_in_chunks(
    network: Network, queries: Array, table: Array, own: Array, bias: Array | None
) -> Array:
    """Scores of each query's `own` rows of `table`, which both passes gather a chunk at a time."""

    @jax.checkpoint
    def of_query(parts: tuple[Array, Array, Array | None]) -> Array:
        query, rows, bias = parts
        return network.scores(query[None], take_rows(table, rows)[None], bias)[0]

    # A power of two seldom leaves a remainder, which would be compiled apart.
    size = 2 ** (chunk_elements() // (2 * (own.shape[1] + 1) * table.shape[1])).bit_length()
    return jax.lax.map(of_query, (queries, own, bias), batch_size=size)


def _fuse(
    network: Network,
    tables: Weights,
    relations: Array,
    own: Array,
    batch: Batch,
    context: StepContext,
) -> Array:
    """(n, ends, dim): each end that has cells in `batch`, fused under its query's relation."""
    assert batch.cells is not None and batch.filled is not None
    _, count, size = batch.cells.shape
    ids = jnp.concatenate([batch.examples.sources[:, None], own], 1)[:, :count].ravel()
    memory = (tables.memory or tables.entity).vector
    cells = Cells(
        memory[batch.cells.reshape(-1, size)],
        batch.filled.reshape(-1, size),
        tables.entity.gate[ids],
    )
    places = (context.rows[:, None] * count + jnp.arange(count)[None]).ravel()
    of_ends = context.about("ends", places, jnp.repeat(context.mask, count))
    fused = network.fuse(tables.entity.vector[ids], jnp.repeat(relations, count, 0), cells, of_ends)
    return fused.reshape(len(relations), count, -1)
