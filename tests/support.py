"""Tiny graphs and explicit settings, shared so that tests also share their compiled programs."""

import copy
import functools
from typing import NamedTuple

import jax
import numpy as np

from kgjax.config import Config
from kgjax.data.dataset import Dataset
from kgjax.graph.neighbours import Memory
from kgjax.graph.queries import Queries
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.network import Sizes, memory_for
from kgjax.model.scorer import FunctionScorer
from kgjax.training.batches import sample_batch
from kgjax.training.graph_index import GraphIndex, index_graph
from kgjax.training.plan import Plan, make_plan
from kgjax.training.step import init_state, train_step

# Whatever a test relies on, so that tuning a default or a preset changes no test.
PLAIN = {
    "model": "distmult",
    "dim": 8,
    "init_scale": 0.3,
    "unit_norm": False,
    "dropout": 0.0,
    "encoder": "lookup",
    "encoder_dropout": 0.0,
    "hide_targets": True,
    "rgcn_layers": 1,
    "rgcn_weights": "diagonal",
    "rgcn_blocks": 2,
    "rgcn_bases": 3,
    "normalisation": "in_degree",
    "residual": True,
    "subgraph": "uniform",
    "subgraph_edges": 1000,
    "edge_dropout": 0.0,
    "memory": "both",
    "memory_size": 3,
    "tie_memory": False,
    "matching": "phrase",
    "hops": 1,
    "attention": "dot",
    "fusion": "query",
    "gate": "context",
    "flow_hidden": 8,
    "kl_weight": 0.2,
    "kl_warmup": 0.0,
    "decoder": "distmult",
    "norm": 2,
    "distance_scale": 2.0,
    "filters": 2,
    "feature_dropout": 0.0,
    "hidden_dropout": 0.0,
    "passthrough": False,
    "objective": "softmax",
    "negatives": 4,
    "shared_negatives": True,
    "negative_group": 512,
    "negative_power": 0.5,
    "source_negative": False,
    "neighbour_negative": 0.0,
    "bernoulli": False,
    "margin": 2.0,
    "softmax_margin": 0.0,
    "temperature": 1.0,
    "label_smoothing": 0.0,
    "dura": 0.0,
    "n3": 0.0,
    "penalty_cap": 0.0,
    "l2": 0.0,
    "relation_weight": 0.0,
    "optimizer": "adagrad",
    "learning_rate": 0.1,
    "network_optimizer": "adam",
    "network_learning_rate": 0.01,
    "schedule": "cosine",
    "warmup": 0.0,
    "clip_norm": 0.0,
    "batch_size": 32,
    "epochs": 4,
    "validate_every": 1,
    "patience": 0,
    "precision": "float32",
}
LATENT_RGCN = {
    "encoder": "rgcn",
    "mixture_components": 2,
    "flow_layers": 1,
    "latent_relations": True,
    "edge_dropout": 0.2,
    "encoder_dropout": 0.1,
}
NKGE_CONVE = {
    "encoder": "memory",
    "decoder": "conve",
    "optimizer": "adam",
    "learning_rate": 0.02,
    "dropout": 0.1,
    "feature_dropout": 0.1,
    "hidden_dropout": 0.1,
}


def settings(**changes):
    return Config(**PLAIN | changes).excusing(PLAIN)


def dataset(entities, relations, train, valid=(), test=()):
    """Triples of ids as a data set in which each entity's description names the next one."""
    labels = [f"e{i:03}" for i in range(entities)]

    def split(triples):
        return np.unique(np.array(triples, np.int32).reshape(-1, 3), axis=0)

    return Dataset(
        name="tiny",
        entities=labels,
        relations=[f"r{i}" for i in range(relations)],
        train=split(train),
        valid=split(valid),
        test=split(test),
        entity_names=labels,
        entity_descriptions=[
            f"near {labels[i + 1]}" if i % 3 == 0 and i + 1 < entities else ""
            for i in range(entities)
        ],
        relation_names=[""] * relations,
    )


def random_triples(entities, relations, count, seed=0):
    """Distinct triples in random order."""
    shape = (entities, relations, entities)
    picks = np.random.default_rng(seed).choice(np.prod(shape), count, replace=False)
    return np.stack(np.unravel_index(picks, shape), 1).astype(np.int32)


@functools.cache
def graph(entities=23):
    """90 / 9 / 9 triples. No count divides by four, and the last entity is only in test."""
    triples = random_triples(entities - 1, 3, 108)
    triples[-1, 0] = entities - 1
    return dataset(entities, 3, triples[:90], triples[90:99], triples[99:])


def with_other_test_triples(data):
    known = {tuple(triple) for triple in np.concatenate([data.train, data.valid, data.test])}
    # Rival answers to the validation queries, which would move a filter that saw them.
    rivals = [(h, r, t) for h, r, _ in data.valid for t in range(len(data.entities))]
    test = np.unique(np.array([x for x in rivals if x not in known], np.int32), axis=0)
    return copy.replace(data, test=test)


class Setup(NamedTuple):
    """What the step needs, with the step as plain functions on one device."""

    data: Dataset
    plan: Plan
    index: GraphIndex
    memory: Memory | None

    def init(self, seed=0):
        return jax.jit(functools.partial(init_state, self.plan))(seed)

    def batch(self, state):
        index = jax.tree.map(jax.numpy.asarray, self.index)
        return sample_batch(self.plan, index, state.seed, state.step, state.traced)

    def step(self, state, axis_name=None):
        return train_step(self.plan, state, self.batch(state), axis_name)

    def scorer(self, weights, mesh=None):
        scorer = EmbeddingScorer.of(self.plan.config, self.data.graph, {0: weights})
        return copy.replace(scorer, mesh=mesh) if mesh else scorer


def set_up(data, *runs):
    memory = memory_for(runs[0], data.graph)
    sizes = Sizes(len(data.entities), len(data.relations), memory.size if memory else 0)
    plan = make_plan(runs, sizes, len(data.train))
    return Setup(data, plan, index_graph(plan, data.graph, memory), memory)


def weights_of(state):
    return jax.tree.map(np.array, state.weights)


def all_scores(scorer, queries):
    return scorer.scores(Queries(queries[:, 0], queries[:, 1]))


def scorer_of(score, graph, size=200):
    """A scorer of `score(sources, relations)`, whose chunks come last first, padded with NaN."""

    class Awkward(FunctionScorer):
        def chunks(self, queries):
            count, width = len(queries.sources), len(graph.entities)
            for indices in np.array_split(np.arange(count)[::-1], -(-count // size)):
                scores = np.full((size, width + 1), np.nan, np.float32)
                scores[: len(indices), :width] = score(*queries.take(indices)[:2])
                yield indices, scores

    return Awkward(score, graph)


def model_scores(model):
    """Every score that a `Model` can give."""
    labels = model.entities
    return np.stack(
        [
            [model.score_tails(labels, relation), model.score_heads(relation, labels)]
            for relation in model.relations
        ]
    )


def naive_rank(scores, answer, left_out=()):
    """The mean of the best and the worst place that the answer could take."""
    rivals = [x for i, x in enumerate(scores) if i != answer and i not in left_out]
    best = 1 + sum(x > scores[answer] for x in rivals)
    return (best + 1 + sum(x >= scores[answer] for x in rivals)) / 2


def random_like(shapes, scale=0.5, seed=0):
    """Random weights, since new ones are often zeros that would hide a fault."""
    random = np.random.RandomState(seed)
    return jax.tree.map(lambda x: np.float32(scale * random.standard_normal(x.shape)), shapes)


def normals(*shapes, seed=0):
    random = np.random.RandomState(seed)
    return [np.float32(random.standard_normal(shape)) for shape in shapes]


def assert_close(actual, expected, tolerance=1e-4):
    """Compares trees of arrays; a tolerance of 0 asks for the same bits."""
    actual, expected = (
        {jax.tree_util.keystr(path): np.asarray(x) for path, x in jax.tree.leaves_with_path(tree)}
        for tree in (actual, expected)
    )
    assert actual and actual.keys() == expected.keys()
    for name, x in actual.items():
        assert x.shape == expected[name].shape, name
        np.testing.assert_allclose(
            x, expected[name], rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=name
        )


def stage(part, config, **counts):
    """An encoder or a decoder, outside any network."""
    return part.of(config, num_entities=1, **{"num_relations": 2} | counts)


def scored_ids(batch):
    """The entities that a batch's positions refer to."""
    return batch.view.ids if batch.view.scored is None else batch.view.scored
