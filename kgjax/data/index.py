"""Labels to ids: one sorted list of labels for all splits, and each triple as one sortable key."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data import limits
from kgjax.data.labelled import LabelledTriples, concatenated
from kgjax.data.spelling import label_ids, merged_spellings


@dataclasses.dataclass(frozen=True)
class LabelIndex:
    """The sorted labels of entities and relations. A triple's key sorts as its three ids do."""

    entities: pa.Array
    relations: pa.Array

    def pack(self, heads: np.ndarray, relations: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """The int64 keys of triples of ids."""
        pairs = heads.astype(np.int64) * len(self.relations) + relations
        return pairs * len(self.entities) + tails

    def unpack(self, keys: np.ndarray) -> np.ndarray:
        """The (n, 3) int32 triples of keys."""
        triples = np.empty((len(keys), 3), np.int32)
        pairs, triples[:, 2] = np.divmod(keys, len(self.entities))
        triples[:, 0], triples[:, 1] = np.divmod(pairs, len(self.relations))
        return triples

    def known_keys(self, triples: LabelledTriples) -> np.ndarray:
        """The keys of those triples whose three labels are in the index."""
        heads = label_ids(triples.heads, self.entities)
        relations = label_ids(triples.relations, self.relations)
        tails = label_ids(triples.tails, self.entities)
        return self.pack(heads, relations, tails)[(heads >= 0) & (relations >= 0) & (tails >= 0)]


def index_labels(splits: Mapping[str, LabelledTriples]) -> tuple[LabelIndex, dict[str, np.ndarray]]:
    """The index of all splits, and the keys of each split's triples, in its own order."""
    limits.check_rows(sum(map(len, splits.values())))
    columns = [split.relations for split in splits.values()]
    relations, relation_ids = _encode(columns, limits.MAX_RELATIONS, "relations")
    columns = [column for split in splits.values() for column in (split.heads, split.tails)]
    entities, entity_ids = _encode(columns, limits.MAX_ENTITIES, "entities")
    packable = (2**63 - 1) // len(entities) ** 2  # A key has 64 bits.
    limits.check_count(len(relations), packable, f"relations beside its {len(entities):,} entities")
    index = LabelIndex(entities, relations)
    keys = map(index.pack, entity_ids[::2], relation_ids, entity_ids[1::2], strict=True)
    return index, dict(zip(splits, keys, strict=True))


def without(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The keys that are not among the sorted `others`."""
    if not len(others):
        return keys
    absent: np.ndarray = keys[others.take(np.searchsorted(others, keys), mode="clip") != keys]
    return absent


def _encode(
    columns: Sequence[pa.ChunkedArray], limit: int, what: str
) -> tuple[pa.Array, list[np.ndarray]]:
    """The sorted distinct labels of all columns, and each column as positions among them."""
    # The chunks of the result share one dictionary.
    encoded = concatenated(columns).dictionary_encode()
    limits.check_count(len(encoded.chunks[-1].dictionary), limit, what)
    labels, merged = merged_spellings(encoded.chunks[-1].dictionary)
    order = pc.sort_indices(labels).to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    rank = rank[merged]
    ids = np.concatenate([rank[chunk.indices.to_numpy()] for chunk in encoded.chunks])
    return labels.take(order), np.split(ids, np.cumsum([len(c) for c in columns])[:-1])
