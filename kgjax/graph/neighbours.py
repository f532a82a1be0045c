"""What NKGE's memory holds for each entity: its typical neighbours, or its description's words.

Topological neighbours share a training triple. Semantic neighbours have the name of one in the
description of the other. Both relations are symmetric, and no entity is its own neighbour.
"""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args, override

import numpy as np

from kgjax.core.pairs import Pairs, blocks, linked_pairs, places
from kgjax.errors import KgjaxError
from kgjax.features.mentions import Matching, Mentions, find_mentions, no_mentions
from kgjax.features.tokens import entity_names, tokenize

if TYPE_CHECKING:
    from kgjax.graph.graph import Graph

TOPOLOGICAL = 1
SEMANTIC = 2
WORD = 4

type Source = Literal["both", "topological", "semantic", "words"]


class Memory(NamedTuple):
    """K slots per entity, the most typical first and padding last."""

    ids: np.ndarray  # (entities, K) int32: neighbour entity ids, or word ids; 0 in padding
    kinds: np.ndarray  # (entities, K) int8: 0 in padding, else TOPOLOGICAL, SEMANTIC, WORD flags
    # (entities, K) bool: one training triple is all that supports this neighbour, so training can
    # hide it while that triple is scored.
    sole: np.ndarray
    size: int  # rows of the embedding table that `ids` index; at least 1


@dataclasses.dataclass(frozen=True, eq=False)
class Coverage:
    """Each entity's number of neighbours before the top-K filter (NKGE's Figure 4)."""

    topological_counts: np.ndarray  # (entities,)
    semantic_counts: np.ndarray  # (entities,)
    total_counts: np.ndarray  # (entities,): a neighbour of both kinds counts once

    @property
    def entities(self) -> int:
        """How many entities there are."""
        return len(self.total_counts)

    @property
    def topological(self) -> int:
        """How many entities have a topological neighbour."""
        return int(np.count_nonzero(self.topological_counts))

    @property
    def semantic(self) -> int:
        """How many entities have a semantic neighbour."""
        return int(np.count_nonzero(self.semantic_counts))

    @property
    def neither(self) -> int:
        """How many entities have no neighbour."""
        return self.entities - int(np.count_nonzero(self.total_counts))

    @override
    def __str__(self) -> str:
        return (
            f"Of {self.entities:,} entities, {self.topological:,} have topological neighbours, "
            f"{self.semantic:,} semantic ones and {self.neither:,} none."
        )


def build_memory(graph: Graph, *, source: Source, size: int, matching: Matching) -> Memory:
    """Fills `size` slots per entity, from the training triples and the text alone.

    NKGE's top-K filter takes the neighbours of both kinds first. Within each group it prefers
    those that occur in the fewest neighbour sets of the kinds in use, then the lowest ids.
    """
    if source not in get_args(Source.__value__):
        choices = ", ".join(get_args(Source.__value__))
        raise KgjaxError(f"Unknown memory source {source!r}: choose from {choices}.")
    if size < 1:
        raise KgjaxError(f"A memory of {size} slots holds nothing: give it at least 1.")
    if source == "words":
        return word_memory(graph, size)[0]

    entities = len(graph.entities)
    links = _links(graph.triples[:0] if source == "semantic" else graph.triples, entities)
    mentions = no_mentions(entities) if source == "topological" else find_mentions(graph, matching)
    # By symmetry, an entity occurs in as many sets as it has neighbours.
    by_rank = np.argsort(links.lengths + _semantic_counts(mentions), kind="stable")
    ranks = np.argsort(by_rank)

    memory = _blank_memory(entities, size, entities)
    # One more than `size` allows for the entity itself.
    for block, named, named_ranks in _semantic_shortlists(mentions, ranks, size + 1, links.lengths):
        linking, linked = links.expand(block)
        candidates = Pairs(
            np.append(linking, named), np.append(ranks[linked], named_ranks), (len(block), entities)
        )
        owners, others = block[candidates.rows], by_rank[candidates.columns]
        owners, others = owners[owners != others], others[owners != others]

        support = links.count(owners, others)
        semantic = _are_semantic(mentions, owners, others)
        order = np.argsort(2 * owners + ~(semantic & (support > 0)), kind="stable")
        slots = places(owners)
        kept, slots = order[slots < size], slots[slots < size]
        owners, support, semantic = owners[kept], support[kept], semantic[kept]
        memory.ids[owners, slots] = others[kept]
        memory.kinds[owners, slots] = TOPOLOGICAL * (support > 0) + SEMANTIC * semantic
        memory.sole[owners, slots] = (support == 1) & ~semantic
    return memory


def coverage(graph: Graph, *, matching: Matching) -> Coverage:
    """Counts every entity's neighbours of each kind."""
    links = _links(graph.triples, len(graph.entities))
    mentions = find_mentions(graph, matching)
    semantic = _semantic_counts(mentions)
    only_linked = links.rows[~_are_semantic(mentions, links.rows, links.columns)]
    total = semantic + np.bincount(only_linked, minlength=len(semantic))
    return Coverage(links.lengths, semantic, total)


def _links(triples: np.ndarray, entities: int) -> Pairs:
    """Topological neighbours, with the number of triples that join each pair."""
    return linked_pairs(triples[triples[:, 0] != triples[:, 2]], entities)


def _are_semantic(mentions: Mentions, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    names, mentioned, _ = mentions
    return (mentioned.find(first, names[second]) >= 0) | (mentioned.find(second, names[first]) >= 0)


def _semantic_counts(mentions: Mentions) -> np.ndarray:
    """Each entity's number of semantic neighbours, by inclusion and exclusion, listing none."""
    names, mentioned, size = mentions
    own, other = names[mentioned.rows], mentioned.columns
    bearers = np.bincount(names, minlength=size)[other]
    # Bearers of the other name that mention this entity in return are among its mentioners.
    mutual = Pairs(own, other, (size, size)).count(other, own)
    outgoing = np.bincount(mentioned.rows, bearers - mutual - (own == other), len(names))
    counts: np.ndarray = outgoing.astype(np.int64) + np.bincount(other, minlength=size)[names]
    return counts


def _semantic_shortlists(
    mentions: Mentions, ranks: np.ndarray, few: int, other_costs: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each entity's `few` best-ranked semantic neighbours, itself possibly among them.

    They are the best of several sorted lists: the bearers of each name that it mentions, and the
    mentioners of its own. Yields (a block of entities, index into the block, neighbour's rank).
    """
    names, mentioned, size = mentions
    entities = len(names)
    lists = Pairs(
        np.append(names, size + mentioned.columns),
        np.append(ranks, ranks[mentioned.rows]),
        (2 * size, entities),
    )
    cutoffs = np.full(2 * size, entities - 1)
    full = lists.lengths >= few
    cutoffs[full] = lists.columns[lists.starts[full] + few - 1]
    for block in blocks(other_costs + few * (mentioned.lengths + 1)):
        owners, chosen = mentioned.expand(block)
        owners = np.append(owners, np.arange(len(block)))
        chosen = np.append(chosen, size + names[block])
        # Nothing ranked after one list's best few can be among the best few of all.
        bounds = np.full(len(block), entities - 1)
        np.minimum.at(bounds, owners, cutoffs[chosen])
        sources, found = lists.expand(chosen, lists.count_up_to(chosen, bounds[owners]))
        merged = Pairs(owners[sources], found, (len(block), entities))
        yield block, *merged.expand(np.arange(len(block)), few)


def word_memory(graph: Graph, size: int) -> tuple[Memory, list[str]]:
    """The first distinct words of each description, or else of the name; and each id's word."""
    pairs = zip(graph.descriptions, entity_names(graph), strict=True)
    owners, words, vocabulary = tokenize([description or name for description, name in pairs])
    _, firsts = np.unique(owners.astype(np.int64) * len(vocabulary) + words, return_index=True)
    firsts.sort()
    kept = firsts[places(owners[firsts]) < size]
    used = np.bincount(words[kept], minlength=len(vocabulary)) > 0
    memory = _blank_memory(len(graph.entities), size, int(used.sum()))
    slots = owners[kept], places(owners[kept])
    memory.ids[slots] = (np.cumsum(used) - 1)[words[kept]]
    memory.kinds[slots] = WORD
    return memory, vocabulary.filter(used).to_pylist()


def _blank_memory(entities: int, slots: int, rows: int) -> Memory:
    shape = entities, slots
    return Memory(
        np.zeros(shape, np.int32), np.zeros(shape, np.int8), np.zeros(shape, bool), max(rows, 1)
    )
