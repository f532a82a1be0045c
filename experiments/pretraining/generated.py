"""Random knowledge graphs, each with its own schema: hierarchies, affinities and rules.

Every entity has a type, a popularity, and a hidden place on each of a few circles. A basic relation
joins entities whose places are close. A derived one repeats, reverses or chains earlier relations.
"""

import numpy as np

from kgjax.core.pairs import Pairs

_CIRCLES = 3


class _World:
    """Entities, and the (n, 2) heads and tails of each relation that has been drawn so far."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random, self.size = random, int(_between(random, 1000, 8000))
        shares = random.dirichlet(np.full(int(_between(random, 1, 14)), 0.7))
        kinds = random.choice(len(shares), self.size, p=shares)
        self.types = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
        self.popularity = random.lognormal(0, random.uniform(0.6, 1.5), self.size)
        self.places = random.random((_CIRCLES, self.size))
        self.density, self.noise = _between(random, 0.3, 5), _between(random, 0.02, 0.3)
        self.relations: list[np.ndarray] = []

    def _some_type(self, power: float) -> np.ndarray:
        weights = np.array([len(x) for x in self.types]) ** power
        return self.types[self.random.choice(len(weights), p=weights / weights.sum())]

    def _close_to(self, heads: np.ndarray, among: np.ndarray, reach: float) -> np.ndarray:
        """For each head, a popular one of `among` that is about `reach` of them away."""
        random, weights = self.random, self.popularity[among] ** self.random.uniform(0.3, 1.6)
        circles = random.choice(_CIRCLES, len(heads), p=random.dirichlet([0.6, 0.15, 0.1]))
        tails = np.zeros(len(heads), int)
        for circle, places in enumerate(self.places):
            order, own = np.argsort(places[among]), circles == circle
            bounds = np.cumsum(weights[order]) / weights.sum()
            offsets = random.standard_cauchy(own.sum()) * reach / len(among)
            offsets += random.random(own.sum()) * (random.random(own.sum()) < self.noise)
            starts = np.interp(places[heads[own]], places[among][order], bounds)
            found = np.minimum(bounds.searchsorted((starts + offsets) % 1), len(among) - 1)
            tails[own] = among[order[found]]
        return tails

    def _active(self, kind: np.ndarray) -> np.ndarray:
        """The entities of a type that take part in a relation."""
        chances = _between(self.random, 0.1, 2) * self.popularity[kind] ** 0.5
        return kind[self.random.random(len(kind)) < chances]

    def affinity(self) -> np.ndarray:
        """To one entity or several: of a few hubs, of another type, or of its own."""
        random, kind = self.random, self._some_type(1)
        heads, among = self._active(kind), kind if random.random() < 0.3 else self._some_type(0.5)
        if random.random() < 0.4:
            among = random.choice(among, int(_between(random, 2, 100)))
        if random.random() < 0.6:
            activity = self.popularity[heads] ** random.uniform(0, 1)
            each = self.density * _between(random, 0.3, 3) * activity
            heads = heads.repeat(random.poisson(each) + (random.random() < 0.5))
        return np.stack([heads, self._close_to(heads, among, _between(random, 0.2, 12))], 1)

    def hierarchy(self) -> np.ndarray:
        """From each entity to a more popular one nearby, which makes trees."""
        random, kind = self.random, self._some_type(2)
        level = kind if random.random() < 0.6 else self._active(kind)
        level, edges = level[np.argsort(-self.popularity[level])], [np.zeros((0, 2), int)]
        branching, reach = random.uniform(2, 7), _between(random, 0.1, 2)
        while parents := int(len(level) / branching):
            children, level = level[parents:], level[:parents]
            children = children.repeat(1 + (random.random(len(children)) < self.noise / 3))
            edges.append(np.stack([children, self._close_to(children, level, reach)], 1))
        return np.concatenate(edges)

    def _earlier(self) -> np.ndarray:
        edges = self.relations[self.random.integers(len(self.relations))]
        return edges[:, ::-1] if self.random.random() < 0.5 else edges

    def chain(self) -> np.ndarray:
        """Along one to four earlier relations, of which a step may go back along the last."""
        random, last = self.random, self._earlier()
        edges = last.repeat(random.integers(1, 4), 0)
        for _ in range(random.choice(4, p=[0.25, 0.4, 0.25, 0.1])):
            choices = [last[:, ::-1], *(self._earlier() for _ in range(4))]
            fits = np.array([np.isin(edges[:, 1], x[:, 0]).mean() + 1e-9 for x in choices]) ** 2
            last = choices[random.choice(len(fits), p=fits / fits.sum())]
            onward = Pairs(last[:, 0], last[:, 1], (self.size, self.size))
            edges = edges[onward.lengths[edges[:, 1]] > 0]
            if not len(edges):
                return edges
            starts = onward.starts[edges[:, 1]]
            edges[:, 1] = onward.columns[starts + random.integers(onward.lengths[edges[:, 1]])]
        edges = edges[random.random(len(edges)) < _between(random, 0.15, 1.5)]
        strays = random.random(len(edges)) < 2 * self.noise * random.random()
        edges[strays, 1] = random.permutation(edges[strays, 1])
        return edges


def _between(random: np.random.Generator, low: float, high: float) -> float:
    """Uniform on a log scale."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def generate(random: np.random.Generator) -> np.ndarray:
    """The (n, 3) triples of a new world. Some ids may be unused."""
    world = _World(random)
    wanted = int(_between(random, 4, 16) * len(world.types) ** 0.7)
    chances, symmetric = random.dirichlet([4, 1, 3]), random.uniform(0, 0.3)
    while len(world.relations) < wanted:
        kind = random.choice(3, p=chances) if len(world.relations) > 1 else random.integers(2)
        edges = (world.affinity, world.hierarchy, world.chain)[kind]()
        shares_a_type = np.isin(edges[:, 1], edges[:, 0]).sum() > 0.1 * len(edges)
        if kind != 1 and random.random() < symmetric * (3 if shares_a_type else 0.3):
            mirrored = random.random(len(edges)) < _between(random, 0.5, 2)
            edges = np.concatenate([edges, edges[mirrored, ::-1]])
        edges = np.unique(edges[edges[:, 0] != edges[:, 1]], axis=0)
        if len(edges):
            world.relations.append(edges)
    return np.concatenate([np.insert(x, 1, i, axis=1) for i, x in enumerate(world.relations)])
