"""From labelled parts to disjoint splits of ids, with a note for everything that was changed."""

from typing import Any

import numpy as np

from kgjax.data.dataset import SPLITS, no_triples
from kgjax.data.index import Vocabulary, distinct, without
from kgjax.data.labelled import counted
from kgjax.data.split import SplitError, hold_out


def make_splits(
    vocabulary: Vocabulary, keys: dict[str, np.ndarray], holdout: float | None, seed: int
) -> tuple[dict[str, Any], list[str], SplitError | None]:
    """The fields of a `Dataset` that concern its splits, notes, and why nothing could be held out, if so.

    Nothing in `test` has a say in `train` or `valid`.
    """
    keys, notes = _disjoint(keys)
    splits: dict[str, Any] = dict.fromkeys(SPLITS, no_triples())
    if holdout == 0:
        if len(keys) > 1:
            notes.append("With --holdout=0, the held-out splits are trained on too.")
        splits["train"] = vocabulary.unpack(np.sort(np.concatenate(list(keys.values()))))
        return splits, notes, None

    splits |= {name: vocabulary.unpack(part) for name, part in keys.items()}
    if not len(splits["valid"]):
        names = ("valid",) if "test" in keys else ("valid", "test")
        try:
            parts, split_notes = hold_out(splits["train"], names, holdout, seed)
        except SplitError as error:
            return splits, [*notes, str(error)], error
        splits |= parts | {"split_rule": {"names": list(names), "fraction": holdout, "seed": seed}}
        sizes = " and ".join(counted(len(parts[name]), f"{name} triple") for name in names)
        notes += [f"Held out {sizes}, with split seed {seed}.", *split_notes]
    elif holdout is not None:
        notes.append(f"The data has its own splits, so --holdout={holdout:g} changes nothing.")
    if not len(splits["test"]):
        notes.append("There are no test triples, so there will be no test metrics.")
    return splits, notes + _unseen(vocabulary, splits), None


def _disjoint(given: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each triple once, in the first split that holds it."""
    kept: dict[str, np.ndarray] = {}
    notes = []
    for name in (name for name in SPLITS if name in given):
        keys = distinct(given[name])
        if repeats := len(given[name]) - len(keys):
            where = f" in {name}" if len(given) > 1 else ""
            notes.append(f"Dropped {counted(repeats, 'duplicate')}{where}: a triple counts once.")
        for earlier, others in kept.items():
            before, keys = len(keys), without(keys, others)
            if overlap := before - len(keys):
                notes.append(
                    f"Removed {counted(overlap, 'triple')} from {name} that {earlier} also holds, "
                    "which would inflate results."
                )
        kept[name] = keys
    return kept, notes


def _unseen(vocabulary: Vocabulary, splits: dict[str, np.ndarray]) -> list[str]:
    notes = []
    for what, labels, columns in (
        ("an entity", vocabulary.entities, [0, 2]),
        ("a relation", vocabulary.relations, [1]),
    ):
        unseen = np.ones(len(labels), bool)
        for column in columns:
            unseen[splits["train"][:, column]] = False
        for name in ("valid", "test"):
            if count := int(unseen[splits[name][:, columns]].any(axis=1).sum()):
                has = f"{counted(count, f'{name} triple')} {'has' if count == 1 else 'have'}"
                notes.append(f"{has} {what} absent from training; these are ranked too.")
    return notes
