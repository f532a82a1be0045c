"""Loading a data set from anything that holds triples."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from kgjax.data.assemble import make_splits
from kgjax.data.dataset import SPLITS, Dataset
from kgjax.data.index import distinct, index
from kgjax.data.labelled import LabelledTriples
from kgjax.data.names import dataset_name


def _table(path, names):
    return csv.read_csv(
        path,
        csv.ReadOptions(column_names=names),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )


def _read(source):
    if isinstance(source, str | Path):
        return LabelledTriples(*_table(source, list("hrt")).columns, f"Read {source}.")
    columns = [[str(row[i]) for row in source] for i in range(3)]
    return LabelledTriples(*(pa.chunked_array([c], pa.large_string()) for c in columns), "Read.")


def load_dataset(
    source,
    *,
    columns=None,
    encoding="utf-8",
    entities=None,
    holdout=None,
    split_seed=0,
    progress=None,
) -> Dataset:
    """Read, index and split triples."""
    if source == "world":
        source = Path(__file__).parent / "world"
    if isinstance(source, str | Path) and Path(source).is_dir():
        files = {path.name.split(".")[0]: path for path in Path(source).iterdir()}
    else:
        files = dict(source) if isinstance(source, Mapping) else {"train": source}
    parts = {name: _read(files[name]) for name in SPLITS if name in files}
    vocabulary, keys = index(parts)
    splits, notes = make_splits(vocabulary, keys, holdout, split_seed)
    for name in ("valid_negatives", "test_negatives"):
        if name in files:
            splits[name] = vocabulary.unpack(distinct(vocabulary.known_keys(_read(files[name]))))
    labels, relations = vocabulary.entities.to_pylist(), vocabulary.relations.to_pylist()
    text = {}
    if "entities" in files:
        text = {row["e"]: row for row in _table(files["entities"], list("end")).to_pylist()}
    return Dataset(
        name=dataset_name(source),
        entities=labels,
        relations=relations,
        entity_names=[text.get(label, {}).get("n", "") for label in labels],
        entity_descriptions=[text.get(label, {}).get("d", "") for label in labels],
        relation_names=[""] * len(relations),
        sources=tuple(part.source for part in parts.values()),
        notes=tuple(notes),
        **splits,
    )
