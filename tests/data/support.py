"""Small inputs, and a data set's contents by label."""

from pathlib import Path

import pytest

from kgjax.data.load import load_dataset

SHARED = Path(__file__).parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the sample files are not here")


def write(folder, content, name="facts.csv"):
    """In text, ` / ` stands for a line break."""
    raw = content if isinstance(content, bytes) else content.replace(" / ", "\n").encode()
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(raw)
    return folder / name


def load(folder, content, name="facts.csv", **reading):
    return load_dataset(write(folder, content, name), holdout=0, **reading)


def facts(data, field="train"):
    labels = data.entities
    return [f"{labels[h]} {data.relations[r]} {labels[t]}" for h, r, t in getattr(data, field)]


def counts(data):
    triples = sum(map(len, (data.train, data.valid, data.test)))
    return len(data.entities), len(data.relations), triples


def types(data):
    return [f"{data.entities[entity]} {data.types[at]}" for entity, at in data.entity_types]


def attributes(data):
    rows = zip(data.entity_attributes, data.attribute_values, strict=True)
    return [f"{data.entities[entity]} {data.attributes[at]} {x}" for (entity, at), x in rows]


def said(data):
    return " ".join(data.notes)
