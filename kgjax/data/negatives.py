"""Verified false triples: from files of them, and from the rows that a split marks as false."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from kgjax.core.pairs import distinct
from kgjax.data.dataset import NEGATIVES, SPLITS
from kgjax.data.index import LabelIndex, without
from kgjax.data.labelled import LabelledTriples, counted, joined

_FIELDS = dict(zip(SPLITS, ("false_triples", *NEGATIVES), strict=True))


def take_false_rows(
    splits: dict[str, LabelledTriples], has_held_out: bool, notes: list[str]
) -> dict[str, LabelledTriples]:
    """Leave only facts in `splits`, and return the false rows by field of `Dataset`."""
    false: dict[str, list[LabelledTriples]] = {}
    for name, split in list(splits.items()):
        field = _FIELDS.get(name, name) if has_held_out else "false_triples"
        if name in NEGATIVES:
            false.setdefault(field, []).append(splits.pop(name))
        elif "false_because" in split.extra:
            is_fact = pc.equal(split.extra["false_because"], "")
            splits[name], rows = split.where(is_fact), split.where(pc.invert(is_fact))
            false.setdefault(field, []).append(rows)
            for reason in pc.value_counts(rows.extra["false_because"]).to_pylist():
                count, where = reason["counts"], f" of {name}" if len(splits) > 1 else ""
                verdict = "is not a fact, and is" if count == 1 else "are not facts, and are"
                notes.append(
                    f"{counted(count, 'row')}{where} {reason['values']} {verdict} kept apart as "
                    "verified false. If that column says something else, give it another name in "
                    "the header."
                )
    return {field: joined(rows) for field, rows in false.items()}


def negative_fields(
    false: Mapping[str, LabelledTriples],
    index: LabelIndex,
    splits: Mapping[str, Any],
    notes: list[str],
) -> dict[str, Any]:
    """The false triples as ids. The test split has no say in those of validation."""
    fields = {}
    for name, rows in false.items():
        keys = distinct(index.known_keys(rows))
        known = [splits[split] for split in SPLITS[: 2 if name == "valid_negatives" else 3]]
        for facts in known:
            keys = without(keys, index.pack(*facts.T))
        triples = index.unpack(keys)
        heads, relations, tails = np.concatenate(known).T
        is_known = np.isin(triples[:, ::2], [heads, tails]).all(axis=1)
        fields[name] = triples[is_known & np.isin(triples[:, 1], relations)]
        if dropped := len(rows) - len(fields[name]):
            notes.append(
                f"Left out {counted(dropped, 'row')} of {name.replace('_triples', ' triples')}: "
                "repeated, known to be true, or with a label that is in no fact."
            )
    return fields
