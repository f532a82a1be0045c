"""The training state, and the one pure step that serves every model, seed and device."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from kgjax.config import TRACED, Config
from kgjax.core import products, randomness
from kgjax.core.arrays import gather_rows, round_up, update_rows
from kgjax.model.network import Weights, table_shapes
from kgjax.step_context import StepContext
from kgjax.training.batches import Batch
from kgjax.training.loss import batch_loss
from kgjax.training.plan import Plan

# The groups whose rows a batch names, and that `shard_table` splits.
ROW_GROUPS = ("entity", "memory")

_OPTIMIZERS = {
    # optax's accumulator starts at 0.1 and its epsilon is under the root; both would stall the
    # tiny gradients of small initial embeddings.
    "adagrad": optax.scale_by_rss(initial_accumulator_value=0.0, eps=1e-20),
    "adam": optax.scale_by_adam(),
    "sgd": optax.identity(),
}


class State(NamedTuple):
    """One run. `params` and `optimizer` are by group; `traced` holds the traced settings in use."""

    params: Weights
    optimizer: dict[str, Any]
    batch_stats: dict[str, Any]
    traced: dict[str, Array]
    seed: Array
    step: Array


def traced_settings(plan: Plan, run: Config) -> dict[str, np.ndarray]:
    """A run's values of the traced settings that any run of the plan uses."""
    return {
        name: np.array(getattr(run, name), np.float32)
        for name in TRACED
        if getattr(plan.config, name)
    }


def _optimizer(config: Config, group: str) -> tuple[optax.GradientTransformation, str]:
    if group == "network":
        return _OPTIMIZERS[config.network_optimizer], "network_learning_rate"
    return _OPTIMIZERS[config.optimizer], "learning_rate"


def init_state(
    plan: Plan, seed: Any, traced: dict[str, Any] | None = None, shards: int = 1
) -> State:
    """A new run, whose row tables are padded to a multiple of `shards` rows."""
    config, seed = plan.config, jnp.asarray(seed, jnp.uint32)

    def new_table(group: str, name: str, rows: int, *width: int) -> Array:
        rows = round_up(rows, shards) if group in ROW_GROUPS else rows
        if name != "vector":
            return jnp.zeros((rows, *width))
        bits = randomness.grid(randomness.fold(seed, group), jnp.arange(rows), *width)
        return config.init_scale * randomness.normal(bits)

    params: Weights = {
        group: {name: new_table(group, name, *shape) for name, shape in shapes.items()}
        for group, shapes in table_shapes(config, plan.sizes).items()
    }
    variables = plan.network.init(jax.random.key(seed), method="declare")
    params["network"] = variables.get("params", {})
    return State(
        params=params,
        optimizer={group: _optimizer(config, group)[0].init(x) for group, x in params.items()},
        batch_stats=variables.get("batch_stats", {}),
        traced=jax.tree.map(jnp.asarray, traced or traced_settings(plan, config)),
        seed=seed,
        step=jnp.zeros((), jnp.int32),
    )


def gradients(
    plan: Plan, state: State, rows: Weights, batch: Batch, axis_name: str | None = None
) -> tuple[Weights, dict[str, Array], dict[str, Any]]:
    """The whole batch's gradients for the named `rows`, its metrics, and new batch statistics."""
    nothing = jnp.zeros(0)
    key = randomness.fold(state.seed, "step", state.step)
    traced = dict(state.traced)
    if "kl_weight" in traced and (warmup := plan.config.kl_warmup * plan.total_steps):
        # At its full weight from the start, the KL shuts off dimensions before they find a use.
        traced["kl_weight"] *= jnp.minimum(1, state.step / warmup) ** 2
    context = StepContext(key, traced, nothing, nothing, axis_name)

    def mean(tree: Any) -> Any:
        return tree if axis_name is None else jax.lax.pmean(tree, axis_name)

    def objective(rows: Weights) -> tuple[Array, Any]:
        variables = {"params": rows["network"], "batch_stats": state.batch_stats}
        metrics, changed = plan.network_of_run(state.traced).apply(
            variables, plan, rows, batch, context, method=batch_loss, mutable=["batch_stats"]
        )
        return mean(metrics["loss"]), (metrics, changed["batch_stats"])

    with products.precision(plan.config.precision):
        grads, (metrics, batch_stats) = jax.grad(objective, has_aux=True)(rows)
    return mean(grads), metrics, batch_stats


def train_step(
    plan: Plan, state: State, batch: Batch, axis_name: str | None = None
) -> tuple[State, dict[str, Array]]:
    """Gathers the rows that `batch` names, updates them by stock optax, and scatters them back.

    Every device on `axis_name` gets the whole batch and works on its part. The state is equal on
    all of them, except that with `shard_table` each holds its own rows of the row tables.
    """
    config = plan.config
    sharded_over = axis_name if config.shard_table else None
    named = dict(batch.rows)
    if sharded_over is not None:
        counts = {"entity": plan.sizes.entities, "memory": plan.sizes.memory}
        named = {group: jnp.arange(counts[group]) if x is None else x for group, x in named.items()}

    def gather(group: str, table: Array) -> Array:
        return gather_rows(table, named.get(group) if table.ndim else None, sharded_over)

    def scatter(group: str, table: Array, values: Array) -> Array:
        return update_rows(table, named.get(group) if table.ndim else None, values, sharded_over)

    def by_group(function: Any, first: dict[str, Any], *others: dict[str, Any]) -> dict[str, Any]:
        return {
            group: jax.tree.map(
                functools.partial(function, group), tree, *(x[group] for x in others)
            )
            for group, tree in first.items()
        }

    rows, moments = by_group(gather, state.params), by_group(gather, state.optimizer)
    grads, metrics, batch_stats = gradients(plan, state, rows, batch, axis_name)
    if config.clip_norm:
        grads, _ = optax.clip_by_global_norm(config.clip_norm).update(grads, optax.EmptyState())
    decay: Any = 1.0
    if config.schedule == "cosine":
        decay = optax.cosine_decay_schedule(1.0, plan.total_steps)(state.step)
    if config.warmup:
        # Full steps from the start let each entity memorise its few triples before any pattern
        # that they share has formed.
        decay *= jnp.minimum(1, (state.step + 1) / (config.warmup * plan.total_steps)) ** 2
    for group in rows:
        optimizer, rate = _optimizer(config, group)
        updates, moments[group] = optimizer.update(grads[group], moments[group])
        rows[group] = optax.tree.add_scale(rows[group], -state.traced[rate] * decay, updates)
    new_state = state._replace(
        params=by_group(scatter, state.params, rows),
        optimizer=by_group(scatter, state.optimizer, moments),
        batch_stats=batch_stats,
        step=state.step + 1,
    )
    return new_state, metrics
