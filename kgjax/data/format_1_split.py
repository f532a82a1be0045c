"""The split that release 0.1.0 drew, so that a run which it began can go on with the same data."""

import copy
from typing import Any

import numpy as np

from kgjax.data.dataset import Dataset
from kgjax.data.split import splitmix64

_DEFAULT_FRACTION, _DEFAULT_MOST = 0.05, 10_000
# How the notes on today's split begin.
_SPLIT_NOTES = ("Held out ", "A fact is held out ", "Missing from valid")


def as_recorded(data: Dataset, fingerprint: object) -> Dataset:
    """`data` as release 0.1.0 split it, if that has a run's `fingerprint`; otherwise `data`."""
    rule = data.split_rule
    if not rule or rule["fraction"] == 0 or fingerprint == data.fingerprint():
        return data
    names, triples = rule["names"], data.before_splitting()
    each = max(1, round(len(triples) * (rule["fraction"] or _DEFAULT_FRACTION)))
    if rule["fraction"] is None:
        each = min(each, _DEFAULT_MOST)
    held = _choose(triples, each * len(names), rule["seed"])
    splits: dict[str, Any] = {
        x: triples[np.sort(held[i :: len(names)])] for i, x in enumerate(names)
    }
    splits["train"] = np.delete(triples, held, axis=0)
    notes = tuple(note for note in data.notes if not note.startswith(_SPLIT_NOTES))
    earlier = copy.replace(data, notes=notes, split_rule={}, **splits)
    return earlier if fingerprint == earlier.fingerprint() else data


def _choose(triples: np.ndarray, wanted: int, seed: int) -> np.ndarray:
    """The positions of `wanted` random rows that can go; fewer only if no other row can."""

    def keys(positions: np.ndarray) -> np.ndarray:
        offset = np.uint64((int(seed) + 1) * 0xD1B54A32D192ED03 % 2**64)
        return splitmix64(positions.astype(np.uint64) + offset)

    # Entities and relations are counted in one table. Its last slot stands for a self-loop's
    # tail, which must not count twice, and never runs out.
    entities = int(triples[:, ::2].max()) + 1
    labels = triples + np.array([0, entities, 0], np.int32)
    spare = int(labels[:, 1].max()) + 1
    labels[triples[:, 0] == triples[:, 2], 2] = spare
    left = np.bincount(labels.ravel(), minlength=spare + 1)
    left[spare] += 2

    queue = np.flatnonzero((left > 1)[labels].all(axis=1))
    queue = queue[np.argsort(keys(queue))[: 4 * wanted]]
    chosen = [queue[:0]]
    while wanted and len(queue):
        batch, queue = queue[:wanted], queue[wanted:]
        # Where the batch holds all that is left of a label, its last row there waits.
        backwards = labels[batch[::-1]].ravel()
        label, position, count = np.unique(backwards, return_index=True, return_counts=True)
        waits = np.zeros(len(batch), bool)
        waits[len(batch) - 1 - position[count == left[label]] // 3] = True
        np.subtract.at(left, labels[batch[~waits]].ravel(), 1)
        chosen.append(batch[~waits])
        wanted -= len(chosen[-1])
        queue = np.concatenate([batch[waits], queue])
        queue = queue[(left[labels[queue]] > 1).all(axis=1)]
    return np.concatenate(chosen)
