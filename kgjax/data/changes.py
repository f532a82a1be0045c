"""A data set with facts added and removed. Old ids stay, and no held-out fact is trained on."""

import copy
import itertools
from typing import Any, NamedTuple

import numpy as np

from kgjax.data.additions import ids_of, read_facts, with_labels
from kgjax.data.dataset import NEGATIVES, SPLITS, Dataset
from kgjax.data.labelled import counted
from kgjax.data.mirrors import find_mirrors
from kgjax.data.negatives import take_false_rows
from kgjax.data.options import ReadOptions
from kgjax.data.table import excerpt
from kgjax.errors import KgjaxError
from kgjax.graph.answers import contains


class Changes(NamedTuple):
    """The counts of what an update changed."""

    added_facts: int
    removed_facts: int
    new_entities: int
    new_relations: int
    changed_texts: int  # of old entities


def changed(
    old: Dataset, add: Any, remove: Any, entities: Any, options: ReadOptions, notes: list[str]
) -> tuple[Dataset, Changes]:
    """The changed data set. `notes` is told what was read, and of any row that changed nothing."""
    given = {"train": read_facts(old, add, options, "the facts to add", notes)}
    false = take_false_rows(given, False, notes).get("false_triples")
    data = with_labels(old, given["train"], entities, options, notes)

    def ids(facts: Any) -> np.ndarray:
        """A name that this update replaces still stands for its bearer."""
        before, after = ids_of(old.graph, facts), ids_of(data.graph, facts)
        return np.where(before < 0, after, before)

    added = _sorted(ids(given["train"]))
    unwanted = read_facts(old, remove, options, "the facts to remove", notes)
    removed = ids(unwanted)
    if (is_both := _among(added, removed)).any():
        raise KgjaxError(
            f"{_some(data, removed[is_both])} would be both added and removed: "
            "leave each out of one source."
        )
    facts = np.concatenate([data.split(name) for name in SPLITS])
    if (is_absent := ~_among(facts, removed)).any():
        example = excerpt(unwanted.where(is_absent).rows(1)[0])
        lacks = f"The graph lacks {is_absent.sum():,} of the {len(removed):,} facts to remove"
        if is_absent.all():
            raise KgjaxError(f"{lacks}, such as {example}. Check their labels and direction.")
        notes.append(f"{lacks}, such as {example}.")
    removed = _sorted(removed[~is_absent])
    splits = {name: _without(data.split(name), removed) for name in SPLITS}
    added = _checked(data, splits, added, removed, notes)
    splits["train"] = _sorted(np.concatenate([splits["train"], added]))
    if not len(splits["train"]):
        raise KgjaxError("That would remove every training triple, and leave nothing to go by.")

    negatives = {x: _without(getattr(data, x), added) for x in (*NEGATIVES, "false_triples")}
    if false is not None:
        marked, facts = ids(false), np.concatenate(list(splits.values()))
        if (is_unknown := (marked < 0).any(1)).any():
            rows = counted(int(is_unknown.sum()), "false row")
            notes.append(f"Left out {rows} with a label that the graph lacks.")
        marked = marked[~is_unknown]
        if len(kept := marked[contains(facts, marked)]):
            notes.append(f"Marked as false, but known until removed: {_some(data, kept)}.")
        marked = _without(marked, facts)
        negatives["false_triples"] = _sorted(np.concatenate([negatives["false_triples"], marked]))
    texts = (zip(x.entity_names, x.entity_descriptions, strict=True) for x in (old, data))
    changes = Changes(
        len(added),
        len(removed),
        len(data.entities) - len(old.entities),
        len(data.relations) - len(old.relations),
        sum(itertools.starmap(tuple.__ne__, zip(*texts, strict=False))),
    )
    fields: dict[str, Any] = splits | negatives
    return copy.replace(data, **fields), changes


def _checked(
    data: Dataset,
    splits: dict[str, np.ndarray],
    added: np.ndarray,
    removed: np.ndarray,
    notes: list[str],
) -> np.ndarray:
    """Those of `added` that may join `splits`, which have lost the `removed`."""

    def note(triples: np.ndarray, text: str) -> None:
        if len(triples):
            notes.append(text.format(_some(data, triples)))

    held_out = np.concatenate([splits["valid"], splits["test"]])
    note(_without(removed, data.train), "Removed from the held-out triples: {}.")
    note(added[contains(splits["train"], added)], "Already in training: {}.")
    note(added[contains(held_out, added)], "Already known, and still held out: {}.")
    facts = np.concatenate([splits["train"], held_out])
    added = _without(added, facts)
    # Splits that came with the data make no promise about mirror images.
    is_own_split = bool(data.split_rule) and len(held_out) > 0
    if len(removed) or is_own_split:
        whole = np.concatenate([facts, removed, added])
        image = find_mirrors(whole, len(data.relations)).canonical
        is_left = contains(image(removed), image(facts))
        note(facts[is_left], "Kept, though they mirror removed facts: {}.")
        is_leak = is_own_split & contains(image(held_out), image(added))
        note(added[is_leak], "Not added, since they mirror facts that are held out: {}.")
        added = added[~is_leak]
    return added


def _sorted(triples: np.ndarray) -> np.ndarray:
    """Distinct rows in order. `np.unique` along an axis takes several times as long."""
    triples = triples[np.lexsort(triples.T[::-1])]
    return np.asarray(triples[np.diff(triples, axis=0, prepend=-1).any(1)], np.int32)


def _among(facts: np.ndarray, triples: np.ndarray) -> np.ndarray:
    """As `contains`, for `triples` that may have -1 for an id."""
    return contains(facts + 1, triples + 1)


def _without(triples: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray(triples[~contains(others, triples)])


def _some(data: Dataset, triples: np.ndarray) -> str:
    head, relation, tail = triples[0]
    labels = excerpt([data.entities[head], data.relations[relation], data.entities[tail]])
    return f"{counted(len(triples), 'fact')} ({'such as ' * (len(triples) > 1)}{labels})"
