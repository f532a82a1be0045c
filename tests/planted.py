"""Models that need no training: their graph is drawn from their own DistMult scores."""

import copy
import functools

import jax
import numpy as np

from kgjax.answers.model import Model
from kgjax.model.embedding import EmbeddingScorer
from kgjax.training.step import init_state
from tests import support

ENTITIES, RELATIONS = 50, 3
# Names of the first entities, each of which means something to some program.
AWKWARD = [
    "<script>alert(1)</script>",
    r"$\frac{a$ & $b$",
    "[red]x\x1b[31m",
    "=1+1",
    "東京都千代田区",
    "a very long name " * 8,
    "twin",
    "twin",
]
VECTORS, RELATION_VECTORS = support.normals((ENTITIES, 8), (RELATIONS, 8))


@functools.cache
def data():
    scores = np.einsum("hd,rd,td->hrt", VECTORS, RELATION_VECTORS, VECTORS)
    random = np.random.RandomState(0)
    scores[np.arange(ENTITIES), :, np.arange(ENTITIES)] = -np.inf
    order = np.argsort(-(scores + random.gumbel(size=scores.shape)).ravel())
    triples = np.stack(np.unravel_index(order, scores.shape), 1).astype(np.int32)
    true, false = random.permutation(triples[:800]), random.permutation(triples[800:3000])
    plain = support.dataset(ENTITIES, RELATIONS, true[:520], true[520:680], true[680:])
    return copy.replace(
        plain,
        entity_names=AWKWARD + [f"name {i}" for i in range(len(AWKWARD), ENTITIES)],
        relation_names=["<b>likes</b> $x$", "", ""],
        valid_negatives=np.unique(false[:160], axis=0),
        test_negatives=np.unique(false[160:280], axis=0),
    )


def build(data, **changes):
    """An uncalibrated model with the planted vectors, a little noise, and random other weights."""
    config = support.settings(**changes)
    setup = support.set_up(data, config.replace(seeds=(0,)))
    shapes = jax.eval_shape(functools.partial(init_state, setup.plan), 0)
    members = {}
    for seed in config.seeds:
        members[seed] = weights = support.random_like(shapes.weights, 0.1, seed)
        weights.entity.vector[:] += VECTORS
        weights.relation.vector[:] += np.tile(RELATION_VECTORS, (2, 1))
    return Model(config, data, EmbeddingScorer.of(config, data.graph, members))


def calibrated(model, **changes):
    """A calibrated copy, with `changes` to its data set."""
    data = copy.replace(model.data, **changes)
    return Model(model.config, data, copy.replace(model.scorer, graph=data.graph)).calibrated()


@functools.cache
def bare():
    return build(data(), seeds=(0, 1))


@functools.cache
def points():
    """Two seeds, calibrated against verified false triples."""
    return calibrated(bare())


@functools.cache
def variational():
    """Calibrated against sampled corruptions."""
    model = build(data(), mixture_components=2, flow_layers=1, latent_relations=True)
    return calibrated(model, valid_negatives=data().train[:0], test_negatives=data().train[:0])


@functools.cache
def nkge():
    return calibrated(build(data(), encoder="memory", hops=2))


def facts():
    """The split of each known triple of labels."""
    own = data()
    return {
        (own.entities[h], own.relations[r], own.entities[t]): split
        for split in ("train", "valid", "test")
        for h, r, t in own.split(split)
    }


def triple(row):
    return row["head"], row["relation"], row["tail"]
