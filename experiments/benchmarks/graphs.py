"""Synthetic knowledge graphs of any size, for benchmarks."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError

# Entities, relations and triples of a graph ten times the size of FB15k-237.
TENFOLD = (145_410, 237, 3_101_160)

_SKEW = 3  # A rank of n * uniform ** 3 gives degrees a power law with exponent 2.5.
_NOISE = 0.1  # the share of tails drawn from any cluster
_BATCH = 1 << 20


def power_law_graph(entities: int, relations: int, triples: int, seed: int) -> np.ndarray:
    """Distinct, sorted (triples, 3) int32 triples that use every entity and relation.

    Entities fall into about sqrt(entities) / 4 clusters, and each relation leads from each
    cluster to one other, which a model can learn.
    """
    possible = entities * relations * entities
    if not max(entities, relations) <= triples <= possible // 4 < 1 << 61:
        raise KgjaxError(
            f"Cannot draw {triples:,} triples over {entities:,} entities and {relations:,} "
            "relations: ask for at least one per entity and relation, and at most a quarter of "
            "the possible triples, which must number under 2^63."
        )
    rng = np.random.default_rng(seed)
    clusters = max(int(entities**0.5) // 4, 1)
    targets = rng.integers(clusters, size=(relations, clusters))
    ids = rng.permutation(entities)  # so that an id tells neither degree nor cluster

    def skewed(limit: int | np.ndarray, count: int) -> np.ndarray:
        return (limit * rng.random(count) ** _SKEW).astype(np.int64)

    def complete(heads: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Draws tails, and packs triples in integers. Entity i is in cluster i % clusters."""
        count = len(heads)
        cluster = targets[kinds, heads % clusters]
        cluster = np.where(rng.random(count) < _NOISE, rng.integers(clusters, size=count), cluster)
        members = (entities - cluster + clusters - 1) // clusters
        tails = skewed(members, count) * clusters + cluster
        keys: np.ndarray = (ids[heads] * relations + kinds) * entities + ids[tails]
        return keys

    everyone = np.arange(max(entities, relations))
    keys = np.sort(complete(everyone % entities, everyone % relations))
    while missing := triples - len(keys):
        counts = np.diff([*range(0, missing, _BATCH), missing])
        drawn = [complete(skewed(entities, n), skewed(relations, n)) for n in counts]
        # A stable sort merges the two sorted runs in linear time.
        keys = np.sort(np.append(keys, np.sort(np.concatenate(drawn))), kind="stable")
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
    return np.stack(np.unravel_index(keys, (entities, relations, entities)), axis=1, dtype=np.int32)


def as_dataset(triples: np.ndarray, held_out: int = 1000) -> Dataset:
    """Labels and splits `power_law_graph`'s triples, keeping every entity and relation in training.

    Validation and test each get `held_out` triples, or 5% if that is fewer.
    """
    is_spare = np.ones(len(triples), bool)
    for ids in triples[:, 0], triples[:, 1]:  # Every entity is a head.
        witnesses = np.zeros(ids.max() + 1, np.int64)
        witnesses[ids] = np.arange(len(ids))
        is_spare[witnesses] = False
    spare = np.flatnonzero(is_spare)
    count = min(held_out, len(triples) // 20, len(spare) // 2)
    chosen = np.random.default_rng(0).choice(spare, (2, count), replace=False)
    valid, test = triples[np.sort(chosen)]
    entities, relations = (labels.to_pylist() for labels in _labels(triples))
    return Dataset(
        name="power-law",
        entities=entities,
        relations=relations,
        train=np.delete(triples, chosen.ravel(), axis=0),
        valid=valid,
        test=test,
        entity_names=[""] * len(entities),
        entity_descriptions=[""] * len(entities),
        relation_names=[""] * len(relations),
    )


def write_tsv(
    triples: np.ndarray, path: str | os.PathLike[str], whole: np.ndarray | None = None
) -> None:
    """Writes triples, perhaps of a larger `whole`, with `as_dataset`'s labels and no header."""
    entities, relations = _labels(triples if whole is None else whole)
    schema = pa.schema(dict.fromkeys(("head", "relation", "tail"), pa.string()))
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with pyarrow.csv.CSVWriter(os.fspath(path), schema, write_options=options) as writer:
        for start in range(0, len(triples), _BATCH):
            heads, kinds, tails = triples[start : start + _BATCH].T
            columns = [entities.take(heads), relations.take(kinds), entities.take(tails)]
            writer.write(pa.record_batch(columns, schema=schema))


def write_parquet(triples: np.ndarray, path: str | os.PathLike[str]) -> None:
    """Writes triples with `as_dataset`'s labels."""
    pyarrow.parquet.write_table(pa.table(_columns(triples), ["head", "relation", "tail"]), path)


def write_n_triples(triples: np.ndarray, path: str | os.PathLike[str]) -> None:
    """Writes triples whose IRIs end in `as_dataset`'s labels."""
    start = "<http://example.org/"
    with open(path, "w", encoding="utf-8") as file:
        columns = _columns(triples)
        for at in range(0, len(triples), _BATCH):
            rows = zip(*(column[at : at + _BATCH].to_pylist() for column in columns), strict=True)
            file.writelines(f"{start}{h}> {start}{r}> {start}{t}> .\n" for h, r, t in rows)


def _columns(triples: np.ndarray) -> list[pa.Array]:
    entities, relations = _labels(triples)
    heads, kinds, tails = triples.T
    return [entities.take(heads), relations.take(kinds), entities.take(tails)]


def _labels(triples: np.ndarray) -> tuple[pa.Array, pa.Array]:
    """Entity and relation labels, padded with zeros so that they sort as their ids do."""

    def numbered(prefix: str, last: int) -> pa.Array:
        digits = pc.utf8_lpad(pa.array(np.arange(last + 1)).cast(pa.string()), len(str(last)), "0")
        return pc.binary_join_element_wise(prefix, digits, "")

    heads, kinds, tails = triples.T
    return numbered("e", max(heads.max(), tails.max())), numbered("r", kinds.max())
