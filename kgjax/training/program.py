"""The step, compiled for a mesh: `shard_map` over devices, `vmap` over runs, a loop over steps."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from kgjax.core import devices
from kgjax.core.arrays import pad_rows
from kgjax.core.devices import BATCH, SEEDS, in_32_bits
from kgjax.model.weights import Weights
from kgjax.training.batches import Batch, sample_batch
from kgjax.training.graph_index import GraphIndex
from kgjax.training.plan import Plan
from kgjax.training.step import ROW_TABLES, State, init_state, traced_settings, train_step

if TYPE_CHECKING:
    from kgjax.config import Config

# A run's state, and the sums of its metrics over the steps of a dispatch.
type _Carry = tuple[State, dict[str, Array]]

# A step is dozens of kernels of a few microseconds. With WHILE, a GPU runs the loop over steps as
# one CUDA graph, and with CONCURRENT it overlaps the kernels that do not depend on each other.
_COMPILER_OPTIONS = {
    "xla_gpu_enable_command_buffer": (
        "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONDITIONAL,DYNAMIC_SLICE_FUSION,WHILE"
    ),
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
}


class Program:
    """Trains `count` runs at once. Every array of its states has a leading axis of runs."""

    @in_32_bits
    def __init__(self, plan: Plan, index: GraphIndex, count: int, mesh: Mesh | None = None) -> None:
        self.plan = plan
        self._rows = {"entity": plan.sizes.entities, "memory": plan.sizes.memory}
        # A sharded table is spread over all the devices, and so over none for seeds.
        self.mesh = mesh or devices.make_mesh(1 if plan.config.shard_table else count)
        self.index = devices.place(index, self.mesh)
        self.batches_ahead = self._batches_ahead(count)
        # A user's part may have changed since the last run, through whatever it refers to.
        is_builtin = all(part.is_builtin() for part in plan.config.parts())
        build, plan = (_reused, plan.without_values()) if is_builtin else (_compile, plan)
        compiled = build(plan, count, self.mesh, self.batches_ahead)
        self.shapes, self._specs, self._init, self.compiled_steps = compiled

    @in_32_bits
    def init(self, runs: Sequence[Config]) -> State:
        """The state before the first step, for runs of one seed each."""
        return State(*self._init(*_seeds_and_settings(self.plan, runs)))

    @in_32_bits
    def advance(self, state: State, steps: int) -> tuple[State, dict[str, np.ndarray]]:
        """Takes `steps` steps in one dispatch, using up `state`; returns each run's summed metrics.

        The count is an argument, not a shape, so any number of steps shares one compilation.
        """
        state, totals = self.compiled_steps(state, self.index, np.int32(steps))
        return state, devices.fetch(totals)

    def to_host(self, state: State) -> State:
        """A host copy without padding, which any number of devices can take up again."""

        def unpadded(path: Any, x: np.ndarray) -> np.ndarray:
            table = _sharded_table(self.plan, path, x)
            return x[:, : self._rows[table]] if table else x

        return State(*jax.tree.map_with_path(unpadded, devices.fetch(state)))

    def from_host(self, state: State) -> State:
        """The inverse of `to_host`."""

        def padded(x: np.ndarray, shape: Any) -> np.ndarray:
            return np.asarray(pad_rows(x, shape.shape[1], axis=1) if x.ndim > 1 else x)

        return State(
            *devices.place(jax.tree.map(padded, state, self.shapes), self.mesh, self._specs)
        )

    def weights(self, state: State) -> list[Weights]:
        """Each run's weights, on the host."""
        return [run.weights for run in each_run(self.to_host(state._replace(optimizer={})))]

    def _batches_ahead(self, runs: int) -> int:
        """How many steps' batches are drawn at once.

        Drawing a batch takes hundreds of tiny kernels. An accelerator spends longer on launching
        them than on the rest of the step, and takes hardly longer to draw many batches than one.
        """
        if devices.on_cpu():
            return 1
        plan, traced = self.plan, traced_settings(self.plan, self.plan.config)
        batch = jax.eval_shape(functools.partial(sample_batch, plan), self.index, 0, 0, traced)
        size = sum(x.size for x in jax.tree.leaves(batch))
        if batch.view.edges is not None:
            size += plan.num_triples  # Drawing a subgraph marks the triples that it must leave out.
        most = max(1, devices.chunk_elements() // (runs * size))
        # A dispatch ends with its epoch, so equal blocks waste the fewest batches.
        return math.ceil(plan.steps_per_epoch / math.ceil(plan.steps_per_epoch / most))


def _compile(plan: Plan, count: int, mesh: Mesh, ahead: int) -> tuple[State, Any, Any, Any]:
    """The shapes and partition specs of `count` runs' state, and its jitted start and steps."""
    shards = mesh.shape[BATCH] if plan.config.shard_table else 1
    init = jax.vmap(lambda seed, traced: init_state(plan, seed, traced, shards))
    shapes = jax.eval_shape(init, *_seeds_and_settings(plan, [plan.config] * count))
    specs = jax.tree.map_with_path(
        lambda path, x: P(SEEDS, BATCH) if _sharded_table(plan, path, x) else P(SEEDS), shapes
    )
    # A sum over one device would still copy its operand.
    steps = functools.partial(_steps, plan, BATCH if mesh.shape[BATCH] > 1 else None, ahead)

    def all_runs(states: State, index: GraphIndex, count: Array) -> Any:
        if len(states.seed) > 1:
            return jax.vmap(steps, in_axes=(0, None, None))(states, index, count)
        # XLA's CPU kernels are about a tenth slower with a batch axis, even one of length 1.
        results = steps(jax.tree.map(lambda x: x[0], states), index, count)
        return jax.tree.map(lambda x: x[None], results)

    on_mesh = jax.shard_map(
        all_runs,
        mesh=mesh,
        in_specs=(specs, P(), P()),
        out_specs=(specs, P(SEEDS)),
        check_vma=False,
    )
    return (
        shapes,
        specs,
        jax.jit(init, out_shardings=devices.shardings(mesh, specs)),
        jax.jit(on_mesh, donate_argnums=0, compiler_options=_COMPILER_OPTIONS),
    )


# A ranker's folds, and runs that differ only in traced settings, are then traced once.
_reused = functools.lru_cache(maxsize=16)(_compile)


def _steps(
    plan: Plan, axis_name: str | None, ahead: int, state: State, index: GraphIndex, count: Array
) -> _Carry:
    """`count` steps of one run, whose batches are drawn `ahead` at a time."""
    # Jitted, so that finding the metrics' names below does not trace the step twice.
    train = jax.jit(functools.partial(train_step, plan, axis_name=axis_name), inline=True)
    draw = jax.jit(functools.partial(sample_batch, plan), inline=True)

    def step(carry: _Carry, batch: Batch) -> _Carry:
        state, metrics = train(carry[0], batch)
        return state, jax.tree.map(jnp.add, carry[1], metrics)

    def sample(number: Array) -> Batch:
        return Batch(*draw(index, state.seed, number, state.traced))

    def block(done: Array, carry: _Carry) -> _Carry:
        if ahead == 1:
            return step(carry, sample(carry[0].step))
        batches = jax.vmap(sample)(carry[0].step + jnp.arange(ahead))
        return jax.lax.fori_loop(
            0,
            jnp.minimum(ahead, count - done * ahead),
            lambda i, carry: step(carry, jax.tree.map(lambda x: x[i], batches)),
            carry,
        )

    metrics = jax.eval_shape(lambda: train(state, sample(state.step))[1])
    totals = {name: jnp.zeros(()) for name in metrics}
    return jax.lax.fori_loop(0, -(-count // ahead), block, (state, totals))


def _seeds_and_settings(plan: Plan, runs: Sequence[Config]) -> Any:
    each = [(np.uint32(run.seeds[0]), traced_settings(plan, run)) for run in runs]
    return jax.tree.map(lambda *values: np.stack(values), *each)


def _sharded_table(plan: Plan, path: Any, x: Any) -> str | None:
    """The table, if a stacked state's leaf is split by rows, as weights or as their moments."""
    field, table, *_ = *jax.tree_util.keystr(path, simple=True, separator="/").split("/"), ""
    is_rows = field in ("weights", "optimizer") and table in ROW_TABLES and x.ndim > 1
    return table if is_rows and plan.config.shard_table else None


def each_run(states: State) -> list[State]:
    """Each run's part of a host state. Its arrays are views, so changing them changes `states`."""
    count = len(states.seed)
    return [State(*jax.tree.map(lambda x, i=i: x[i, ...], states)) for i in range(count)]
