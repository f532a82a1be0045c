"""Each limit refuses with its true cause. Those on sizes are lowered, to be quick."""

import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from kgjax.data import limits
from kgjax.data.readers import rdf, rdf_limits
from kgjax.errors import KgjaxError
from tests.data.support import counts, load

XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="u:">{}</rdf:RDF>'


def nested(name, depth):
    if name in ("a.ttl", "a.nt"):
        return "<a> <r> <b> . / <a> <r> " + "<<( <a#> <r> " * depth + "<b>" + " )>>" * depth + " ."
    if name == "a.rdf":
        return XML.format("<A><r>" * (depth // 2 - 1) + "<A/>" + "</r></A>" * (depth // 2 - 1))
    if name == "a.jsonld":
        return '{"@id": "u:a", "u:r":' * (depth - 1) + '{"@id": "u:b"}' + "}" * (depth - 1)
    return '{"h": "a", "r": "r", "t": "b", "x":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


@pytest.mark.parametrize("name", ["a.ttl", "a.nt", "a.rdf", "a.jsonld", "a.jsonl"])
def test_nesting(tmp_path, name):
    assert len(load(tmp_path, nested(name, limits.MAX_DEPTH), name).train)
    with pytest.raises(KgjaxError, match="nested more than 1,000 levels"):
        load(tmp_path, nested(name, 20_000), name)


def test_brackets_in_text_are_no_nesting(tmp_path):
    marks = "<<" * 2000
    text = f"<a> <r> <b> . # {marks} / <a> <n> '''it's {marks}''', \"\\\"{marks}\" ."
    assert counts(load(tmp_path, text, "a.ttl")) == (2, 1, 1)
    assert counts(load(tmp_path, json.dumps(["a", "r", "[" * 2000]), "a.jsonl")) == (2, 1, 1)


def repeated_text():
    column = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 5000])
    table = pa.table({"h": column, "r": column, "t": column})
    parquet.write_table(table, file := io.BytesIO(), store_schema=False)
    return file.getvalue()


def stray_cell():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD2000"] = "x"
    book.save(file := io.BytesIO())
    return file.getvalue()


def entities_of_entities():
    inner = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    return f'<!DOCTYPE x [<!ENTITY e0 "ha">{inner}]>' + XML.format("")


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"a\tr\tb\n" * 1_000_000),
        lambda: "head,relation,tail" + ",x" * 2000 + "\n" * 2000,
        lambda: f"@prefix : <u:{'x' * 9000}> . " + ":a :b :c . " * 200,
        repeated_text,
        stray_cell,
        entities_of_entities,
    ],
)
def test_expansion(tmp_path, monkeypatch, make):
    monkeypatch.setattr(limits, "FREE_BYTES", 1 << 20)
    with pytest.raises(KgjaxError, match="more than 200 times its size"):
        load(tmp_path, make())


def test_a_large_parquet_file_is_measured_as_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 0)
    with pytest.raises(KgjaxError, match="more than 200 times its size"):
        load(tmp_path, repeated_text())
    parquet.write_table(pa.table({"h": ["a"], "r": ["r"], "t": ["b"]}), file := io.BytesIO())
    assert counts(load(tmp_path, file.getvalue())) == (2, 1, 1)


def test_lengths(tmp_path, monkeypatch):
    with pytest.raises(KgjaxError, match="a literal or an IRI is longer than the limit of 16 MiB"):
        load(tmp_path, f'<a> <r> "{"x" * 17_000_000}" .', "a.nt")
    with pytest.raises(KgjaxError, match="more than 20,000 columns"):
        load(tmp_path, "a,b," * 20_000)
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 1 << 20)
    for rows_above in (0, 30_000):
        with pytest.raises(KgjaxError, match="row is longer than the limit of 1 MiB"):
            load(tmp_path, "a,r,b\n" * rows_above + "a,r," + "x" * 3_000_000)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 5 << 20)
    with pytest.raises(KgjaxError, match="line 2: the line is longer than the limit of 5 MiB"):
        load(tmp_path, "a,r,b\n" + "x" * 9_000_000)


@pytest.mark.parametrize("ordinary", [0, 30_000])
def test_a_long_prefix_is_refused_early_wherever_it_begins(tmp_path, monkeypatch, ordinary):
    monkeypatch.setattr(rdf_limits, "_STRETCH", limits.FREE_BYTES)
    start = f"@prefix : <u:{'x' * 9000}> . " + f"<u:a> <u:r> <u:b> . # {'y' * 99} / " * ordinary
    with pytest.raises(KgjaxError, match="more than 200 times its size"):
        load(tmp_path, start + ":a :b :c . " * 3000 + "# padding / " * 100_000, "a.ttl")


def test_a_long_prefix_of_json_ld_never_reaches_the_parser(tmp_path, monkeypatch):
    def document(prefix):
        return json.dumps({"@context": {"@vocab": prefix}, "@id": "u:a", "r": [{}] * 2000})

    assert len(load(tmp_path, document("u:" + "x" * 200)).train) == 2000
    monkeypatch.delattr(rdf, "_parse")
    with pytest.raises(KgjaxError, match="more than 200 times its size"):
        load(tmp_path, document("u:" + "x" * 9000))
