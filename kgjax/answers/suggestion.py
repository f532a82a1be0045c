"""GCN-VAE section 4.3: new links around an entity, over the graph, or for an invented entity."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers import latents, search
from kgjax.answers.best import Selection
from kgjax.answers.known import UNTRAINED, all_splits, untrained
from kgjax.answers.rows import Rows, labelled
from kgjax.answers.scored_triples import ScoredTriples, judge
from kgjax.core.pairs import places
from kgjax.core.settings import Setting
from kgjax.display.headings import first_seed_note
from kgjax.graph.answers import Grouped
from kgjax.graph.queries import Queries

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_SAMPLES = 4
_PER_RELATION = 2
_PER_NEIGHBOUR = 2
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

        picture.write(self, path, overwrite)


def around(
    model: Model, entity: str, hops: int, top: int, seed: int, assumption: search.Assumption
) -> Suggestions:
    """The `top` new links of an entity and, with two hops, a few of each drawn neighbour."""
    hops = Setting(1, "", choices=(1, 2)).checked("hops", hops)
    count, seed = Selection(top).count, _SEED.checked("sample_seed", seed)
    centre = model.graph.entities.id(entity)
    found = _generate(model, np.array([centre]), count, seed, set())
    known = _known_links(model, centre, found[0].triples[:, 1])
    sources = [centre]
    if hops == 2 and len(known):
        neighbours = known[:, ::2].sum(1) - centre
        taken = set(map(tuple, found[0].triples.tolist()))
        found += _generate(model, neighbours, _PER_NEIGHBOUR, seed, taken)
        sources += neighbours.tolist()
    owners = np.repeat(sources, [len(own.triples) for own in found])
    joined = ScoredTriples(*map(np.concatenate, zip(*found, strict=True)))
    columns = {"hop": 1 + (owners != centre), "around": [model.entities[i] for i in owners]}
    measured, notes = search.columns_of(model, joined, assumption)
    if untrained(model).entities[centre]:
        notes.append(UNTRAINED)
    elif model.has_embedding and not model.is_variational:
        notes.append("This model has no posterior to sample, so its own vectors proposed these.")
    named = model.entities[centre], model.graph.entities.names[centre]
    return Suggestions(columns | measured, notes, named, Rows(labelled(model.graph, known)))


def _answered_queries(model: Model, sources: np.ndarray) -> Queries:
    """The distinct queries from `sources` that any split answers."""
    triples = all_splits(model.data).triples
    queries, _ = model.graph.queries(triples[np.isin(triples[:, ::2], sources).any(1)])
    return Grouped(queries.take(np.isin(queries.sources, sources))).distinct


def _generate(
    model: Model, sources: np.ndarray, count: int, seed: int, taken: set[tuple[int, ...]]
) -> list[ScoredTriples]:
    """Steps 2 to 4 for each source: samples propose links by the relations that it already has.

    The model itself then judges them, so a link has the probability that `predict` gives it.
    """
    queries = _answered_queries(model, sources)
    samples = latents.sampled_models(model, _SAMPLES, seed) if model.is_variational else [model]
    each = Selection(max(_PER_RELATION, -(-count * len(sources) // max(len(queries.sources), 1))))
    proposed = np.concatenate([search.propose(sample, queries, each) for sample in samples])
    judged = search.ranked(model, np.unique(proposed, axis=0))
    chosen = []
    for source in sources:
        own = judged.take((judged.triples[:, ::2] == source).any(1))
        heads, relations, _ = own.triples.T
        roles = np.where(heads == source, relations, model.graph.inverse(relations))
        is_new = np.array([tuple(x) not in taken for x in own.triples.tolist()], bool)
        has_role = np.isin(roles, queries.relations[queries.sources == source])
        chosen.append(_varied(own.take(is_new & has_role), source, roles[is_new & has_role], count))
        taken.update(map(tuple, chosen[-1].triples.tolist()))
    return chosen


def _varied(ordered: ScoredTriples, source: int, groups: np.ndarray, count: int) -> ScoredTriples:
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


def _known_links(model: Model, centre: int, suggested: np.ndarray) -> np.ndarray:
    """A few of an entity's links, to distinct neighbours and by as many relations as possible.

    Relations with suggestions come first, and neighbours about as well connected as the entity:
    a hub says little about it.
    """
    triples = all_splits(model.data).triples
    own = triples[(triples[:, ::2] == centre).sum(1) == 1]
    neighbours = own[:, ::2].sum(1) - centre
    sizes = np.log1p(model.graph.roles.degrees)
    order = np.lexsort((abs(sizes[neighbours] - sizes[centre]), ~np.isin(own[:, 1], suggested)))
    order = order[_turns(neighbours[order]) == 0]
    return np.asarray(own[order[np.argsort(_turns(own[order, 1]), kind="stable")[:_KNOWN_LINKS]]])


def over_graph(model: Model, top: int, assumption: search.Assumption) -> Suggestions:
    """The likeliest new facts among the best few answers to every query of training."""
    found, curve, note = search.whole_graph(model, Selection(top).count)
    columns, notes = search.columns_of(model, found, assumption, curve)
    return Suggestions(columns, [*notes, note])


def for_new_entity(model: Model, top: int, seed: int) -> Suggestions:
    """The likeliest links of an entity drawn from the prior."""
    selection = Selection(top, seen_only=True)
    grown, component = latents.with_new_entity(model, _SEED.checked("sample_seed", seed))
    new, label = len(model.entities), grown.entities[-1]
    relations = grown.graph.directed_relations
    queries = selection.limit(grown.graph, Queries(np.full_like(relations, new), relations))
    # Calibration knows nothing of an entity without links, so the scores choose.
    found = judge(grown, search.propose(grown, queries, selection), None).best()
    found = _varied(found, new, found.triples[:, 1], selection.count)
    count = len(found.triples)
    columns = {"hop": [1] * count, "around": [label] * count, **found.columns(grown)}
    note = (
        f"Drawn from component {component} of the prior. An invented entity's links are neither "
        "true nor false, so they have scores and no probabilities."
    )
    return Suggestions(columns, [note, first_seed_note(model.seeds)], (label, ""))
