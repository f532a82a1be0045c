"""One step on one device is the reference for every other way of running it."""

import functools
import re

import jax
import numpy as np
import pytest

from kgjax.core import devices
from kgjax.evaluation.metrics import rank_split
from kgjax.training.program import Program
from tests.support import LATENT_RGCN, NKGE_CONVE, assert_close, graph, set_up, settings

# SGD's updates are the gradients, and the other optimisers' states hold them. The batches, edges
# and entities do not divide by four, and the tables are large enough for batches to name rows.
COMMON = {"network_optimizer": "sgd", "batch_size": 7, "negative_group": 5, "clip_norm": 5.0}
NEARBY = {"source_negative": True, "neighbour_negative": 2.0}
TIED = {"encoder": "memory", "tie_memory": True}
MODELS = {
    "lookup": {"decoder": "complex", "n3": 0.05, "relation_weight": 0.2, "l2": 0.001},
    "rgcn": {**LATENT_RGCN, "optimizer": "sgd", "rgcn_weights": "block", "subgraph_edges": 31},
    "nkge_conve": {**NKGE_CONVE, "network_optimizer": "adam"},
    "nearby": {**NEARBY, **TIED, "decoder": "conve", "passthrough": True, "optimizer": "sgd"},
}
STEPS = 14  # Past the padded batch that ends the first epoch.
DATA = graph(101)
each_model = pytest.mark.parametrize("name", MODELS)


def run_of(name, **changes):
    return settings(**COMMON | MODELS[name] | changes)


def program_for(runs, count):
    setup = set_up(DATA, *runs)
    mesh = devices.make_mesh(len(runs), jax.devices("cpu")[:count])
    return Program(setup.plan, setup.index, len(runs), mesh)


@functools.cache
def one_device(name):
    return program_for([run_of(name)], 1)


def trained(program, runs):
    state, totals = program.advance(program.init(runs), STEPS)
    return program.to_host(state), totals


def alone(name, **changes):
    return trained(one_device(name), [run_of(name, **changes)])


def row(tree, index):
    return jax.tree.map(lambda x: x[index], tree)


@pytest.mark.parametrize("name", ["lookup", "nearby"])
def test_four_devices_equal_one(name):
    """The other models' batches are split in the tests of sharded tables and of vmapped runs."""
    runs = [run_of(name)]
    assert_close(trained(program_for(runs, 4), runs), alone(name))


@each_model
def test_ranks_on_four_devices_equal_those_on_one(name):
    setup = set_up(DATA, run_of(name))
    (weights,) = one_device(name).weights(one_device(name).from_host(alone(name)[0]))
    meshes = [devices.make_mesh(devices=jax.devices("cpu")[:count]) for count in (1, 4)]
    assert_close(*(rank_split(setup.scorer(weights, x), DATA, "test") for x in meshes), 0)


def test_pmap_equals_one_device():
    setup = set_up(DATA, run_of("rgcn"))
    step = jax.pmap(lambda state: setup.step(state, "x"), "x", devices=jax.devices("cpu"))
    state, loss = jax.tree.map(lambda x: np.stack([x] * 4), setup.init()), 0
    for _ in range(STEPS):
        state, metrics = jax.device_get(step(state))
        loss += metrics["loss"]
    expected, totals = row(alone("rgcn"), 0)
    for device in (0, 3):
        assert_close(row((state, loss), device), (expected, totals["loss"]))


@each_model
def test_a_sharded_table_equals_a_whole_one_and_no_device_holds_it(name):
    runs = [run_of(name, shard_table=True)]
    program = program_for(runs, 4)
    expected = alone(name)
    assert_close(trained(program, runs), expected)
    state = program.from_host(expected[0])
    for group in {"entity", "memory"} & state.optimizer.keys():
        arrays = jax.tree.leaves((getattr(state.weights, group), state.optimizer[group]))
        shards = [shard.data for x in arrays if x.ndim > 1 for shard in x.addressable_shards]
        assert {shard.shape[1] for shard in shards} == {26}
    assert_close(program.to_host(state), expected[0], 0)


@pytest.mark.parametrize("name", ["lookup", "rgcn", "nkge_conve"])
def test_a_vmapped_run_equals_that_run_alone(name):
    """Six runs lie three to a device, on a mesh that also halves each batch."""
    changes = [{"seeds": (10 + i,), "learning_rate": 0.02 * (i + 1)} for i in range(6)]
    runs = [run_of(name, **x) for x in changes]
    program = program_for(runs, 4)
    assert dict(program.mesh.shape) == {"seeds": 2, "batch": 2}
    together = trained(program, runs)
    for i in (1, 5):
        assert_close(row(together, i), row(alone(name, **changes[i]), 0))
    first, second = together[0].weights.relation.vector[:2]
    assert np.abs(first - second).mean() > 0.1


def test_dispatches_of_any_length_give_the_same_bits_and_donate_the_state():
    program = one_device("nkge_conve")
    state = program.init([run_of("nkge_conve")])
    for steps in (1, 9, 4):
        donated = state.weights.entity.vector
        state, _ = program.advance(state, steps)
        assert donated.is_deleted()
        state = program.from_host(program.to_host(state))
    assert_close(program.to_host(state), alone("nkge_conve")[0], 0)


@pytest.mark.parametrize("name", ["rgcn", "nearby"])
def test_the_step_lowers_for_accelerators_with_no_host_callback(name):
    program = program_for([run_of(name, shard_table=True, precision="bfloat16")], 4)
    export = jax.export.export(program.compiled_steps, platforms=["tpu", "cuda"])
    exported = export(program.shapes, program.index, np.int32(1))
    assert (exported.platforms, exported.nr_devices) == (("tpu", "cuda"), 4)
    assert "bf16" in exported.mlir_module()
    assert not re.search(r"@\w*callback|stablehlo\.(send|recv|outfeed)", exported.mlir_module())


@pytest.mark.parametrize("name", ["rgcn", "nearby"])
def test_batches_drawn_ahead_give_the_same_steps(name, monkeypatch):
    """As on an accelerator. The dispatch ends inside its second block."""
    expected, runs = alone(name), [run_of(name)]
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    program = program_for(runs, 1)
    assert program.batches_ahead == program.plan.steps_per_epoch == 13
    assert_close(trained(program, runs), expected)


def test_fewer_batches_are_drawn_ahead_in_less_memory(monkeypatch):
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    ahead = []
    for elements in (1, 1500, 3000):
        monkeypatch.setattr(devices, "chunk_elements", lambda elements=elements: elements)
        ahead.append(program_for([run_of("lookup")], 1).batches_ahead)
    assert ahead[0] == 1 < ahead[1] < ahead[2]


def test_a_dispatch_takes_only_its_count_from_the_host():
    program = one_device("lookup")
    state, count = program.init([run_of("lookup")]), devices.place(np.int32(3), program.mesh)
    with jax.transfer_guard("disallow_explicit"):
        state, _ = program.compiled_steps(state, program.index, count)
    assert state.step.tolist() == [3]
