"""Relations that repeat each other, and so give one fact several triples: its mirror images."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from kgjax.core.pairs import Pairs
from kgjax.data.dataset import Dataset
from kgjax.graph.answers import contains
from kgjax.graph.queries import from_queries

# Relations that overlap by this share mirror each other.
MIRROR_SHARE = 0.75
# An overlap is reported from this share. It is higher, so kgjax's own splits give none away.
REPORTED_SHARE = 0.8


class Overlap(NamedTuple):
    """Two relations that join the same pairs of entities."""

    first: int
    second: int  # equal to `first` for a symmetric relation
    inverse: bool  # whether they run in opposite directions
    share: float  # of the larger one's triples


class Mirrors(NamedTuple):
    """For each relation, how to write its triples so that all mirror images become equal."""

    leader: np.ndarray  # the first of the relations that mirror each other
    turned: np.ndarray  # whether it runs against its leader
    symmetric: np.ndarray  # whether its head and tail can be swapped

    def canonical(self, triples: np.ndarray) -> np.ndarray:
        """One triple for each of (n, 3), which it shares with its mirror images."""
        heads, relations, tails = triples.T
        swapped = np.where(self.symmetric[relations], heads > tails, self.turned[relations])
        first, second = np.where(swapped, tails, heads), np.where(swapped, heads, tails)
        return np.stack([first, self.leader[relations], second], 1)


def find_mirrors(triples: np.ndarray, num_relations: int) -> Mirrors:
    """The symmetric, inverse and duplicate relations among distinct (n, 3) triples."""
    # Node r is relation r, and node r + num_relations is its inverse.
    nodes = 2 * num_relations
    found = _overlaps(triples, num_relations, MIRROR_SHARE)
    links = np.array([(x.first, x.second + num_relations * x.inverse) for x in found], int)
    links = links.reshape(-1, 2)
    links = np.concatenate([links, (links + num_relations) % nodes])
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), shape=(nodes, nodes))
    forward, backward = csgraph.connected_components(graph, directed=False)[1].reshape(2, -1)
    _, firsts, classes = np.unique(
        np.minimum(forward, backward), return_index=True, return_inverse=True
    )
    leader = firsts[classes].astype(np.int32)
    return Mirrors(leader, forward != forward[leader], forward == backward)


def find_overlaps(data: Dataset) -> tuple[list[Overlap], int]:
    """The overlapping relations, and how many held-out triples they let one copy from training."""
    count, held_out = len(data.relations), np.concatenate([data.valid, data.test])
    found = _overlaps(np.concatenate([data.train, held_out]), count, REPORTED_SHARE)
    if not found:
        return found, 0
    first, second, inverse = np.array([x[:3] for x in found]).T
    twins = Pairs(
        np.r_[first, second], np.r_[second, first] + count * np.tile(inverse, 2), (count, 2 * count)
    )
    held_out = held_out[held_out[:, 0] != held_out[:, 2]]
    owners, directed = twins.expand(held_out[:, 1])
    images = np.stack([held_out[owners, 0], directed, held_out[owners, 2]], 1)
    is_copied = contains(data.train, from_queries(images, count))
    return found, len(np.unique(owners[is_copied]))


def _overlaps(triples: np.ndarray, num_relations: int, least_share: float) -> list[Overlap]:
    """The pairs of relations that each have this share of their triples, and two, in the other.

    Self-loops are left out: they have no direction.
    """
    triples = triples[triples[:, 0] != triples[:, 2]]
    sizes = np.bincount(triples[:, 1], minlength=num_relations)
    incidence = _incidence(triples, num_relations)
    together = incidence.T @ incidence
    # Turning a pair round swaps the two halves of the columns.
    turned = np.roll(np.arange(2 * num_relations), num_relations)
    shared = (together + together[turned][:, turned])[:num_relations].tocoo()
    first, column = shared.coords
    inverse, second = np.divmod(column, num_relations)
    share = shared.data / np.maximum(sizes[first], sizes[second])
    found = (share >= least_share) & (shared.data >= 2) & (first != column) & (first <= second)
    columns = (x[found].tolist() for x in (first, second, inverse == 1, share))
    return sorted(map(Overlap, *columns, strict=True))


def _incidence(triples: np.ndarray, num_relations: int) -> sparse.csr_array:
    """Which relations join which pairs of entities.

    A row is an unordered pair that several triples join. Column r is relation r from the lower id
    to the higher, and column r + num_relations is that relation the other way.
    """
    heads, relations, tails = triples.T
    entities, width = int(triples[:, ::2].max(initial=0)) + 1, 2 * num_relations
    directed = relations + num_relations * (heads > tails).astype(np.int32)
    # One counting sort and many short ones, with no key that could overflow.
    by_pair = sparse.csr_array(
        (
            np.ones(len(triples), bool),
            (
                np.minimum(heads, tails),
                np.maximum(heads, tails).astype(np.int64) * width + directed,
            ),
        ),
        shape=(entities, entities * width),
    )
    is_first = np.ones(by_pair.nnz + 1, bool)
    higher = by_pair.indices // width
    is_first[1:-1] = higher[1:] != higher[:-1]
    is_first[by_pair.indptr] = True
    several = ~(is_first[:-1] & is_first[1:])
    rows = np.cumsum(is_first[:-1][several]) - 1
    return sparse.csr_array(
        (np.ones(len(rows), np.int32), (rows, by_pair.indices[several] % width)),
        shape=(rows.max(initial=0) + 1, width),
    )
