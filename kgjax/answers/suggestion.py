"""GCN-VAE section 4.3: new links around an entity, over the graph, or for an invented entity."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers import facts, latents, search
from kgjax.answers.best import Choice
from kgjax.answers.rows import Rows, labelled
from kgjax.core.pairs import places
from kgjax.core.settings import Setting
from kgjax.errors import KgjaxError
from kgjax.evaluation.triple_scores import triple_scores
from kgjax.graph.queries import as_queries

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_SAMPLES = 4
_PER_RELATION = 2
_PER_NEIGHBOUR = 2
_PER_QUERY_IN_GRAPH = 3
_KNOWN_LINKS = 7
_SEED = Setting(0, "")


class Suggestions(Rows):
    """New links. Around an entity, each has a `hop` and the label of the entity it is `around`.

    Attributes:
      centre: the label and name of the entity, unless these are the whole graph's.
      known: a few of its known links, for the picture. A second hop goes on from them.
    """

    def __init__(
        self,
        columns: Mapping[str, Any],
        notes: Iterable[str | None],
        centre: tuple[str, str] | None = None,
        known: Iterable[dict[str, Any]] = (),
    ) -> None:
        super().__init__(columns, notes)
        self.centre, self.known = centre, list(known)

    def draw(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes an `.svg` or `.png`, with known links solid and suggested ones dotted."""
        from kgjax.display import picture  # matplotlib is slow to import.

        if self.centre is None:
            raise KgjaxError("A picture shows the links around one entity: give an entity.")
        picture.draw(Path(path), self.centre, self.known, self, self.notes[0], overwrite=overwrite)


def around(
    model: Model, entity: str, hops: int, top: int, seed: int, assumption: search.Assumption
) -> Suggestions:
    """The `top` new links of an entity and, with two hops, a few of each drawn neighbour."""
    hops = Setting(1, "", choices=(1, 2)).checked("hops", hops)
    count, seed = Choice(top).count, _SEED.checked("sample_seed", seed)
    centre = model.graph.entities.id(entity)
    triples = model.known_roles.triples
    found = _generate(model, triples, np.array([centre]), count, seed, set())
    known = _known_links(model, triples, centre, found[0].triples[:, 1])
    sources = [centre]
    if hops == 2 and len(known):
        neighbours = known[:, ::2].sum(1) - centre
        taken = set(map(tuple, found[0].triples.tolist()))
        found += _generate(model, triples, neighbours, _PER_NEIGHBOUR, seed, taken)
        sources += neighbours.tolist()
    owners = np.repeat(sources, [len(own.triples) for own in found])
    joined = facts.Facts(*map(np.concatenate, zip(*found, strict=True)))
    columns = {"hop": 1 + (owners != centre), "around": [model.entities[i] for i in owners]}
    measured, notes = search.describe(model, joined, assumption)
    if model.untrained[0][centre]:
        notes.append(search.UNTRAINED)
    elif not model.embedding.network.latents:
        notes.append("This model has no posterior to sample, so its own vectors proposed these.")
    return Suggestions(
        columns | measured,
        notes,
        (model.entities[centre], model.data.entity_names[centre]),
        Rows(labelled(model.data, known)),
    )


def _links(model: Model, triples: np.ndarray, sources: Any) -> np.ndarray:
    """The sources' links, as queries with answers."""
    links = as_queries(triples[np.isin(triples[:, ::2], sources).any(1)], len(model.relations))
    return np.asarray(links[np.isin(links[:, 0], sources)])


def _generate(
    model: Model,
    triples: np.ndarray,
    sources: np.ndarray,
    count: int,
    seed: int,
    taken: set[tuple[int, ...]],
) -> list[facts.Facts]:
    """Steps 2 to 4 for each source: samples propose links by the relations that it already has.

    The model itself then judges them, so a link has the probability that `predict` gives it.
    """
    queries = np.unique(_links(model, triples, sources)[:, :2], axis=0)
    is_latent = bool(model.embedding.network.latents)
    samples = latents.sampled_models(model, _SAMPLES, seed) if is_latent else [model]
    choice = Choice(max(_PER_RELATION, -(-count * len(sources) // max(len(queries), 1))))
    proposed = np.concatenate([search.propose(sample, queries, choice) for sample in samples])
    judged = search.ranked(model, np.unique(proposed, axis=0))
    chosen = []
    for source in sources:
        own = judged.take((judged.triples[:, ::2] == source).any(1))
        roles = own.triples[:, 1] + len(model.relations) * (own.triples[:, 0] != source)
        is_new = np.array([tuple(x) not in taken for x in own.triples.tolist()], bool)
        has_role = np.isin(roles, queries[queries[:, 0] == source, 1])
        chosen.append(_varied(own.take(is_new & has_role), source, roles[is_new & has_role], count))
        taken.update(map(tuple, chosen[-1].triples.tolist()))
    return chosen


def _varied(ordered: facts.Facts, source: int, groups: np.ndarray, count: int) -> facts.Facts:
    """The best `count` links of `source`: one to an entity and few to a group, while there are."""
    repeats = _turns(ordered.triples[:, ::2].sum(1) - source) > 0
    turns = np.full(len(groups), len(groups))
    turns[~repeats] = _turns(groups[~repeats]) // (_PER_RELATION if count > _PER_RELATION else 1)
    return ordered.take(np.argsort(turns, kind="stable")[:count]).best()


def _turns(groups: np.ndarray) -> np.ndarray:
    """How many earlier items share each one's group."""
    order, turns = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    turns[order] = places(groups[order])
    return turns


def _known_links(
    model: Model, triples: np.ndarray, centre: int, suggested: np.ndarray
) -> np.ndarray:
    """A few of an entity's links, to distinct neighbours and by as many relations as possible.

    Relations with suggestions come first, and neighbours about as well connected as the entity:
    a hub says little about it.
    """
    own = triples[(triples[:, ::2] == centre).sum(1) == 1]
    neighbours = own[:, ::2].sum(1) - centre
    sizes = np.log1p(model.graph.roles.degrees)
    order = np.lexsort((abs(sizes[neighbours] - sizes[centre]), ~np.isin(own[:, 1], suggested)))
    order = order[_turns(neighbours[order]) == 0]
    return np.asarray(own[order[np.argsort(_turns(own[order, 1]), kind="stable")[:_KNOWN_LINKS]]])


def over_graph(model: Model, top: int, assumption: search.Assumption) -> Suggestions:
    """The likeliest new facts among the best few answers to every query of training."""
    found, curve, note = search.whole_graph(model, Choice(top).count)
    columns, notes = search.describe(model, found, assumption, curve)
    return Suggestions(columns, [*notes, note])


def for_new_entity(model: Model, top: int, seed: int) -> Suggestions:
    """The likeliest links of an entity drawn from the prior."""
    choice = Choice(top, seen_only=True)
    grown, component = latents.with_new_entity(model, _SEED.checked("sample_seed", seed))
    new, label = len(model.entities), grown.entities[-1]
    proposed = search.propose(grown, search.pairs(new, np.arange(2 * len(model.relations))), choice)
    # Calibration knows nothing of an entity without links, so the scores choose.
    scores = triple_scores(grown.scorer, proposed, len(model.relations))
    found = facts.Facts(proposed, scores, scores).best()
    found = _varied(found, new, found.triples[:, 1], choice.count)
    count = len(found.triples)
    columns = {"hop": [1] * count, "around": [label] * count, **labelled(grown.data, found.triples)}
    note = (
        f"Drawn from component {component} of the prior. An invented entity's links are neither "
        "true nor false, so they have scores and no probabilities."
    )
    notes = [note, latents.first_seed_note(model)]
    return Suggestions(columns | {"score": found.scores}, notes, (label, ""))
