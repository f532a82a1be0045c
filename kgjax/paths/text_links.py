"""What names and descriptions add to the graph: semantic neighbours, and a node for each word."""

import copy
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from kgjax.core.pairs import Pairs
from kgjax.features.mentions import find_mentions
from kgjax.features.tokens import entity_names, tokenize
from kgjax.features.unspaced import as_characters, mostly_unspaced
from kgjax.graph.graph import Graph

# An entity's description names another, in its opening words or later; an entity's name has a
# word; its description has one, in its opening words or later.
KINDS = OPENS_WITH, MENTIONS, NAME_WORD, OPENING_WORD, LATER_WORD = 0, 1, 2, 3, 4
KIND_NAMES = ("description opens with", "description names", "name has", *["description has"] * 2)

_OPENING_WORDS = 5
_MOST_NAMESAKES = 16
# Words that start alike share a node, which joins most inflections in any language with suffixes.
_STEM_LETTERS = 5
_MOST_WORDS = 64
# In text without spaces, this many characters count as a word.
_WORD_LENGTH = 3


class TextLinks(NamedTuple):
    """(n, 3) triples of an entity, one of `KINDS` and a node. Words follow the entities' ids."""

    triples: np.ndarray
    words: list[str]


NO_TEXT = TextLinks(np.zeros((0, 3), np.int32), [])


def link_text(graph: Graph) -> TextLinks:
    """Links from the entities' names and descriptions. It reads no triple."""
    entities = len(graph.entities)
    cuts = list(map(_cut, graph.descriptions, mostly_unspaced(graph.descriptions), strict=True))
    openings, excerpts = [opening for opening, _ in cuts], [excerpt for _, excerpt in cuts]
    rests = [excerpt.removeprefix(opening) for opening, excerpt in cuts]
    tokens = tokenize([*entity_names(graph), *openings, *rests])
    texts, words, vocabulary = as_characters(tokens, with_pairs=True)
    stems = pc.utf8_slice_codeunits(vocabulary, 0, _STEM_LETTERS).dictionary_encode()
    words = stems.indices.to_numpy()[words]
    part, owners = np.divmod(texts, entities)
    users = Pairs(words, owners, (len(stems.dictionary), entities)).lengths
    triples = [np.stack([owners, NAME_WORD + part, entities + words], 1)[users[words] > 1]]
    for kind, descriptions in ((OPENS_WITH, openings), (MENTIONS, excerpts)):
        mentioning, named = _named(copy.replace(graph, descriptions=descriptions))
        triples.append(np.stack([mentioning, np.full_like(named, kind), named], 1))
    return TextLinks(np.concatenate(triples, dtype=np.int32), stems.dictionary.to_pylist())


def _cut(description: str, is_unspaced: bool) -> tuple[str, str]:
    """A description's opening words, and all of it that is read."""
    if is_unspaced:
        excerpt = description[: _WORD_LENGTH * _MOST_WORDS]
        return excerpt[: _WORD_LENGTH * _OPENING_WORDS], excerpt
    words = description.split(maxsplit=_MOST_WORDS)[:_MOST_WORDS]
    return " ".join(words[:_OPENING_WORDS]), " ".join(words)


def _named(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of an entity, and another whose name is in its description."""
    names, mentioned, size = find_mentions(graph, "phrase")
    bearers = Pairs(names, np.arange(len(names)), (size, len(names)))
    counts = bearers.lengths[mentioned.columns]
    pairs, named = bearers.expand(mentioned.columns, np.where(counts > _MOST_NAMESAKES, 0, counts))
    mentioning = mentioned.rows[pairs]
    return mentioning[mentioning != named], named[mentioning != named]
