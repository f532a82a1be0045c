"""The step, compiled for a mesh: `shard_map` over devices, `vmap` over runs, a loop over steps."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from kgjax.config import Config
from kgjax.core import devices
from kgjax.core.arrays import pad_rows
from kgjax.core.devices import BATCH, SEEDS, in_32_bits
from kgjax.model.network import Weights
from kgjax.training.batches import Batch, sample_batch
from kgjax.training.graph_index import GraphIndex
from kgjax.training.plan import Plan
from kgjax.training.step import ROW_GROUPS, State, init_state, traced_settings, train_step

# A run's state, and the sums of its metrics over the steps of a dispatch.
type _Carry = tuple[State, dict[str, Array]]


class Program:
    """Trains `count` runs at once. Every array of its states has a leading axis of runs."""

    @in_32_bits
    def __init__(self, plan: Plan, index: GraphIndex, count: int, mesh: Mesh | None = None) -> None:
        self.plan = plan
        # A sharded table is spread over all the devices, and so over none for seeds.
        self.mesh = mesh or devices.make_mesh(1 if plan.config.shard_table else count)
        self.index = devices.place(index, self.mesh)
        self.batches_ahead = self._batches_ahead(count)
        shards = self.mesh.shape[BATCH] if plan.config.shard_table else 1
        init = jax.vmap(lambda seed, traced: init_state(plan, seed, traced, shards))
        self.shapes = jax.eval_shape(init, *self._settings([plan.config] * count))
        self._specs = jax.tree.map_with_path(self._spec, self.shapes)
        self._init = jax.jit(init, out_shardings=devices.shardings(self.mesh, self._specs))
        self.compiled_steps = jax.jit(
            jax.shard_map(
                self._each_run,
                mesh=self.mesh,
                in_specs=(self._specs, P(), P()),
                out_specs=(self._specs, P(SEEDS)),
                check_vma=False,
            ),
            donate_argnums=0,
        )

    @in_32_bits
    def init(self, runs: Sequence[Config]) -> State:
        """The state before the first step, for runs of one seed each."""
        return State(*self._init(*self._settings(runs)))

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
            group = _row_group(path, x)
            return x[:, : self._rows(group)] if group else x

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
        host = self.to_host(state._replace(optimizer={}))
        stacked = {**host.params, "batch_stats": host.batch_stats}
        return [jax.tree.map(lambda x, i=i: x[i], stacked) for i in range(len(host.seed))]

    def _rows(self, group: str) -> int:
        return self.plan.sizes.entities if group == "entity" else self.plan.sizes.memory

    def _settings(self, runs: Sequence[Config]) -> Any:
        each = [(np.uint32(run.seeds[0]), traced_settings(self.plan, run)) for run in runs]
        return jax.tree.map(lambda *values: np.stack(values), *each)

    def _spec(self, path: Any, x: Any) -> P:
        return P(SEEDS, BATCH) if self.plan.config.shard_table and _row_group(path, x) else P(SEEDS)

    def _each_run(self, states: State, index: GraphIndex, count: Array) -> Any:
        if len(states.seed) > 1:
            return jax.vmap(self._steps, in_axes=(0, None, None))(states, index, count)
        # XLA's CPU kernels are about a tenth slower with a batch axis, even one of length 1.
        results = self._steps(jax.tree.map(lambda x: x[0], states), index, count)
        return jax.tree.map(lambda x: x[None], results)

    def _steps(self, state: State, index: GraphIndex, count: Array) -> _Carry:
        # A sum over one device would still copy its operand.
        axis_name = BATCH if self.mesh.shape[BATCH] > 1 else None
        ahead = self.batches_ahead

        def step(carry: _Carry, batch: Batch) -> _Carry:
            state, metrics = train_step(self.plan, carry[0], batch, axis_name)
            return state, jax.tree.map(jnp.add, carry[1], metrics)

        def sample(number: Array) -> Batch:
            return sample_batch(self.plan, index, state.seed, number, state.traced)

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

        totals = {"loss": jnp.zeros(()), "kl": jnp.zeros(())}
        return jax.lax.fori_loop(0, -(-count // ahead), block, (state, totals))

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
        if batch.edges is not None:
            size += plan.num_triples  # Drawing a subgraph marks the triples that it must leave out.
        most = max(1, devices.chunk_elements() // (runs * size))
        # A dispatch ends with its epoch, so equal blocks waste the fewest batches.
        return math.ceil(plan.steps_per_epoch / math.ceil(plan.steps_per_epoch / most))


def _row_group(path: Any, x: Any) -> str | None:
    """The group, if a stacked state's leaf is a row table or one of its optimiser's moments."""
    if path[0].name in ("params", "optimizer") and path[1].key in ROW_GROUPS and x.ndim > 1:
        return str(path[1].key)
    return None
