"""Entity text as token ids."""

import re
import unicodedata
import urllib.parse
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from kgjax.graph.graph import Graph

# A word is a run of letters, digits and combining marks. Python's \w would cut Hindi words at
# each vowel sign and keep underscores, so these patterns are for pyarrow's engine.
_PUNCTUATION = r"[^\pL\pN\pM ]+"
# Soft hyphens, joiners, direction marks and variation selectors change only how a word looks.
_INVISIBLE = r"[\x{AD}\x{200C}-\x{200F}\x{2060}\x{FE00}-\x{FE0F}]"
_PLAIN_WORD = r"(^|[^\pL\pN\pM])\pL[\pL\pM]+($|[^\pL\pN\pM])"
_IRI = re.compile(r"<?\w+://.*[/#]([^/#>]+)/?>?")


class Tokens(NamedTuple):
    """Several texts, flattened: token i is the word `vocabulary[words[i]]` of text `texts[i]`."""

    texts: np.ndarray  # (tokens,) int32, ascending
    words: np.ndarray  # (tokens,) int32, in reading order
    vocabulary: pa.Array  # distinct words, in order of first use


def tokenize(texts: Sequence[str]) -> Tokens:
    """Splits texts into words at spaces, punctuation and underscores, ignoring case."""
    folded = pa.array(map(_fold, texts), pa.large_string(), size=len(texts))
    visible = pc.replace_substring_regex(folded, _INVISIBLE, "")
    pieces = pc.ascii_split_whitespace(pc.replace_substring_regex(visible, _PUNCTUATION, " "))
    words = pieces.flatten()
    is_word = pc.greater(pc.binary_length(words), 0)
    encoded = words.filter(is_word).dictionary_encode()
    owners = pc.list_parent_indices(pieces).filter(is_word).cast(pa.int32())
    return Tokens(owners.to_numpy(), encoded.indices.to_numpy(), encoded.dictionary)


def entity_names(graph: Graph) -> list[str]:
    """Each entity's name, or else its label if that is readable, or else "".

    A readable label has a word of two or more letters and no digits. `Barack_Obama` and an IRI
    that ends in it are readable; `00001740`, `Q76` and `/m/02mjmr` are not.
    """
    labels = [
        "" if name or label.startswith("/") else _local_name(label)
        for name, label in zip(graph.entities.names, graph.entities.labels, strict=True)
    ]
    readable = pc.match_substring_regex(pa.array(labels, pa.large_string()), _PLAIN_WORD)
    return [
        label if use else name
        for name, label, use in zip(graph.entities.names, labels, readable.to_pylist(), strict=True)
    ]


def _fold(text: str) -> str:
    # Folding the Turkish dotted capital I leaves a second dot on the small i.
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")


def _local_name(label: str) -> str:
    iri = _IRI.fullmatch(label)
    return urllib.parse.unquote(iri[1]) if iri else label
