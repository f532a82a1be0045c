"""Tokens for scripts that leave no spaces between words, such as Chinese, Japanese and Thai.

No dictionary says where their words end, so they are cut into characters, as search engines do.
Korean is among them, since its particles are joined to the words that they follow.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.core.pairs import expand_ranges
from kgjax.features.tokens import Tokens

_SCRIPTS = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Hangul}\p{Yi}\p{Thai}\p{Lao}\p{Khmer}"
    r"\p{Myanmar}\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Tham}\p{Tai_Viet}\p{Javanese}\p{Balinese}"
)
_LETTER = f"[{_SCRIPTS}]"
# Thai and Lao write some vowels as letters, before or after their consonant.
_VOWEL_BEFORE = r"[\x{E40}-\x{E44}\x{EC0}-\x{EC4}]"
_VOWEL_AFTER = r"[\x{E30}\x{E32}\x{EB0}\x{EB2}]"
# In Khmer and Burmese, these marks put the next consonant under the last.
_STACKER = r"[\x{17D2}\x{1039}]"
# A run of katakana, with its long-vowel signs, is a word already.
_CHARACTER = (
    rf"[\p{{Katakana}}\x{{30FC}}]+|{_VOWEL_BEFORE}?{_LETTER}(?:{_STACKER}\pL|\pM|{_VOWEL_AFTER})*"
)


def mostly_unspaced(texts: Sequence[str]) -> np.ndarray:
    """Whether each text has more letters of unspaced scripts than of others."""
    array = pa.array(texts, pa.large_string())
    found: np.ndarray = _has_letter(array)
    letters = pc.replace_substring_regex(array.filter(found), r"\PL+", "")
    others = pc.replace_substring_regex(letters, f"{_LETTER}+", "")
    found[found] = 2 * pc.utf8_length(others).to_numpy() < pc.utf8_length(letters).to_numpy()
    return found


def as_characters(tokens: Tokens, *, with_pairs: bool = False) -> Tokens:
    """`tokens`, with each character of an unspaced script, and its marks, as a token of its own.

    `with_pairs` also makes a token of each two adjacent characters. These stand in for words
    where the tokens' order is not looked at.
    """
    if not _has_letter(tokens.vocabulary).any():
        return tokens
    spaced = pc.replace_substring_regex(tokens.vocabulary, _CHARACTER, r" \0 ")
    split = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(spaced))
    pieces, owners = split.flatten(), pc.list_parent_indices(split).to_numpy()
    if with_pairs:
        pieces, owners = _with_pairs(pieces, owners)
    encoded = pieces.dictionary_encode()
    bounds = np.searchsorted(owners, np.arange(len(split) + 1))
    sources, positions = expand_ranges(bounds[tokens.words], bounds[tokens.words + 1])
    return Tokens(tokens.texts[sources], encoded.indices.to_numpy()[positions], encoded.dictionary)


def _with_pairs(pieces: pa.Array, owners: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Adds each adjacent pair among a word's pieces. `owners` are the words' ids, ascending."""
    firsts = np.flatnonzero(owners[:-1] == owners[1:])
    pairs = pc.binary_join_element_wise(
        pieces.take(firsts), pieces.take(firsts + 1), pa.scalar("", pieces.type)
    )
    owners = np.append(owners, owners[firsts])
    order = np.argsort(owners, kind="stable")
    return pa.concat_arrays([pieces, pairs]).take(order), owners[order]


def _has_letter(texts: pa.Array) -> np.ndarray:
    return np.array(pc.match_substring_regex(texts, _LETTER), bool)
