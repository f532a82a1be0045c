"""A linear model of the graph: each entity's edges as a weighted sum of other entities' edges.

The weights have a closed form, one matrix inverse, as in Steck's EASE (2019). Unlike counts of
shared neighbours they discount peers that repeat each other, and they can be negative.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
from threadpoolctl import threadpool_limits

from kgjax.paths.adjacency import Adjacency
from kgjax.paths.kernels import in_threads

# The inverse is dense. A graph with more entities has its best-connected ones cut into blocks.
MOST_ENTITIES, BLOCK = 16_384, 2048
_KEPT = 128
_ROWS_AT_ONCE = 256
_RIDGE, _RIDGE_GROWTH = 5.0, 4.0
_RARITY, _TEXT_WEIGHT, _LINK_WEIGHT = 0.15, 0.7, 0.5


class EaseWeights(NamedTuple):
    """The weights, as a sparse (entities, entities) matrix by rows."""

    starts: np.ndarray
    peers: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, matrix: scipy.sparse.csr_array) -> EaseWeights:
        """In the types that the kernels are compiled for."""
        return cls(
            matrix.indptr.astype("i4"), matrix.indices.astype("i4"), matrix.data.astype("f4")
        )

    def matrix(self) -> scipy.sparse.csr_array:
        """The inverse of `of`."""
        return scipy.sparse.csr_array(self[::-1], shape=(len(self.starts) - 1,) * 2)

    def transposed(self) -> EaseWeights:
        """For each entity, those that have it as a peer."""
        return EaseWeights.of(self.matrix().T.tocsr())


def _design_matrix(index: Adjacency) -> scipy.sparse.csr_array:
    """A row for each entity: the groups that it is in, and its neighbours by any relation."""
    nodes, sizes = len(index.signatures), np.diff(index.starts)
    is_text = index.steps >= index.first_text_step
    weights = sizes**-_RARITY * np.where(is_text, _TEXT_WEIGHT, 1) * (sizes > 1)
    groups = scipy.sparse.csc_array(
        (np.repeat(weights.astype("f4"), sizes), index.members, index.starts), (nodes, len(sizes))
    )
    is_triple = ~np.repeat(is_text, sizes)
    everyone = np.arange(nodes)
    ends = np.repeat(index.owners, sizes), index.members
    pairs = tuple(np.append(x[is_triple], everyone) for x in ends)
    links = scipy.sparse.csr_array((np.ones(len(pairs[0]), bool), pairs))
    links = links * (_LINK_WEIGHT * np.diff(links.indptr) ** -_RARITY).astype("f4")
    rows = scipy.sparse.hstack([groups.tocsr(), links.tocsr()], "csr")
    rows.eliminate_zeros()
    return rows


def _blocks(index: Adjacency, largest: int) -> list[np.ndarray]:
    """Sets of entities, within each of which weights are fitted: all, or else some of each kind.

    An entity's kind is its most used relation, and then its best-connected neighbour by that one.
    """
    if index.entities <= largest:
        return [np.arange(index.entities)]
    sizes = np.diff(index.starts) * (index.steps < index.first_text_step)
    degrees = np.bincount(index.owners, sizes, len(index.signatures))
    chosen = np.argsort(-degrees[: index.entities], kind="stable")[:MOST_ENTITIES]
    chosen = np.sort(chosen[degrees[chosen] > 0])
    groups = np.lexsort((sizes, index.owners))[index.first_groups[chosen + 1] - 1]
    keys = degrees.astype(np.int64)[index.members] << 32 | index.members
    neighbours = np.maximum.reduceat(keys, index.starts[:-1])[groups]
    chosen = chosen[np.lexsort((neighbours, index.steps[groups]))]
    return [np.sort(x) for x in np.array_split(chosen, -(-len(chosen) // BLOCK) or 1) if len(x)]


def _weights_among(rows: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, its heaviest weights, and which rows they are for."""
    count = rows.shape[0]
    columns, kept = rows.T.tocsr(), min(_KEPT, count)
    parts = [slice(x, min(x + _ROWS_AT_ONCE, count)) for x in range(0, count, _ROWS_AT_ONCE)]
    gram = np.empty((count, count), np.float32)
    in_threads(lambda part: (rows[part] @ columns).toarray(out=gram[part]), parts)
    ridges = _RIDGE + _RIDGE_GROWTH * np.sqrt(gram.diagonal())
    gram[np.diag_indices(count)] += ridges
    # In place. LAPACK reads the transpose, so the inverse lands in our lower triangle.
    factor, _ = scipy.linalg.lapack.spotrf(gram.T, overwrite_a=True)
    lower = scipy.linalg.lapack.spotri(factor, overwrite_c=True)[0].T
    np.fill_diagonal(lower, 0)

    def heaviest(part: slice) -> tuple[np.ndarray, np.ndarray]:
        weights = (lower[part] + lower[:, part].T) * -ridges[part, None]
        peers = np.sort(np.argpartition(np.abs(weights), -kept)[:, -kept:])
        return np.take_along_axis(weights, peers, 1), peers

    weights, peers = map(np.concatenate, zip(*in_threads(heaviest, parts), strict=True))
    return weights, peers


def fit_ease(index: Adjacency, largest: int = MOST_ENTITIES) -> EaseWeights:
    """Each entity's heaviest weights. They are exact on a graph of up to `largest` entities."""
    design, shape = _design_matrix(index), (index.entities,) * 2
    blocks = _blocks(index, largest)

    def of_block(block: np.ndarray) -> scipy.sparse.csr_array:
        weights, peers = _weights_among(design[block])
        places = np.repeat(block, peers.shape[1]), block[peers].ravel()
        return scipy.sparse.csr_array((weights.ravel(), places), shape)

    # LAPACK's threads wait for each other so often that they only slow a small inverse down.
    with threadpool_limits(1 if all(len(x) <= BLOCK for x in blocks) else None):
        parts = in_threads(of_block, blocks)
    return EaseWeights.of(sum(parts, scipy.sparse.csr_array(shape, dtype=np.float32)))


def completed(weights: EaseWeights, index: Adjacency) -> EaseWeights:
    """`weights`, and quickly fitted ones to and from the entities that have none."""
    fresh, is_lacking = fit_ease(index, BLOCK).matrix().tocoo(), np.diff(weights.starts) == 0
    fresh.data *= is_lacking[fresh.row] | is_lacking[fresh.col]
    return EaseWeights.of(weights.matrix() + fresh.tocsr())
