"""Random views of a graph: smaller, sparser, or with finer relations, with some facts hidden."""

import numpy as np

from kgjax.data.split import removable, splitmix64
from kgjax.graph.graph import Graph

_MOST_TRIPLES = 40_000


def _compact(triples: np.ndarray) -> np.ndarray:
    """Distinct triples, with no unused ids."""
    ends = np.unique(triples[:, ::2], return_inverse=True)[1].reshape(-1, 2)
    relations = np.unique(triples[:, 1], return_inverse=True)[1]
    return np.unique(np.insert(ends, 1, relations, axis=1), axis=0).astype(np.int32)


def _region(triples: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """The triples among about `size` entities, grown from a few by a crawl of limited width."""
    ends = np.concatenate([triples[:, ::2], triples[:, ::-2]])
    ends = ends[random.permutation(len(ends))]
    ends = ends[np.argsort(ends[:, 0], kind="stable")]
    places = np.arange(len(ends)) - ends[:, 0].searchsorted(ends[:, 0])
    ends = ends[places < random.integers(3, 30)]
    is_in = np.zeros(ends.max() + 1, bool)
    while (room := size - is_in.sum()) > 0:
        is_in[random.choice(ends[:, 0], 1 + size // 200)] = True
        found = np.unique(ends[is_in[ends[:, 0]] & ~is_in[ends[:, 1]], 1])
        is_in[random.permutation(found)[:room]] = True
    return triples[is_in[triples[:, ::2]].all(1)]


def _finer(triples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Relations split by the kind of one end, which is one of the other roles that it fills."""
    kinds = np.zeros(triples[:, ::2].max() + 1, int)
    roles = np.stack([2 * triples[:, 1], 2 * triples[:, 1] + 1], 1)
    ranks = random.permutation(roles.max() + 1)
    np.maximum.at(kinds, triples[:, ::2].ravel(), ranks[roles].ravel())
    sides, parts = random.integers((0, 1), (2, 6), (roles.max(), 2))[triples[:, 1]].T
    finer = 6 * triples[:, 1] + kinds[triples[np.arange(len(triples)), 2 * sides]] % parts
    return np.insert(triples[:, ::2], 1, finer, axis=1)


def view(triples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The triples of a random view, with ids of its own."""
    triples = _compact(triples)
    if random.random() < 0.5:
        most = 0.6 * triples[:, ::2].max()
        triples = _region(triples, int(most * random.uniform(0.3, 1) ** 2), random)
    if random.random() < 0.4:
        triples = _finer(triples, random)
    # Each relation is thinned at its own rate, so that some become rare.
    rates = random.random(triples[:, 1].max() + 1) ** random.choice([0, 0.5, 2])
    rates *= random.choice([1, 1, 0.6, 0.25]) * min(1, _MOST_TRIPLES / len(triples))
    return _compact(triples[random.random(len(triples)) < rates[triples[:, 1]]])


def hide(triples: np.ndarray, most: int, random: np.random.Generator) -> tuple[Graph, np.ndarray]:
    """A graph of `triples` less a random share, and up to `most` of those."""
    keys = splitmix64(random.permutation(len(triples)).astype(np.uint64))
    is_hidden = random.random(len(triples)) < random.uniform(0.06, 0.18)
    if random.random() < 0.7:  # As kgjax's own splits do, leave every entity some fact.
        is_hidden = removable(triples, keys, is_hidden)
    graph = Graph.of_ids(triples[~is_hidden], triples[:, ::2].max() + 1, triples[:, 1].max() + 1)
    return graph, random.permutation(triples[is_hidden])[:most]
