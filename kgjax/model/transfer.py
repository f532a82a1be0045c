"""Carrying weights from one graph to another, whose entities and relations have other ids."""

import functools
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from kgjax.errors import KgjaxError
from kgjax.graph.answers import contains
from kgjax.graph.graph import Graph
from kgjax.graph.vocabulary import Vocabulary, renumbered
from kgjax.model.network import Network, Sizes
from kgjax.model.weights import RowMasks, Weights

if TYPE_CHECKING:
    from kgjax.model.blend import Blend

# What `_growth` adds to each count. None is a small multiple of another.
_MORE = Sizes(entities=101, relations=1, memory=103)


def shapes(network: Network) -> Weights:
    """The shapes of a network's weights."""
    return Weights(*jax.eval_shape(network.new_weights, np.uint32(0)))


class Transfer:
    """Copies weights of the `source` network and graph into those of the `target`, by label.

    Attributes:
      entities, relations: the source's id for each of the target's, or -1.
    """

    def __init__(
        self, source: Network, source_graph: Graph, target: Network, target_graph: Graph
    ) -> None:
        self._target, self._graph, self._source_graph = target, target_graph, source_graph
        self.entities = source_graph.entities.positions(target_graph.entities.labels)
        self.relations = source_graph.relations.positions(target_graph.relations.labels)
        inverses = np.where(self.relations < 0, -1, source_graph.inverse(self.relations))
        self._directed = directed = np.concatenate([self.relations, inverses])
        old, new = _cell_labels(source, source_graph), _cell_labels(target, target_graph)
        cells = old.positions(new.labels) if old.kind == new.kind else np.full(len(new), -1)
        self._cells_are_entities = new.kind == "entity"
        # By how many rows an array grows in `_growth`: the rows' sources, and how many there are.
        self._rows = {
            _MORE.entities: (self.entities, len(source_graph.entities)),
            _MORE.relations: (self.relations, len(source_graph.relations)),
            2 * _MORE.relations: (directed, 2 * len(source_graph.relations)),
            _MORE.memory: (cells, len(old)),
        }
        self._has_same_ids = all(np.array_equal(x, np.arange(n)) for x, n in self._rows.values())

    @functools.cached_property
    def _shapes(self) -> Weights:
        return shapes(self._target)

    @functools.cached_property
    def _growth(self) -> dict[Any, np.ndarray]:
        """How each array's shape changes with the graph's counts, which shows what its rows are.

        So a stage need not say which of its parameters have a row for each relation or entity.
        """
        network = self._target
        sizes = Sizes(*(count + more for count, more in zip(network.sizes, _MORE, strict=True)))
        counts: Any = {"num_entities": sizes.entities, "num_relations": 2 * sizes.relations}
        larger = network.clone(sizes=sizes, encoder=network.encoder.clone(**counts))
        growth = jax.tree.map(
            lambda a, b: np.subtract(a.shape, b.shape), shapes(larger), self._shapes
        )
        return dict(jax.tree.leaves_with_path(growth))

    def copy(self, source: Weights, into: Weights) -> list[Any]:
        """Overwrites what `source` has for the host arrays `into`, and lists the arrays' paths."""
        arrays, copied = dict(jax.tree.leaves_with_path(source)), []
        for path, new in jax.tree.leaves_with_path(into):
            if path in arrays and self._copy(arrays[path], new, self._growth[path]):
                copied.append(path)
        return copied

    def whole(self, source: Weights) -> Weights:
        """All of `source`, for the target graph. The rows of new labels are zeros."""
        if self._has_same_ids:
            return Weights(*jax.tree.map(np.array, source))
        into = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), self._shapes)
        if left := self._growth.keys() - set(self.copy(source, into)):
            raise KgjaxError(
                f"The parameter {jax.tree_util.keystr(left.pop())} depends on the graph's size, "
                "but not by a row for each entity or relation, so it cannot move to another graph."
            )
        return Weights(*into)

    def masks(self, trained: RowMasks | None) -> tuple[RowMasks, RowMasks]:
        """The target's rows that need a vector, and those that have a trained one.

        A row is trained if it is among the source's `trained`, by default those with facts, and
        still has a fact. Any other needs a vector if its label is new or its facts have changed.
        """
        old, graph = self._source_graph, self._graph
        ids = self.entities, self._directed
        trained = trained or _in_triples(old, old.triples)
        were_trained = (np.append(x, False)[at] for x, at in zip(trained, ids, strict=True))
        have_facts = _in_triples(graph, graph.triples)
        trained = RowMasks(*map(np.logical_and, were_trained, have_facts, strict=True))
        now = _with_any(graph.triples, RowMasks(*map(np.logical_not, trained)))
        rows = (x[mask] for x, mask in zip(ids, trained, strict=True))
        sizes = len(old.entities), len(old.directed_relations)
        others = (~np.isin(np.arange(n), x) for n, x in zip(sizes, rows, strict=True))
        before = _with_any(old.triples, RowMasks(*others))
        # Shifted, since `contains` takes no -1.
        renamed, shifted = renumbered(now, self.entities, self.relations) + 1, before + 1
        added = _in_triples(graph, now[~contains(shifted, renamed)])
        removed = _in_triples(old, before[~contains(renamed, shifted)])
        each = zip(ids, added, removed, trained, strict=True)
        new = ((more | np.append(less, True)[at]) & ~known for at, more, less, known in each)
        return RowMasks(*new), trained

    def blend(self, weights: Weights, entities: Blend, relations: Blend) -> None:
        """Overwrites the new rows of every array of the target's `weights` that has such rows."""
        blends = {_MORE.entities: entities, 2 * _MORE.relations: relations}
        blends |= {_MORE.memory: entities} if self._cells_are_entities else {}
        for path, array in jax.tree.leaves_with_path(weights):
            if blend := blends.get(self._growth[path][:1].sum()):
                array[blend.new] = blend.means(array[: blend.holders.shape[1]])
            elif self._growth[path][:1].sum() == _MORE.relations:  # Inverses share their rows.
                rows = array[: len(self.relations)]
                new = relations.new[relations.new < len(rows)]
                array[new] = relations.means(np.concatenate([rows, rows]))[: len(new)]

    def _copy(self, old: np.ndarray, new: np.ndarray, growth: np.ndarray) -> bool:
        if not growth.any() or growth[1:].any() or growth[0] not in self._rows:
            if fits := old.shape == new.shape and (self._has_same_ids or not growth.any()):
                new[...] = old
            return fits
        rows, count = self._rows[growth[0]]
        # Any further rows, such as the weight of the R-GCN's self-edges, keep their order.
        rows = np.concatenate([rows, np.arange(count, len(old))])
        if fits := new.shape == (len(rows), *old.shape[1:]):
            new[rows >= 0] = old[rows[rows >= 0]]
        return fits


def _with_any(triples: np.ndarray, masks: RowMasks) -> np.ndarray:
    """The triples that have a marked entity or relation."""
    heads, relations, tails = triples.T
    return np.asarray(
        triples[masks.entity[heads] | masks.relation[relations] | masks.entity[tails]]
    )


def _in_triples(graph: Graph, triples: np.ndarray) -> RowMasks:
    """Which of the graph's entities and relations some triples have."""
    entities = np.bincount(triples[:, ::2].ravel(), minlength=len(graph.entities))
    relations = np.bincount(triples[:, 1], minlength=len(graph.relations))
    return RowMasks(entities > 0, np.tile(relations > 0, 2))


def _cell_labels(network: Network, graph: Graph) -> Vocabulary:
    """What the rows of the memory table stand for."""
    words = network.neighbours.words(graph) if network.neighbours else None
    return graph.entities if words is None else Vocabulary("word", words, [""] * len(words))
