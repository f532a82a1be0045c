"""Holding facts out of training, so that each is like a fact that the graph really lacks.

A fact is a triple together with its mirror images. Its split follows from a hash of its labels, so
it stays the same while the graph grows.
"""

import contextlib
import hashlib
from collections.abc import Sequence

import numpy as np

from kgjax.data.dataset import Dataset
from kgjax.data.labelled import counted
from kgjax.data.mirrors import Mirrors, find_mirrors
from kgjax.errors import KgjaxError

DEFAULT_FRACTION = 0.05
DEFAULT_MOST = 10_000
_OFFERED_FRACTIONS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
_TRAIN = -1


class SplitError(KgjaxError):
    """The triples were read, but too few can be held out. `holdout=0` would load them."""

    # From `load_dataset`: the data, with nothing taken out of its training split.
    unsplit: Dataset


def splitmix64(keys: np.ndarray) -> np.ndarray:
    """SplitMix64: a bijection of uint64 that, unlike a NumPy generator, no release can change."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys


def fact_keys(
    triples: np.ndarray,
    mirrors: Mirrors,
    entities: Sequence[str],
    relations: Sequence[str],
    seed: int,
) -> np.ndarray:
    """A random uint64 for each triple, from its labels and the seed. Mirror images share one."""
    heads, leaders, tails = mirrors.canonical(triples).T
    of_entity, of_relation = _hashes(entities, seed), _hashes(relations, seed)
    return splitmix64(
        splitmix64(splitmix64(of_relation)[leaders] + of_entity[heads]) + of_entity[tails]
    )


def _hashes(labels: Sequence[str], seed: int) -> np.ndarray:
    digests = (hashlib.blake2b(label.encode(), digest_size=8).digest() for label in labels)
    return splitmix64(np.frombuffer(b"".join(digests), "<u8") + np.uint64(int(seed) % 2**64))


def hold_out(
    triples: np.ndarray, keys: np.ndarray, names: Sequence[str], fraction: float | None
) -> dict[str, np.ndarray]:
    """Splits distinct triples into `train` and a split for each of `names`.

    Every entity and relation stays in training, and each split has every relation that can spare a
    fact for it.

    Args:
      triples: (n, 3).
      keys: their `fact_keys`.
      names: `valid`, and perhaps `test`.
      fraction: the share of the facts that each split draws, if not the default.
    """
    share = fraction or min(DEFAULT_FRACTION, DEFAULT_MOST / len(triples))
    # Validation takes the lowest keys and test the highest, so a new share moves only their edges.
    priorities = [keys, ~keys][: len(names)]
    assigned = np.full(len(triples), _TRAIN, np.int8)
    for split, priority in enumerate(priorities):
        assigned[priority < np.uint64(share * 2**64)] = split
    labels = _labels(triples)
    assigned[_anchors(labels, keys, assigned != _TRAIN)] = _TRAIN
    for split, priority in enumerate(priorities):
        _add_absent_relations(labels, priority, assigned, split)
    if not all((assigned == split).any() for split in range(len(names))):
        raise SplitError(
            f"The {counted(len(triples), 'triple')} cannot be split with every entity and relation "
            "in training, since too many of them occur in just one fact. Pass --holdout=0 to train "
            "on everything, without metrics, or add triples."
        )
    return {
        name: triples[assigned == split] for split, name in enumerate(("train", *names), _TRAIN)
    }


def sufficient_fraction(data: Dataset, least: int) -> float | None:
    """The smallest round `holdout` that gives `data` this many validation triples, if any does."""
    triples, rule = data.before_splitting(), data.split_rule
    mirrors = find_mirrors(triples, len(data.relations))
    keys = fact_keys(triples, mirrors, data.entities, data.relations, rule["seed"])
    for fraction in _OFFERED_FRACTIONS:
        with contextlib.suppress(SplitError):
            if len(hold_out(triples, keys, rule["names"], fraction)["valid"]) >= least:
                return fraction
    return None


def removable(triples: np.ndarray, keys: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The mask of `drawn` facts, less those that must stay for no entity or relation to vanish."""
    drawn = drawn.copy()
    drawn[_anchors(_labels(triples), keys, drawn)] = False
    return drawn


def _labels(triples: np.ndarray) -> np.ndarray:
    """The triples with relations numbered after the entities, so that one table counts both."""
    return triples + np.array([0, triples[:, ::2].max() + 1, 0], np.int32)


def _counts(labels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    size = labels[:, 1].max() + 1
    return np.sum([np.bincount(column[chosen], minlength=size) for column in labels.T], axis=0)


def _anchors(labels: np.ndarray, keys: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The rows of one `drawn` fact for each entity or relation that has no other kind."""
    rows = np.flatnonzero(drawn)
    is_lost = _counts(labels, ~drawn) == 0
    # Mixed again, so that no split gives up more facts than another.
    order = splitmix64(~keys[rows])
    first = np.full(len(is_lost), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(first, labels[rows].ravel(), order.repeat(3))
    return rows[np.isin(order, first[is_lost])]


def _indispensable(labels: np.ndarray, keys: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The keys of the facts whose rows hold all that is `left` of some entity or relation."""
    facts, fact_of_row = np.unique(keys, return_inverse=True)
    uses, counts = np.unique(fact_of_row[:, None] * len(left) + labels, return_counts=True)
    fact, label = np.divmod(uses, len(left))
    return np.asarray(facts[fact[counts >= left[label]]])


def _add_absent_relations(
    labels: np.ndarray, priority: np.ndarray, assigned: np.ndarray, split: int
) -> None:
    """For each relation that `split` lacks, moves to it the first fact that training can spare."""
    in_training, is_absent = assigned == _TRAIN, _counts(labels, assigned == split) == 0
    rows = np.flatnonzero(in_training & is_absent[labels[:, 1]])
    if not len(rows):
        return
    left = _counts(labels, in_training)
    rows = rows[(left[labels[rows]] > 1).all(1)]
    rows = rows[np.argsort(priority[rows], kind="stable")]
    images = np.flatnonzero(np.isin(priority, priority[rows]))
    images = images[np.argsort(priority[images], kind="stable")]
    rows = rows[~np.isin(priority[rows], _indispensable(labels[images], priority[images], left))]
    starts, ends = (priority[images].searchsorted(priority[rows], x) for x in ("left", "right"))
    for relation, start, end in zip(labels[rows, 1].tolist(), starts, ends, strict=True):
        if is_absent[relation]:
            fact = images[start:end]
            used, counts = np.unique(labels[fact], return_counts=True)
            if assigned[fact[0]] == _TRAIN and (left[used] > counts).all():
                assigned[fact], is_absent[used] = split, False
                left[used] -= counts
