"""Folding new entities and relations into a trained model, whose other weights stay as they are.

Each new row starts as a blend of trained ones. The vector that the decoder sees is then fitted to
the graph's queries, and last the embedding is moved until the encoder gives that vector. So no
gradient passes through the encoder, and the one program that is compiled serves every graph.
"""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from kgjax.core.devices import in_32_bits
from kgjax.encoders.base import Cells
from kgjax.graph.graph import Graph
from kgjax.graph.neighbours import Memory
from kgjax.graph.queries import as_queries
from kgjax.model import blend, forward, penalties
from kgjax.model.network import Network
from kgjax.model.transfer import Transfer
from kgjax.model.weights import RowMasks, Vectors, Weights

if TYPE_CHECKING:
    from kgjax.config import Config

_QUERIES, _NEGATIVES = 512, 256
# The steps, and how many times in all they ask each query that has a new part.
_STEPS, _PASSES = 20, 2
# The first step's length, in standard deviations of the trained vectors.
_RATE = 0.4
# A new entity is fitted as if it scored this much more, or it would crowd out the old answers.
_CAUTION = 0.3
# How firmly a vector with one fact is held to its start. With more facts, it is held less.
# With none it is only ever a wrong answer, and is free to move out of the way.
_PRIOR = 2.0
# Rounds of moving the embeddings, the most trained rows that show how to, and their ridge.
_ROUNDS, _MOST_EXAMPLES, _RIDGE = 5, 8192, 1e-3


class _Batch(NamedTuple):
    """Queries, whose weighted losses add up to an estimate of the whole graph's; and negatives."""

    sources: np.ndarray
    relations: np.ndarray
    answers: np.ndarray
    weights: np.ndarray
    negatives: np.ndarray
    log_counts: np.ndarray  # of each negative, as expected in such a sample


class FoldIn:
    """Gives rows to the `new` entities and relations of `graph`, from the `trained` ones."""

    def __init__(
        self,
        config: Config,
        network: Network,
        graph: Graph,
        memory: Memory | None,
        new: RowMasks,
        trained: RowMasks,
    ) -> None:
        self._network, self._graph, self._memory = network, graph, memory
        self._new, self._trained = new, trained
        self._penalties = np.array([config.n3, config.dura], np.float32)
        self._entities = blend.of_entities(graph, new.entity, trained.entity)
        self._relations = blend.of_relations(graph, new.relation, trained.relation)

    def __call__(
        self, weights: Weights, transfer: Transfer, encode: Callable[[Weights], Vectors]
    ) -> None:
        """Overwrites the new rows of host `weights`, which came from `transfer`."""
        transfer.blend(weights, self._entities, self._relations)
        if not all(x.any() for x in self._trained):
            return
        vectors = encode(weights)
        targets = self._fit(weights.with_vectors(vectors))
        if weights.entity.bias is not None:
            weights.entity.bias[:] = targets[0][:, -1]
        tables = zip(weights[:2], vectors, targets, self._new, self._trained, strict=True)
        searches = [_Search(table.vector, now.vector, *rest) for table, now, *rest in tables]
        for _ in range(1 if self._network.is_lookup else _ROUNDS):
            for search in searches:
                search.step()
            for search, now in zip(searches, encode(weights), strict=True):
                search.keep_if_nearer(now.vector)

    @in_32_bits
    def _fit(self, tables: Weights) -> tuple[np.ndarray, np.ndarray]:
        """The entities' vectors, with their biases as a last column; and the relations'."""
        graph, bias = self._graph, tables.entity.bias
        bias = np.zeros(len(graph.entities), np.float32) if bias is None else bias
        starts = np.column_stack([tables.entity.vector, bias]), np.array(tables.relation.vector)
        sizes = np.bincount(graph.triples[:, 1], minlength=len(graph.relations))
        facts = graph.roles.degrees, np.tile(sizes, 2)
        entities, relations = map(_Descent, starts, facts, self._new, self._trained, strict=True)
        constants = jax.device_put((tables.variables, self._penalties))
        for step, batches in enumerate(self._batches):
            for batch in batches:
                ids = np.concatenate([batch.sources, batch.answers, batch.negatives])
                rows = entities.rows[ids], relations.rows[batch.relations]
                rows[0][:, -1] += _CAUTION * self._new.entity[ids]
                fused = ids if self._network.fuses_candidates else batch.sources
                cells = forward.cells(tables, self._memory, fused, lambda x, at: x[at])
                found = jax.device_get(_gradients(self._network, rows, batch, cells, *constants))
                entities.add(ids, found[0])
                relations.add(batch.relations, found[1])
            entities.step(step)
            relations.step(step)
        return entities.rows, relations.rows

    @functools.cached_property
    def _batches(self) -> list[list[_Batch]]:
        """Each step's. Half of the queries have a new part. In the others, a new entity is a wrong
        answer, which matters most where the right one is like it."""
        graph, new, random = self._graph, self._new, np.random.default_rng(0)
        asked, degrees = as_queries(graph.triples, len(graph.relations)), graph.roles.degrees
        is_own = new.entity[asked[:, ::2]].any(1) | new.relation[asked[:, 1]]
        rivals = (self._entities.likeness() / np.maximum(degrees, 1))[asked[:, 2]]
        of_query = _mixture((0.5, is_own), (0.35, rivals), (0.15, np.ones(len(asked))))
        share = min(0.5, 4 * new.entity.sum() / _NEGATIVES)
        of_negative = _mixture((share, new.entity), (0.5, np.sqrt(degrees)))
        each = max(1, math.ceil(2 * _PASSES * is_own.sum() / (_QUERIES * _STEPS)))
        picks, negatives = (
            random.choice(len(chances), (_STEPS, each, count), p=chances)
            for chances, count in ((of_query, _QUERIES), (of_negative, _NEGATIVES))
        )
        weights = np.asarray(1 / (of_query[picks] * _QUERIES * each), np.float32)
        log_counts = np.log(of_negative[negatives] * _NEGATIVES, dtype=np.float32)
        columns = *np.moveaxis(asked[picks], -1, 0), weights, negatives, log_counts
        return [list(map(_Batch, *step, strict=True)) for step in zip(*columns, strict=True)]


def _mixture(*parts: tuple[float, np.ndarray]) -> np.ndarray:
    """Chances, from pairs of a share and the weights by which it is spread."""
    total = np.sum([share * x / x.sum(dtype=float) for share, x in parts if x.any()], 0)
    return np.asarray(total / total.sum())


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.grad, argnums=1)
def _gradients(
    network: Network, rows: Any, batch: _Batch, cells: Cells | None, variables: Any, weights: Array
) -> Array:
    """Of a sampled softmax with the model's penalties, by the rows that `batch` names."""
    bound, (entities, relations), ends = network.bind(variables), rows, [_QUERIES, 2 * _QUERIES]
    vectors, count = entities[:, :-1], 0 if cells is None else len(cells.mask)
    # If candidates are fused too, a negative is so under one query's relation, and serves them all.
    fused = bound.fuse(vectors[:count], jnp.tile(relations, (3, 1))[:count], cells, None)
    sources, answers, negatives = jnp.split(jnp.concatenate([fused, vectors[count:]]), ends)
    _, of_answers, of_negatives = jnp.split(entities[:, -1], ends)
    queries = bound.query(sources, relations, None)
    right = bound.scores(queries, answers[:, None], of_answers[:, None])
    wrong = bound.scores(queries, negatives, of_negatives - batch.log_counts)
    wrong = jnp.where(batch.negatives[None] == batch.answers[:, None], -jnp.inf, wrong)
    losses = jax.nn.logsumexp(jnp.concatenate([right, wrong], 1), 1) - right[:, 0]
    n3 = penalties.n3(*map(bound.decoder.magnitudes, (sources, relations, answers)))
    losses += weights[0] * n3 + weights[1] * penalties.dura(queries, answers)
    return jnp.dot(losses, batch.weights)


class _Descent:
    """Gradient descent on the new `rows` of a host table, in units of the trained rows' spread.

    As in Adam, a step's length does not depend on the gradient's, but each row has one scale.
    """

    def __init__(
        self, rows: np.ndarray, facts: np.ndarray, is_new: np.ndarray, is_trained: np.ndarray
    ) -> None:
        self.rows, self._new = rows, np.flatnonzero(is_new)
        self._is_new, self._units = is_new, rows[is_trained][:_MOST_EXAMPLES].std(0)
        self._start = rows[self._new]
        self._prior = np.where(facts, _PRIOR / np.maximum(facts, 1), 0)[self._new, None].astype(
            "f4"
        )
        self._moved, self._gradient, self._momentum = np.zeros((3, *self._start.shape), np.float32)
        self._squares = np.zeros((len(self._new), 1), np.float32)

    def add(self, ids: np.ndarray, gradients: np.ndarray) -> None:
        at = np.flatnonzero(self._is_new[ids])
        rows, places = np.unique(self._new.searchsorted(ids[at]), return_inverse=True)
        sums = sparse.csr_array((np.ones(len(at), np.float32), (places, at)), (len(rows), len(ids)))
        self._gradient[rows] += sums @ gradients

    def step(self, done: int) -> None:
        gradient = self._gradient * self._units + self._prior * self._moved
        self._momentum = (self._momentum + gradient) / 2
        self._squares += (gradient**2).mean(1, keepdims=True)
        direction = self._momentum / np.sqrt(self._squares / (done + 1) + 1e-20)
        self._moved -= _RATE * (1 - done / _STEPS) * direction
        self.rows[self._new] = self._start + self._moved * self._units
        self._gradient[:] = 0


class _Search:
    """Moves the new rows of host `embeddings` so that their vectors near `targets`.

    The trained rows show how an embedding differs where its vector does: by a ridge regression,
    whose prior is that the two differ alike. An encoder can be far from linear, as a flow is, so a
    step that takes a vector further off is undone, and its next is shorter.
    """

    def __init__(
        self,
        embeddings: np.ndarray,
        vectors: np.ndarray,
        targets: np.ndarray,
        is_new: np.ndarray,
        is_trained: np.ndarray,
    ) -> None:
        self._embeddings, self._new = embeddings, np.flatnonzero(is_new)
        self._targets = targets[self._new, : embeddings.shape[1]]
        self._best, self._errors = embeddings[self._new], self._targets - vectors[self._new]
        self._lengths = np.ones((len(self._new), 1), np.float32)
        x, y = (a[np.flatnonzero(is_trained)[:_MOST_EXAMPLES]] for a in (vectors, embeddings))
        x, y = x - x.mean(0), y - y.mean(0)
        gram = x.T @ x
        ridge = np.eye(len(gram)) * (_RIDGE * np.trace(gram) / len(gram) + 1e-20)
        self._slope = np.eye(len(gram)) + np.linalg.solve(gram + ridge, x.T @ (y - x))

    def step(self) -> None:
        self._embeddings[self._new] = self._best + self._lengths * (self._errors @ self._slope)

    def keep_if_nearer(self, vectors: np.ndarray) -> None:
        errors = self._targets - vectors[self._new]
        is_nearer = (errors**2).sum(1) <= (self._errors**2).sum(1)
        self._best[is_nearer] = self._embeddings[self._new[is_nearer]]
        self._errors[is_nearer] = errors[is_nearer]
        self._lengths[~is_nearer] /= 3
        self._embeddings[self._new] = self._best
