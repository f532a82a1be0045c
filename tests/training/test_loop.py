import itertools
import logging

import jax
import numpy as np
import pytest

import kgjax
from kgjax import events
from kgjax.errors import KgjaxError
from kgjax.model.network import Sizes
from kgjax.training import loop, validation
from kgjax.training.outcome import Outcome
from kgjax.training.plan import make_plan
from kgjax.training.program import Program
from kgjax.training.validation import Validator
from tests.support import assert_close, graph, settings


def test_a_run_compiles_each_function_once(caplog, tmp_path):
    """Across dispatches of several lengths, validations, seeds in turn, and traced values."""
    config = settings(seeds=(0, 1), parallel_seeds=1, epochs=5)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        kgjax.train(graph(), config, workdir=tmp_path)
        kgjax.train(graph(), config.replace(seeds=2, learning_rate=0.3))
    compiled = [x.partition(" Argument")[0] for x in caplog.messages if x.startswith("Compiling")]
    # Only the step takes the 90 training triples.
    assert sum("int32[90,3]" in x for x in compiled) == 1
    assert len(compiled) == len(set(compiled))


def test_each_seed_stops_by_itself_and_keeps_its_own_best_weights(monkeypatch):
    # Seeds validate in turn until they stop: the first is best at epoch 1, the second at epoch 3.
    mrrs, offered, seen = iter([0.5, 0.1, 0.4, 0.2, 0.3, 0.6, 0.5]), [], []

    def validate(self, scorer):
        offered.append(scorer.members[0].weights)
        return {"valid_mrr": next(mrrs)}

    monkeypatch.setattr(Validator, "__call__", validate)
    runs = [settings(seeds=(seed,), patience=2) for seed in (0, 1)]
    first, second = loop.Trainer(graph(), runs, seen.append).fit()
    assert [(x.best_epoch, len(x.history)) for x in (first, second)] == [(1, 3), (3, 4)]
    assert_close((first.weights, second.weights), (offered[0], offered[5]), 0)
    notes = " ".join(event.text for event in seen if isinstance(event, events.Note))
    assert "Seed 0 stops early" in notes and "Seed 1" not in notes


def test_a_tie_keeps_the_later_weights_but_counts_towards_patience():
    outcome = Outcome()
    for epoch in (1, 2, 3):
        outcome.offer({"epoch": epoch}, 0.5, epoch, patience=2)
    assert (outcome.weights, outcome.stopped) == ({"epoch": 3}, True)


def test_a_loss_that_is_not_finite_stops_its_run_and_can_spare_the_others():
    runs = [settings(seeds=(seed,)) for seed in (0, 1)]

    turns = itertools.cycle([np.nan, 0])

    def poison(weights):
        weights.relation.vector[2] += next(turns)

    trainer = loop.Trainer(graph(), runs)
    with pytest.raises(KgjaxError, match=r"Seed 0 diverged by step 1: .* Lower learning_rate"):
        trainer.fit(warm_start=poison)
    failed, spared = trainer.fit(warm_start=poison, survive_failures=True)
    assert failed.failure and failed.weights is None
    assert not spared.failure and len(spared.history) == 4


def test_weights_with_a_nan_never_become_the_best(monkeypatch):
    weights, epochs = Program.weights, itertools.count(1)

    def poisoned(self, state):
        each = weights(self, state)
        each[0].relation.vector[2] = np.nan if next(epochs) == 2 else 1
        return each

    monkeypatch.setattr(Program, "weights", poisoned)
    (outcome,) = loop.Trainer(graph(), [settings()]).fit(survive_failures=True)
    assert "not finite" in outcome.failure and outcome.best_epoch == 1


@pytest.mark.parametrize(
    "error, message",
    [
        (jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating"), "device"),
        (MemoryError(), "host"),
    ],
)
def test_running_out_of_memory_names_the_flags_that_help(error, message, monkeypatch, tmp_path):
    def fail(*_):
        raise error

    monkeypatch.setattr(Program, "__init__", fail)
    flags = "--dim.*--subgraph_edges.*--negatives.*--batch_size.*--parallel_seeds"
    with pytest.raises(KgjaxError, match=f"{message} ran out of memory.*{flags}") as raised:
        kgjax.train(graph(), settings(encoder="rgcn", seeds=(0, 1)), workdir=tmp_path / "run")
    assert "memory_size" not in str(raised.value) and not (tmp_path / "run").exists()


def test_validation_ranks_a_fixed_sample(monkeypatch):
    ranked = []
    rank = validation.rank
    monkeypatch.setattr(
        validation, "rank", lambda *x: ranked.append(np.stack([*x[1][:2], x[2]], 1)) or rank(*x)
    )
    loop.Trainer(graph(), [settings(valid_triples=3)]).fit()
    assert len(ranked) == 4 and all((queries == ranked[0]).all() for queries in ranked)
    assert len(ranked[0]) == 6
    assert all(triple in graph().valid.tolist() for triple in ranked[0][:3].tolist())


def test_only_runs_of_one_program_train_together():
    plan = make_plan([settings(n3=0.0), settings(n3=0.1, seeds=(1,))], Sizes(23, 3), 90)
    assert plan.config.n3 == 0.1 and plan.total_steps == 12
    with pytest.raises(KgjaxError, match="may differ only in"):
        make_plan([settings(), settings(dim=16)], Sizes(23, 3), 90)
