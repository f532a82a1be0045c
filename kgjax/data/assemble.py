"""From labelled parts to disjoint splits of ids, with a note for everything that was changed."""

from typing import Any

import numpy as np

from kgjax.core.pairs import distinct
from kgjax.data.dataset import SPLITS, no_triples
from kgjax.data.index import LabelIndex, without
from kgjax.data.labelled import counted
from kgjax.data.mirrors import find_mirrors
from kgjax.data.split import SplitError, fact_keys, hold_out

_MOST_NAMED = 10


def make_splits(
    index: LabelIndex, keys: dict[str, np.ndarray], holdout: float | None, seed: int
) -> tuple[dict[str, Any], list[str], SplitError | None]:
    """The fields of a `Dataset` that concern its splits, notes, and any failure to hold out.

    Nothing in `test` has a say in `train` or `valid`.
    """
    keys, notes = _disjoint(keys)
    # The rule is stored as JSON, which has no place for NumPy's numbers.
    holdout, seed = holdout if holdout is None else float(holdout), int(seed)
    splits: dict[str, Any] = dict.fromkeys(SPLITS, no_triples())
    if holdout == 0:
        if len(keys) > 1:
            notes.append("With --holdout=0, the held-out splits are trained on too.")
        splits["train"] = index.unpack(np.sort(np.concatenate(list(keys.values()))))
        rule = {"names": ["valid", "test"] * (len(keys) == 1), "fraction": 0, "seed": seed}
        return splits | {"split_rule": rule}, notes, None

    splits |= {name: index.unpack(part) for name, part in keys.items()}
    if not len(splits["valid"]):
        names = ("valid",) if "test" in keys else ("valid", "test")
        try:
            parts, split_notes = _held_out(index, splits["train"], names, holdout, seed)
        except SplitError as error:
            return splits, [*notes, str(error)], error
        splits |= parts | {"split_rule": {"names": list(names), "fraction": holdout, "seed": seed}}
        notes += split_notes
    elif holdout is not None:
        notes.append(f"The data has its own splits, so --holdout={holdout:g} changes nothing.")
    if not len(splits["test"]):
        notes.append("There are no test triples, so there will be no test metrics.")
    return splits, notes + _unseen(index, splits), None


def _held_out(
    index: LabelIndex,
    triples: np.ndarray,
    names: tuple[str, ...],
    holdout: float | None,
    seed: int,
) -> tuple[dict[str, np.ndarray], list[str]]:
    """`hold_out`, with notes on what the held-out parts are like."""
    entities, relations = index.entities.to_pylist(), index.relations.to_pylist()
    mirrors = find_mirrors(triples, len(relations))
    parts = hold_out(
        triples, fact_keys(triples, mirrors, entities, relations, seed), names, holdout
    )
    held = " and ".join(counted(len(parts[name]), f"{name} triple") for name in names)
    notes = [f"Held out {held}, with split seed {seed}."]

    sizes = np.bincount(triples[:, 1], minlength=len(relations))

    def listed(chosen: np.ndarray) -> str:
        ids = np.flatnonzero(chosen)[np.argsort(-sizes[chosen], kind="stable")]
        more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
        return ", ".join(repr(relations[i]) for i in ids[:_MOST_NAMED]) + more

    is_mirrored = mirrors.symmetric | (np.bincount(mirrors.leader)[mirrors.leader] > 1)
    if is_mirrored.any():
        notes.append(
            "A fact is held out together with its mirror images under the symmetric, inverse or "
            f"duplicate relations: {listed(is_mirrored)}."
        )
    is_absent = np.any([~np.isin(np.arange(len(sizes)), parts[x][:, 1]) for x in names], axis=0)
    is_absent &= sizes > 0
    if is_absent.any():
        notes.append(
            f"Missing from {' or '.join(names)}, and so not measured there, with "
            f"{sizes[is_absent].sum() / len(triples):.1%} of the triples: {listed(is_absent)}. "
            "Holding out more of their facts would leave an entity or the relation untrained."
        )
    return parts, notes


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


def _unseen(index: LabelIndex, splits: dict[str, np.ndarray]) -> list[str]:
    notes = []
    for what, labels, columns in (
        ("an entity", index.entities, [0, 2]),
        ("a relation", index.relations, [1]),
    ):
        unseen = np.ones(len(labels), bool)
        for column in columns:
            unseen[splits["train"][:, column]] = False
        for name in ("valid", "test"):
            if count := int(unseen[splits[name][:, columns]].any(axis=1).sum()):
                has = f"{counted(count, f'{name} triple')} {'has' if count == 1 else 'have'}"
                notes.append(f"{has} {what} absent from training; these are ranked too.")
    return notes
