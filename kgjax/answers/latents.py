"""A trained model's posterior and prior. Only calling these functions imports distrax."""

import copy
import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from kgjax.answers.ensemble import Ensemble
from kgjax.answers.rows import Rows
from kgjax.core.arrays import pad_rows
from kgjax.core.settings import unknown
from kgjax.errors import KgjaxError
from kgjax.model.encoding import GraphEncoder, in_chunks
from kgjax.model.network import Network, flax_variables

_KINDS = ("entity", "relation")
_FEWEST_ROWS = 64


def require(model: Ensemble, purpose: str) -> None:
    """Refuses a model whose entities are points."""
    if model.config.latent == "none":
        raise KgjaxError(
            f"{purpose} needs a variational model, and this {model.config.model} has no "
            "posterior: train gcn_vae, gcn_gmvae or gcn_gmvae_iaf, or set latent=gaussian."
        )


def first_seed_note(model: Ensemble) -> str | None:
    """Says whose vectors are meant, where there is a choice."""
    if len(model.seeds) == 1:
        return None
    return f"Each seed has a space of its own: this is that of seed {model.seeds[0]}."


def summary(model: Ensemble, kind: str, rows: Any = slice(None)) -> dict[str, np.ndarray]:
    """The first seed's posterior `variance`, `spread` and `component`; nothing for points."""
    _, weights, vectors = model.contents.members[0]
    if "spread" not in weights[kind]:
        return {}
    # The posterior is summarised from the stored means, so the graph is not needed.
    encoder = GraphEncoder(model.config, model.contents.sizes, model.data.train[:0])
    found = encoder.posterior(weights, vectors, kind, rows)
    spread = np.sqrt(found["variance"].mean(1))
    return {"variance": found["variance"], "spread": spread, "component": found["component"]}


def posterior_rows(model: Ensemble, kind: str) -> Rows:
    """`Model.posterior`."""
    if kind not in _KINDS:
        raise unknown("kind", kind, _KINDS)
    require(model, "The posterior")
    vocabulary = model.entity_vocabulary if kind == "entity" else model.relation_vocabulary
    found = summary(model, kind, slice(len(vocabulary.labels)))
    if not found:
        raise KgjaxError("This model's relations are points: train with latent_relations=true.")
    columns: dict[str, Any] = {"label": vocabulary.labels, "name": vocabulary.names}
    columns |= {name: found[name] for name in ("spread", "component")}
    meaning = "spread: the root mean square of the posterior's standard deviations."
    return Rows(columns, [meaning, first_seed_note(model)])


@functools.partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")
def _draw(network: Network, kind: str, variables: Any, *rows: Array) -> Any:
    return network.apply(variables, method=lambda bound: bound.latents[kind](*rows).vectors)


def sampled_models[E: Ensemble](
    model: E, count: int, seed: int, entities: np.ndarray | None = None
) -> Iterator[E]:
    """Models whose latent vectors are posterior samples: all of them, or those of `entities`."""
    random = np.random.default_rng(seed)
    network = Network(model.config, len(model.relations))

    def sample(kind: str, weights: Any, tables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if "mean" not in tables:
            return tables
        rows = np.arange(len(tables["mean"]))
        if kind == "entity" and entities is not None:
            rows = entities
        # Powers of two keep the number of compilations small.
        padded = pad_rows(rows, max(2 ** (len(rows) - 1).bit_length(), _FEWEST_ROWS))
        means, spread = tables["mean"][padded], weights[kind]["spread"][padded]
        noise = random.standard_normal(means.shape, np.float32)
        draw = functools.partial(_draw, network, kind, flax_variables(weights))
        vectors = tables["vector"].copy()
        vectors[rows] = in_chunks(draw, means, spread, noise)[: len(rows)]
        return {**tables, "vector": vectors}

    for _ in range(count):
        members = [
            x._replace(vectors={kind: sample(kind, x.weights, x.vectors[kind]) for kind in _KINDS})
            for x in model.contents.members
        ]
        yield model.with_members(members)


def with_new_entity(model: Ensemble, seed: int) -> tuple[Ensemble, int]:
    """The first seed's model with one more entity, drawn from the prior; and its component.

    It has no re-ranker, since no path leads to that entity.
    """
    require(model, "Sampling an entity")
    first = model.member(model.seeds[0])
    contents = (first.without_reranker() if first.reranker else first).contents
    data, (member,) = contents.data, contents.members

    def components(network: Network) -> tuple[Array, Array]:
        prior = network.latents["entity"].prior()
        return prior.means, prior.scales

    network = Network(model.config, len(model.relations))
    means, scales = jax.device_get(network.apply(flax_variables(member.weights), method=components))
    random = np.random.default_rng(seed)
    component = int(random.integers(len(means)))
    vector = random.normal(means[component], scales[component]).astype(np.float32)

    def grown(table: np.ndarray) -> np.ndarray:
        return np.asarray(pad_rows(table, len(table) + 1))

    vectors = {"vector": np.vstack([member.vectors["entity"]["vector"], vector])}
    member = member._replace(
        weights=member.weights | {"entity": jax.tree.map(grown, member.weights["entity"])},
        vectors=member.vectors | {"entity": vectors},
    )
    label = "(new entity)"
    while model.entity_vocabulary.matches(label):
        label = f"({label})"
    data = copy.replace(
        data,
        entities=[*data.entities, label],
        entity_names=[*data.entity_names, ""],
        entity_descriptions=[*data.entity_descriptions, ""],
    )
    memory = contents.memory
    if memory is not None:
        memory = memory._replace(ids=grown(memory.ids), kinds=grown(memory.kinds))
    contents = copy.replace(contents, data=data, members=[member], memory=memory)
    return Ensemble(contents), component
