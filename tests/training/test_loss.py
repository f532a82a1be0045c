"""The loss that training minimises, rebuilt from the scores that prediction gives."""

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import log_expit, log_softmax, logsumexp

from kgjax.core import randomness
from kgjax.graph.queries import as_queries
from kgjax.training import loss
from tests.support import (
    all_scores,
    assert_close,
    dataset,
    graph,
    random_like,
    scored_ids,
    set_up,
    settings,
    weights_of,
)


class Step:
    """One step from random weights. `queries` and `scores` leave the batch's padding out."""

    def __init__(self, data, number=0, **changes):
        self.setup = setup = set_up(data, settings(**changes))
        state = setup.init()._replace(step=np.int32(number))
        self.state = state._replace(
            weights=random_like(state.weights)._replace(batch_stats=state.weights.batch_stats)
        )
        self.run = jax.jit(lambda state: (setup.batch(state), *setup.step(state)))
        self.batch, self.after, self.metrics = jax.device_get(self.run(self.state))
        self.weights = weights_of(self.state)
        self.ids = ids = scored_ids(self.batch)
        x = self.batch.examples
        self.real = x.weights > 0
        self.queries = np.stack([ids[x.sources], x.relations, ids[x.answers]], 1)[self.real]

    def kl_term(self, number=0):
        """What the KL adds to the loss of a step, and the KL itself."""
        state = self.state._replace(step=np.int32(number))
        without = state._replace(traced=state.traced | {"kl_weight": 0 * state.traced["kl_weight"]})
        metrics, others = (self.run(x)[2] for x in (state, without))
        return metrics["loss"] - others["loss"], metrics["kl"]

    def scores(self):
        scores = all_scores(self.setup.scorer(self.weights), self.queries)
        return scores, scores[np.arange(len(scores)), self.queries[:, 2]]


@pytest.mark.parametrize(
    "changes",
    [
        {"encoder": "rgcn", "rgcn_weights": "block", "normalisation": "symmetric"},
        {"encoder": "memory", "memory": "words", "decoder": "rotate", "unit_norm": True},
        {"encoder": "memory", "tie_memory": True, "unit_norm": True},
    ],
    ids=["rgcn", "words", "tied"],
)
def test_full_softmax_of_a_padded_batch(changes):
    step = Step(graph(), 2, negatives=0, hide_targets=False, **changes)
    scores, own = step.scores()
    assert len(own) == 2 * (90 - 64)
    assert_close(step.metrics["loss"], np.mean(logsumexp(scores, 1) - own))


@pytest.mark.parametrize("negatives", [0, 23], ids=["as asked", "on a small graph"])
def test_a_softmax_over_all_entities_takes_no_margin(negatives):
    step = Step(graph(), negatives=negatives, softmax_margin=2.0)
    scores, own = step.scores()
    assert_close(step.metrics["loss"], np.mean(logsumexp(scores, 1) - own))


def test_a_tied_memory_trains_its_neighbours_own_rows():
    changes = {"encoder": "memory", "tie_memory": True, "hide_targets": False}
    step = Step(graph(400), **changes, batch_size=8, negatives=10, negative_power=0.0)
    assert step.weights.memory is None and len(step.ids) < 400
    scores, own = step.scores()
    drawn = step.ids[step.batch.negatives[0].entities[0]]
    others = np.where(drawn == step.queries[:, 2:], -np.inf, scores[:, drawn])
    assert_close(step.metrics["loss"], np.mean(logsumexp(np.column_stack([own, others]), 1) - own))
    x = step.batch
    only_read = np.setdiff1d(step.ids[x.cells[x.filled]], [*drawn, *step.queries[:, 0]])
    before, after = (s.weights.entity.vector[only_read] for s in (step.state, step.after))
    assert len(only_read) and (before != after).any(1).all()


def test_the_source_is_one_certain_negative_and_the_answer_gives_up_a_margin():
    # Few entities, so that some sources are drawn too; and loops, whose source is their answer.
    loops = [(i, 0, i) for i in range(8)]
    data = dataset(40, 2, sorted([*loops, *((i, 1, (7 * i + 1) % 40) for i in range(24))]))
    changes = {"negatives": 30, "source_negative": True, "softmax_margin": 2.0}
    step = Step(data, **changes)
    (scores, _), (sources, _, answers) = step.scores(), step.queries.T
    drawn = step.ids[step.batch.negatives[0].entities[0]]
    assert np.isin(sources, drawn).any() and (sources == answers).any()
    odds = (np.bincount(data.train[:, ::2].ravel(), minlength=40) + 1) ** 0.5
    corrected = scores - np.log(30 * odds / odds.sum())
    losses = []
    for plain, row, source, answer in zip(scores, corrected, sources, answers, strict=True):
        others = [row[x] for x in drawn if x not in (source, answer)]
        others += [plain[source]] * int(source != answer)
        losses.append(logsumexp([row[answer] - 2, *others]) - (row[answer] - 2))
    assert_close(step.metrics["loss"], np.mean(losses))


def test_a_neighbour_by_another_relation_stands_for_all_the_neighbours():
    data = graph(60)
    step = Step(data, negatives=20, negative_power=0.0, neighbour_negative=3.0)
    (scores, _), x = step.scores(), step.batch.negatives[1]
    drawn = step.ids[step.batch.negatives[0].entities[0]]
    facts = as_queries(data.train, len(data.relations))
    picked = zip(step.ids[x.entities[step.real, 0]], x.allowed[step.real, 0], strict=True)
    losses, counted = [], 0
    for row, (source, relation, answer), (neighbour, counts) in zip(
        scores, step.queries, picked, strict=True
    ):
        around = facts[facts[:, 0] == source]
        links = around[around[:, 2] == neighbour, 1]
        assert len(links)
        assert counts == (relation not in links)
        counted += counts
        corrected = row + np.log(60 / 20)
        others = [corrected[x] for x in drawn if x != answer]
        others += [row[neighbour] + np.log(3 * len(around))] * int(counts)
        losses.append(logsumexp([corrected[answer], *others]) - corrected[answer])
    assert 0 < counted < len(losses)
    assert_close(step.metrics["loss"], np.mean(losses))


def test_sampled_softmax_with_penalties_moves_only_the_rows_that_it_names():
    data = graph(201)
    penalties = {"n3": 0.1, "dura": 0.03, "l2": 0.01, "relation_weight": 0.5}
    step = Step(data, **penalties, negatives=30, negative_group=25)
    scores, _ = step.scores()
    # The 64 queries make three groups, each with its own negatives.
    negatives = step.ids[step.batch.negatives[0].entities][np.arange(64) // 22]
    assert len(np.unique(negatives, axis=0)) == 3
    odds = (np.bincount(data.train[:, ::2].ravel(), minlength=201) + 1) ** 0.5
    scores = scores - np.log(odds)
    own = scores[np.arange(64), step.queries[:, 2]]
    corrected = np.take_along_axis(scores, negatives, 1)
    corrected[negatives == step.queries[:, 2:]] = -np.inf
    losses = logsumexp(np.column_stack([own, corrected]), 1) - own

    entities, relations = step.weights.entity.vector, step.weights.relation.vector
    sources, kinds, answers = step.queries.T
    cubes = (np.abs([entities[sources], relations[kinds], entities[answers]]) ** 3).sum((0, 2))
    of_relations = log_softmax((entities[sources] * entities[answers]) @ relations.T, 1)
    losses += 0.1 * cubes - 0.5 * of_relations[np.arange(len(kinds)), kinds]
    losses += 0.03 * ((entities[sources] * relations[kinds]) ** 2 + entities[answers] ** 2).sum(1)
    named = np.union1d(sources, negatives)
    squares = (entities[named] ** 2).sum() + (relations**2).sum()
    assert_close(step.metrics["loss"], losses.mean() + 0.01 * squares)
    moved = (step.after.weights.entity.vector != entities).any(1)
    np.testing.assert_array_equal(np.flatnonzero(moved), named)


def test_margin_loss_with_both_ends_fused():
    nkge = {"encoder": "memory", "fusion": "both", "decoder": "transe", "norm": 1}
    sampling = {"shared_negatives": False, "bernoulli": True, "batch_size": 8}
    step = Step(graph(201), objective="margin", hide_targets=False, **nkge, **sampling)
    scores, own = step.scores()
    (x,) = step.batch.negatives
    others = np.take_along_axis(scores, step.ids[x.entities], 1)
    violations = np.ma.array(np.maximum(0, 2 - own[:, None] + others), mask=~x.allowed)
    assert_close(step.metrics["loss"], violations.mean(1).mean())


@pytest.mark.parametrize("decoder", ["rotate", "conve"])
def test_own_negatives_give_the_same_step_in_chunks_of_any_size(decoder, monkeypatch):
    changes = {"decoder": decoder, "shared_negatives": False, "network_optimizer": "sgd"}
    whole = Step(graph(201), **changes, optimizer="sgd", batch_size=7)
    monkeypatch.setattr(loss, "chunk_elements", lambda: 4 * 5 * 8)
    chunked = Step(graph(201), **changes, optimizer="sgd", batch_size=7)
    assert_close((chunked.metrics, chunked.after), (whole.metrics, whole.after))


def test_self_adversarial_loss_of_own_negatives():
    step = Step(graph(201), objective="self_adversarial", shared_negatives=False, batch_size=8)
    scores, own = step.scores()
    (x,) = step.batch.negatives
    assert x.allowed.all()
    others = np.take_along_axis(scores, step.ids[x.entities], 1)
    weighted = (np.exp(log_softmax(others, 1)) * log_expit(-others)).sum(1)
    assert_close(step.metrics["loss"], -(log_expit(own) + weighted).mean())


def test_one_to_n_cross_entropy_counts_each_distinct_query_once():
    step = Step(graph(), objective="bce", negatives=0, label_smoothing=0.1, batch_size=90)
    scores, _ = step.scores()
    labels = np.zeros((23, 6, 23))
    labels[*as_queries(graph().train, 3).T] = 1
    distinct, firsts = np.unique(step.queries[:, :2], axis=0, return_index=True)
    targets, logits = 0.9 * labels[*distinct.T] + 0.1 / 23, scores[firsts]
    losses = -(targets * log_expit(logits) + (1 - targets) * log_expit(-logits)).sum(1)
    assert_close(step.metrics["loss"], losses.mean())


def test_the_kl_is_per_entity_and_weighted_by_entities_over_queries():
    changes = {"latent": "gaussian", "kl_weight": 0.5}
    step = Step(graph(201), **changes)
    named = step.ids[step.ids < 201]
    table = step.weights.entity

    def parts(network):
        latent = network.latents["entity"]
        log_scales = latent.log_scales(table.vector[named], table.spread[named])
        key = randomness.fold(0, "step", 0, "entities", "noise")
        noise = randomness.normal(randomness.grid(key, named, 8))
        return log_scales, noise, latent.prior().means, latent.prior().scales

    network = step.setup.plan.network()
    log_scales, noise, *prior = jax.device_get(
        jax.jit(lambda: network.apply(step.weights.variables, method=parts))()
    )
    posterior = table.vector[named], np.exp(log_scales)
    z = posterior[0] + posterior[1] * noise
    kl = (stats.norm.logpdf(z, *posterior) - stats.norm.logpdf(z, *prior)).sum(1).mean()
    assert_close(step.metrics["kl"], kl)
    assert_close(step.kl_term()[0], 0.5 * kl * 201 / 180)


def test_the_kl_weight_rises_with_the_square_of_the_warm_up():
    step = Step(graph(), latent="gaussian", kl_weight=2.0, kl_warmup=0.5, batch_size=30, epochs=2)
    for number, share in [(1, 1 / 9), (4, 1)]:
        added, kl = step.kl_term(number)
        assert_close(added, share * 2 * kl * 23 / 180)


def test_padding_stays_out_of_the_loss_the_gradients_and_batch_norm():
    """Nine triples in batches of four end with one triple and three copies of padding."""
    data = dataset(10, 1, [(i, 0, i + 1) for i in range(9)])
    linear = {"optimizer": "sgd", "network_optimizer": "sgd", "schedule": "constant"}
    changes = {"decoder": "conve", "negatives": 0, **linear}
    padded = Step(data, 2, batch_size=4, **changes)
    assert padded.real.sum() == 2
    alone = Step(dataset(10, 1, padded.queries[:1]), 2, **changes)
    assert_close(padded.metrics, alone.metrics)
    assert_close(weights_of(padded.after), weights_of(alone.after), 1e-3)
