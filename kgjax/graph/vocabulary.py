"""From the labels and names that users type to ids."""

import difflib
import functools
from collections.abc import Iterable

import numpy as np

from kgjax.core.text import canonical, csv_cell, printable
from kgjax.errors import KgjaxError

type Labels = str | Iterable[str]

_MOST_LISTED = 10
_MOST_COMPARED = 50_000


class Vocabulary:
    """The entities or the relations of a graph. An id is a position in `labels`, and never changes.

    `names` has a name or "" for each label. A label always wins over a name.
    """

    def __init__(self, kind: str, labels: list[str], names: list[str]) -> None:
        self.kind, self.labels, self.names = kind, labels, names

    def __len__(self) -> int:
        return len(self.labels)

    def extend(self, labels: Iterable[str]) -> Vocabulary:
        """This vocabulary, with those of `labels` that it lacks added at the end."""
        new = {canonical(x): x for x in labels if self._labelled(x) is None}
        return Vocabulary(self.kind, [*self.labels, *new.values()], self.names + [""] * len(new))

    def positions(self, labels: Iterable[str]) -> np.ndarray:
        """The id of each label, or -1. Names do not count."""
        return np.array([-1 if x is None else x for x in map(self._labelled, labels)], np.int32)

    def _labelled(self, text: str) -> int | None:
        if text in self._by_label:
            return self._by_label[text]
        return self._by_canonical.get(canonical(text))

    @functools.cached_property
    def _by_canonical(self) -> dict[str, int]:
        return {canonical(label): i for i, label in enumerate(self.labels)}

    @functools.cached_property
    def _by_label(self) -> dict[str, int]:
        return {label: i for i, label in enumerate(self.labels)}

    @functools.cached_property
    def _by_name(self) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            if name:
                by_name.setdefault(canonical(name), []).append(i)
        return by_name

    @functools.cached_property
    def _by_other_spelling(self) -> dict[str, int]:
        """Labels as our own CSV writes them, and as Unicode's canonical form does."""
        spellings = (csv_cell, functools.partial(printable, keep="\n\t"), str)
        return {
            other: i
            for spell in spellings
            for i, label in enumerate(self.labels)
            if (other := canonical(spell(label))) != label
        }

    def matches(self, text: str) -> list[int]:
        """The id with this label, or else all those with this name."""
        for spelled in (text, canonical(text)):
            if spelled in self._by_label:
                return [self._by_label[spelled]]
        if spelled in self._by_name:
            return self._by_name[spelled]
        return [self._by_other_spelling[spelled]] if spelled in self._by_other_spelling else []

    def id(self, text: str) -> int:
        """The one id that `text` stands for."""
        if not isinstance(text, str):
            raise KgjaxError(f"Labels are text: pass the {self.kind} {text!r} as a string.")
        found = self.matches(text)
        if len(found) > 1:
            labels = ", ".join(self.labels[i] for i in found[:_MOST_LISTED])
            more = ", ..." if len(found) > _MOST_LISTED else ""
            raise KgjaxError(
                f"The name {text!r} has {len(found)} bearers; give a label: {labels}{more}"
            )
        if not found:
            close = " or ".join(map(repr, self._close_to(text)))
            raise KgjaxError(
                f"Unknown {self.kind} {text!r}." + (close and f" Did you mean {close}?")
            )
        return found[0]

    def ids(self, texts: Labels) -> np.ndarray:
        """The ids of one or many labels or names."""
        many = texts if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
        return np.array([self.id(text) for text in many], np.int32)

    def _close_to(self, text: str) -> list[str]:
        wanted = text.casefold()
        spellings = {known.casefold(): known for known in (*self._by_name, *self.labels)}
        if wanted in spellings:
            return [spellings[wanted]]
        pool = list(spellings)
        if len(pool) > _MOST_COMPARED:
            pool = [known for known in pool if known[:2] == wanted[:2]][:_MOST_COMPARED]
        close = difflib.get_close_matches(wanted, pool, n=3, cutoff=0.7)
        close = close or sorted((known for known in spellings if wanted in known), key=len)[:3]
        return [spellings[known] for known in close]


def renumbered(triples: np.ndarray, entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """(n, 3) triples in other ids, given each entity's and each relation's new one."""
    heads, kinds, tails = triples.T
    return np.stack([entities[heads], relations[kinds], entities[tails]], 1)
