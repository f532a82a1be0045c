"""Holding triples out of training while every entity and relation stays in it."""

import numpy as np

from kgjax.data.dataset import Dataset
from kgjax.data.labelled import counted
from kgjax.errors import KgjaxError

DEFAULT_FRACTION = 0.05
DEFAULT_MOST = 10_000


class SplitError(KgjaxError):
    """The triples were read, but too few can be held out. `holdout=0` would load them."""

    # From `load_dataset`: the data, with nothing taken out of its training split.
    unsplit: Dataset


def hold_out(
    triples: np.ndarray, names: tuple[str, ...], fraction: float | None, seed: int
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Split sorted, distinct triples into `train` and one part for each of `names`, with notes.

    The choice depends on the seed and on the rows' positions alone, so it stays the same when
    another file adds labels to the vocabulary.
    """
    each = max(1, round(len(triples) * (fraction or DEFAULT_FRACTION)))
    if fraction is None:
        each = min(each, DEFAULT_MOST)
    wanted = each * len(names)
    held = _choose(triples, wanted, seed)
    if len(held) < len(names):
        raise SplitError(
            f"The {counted(len(triples), 'triple')} cannot be split with every entity and relation "
            f"in training: {'only one' if len(held) else 'none'} can be held out, since too many "
            "entities or relations occur just once. Pass --holdout=0 to train on everything, "
            "without metrics, or add triples."
        )
    parts = {name: triples[np.sort(held[i :: len(names)])] for i, name in enumerate(names)}
    sizes = " and ".join(f"{len(part):,} {name}" for name, part in parts.items())
    notes = []
    if len(held) < wanted:
        notes.append(
            f"The graph is sparse: to keep every entity and relation in training, the held-out "
            f"parts are smaller than the {each:,} wanted ({sizes})."
        )
    return {"train": np.delete(triples, held, axis=0), **parts}, notes


def _choose(triples: np.ndarray, wanted: int, seed: int) -> np.ndarray:
    """The positions of `wanted` random rows that can go; fewer only if no other row can."""
    # Entities and relations are counted in one table. Its last slot stands for a self-loop's
    # tail, which must not count twice, and never runs out.
    entities = int(triples[:, ::2].max()) + 1
    labels = triples + np.array([0, entities, 0], np.int32)
    spare = int(labels[:, 1].max()) + 1
    labels[triples[:, 0] == triples[:, 2], 2] = spare
    left = np.sum([np.bincount(column, minlength=spare + 1) for column in labels.T], axis=0)
    left[spare] += 2

    queue = np.flatnonzero((left > 1)[labels].all(axis=1))
    # A row that goes can pin at most three others, so this many candidates are enough.
    if len(queue) > 4 * wanted:
        queue = queue[np.argpartition(_shuffle_keys(queue, seed), 4 * wanted)[: 4 * wanted]]
    queue = queue[np.argsort(_shuffle_keys(queue, seed))]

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


def _shuffle_keys(positions: np.ndarray, seed: int) -> np.ndarray:
    """SplitMix64: distinct keys that, unlike a NumPy generator's, no release can change."""
    keys = positions.astype(np.uint64) + np.uint64((int(seed) + 1) * 0xD1B54A32D192ED03 % 2**64)
    keys *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys
