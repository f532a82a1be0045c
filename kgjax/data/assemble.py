"""From the triples as given to disjoint splits, with a note for everything that was changed."""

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
    index: LabelIndex,
    keys: dict[str, np.ndarray],
    holdout: float | None,
    seed: int,
    notes: list[str],
) -> tuple[dict[str, Any], SplitError | None]:
    """The fields of a `Dataset` that concern its splits, and any failure to hold triples out.

    Nothing in `test` has a say in `train` or `valid`.
    """
    keys = _disjoint(keys, notes)
    # The rule is stored as JSON, which has no place for NumPy's numbers.
    holdout, seed = holdout if holdout is None else float(holdout), int(seed)
    splits: dict[str, Any] = dict.fromkeys(SPLITS, no_triples())
    if holdout == 0:
        if len(keys) > 1:
            notes.append("With --holdout=0, the held-out splits are trained on too.")
        splits["train"] = index.unpack(np.sort(np.concatenate(list(keys.values()))))
        names = ["valid", "test"] if len(keys) == 1 else []
        return splits | {"split_rule": {"names": names, "fraction": 0, "seed": seed}}, None

    splits |= {name: index.unpack(own) for name, own in keys.items()}
    if not len(splits["valid"]):
        names = ["valid"] if "test" in keys else ["valid", "test"]
        try:
            splits |= _held_out(index, splits["train"], names, holdout, seed, notes)
        except SplitError as error:
            notes.append(str(error))
            return splits, error
        splits["split_rule"] = {"names": names, "fraction": holdout, "seed": seed}
    elif holdout is not None:
        notes.append(f"The data has its own splits, so --holdout={holdout:g} changes nothing.")
    if not len(splits["test"]):
        notes.append("There are no test triples, so there will be no test metrics.")
    _note_unseen(index, splits, notes)
    return splits, None


def _held_out(
    index: LabelIndex,
    triples: np.ndarray,
    names: list[str],
    holdout: float | None,
    seed: int,
    notes: list[str],
) -> dict[str, np.ndarray]:
    """`hold_out`, with notes on what the held-out splits are like."""
    entities, relations = index.entities.to_pylist(), index.relations.to_pylist()
    mirrors = find_mirrors(triples, len(relations))
    keys = fact_keys(triples, mirrors, entities, relations, seed)
    splits = hold_out(triples, keys, names, holdout)
    held = " and ".join(counted(len(splits[name]), f"{name} triple") for name in names)
    notes.append(f"Held out {held}, with split seed {seed}.")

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
    is_absent = np.any([~np.isin(np.arange(len(sizes)), splits[x][:, 1]) for x in names], axis=0)
    is_absent &= sizes > 0
    if is_absent.any():
        notes.append(
            f"Missing from {' or '.join(names)}, and so not measured there, with "
            f"{sizes[is_absent].sum() / len(triples):.1%} of the triples: {listed(is_absent)}. "
            "Holding out more of their facts would leave an entity or the relation untrained."
        )
    return splits


def _disjoint(given: dict[str, np.ndarray], notes: list[str]) -> dict[str, np.ndarray]:
    """Each triple once, in the first of the `given` splits that holds it."""
    kept: dict[str, np.ndarray] = {}
    for name, rows in given.items():
        keys = distinct(rows)
        if repeats := len(rows) - len(keys):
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
    return kept


def _note_unseen(index: LabelIndex, splits: dict[str, np.ndarray], notes: list[str]) -> None:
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
