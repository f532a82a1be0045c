"""A trained model's posterior and prior. Only calling these functions imports distrax."""

import copy
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import Array

from kgjax.answers.rows import Rows
from kgjax.core.arrays import pad_rows
from kgjax.core.settings import unknown
from kgjax.display.headings import first_seed_note
from kgjax.errors import KgjaxError
from kgjax.model import forward
from kgjax.model.embedding import Member, in_chunks
from kgjax.model.network import Network
from kgjax.model.weights import Encoded, Vectors

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_KINDS = ("entity", "relation")
_FEWEST_ROWS = 64


def require(model: Model, purpose: str) -> None:
    """Refuses a model whose entities are points."""
    if not model.is_variational:
        raise KgjaxError(
            f"{purpose} needs a variational model, and this {model.config.model} has no "
            "posterior: train gcn_vae, gcn_gmvae or gcn_gmvae_iaf, or set latent=gaussian."
        )


def posterior_rows(model: Model, kind: str) -> Rows:
    """`Model.posterior`."""
    if kind not in _KINDS:
        raise unknown("kind", kind, _KINDS)
    require(model, "The posterior")
    vocabulary = model.graph.entities if kind == "entity" else model.graph.relations
    found = model.embedding.posterior(kind, slice(len(vocabulary)))
    if not found:
        raise KgjaxError("This model's relations are points: train with latent_relations=true.")
    columns: dict[str, Any] = {"label": vocabulary.labels, "name": vocabulary.names}
    columns |= {name: found[name] for name in ("spread", "component")}
    meaning = "spread: the root mean square of the posterior's standard deviations."
    return Rows(columns, [meaning, first_seed_note(model.seeds)])


@functools.partial(jax.jit, static_argnums=(0, 1))
@forward.precise
def _sample(network: Network, kind: str, variables: Any, *rows: Array) -> Any:
    return network.bind(variables).latents[kind](*rows).vectors


def sampled_models(
    model: Model, count: int, seed: int, entities: np.ndarray | None = None
) -> Iterator[Model]:
    """Models whose latent vectors are posterior samples: all of them, or those of `entities`."""
    random, embedding = np.random.default_rng(seed), model.embedding

    def sampled(member: Member, kind: str) -> Encoded:
        encoded: Encoded = getattr(member.vectors, kind)
        if encoded.mean is None:
            return encoded
        is_whole = entities is None or kind == "relation"
        rows: Any = np.arange(len(encoded.mean)) if is_whole else entities
        # Powers of two keep the number of compilations small.
        padded = pad_rows(rows, max(2 ** (len(rows) - 1).bit_length(), _FEWEST_ROWS))
        means, spread = encoded.mean[padded], getattr(member.weights, kind).spread[padded]
        noise = random.standard_normal(means.shape, np.float32)
        sampler = functools.partial(_sample, embedding.network, kind, member.weights.variables)
        vectors = encoded.vector.copy()
        vectors[rows] = in_chunks(sampler, means, spread, noise)[: len(rows)]
        return encoded._replace(vector=vectors)

    for _ in range(count):
        members = [
            x._replace(vectors=Vectors(*(sampled(x, kind) for kind in _KINDS)))
            for x in embedding.members
        ]
        yield model.with_embedding(embedding.with_members(members))


def with_new_entity(model: Model, seed: int) -> tuple[Model, int]:
    """The first seed's model with one more entity, drawn from the prior; and its component.

    It has no re-ranker, since no path leads to that entity.
    """
    require(model, "Sampling an entity")
    plain = model.without_reranker().member(model.seeds[0])
    embedding, data = plain.embedding, model.data
    _, weights, vectors = member = embedding.members[0]
    prior = embedding.network.bind(weights.variables).latents["entity"].prior()
    means, scales = jax.device_get((prior.means, prior.scales))
    random = np.random.default_rng(seed)
    component = int(random.integers(len(means)))
    vector = random.normal(means[component], scales[component]).astype(np.float32)

    def grown(tables: Any) -> Any:
        return jax.tree.map(lambda x: pad_rows(x, len(x) + 1) if np.ndim(x) else x, tables)

    member = member._replace(
        weights=weights._replace(entity=grown(weights.entity)),
        vectors=vectors._replace(entity=Encoded(np.vstack([vectors.entity.vector, vector]))),
    )
    label = "(new entity)"
    while model.graph.entities.matches(label):
        label = f"({label})"
    data = copy.replace(
        data,
        entities=[*data.entities, label],
        entity_names=[*data.entity_names, ""],
        entity_descriptions=[*data.entity_descriptions, ""],
    )
    scorer = copy.replace(
        embedding, graph=data.graph, members=[member], memory=grown(embedding.memory)
    )
    return copy.replace(plain, data=data, scorer=scorer), component
