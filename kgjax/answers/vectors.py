"""A model's labelled vectors, for other programs."""

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.core import ownership, storage
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.answers.model import Model


def export(model: Model, path: Path, overwrite: bool) -> None:
    """Writes the first seed's entities, relations and inverse relations, in id order."""
    writer = {".parquet": _write_parquet, ".npz": _write_npz}.get(path.suffix.lower())
    if writer is None:
        raise KgjaxError(f"Cannot tell what to write to {path}: end it in .parquet or .npz.")
    ownership.require_free(path, overwrite)
    data, (_, weights, vectors) = model.data, model.embedding.members[0]
    entities = {"vector": vectors.entity.vector, **_posterior(model, "entity")}
    if weights.entity.bias is not None:
        entities["bias"] = weights.entity.bias
    tables = {"entity": {"label": data.entities, "name": data.entity_names, **entities}}
    both = {"vector": vectors.relation.vector, **_posterior(model, "relation")}
    ids = np.arange(len(data.relations))
    for kind, rows in (("relation", ids), ("inverse_relation", model.graph.inverse(ids))):
        own = {name: column[rows] for name, column in both.items()}
        tables[kind] = {"label": data.relations, "name": data.relation_names, **own}
    with storage.replacing(path) as temporary:
        writer(tables, temporary)


def _posterior(model: Model, kind: str) -> dict[str, np.ndarray]:
    found = model.embedding.posterior(kind)
    return {name: found[name] for name in ("variance", "spread", "component") if found}


def _write_npz(tables: dict[str, dict[str, Any]], path: Path) -> None:
    arrays = {f"{kind}_{name}": x for kind, table in tables.items() for name, x in table.items()}
    with path.open("wb") as file:
        np.savez(file, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = ownership.MARK.encode()


def _write_parquet(tables: dict[str, dict[str, Any]], path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def column(values: Any) -> pa.Array:
        if isinstance(values, np.ndarray) and values.ndim == 2:
            offsets = np.arange(len(values) + 1) * values.shape[1]
            return pa.LargeListArray.from_arrays(offsets, values.ravel())
        return pa.array(values)

    parts = [
        pa.table(
            {"kind": pa.repeat(kind, len(table["label"]))}
            | {name: column(values) for name, values in table.items()}
        )
        for kind, table in tables.items()
    ]
    joined = pa.concat_tables(parts, promote_options="default")
    mark = ownership.parquet_mark(joined.column_names, len(joined))
    parquet.write_table(joined.replace_schema_metadata(mark), path)
