"""The training state, and the one pure step that serves every model, seed and device."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from kgjax.core import products, randomness
from kgjax.core.arrays import gather_rows, update_rows
from kgjax.core.gradients import hand_written
from kgjax.model.weights import Weights
from kgjax.step_context import StepContext
from kgjax.training.batches import Batch
from kgjax.training.loss import batch_loss
from kgjax.training.optimizers import OPTIMIZERS, Optimization, Optimizer
from kgjax.training.plan import Plan, Traced

if TYPE_CHECKING:
    from kgjax.config import Config

# The fields of `Weights` that gradients update, each with an optimiser state of its own.
_GROUPS = ("entity", "relation", "memory", "network")
# The tables whose rows a batch names, and that `shard_table` splits.
ROW_TABLES = ("entity", "memory")


class State(NamedTuple):
    """One run in training.

    Attributes:
      weights: as they are now.
      optimizer: optax's state for each table, and for the network.
      traced: the run's values of the traced settings that are in use.
      seed, step: of which every random draw is a function.
    """

    weights: Weights
    optimizer: dict[str, optax.OptState]
    traced: dict[str, Array]
    seed: Array
    step: Array


def traced_settings(plan: Plan, run: Config) -> dict[str, np.ndarray]:
    """A run's values of the traced settings that any run of the plan uses."""
    used = [name for name, value in plan.config.traced().items() if value]
    return {name: np.array(getattr(run, name), np.float32) for name in used}


def _optimizer(plan: Plan, traced: Traced, group: str) -> tuple[Optimizer, Any]:
    """A group's optimiser, and its learning rate before the schedule."""
    own = plan.part(Optimization, traced)
    name, rate = own.optimizer, own.learning_rate
    if group == "network":
        name, rate = own.network_optimizer, own.network_learning_rate
    return plan.part(OPTIMIZERS[name], traced), rate


def _groups(weights: Weights) -> dict[str, Any]:
    """Those that have any arrays."""
    groups = {name: getattr(weights, name) for name in _GROUPS}
    return {name: x for name, x in groups.items() if jax.tree.leaves(x)}


def init_state(plan: Plan, seed: Any, traced: Traced | None = None, shards: int = 1) -> State:
    """A new run, whose row tables are padded to a multiple of `shards` rows."""
    seed = jnp.asarray(seed, jnp.uint32)
    traced = jax.tree.map(jnp.asarray, dict(traced or traced_settings(plan, plan.config)))
    weights, states = plan.network(traced).new_weights(seed, shards), {}
    for group, params in _groups(weights).items():
        optimizer, rate = _optimizer(plan, traced, group)
        states[group] = jax.tree.map(_storable, optimizer.transformation(rate).init(params))
    return State(weights, states, traced, seed, jnp.zeros((), jnp.int32))


def _storable(x: Any) -> Array:
    """A random key in an optimiser's state, as the plain numbers that a checkpoint can hold."""
    x = jnp.asarray(x)
    return jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x


def gradients(
    plan: Plan, state: State, rows: Weights, batch: Batch, axis_name: str | None = None
) -> tuple[Weights, dict[str, Array], dict[str, Any]]:
    """The whole batch's gradients for the named `rows`, its metrics, and new batch statistics."""
    key, nothing = randomness.fold(state.seed, "step", state.step), jnp.zeros(0)

    def mean(tree: Any) -> Any:
        return tree if axis_name is None else jax.lax.pmean(tree, axis_name)

    def objective(params: Weights) -> tuple[Array, Any]:
        progress, logs = state.step / plan.total_steps, dict(batch.logs)
        context = StepContext(key, state.traced, nothing, nothing, axis_name, progress, logs)
        variables = params._replace(batch_stats=rows.batch_stats).variables
        loss, changed = plan.network(state.traced).apply(
            variables, plan, params, batch, context, method=batch_loss, mutable=["batch_stats"]
        )
        return mean(loss), ({"loss": loss, **logs}, changed["batch_stats"])

    with products.precision(plan.config.precision), hand_written():
        params = rows._replace(batch_stats={})
        grads, (metrics, batch_stats) = jax.grad(objective, has_aux=True)(params)
    return mean(grads), metrics, batch_stats


def train_step(
    plan: Plan, state: State, batch: Batch, axis_name: str | None = None
) -> tuple[State, dict[str, Array]]:
    """Gathers the rows that `batch` names, updates them by stock optax, and scatters them back.

    Every device on `axis_name` gets the whole batch and works on its part. The state is equal on
    all of them, except that with `shard_table` each holds its own rows of the row tables.
    """
    sharded_over, named = None, dict(batch.rows)
    if plan.config.shard_table and axis_name is not None:
        sharded_over, counts = (
            axis_name,
            {"entity": plan.sizes.entities, "memory": plan.sizes.memory},
        )
        named = {name: jnp.arange(counts[name]) if x is None else x for name, x in named.items()}

    def gather(tree: Any, ids: Array | None) -> Any:
        return jax.tree.map(lambda x: gather_rows(x, ids, sharded_over) if x.ndim else x, tree)

    def scatter(tree: Any, ids: Array | None, rows: Any) -> Any:
        return jax.tree.map(
            lambda x, new: update_rows(x, ids, new, sharded_over) if x.ndim else new, tree, rows
        )

    tables = _groups(state.weights)
    rows = {group: gather(table, named.get(group)) for group, table in tables.items()}
    grads, metrics, batch_stats = gradients(
        plan, state, state.weights._replace(**rows), batch, axis_name
    )
    optimization = plan.part(Optimization, state.traced)
    if optimization.clip_norm:
        clip = optax.clip_by_global_norm(optimization.clip_norm)
        grads, _ = clip.update(grads, optax.EmptyState())
    decay, moments = optimization.decay(state.step, plan.total_steps), {}
    for group, table in tables.items():
        optimizer, rate = _optimizer(plan, state.traced, group)
        ids, params, grad = named.get(group), rows[group], getattr(grads, group)
        if not optimizer.row_wise:
            ids, params, grad = None, table, scatter(optax.tree.zeros_like(table), ids, grad)
        update = optax.with_extra_args_support(optimizer.transformation(rate * decay)).update
        own = gather(state.optimizer[group], ids)
        updates, own = update(grad, own, params, value=metrics["loss"])
        tables[group] = scatter(table, ids, optax.apply_updates(params, updates))
        moments[group] = scatter(state.optimizer[group], ids, own)
    weights = state.weights._replace(**tables, batch_stats=batch_stats)
    return state._replace(weights=weights, optimizer=moments, step=state.step + 1), metrics
