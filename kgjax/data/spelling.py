"""Labels that Unicode counts as the same text, and labels that only look the same."""

import collections
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.core.text import canonical
from kgjax.data.labelled import counted

# Letters of other alphabets, quotes and dashes that print as these ASCII characters do.
_LOOK_ALIKES = str.maketrans(
    "АВЕКМНОРСТХаеорсухіΑΒΕΖΗΙΚΜΝΟΡΤΥΧο‘’“”‐‑–—−",
    "ABEKMHOPCTXaeopcyxiABEZHIKMNOPTYXo''\"\"-----",
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")


def merged_spellings(labels: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Distinct labels with canonically equal ones made one, and each label's place among them.

    A label that has only one spelling keeps it.
    """
    spelled = _canonical(labels)
    encoded = spelled.dictionary_encode() if spelled is not labels else None
    if encoded is None or len(encoded.dictionary) == len(labels):
        return labels, np.arange(len(labels))
    places = encoded.indices.to_numpy()
    _, first, counts = np.unique(places, return_index=True, return_counts=True)
    return pc.if_else(counts > 1, encoded.dictionary, labels.take(first)), places


def label_ids(wanted: pa.ChunkedArray, labels: pa.Array) -> np.ndarray:
    """Where each wanted label is among `labels`, in any canonically equal spelling; else -1."""
    found = pc.index_in(wanted, labels).fill_null(-1).to_numpy().copy()
    if len(absent := np.flatnonzero(found < 0)):
        again = pc.index_in(_canonical(wanted.take(absent).combine_chunks()), _canonical(labels))
        found[absent] = again.fill_null(-1).to_numpy()
    return found


def note_look_alikes(labels: pa.Array, notes: list[str]) -> None:
    """Add a note if distinct labels differ only in what a reader cannot see."""
    is_odd = pc.or_(pc.invert(pc.ascii_is_printable(labels)), pc.match_substring(labels, "  "))
    groups = collections.defaultdict(list)
    for label in labels.filter(is_odd).to_pylist():
        visible = _INVISIBLE.sub("", unicodedata.normalize("NFKC", label))
        groups[" ".join(visible.translate(_LOOK_ALIKES).split())].append(label)
    plain = labels.filter(pc.is_in(labels, pa.array(groups, pa.large_string())))
    for label in plain.to_pylist():
        if label not in groups[label]:
            groups[label].insert(0, label)
    if alike := [group for group in groups.values() if len(group) > 1]:
        first, second = (ascii(label[:60]) for label in alike[0][:2])
        notes.append(
            f"{counted(sum(map(len, alike)), 'label')} look like others and are kept apart, such "
            f"as {first} and {second}. If they are the same, spell them alike."
        )


def _canonical(labels: pa.Array) -> pa.Array:
    is_other = pc.invert(pc.string_is_ascii(labels))
    others = labels.filter(is_other).to_pylist()
    if (spelled := list(map(canonical, others))) == others:
        return labels
    return pc.replace_with_mask(labels, is_other, pa.array(spelled, labels.type))
