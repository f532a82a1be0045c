"""A linear model of the graph: each entity's edges as a weighted sum of other entities' edges.

The weights have a closed form, one matrix inverse, as in Steck's EASE (2019). Unlike counts of
shared neighbours they discount peers that repeat each other, and they can be negative.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from kgjax.paths.adjacency import Adjacency
from kgjax.paths.kernels import in_threads

# The inverse is dense. A graph with more entities gets weights among its best-connected few.
MOST_ENTITIES, _FEW_ENTITIES = 16_384, 4096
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

    def transposed(self) -> EaseWeights:
        """For each entity, those that have it as a peer."""
        shape = (len(self.starts) - 1,) * 2
        return EaseWeights.of(scipy.sparse.csr_array(self[::-1], shape=shape).T.tocsr())


def _design_matrix(index: Adjacency, chosen: np.ndarray) -> scipy.sparse.csr_array:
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
    rows = scipy.sparse.hstack([groups.tocsr()[chosen], links.tocsr()[chosen]], "csr")
    rows.eliminate_zeros()
    return rows


def fit_ease(index: Adjacency) -> EaseWeights:
    """Each entity's heaviest weights."""
    chosen = np.arange(index.entities)
    if index.entities > MOST_ENTITIES:
        degrees = index.starts[index.first_text_groups] - index.starts[index.first_groups[:-1]]
        chosen = np.sort(np.argsort(-degrees, kind="stable")[:_FEW_ENTITIES])
    rows, count = _design_matrix(index, chosen), len(chosen)
    columns, kept = rows.T.tocsr(), min(_KEPT, count)
    blocks = [slice(x, min(x + _ROWS_AT_ONCE, count)) for x in range(0, count, _ROWS_AT_ONCE)]
    gram = np.empty((count, count), np.float32)
    in_threads(lambda block: (rows[block] @ columns).toarray(out=gram[block]), blocks)
    ridges = _RIDGE + _RIDGE_GROWTH * np.sqrt(gram.diagonal())
    gram[np.diag_indices(count)] += ridges
    # In place. LAPACK reads the transpose, so the inverse lands in our lower triangle.
    factor, _ = scipy.linalg.lapack.spotrf(gram.T, overwrite_a=True)
    lower = scipy.linalg.lapack.spotri(factor, overwrite_c=True)[0].T
    np.fill_diagonal(lower, 0)

    def heaviest(block: slice) -> tuple[np.ndarray, np.ndarray]:
        weights = (lower[block] + lower[:, block].T) * -ridges[block, None]
        peers = np.sort(np.argpartition(np.abs(weights), -kept)[:, -kept:])
        return np.take_along_axis(weights, peers, 1).ravel(), chosen[peers].ravel()

    weights, peers = map(np.concatenate, zip(*in_threads(heaviest, blocks), strict=True))
    shape = (index.entities,) * 2
    return EaseWeights.of(
        scipy.sparse.csr_array((weights, (np.repeat(chosen, kept), peers)), shape)
    )
