"""Which names occur in which descriptions, found by walking a trie of the names."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from kgjax.core.pairs import Pairs, blocks, places
from kgjax.errors import KgjaxError
from kgjax.features.tokens import entity_names, tokenize
from kgjax.features.unspaced import as_characters

if TYPE_CHECKING:
    from kgjax.graph.graph import Graph

type Matching = Literal["phrase", "words"]
# Each step of a walk: the entities whose descriptions got this far, and the trie nodes reached.
_Walk = Iterator[tuple[np.ndarray, np.ndarray]]
_BLOCK_TOKENS = 1 << 17


class Mentions(NamedTuple):
    """Mentions point at names, not at their bearers, whose number could square the total."""

    names: np.ndarray  # (entities,) name id, shared by namesakes; 0, never mentioned, for none
    mentioned: Pairs  # (entity, id of a name in its description)
    size: int  # name ids are below this


def no_mentions(entities: int) -> Mentions:
    """The mentions of a graph without text."""
    nothing = np.zeros(0, np.int32)
    return Mentions(np.zeros(entities, np.int32), Pairs(nothing, nothing, (entities, 1)), 1)


def find_mentions(graph: Graph, matching: Matching) -> Mentions:
    """Finds each name as a whole `phrase`, or as `words` anywhere in a description (NKGE's way)."""
    if matching not in ("phrase", "words"):
        raise KgjaxError(f"Unknown name matching {matching!r}: choose phrase or words.")
    entities = len(graph.entities)
    if not any(graph.descriptions):
        return no_mentions(entities)

    tokens = tokenize([*entity_names(graph), *graph.descriptions])
    texts, words, vocabulary = as_characters(tokens, with_pairs=matching == "words")
    cut = np.searchsorted(texts, entities)
    bearers, name_words = texts[:cut], words[:cut]
    texts, words = texts[cut:] - entities, words[cut:]
    if matching == "words":
        # A name becomes its distinct words, rarest first, so that most walks end at once.
        by_rarity = np.argsort(np.bincount(words, minlength=len(vocabulary)), kind="stable")
        sets = Pairs(bearers, np.argsort(by_rarity)[name_words], (entities, len(vocabulary)))
        bearers, name_words = sets.rows, by_rarity[sets.columns]
    trie, names = _build_trie(bearers, name_words, entities, len(vocabulary))
    is_name = np.zeros(len(trie.lengths), bool)
    is_name[names] = True

    walk = _walk_phrases if matching == "phrase" else _walk_words
    found = [np.zeros((2, 0), np.int32)]
    for block in blocks(np.bincount(texts, minlength=entities), _BLOCK_TOKENS):
        span = slice(*np.searchsorted(texts, np.array([block[0], block[-1] + 1], texts.dtype)))
        for owners, nodes in walk(trie, texts[span] - block[0], words[span]):
            found.append(np.stack([block[owners], nodes], dtype=np.int32)[:, is_name[nodes]])
    owners, nodes = np.concatenate(found, axis=1)
    return Mentions(names, Pairs(owners, nodes, (entities, len(is_name))), len(is_name))


def _build_trie(
    bearers: np.ndarray, words: np.ndarray, entities: int, vocabulary: int
) -> tuple[Pairs, np.ndarray]:
    """The trie's (parent, word) edges, and the node at which each entity's name ends.

    The root is node 0, and edge i leads to node i + 1: numbering level by level keeps the edges
    sorted.
    """
    nodes = np.zeros(entities, np.int64)
    depths = places(bearers)
    by_depth = np.argsort(depths, kind="stable")
    levels, size = [], 1
    for level in np.split(by_depth, np.cumsum(np.bincount(depths))[:-1]):
        keys = nodes[bearers[level]] * vocabulary + words[level]
        edges, children = np.unique(keys, return_inverse=True)
        nodes[bearers[level]] = size + children
        levels.append(edges)
        size += len(edges)
    parents, edge_words = np.divmod(np.concatenate(levels), vocabulary)
    return Pairs(parents, edge_words, (size, vocabulary)), nodes.astype(np.int32)


def _walk_phrases(trie: Pairs, texts: np.ndarray, words: np.ndarray) -> _Walk:
    """Starts at every token, and follows the words that come next."""
    continues = np.diff(texts, append=-1) == 0
    positions = np.arange(len(words))
    nodes = np.zeros_like(positions)
    while len(positions):
        nodes = trie.find(nodes, words[positions]) + 1
        positions, nodes = positions[nodes > 0], nodes[nodes > 0]
        yield texts[positions], nodes
        alive = continues[positions] & (trie.lengths[nodes] > 0)
        positions, nodes = positions[alive] + 1, nodes[alive]


def _walk_words(trie: Pairs, texts: np.ndarray, words: np.ndarray) -> _Walk:
    """Starts once in each text, and follows any of its words."""
    width = 1 + max(words.max(initial=0), trie.columns.max(initial=0))
    bags = Pairs(texts, words, (0, int(width)))
    owners = np.flatnonzero(bags.lengths)
    nodes = np.zeros_like(owners)
    while len(owners):
        # Try the node's edges or the text's words, whichever are fewer.
        edges, lengths = trie.lengths[nodes], bags.lengths[owners]
        from_trie, trie_words = trie.expand(nodes, np.where(edges <= lengths, edges, 0))
        from_text, text_words = bags.expand(owners, np.where(edges <= lengths, 0, lengths))
        in_text = bags.find(owners[from_trie], trie_words) >= 0
        tried = np.concatenate([from_trie[in_text], from_text])
        nodes = trie.find(nodes[tried], np.concatenate([trie_words[in_text], text_words])) + 1
        owners, nodes = owners[tried][nodes > 0], nodes[nodes > 0]
        yield owners, nodes
