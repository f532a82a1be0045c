"""JSON, workbooks and graphs, and the advice for formats that are not read."""

import datetime
import pickle

import networkx as nx
import openpyxl
import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from tests.data.readers.test_rdf import RDF
from tests.data.support import attributes, counts, facts, load, said, types


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("a.nt", "<a> <r> <b> .", "<a> <r> ."), ("a.jsonl", '["a", "r", "b"]', '["a", "r"')],
)
def test_bad_lines_are_counted(tmp_path, name, good, bad):
    text = " / ".join([good, bad, good, bad, ""])
    with pytest.raises(KgjaxError, match=r"line 2.*2 such rows.*--skip_bad_rows"):
        load(tmp_path, text, name)
    assert facts(load(tmp_path, text, name, skip_bad_rows=True)) == ["a r b"]


def test_a_comment_above_json_lines(tmp_path):
    with pytest.raises(KgjaxError, match="line 1: not valid JSON"):
        load(tmp_path, '// Exported today / ["a", "r", "b"]', "a.jsonl")


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    edges = book.create_sheet("Edges")
    day = datetime.datetime(2020, 1, 2)
    rows = [["Survey"], [], ["head", "relation", "tail"], ['a, "b"', "r", 7], ["007", "s", "c"]]
    for row in [*rows, ["c", "seen", day], ["d", "r", "c"]]:
        edges.append([None, *row])
    edges["D4"].number_format = "000"
    book.create_sheet("Nodes").append(["c", "Cedar"])
    book.save(path := tmp_path / "facts.xlsx")
    data = load_dataset(path, entities=path, holdout=0)
    assert facts(data) == ["007 s c", 'a, "b" r 007', "d r c"]
    assert (attributes(data), data.entity_names[2]) == (["c seen 2020-01-02"], "Cedar")
    assert "read the sheet 'Edges', and not 'Sheet', 'Nodes'" in said(data)
    edges.title = "Export"
    book.save(path)
    assert facts(load_dataset(path, holdout=0)) == facts(data)
    edges["D7"] = "#N/A"
    book.save(path)
    with pytest.raises(KgjaxError, match="line 7: the tail is missing"):
        load_dataset(path)
    with pytest.raises(KgjaxError, match="damaged workbook"):
        load(tmp_path, path.read_bytes()[:-30])


def test_networkx():
    graph = nx.DiGraph(
        [(1, (0, 1), {"relation": "r"}), ((0, 1), 1, {"relation": "r", "weight": 0})]
    )
    graph.add_node(1, name="oak", type="tree", height=3.5)
    data = load_dataset(graph, holdout=0)
    assert (facts(data), facts(data, "false_triples")) == (["1 r (0, 1)"], ["(0, 1) r 1"])
    assert (data.entity_names, types(data)) == (["", "oak"], ["1 tree"])
    assert attributes(data) == ["1 height 3.5"]
    keyed = nx.MultiDiGraph([("a", "b", "r", {}), ("a", "b", "s", {})])
    assert facts(load_dataset(keyed, holdout=0)) == ["a r b", "a s b"]
    friends = nx.Graph([("a", "b")])
    with pytest.raises(KgjaxError, match="--edge_relation"):
        load_dataset(friends)
    nx.set_edge_attributes(friends, "survey", "source")
    assert facts(load_dataset(friends, edge_relation="r", holdout=0)) == ["a r b", "b r a"]


@pytest.mark.parametrize("form", ["graphml", "gexf", "gml", "pajek"])
def test_the_remedy_for_a_graph_format_works(tmp_path, form):
    getattr(nx, f"write_{form}")(nx.DiGraph([("a", "b", {"relation": "r"})]), tmp_path / "graph")
    with pytest.raises(KgjaxError, match=f"(?i)is {form}.*networkx.read_{form}"):
        load_dataset(tmp_path / "graph")
    graph = getattr(nx, f"read_{form}")(tmp_path / "graph")
    assert facts(load_dataset(graph, holdout=0)) == ["a r b"]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("format-version: 1.2 /  / [Term] / id: W:1", "OBO"),
        ("[Term]\r\nid: W:1", "OBO"),
        ("Prefix(:=<u:>) / Ontology()", "functional syntax"),
        ("Prefix: : <u:> / Class: A", "Manchester"),
        (f'<?xml version="1.0"?> / <Ontology xmlns:rdf="{RDF}"/>', "OWL/XML"),
        ("<?xml version='1.0'?><rows/>", "XML, but not RDF"),
        ("<!DOCTYPE html><html>", "HTML"),
        ("digraph G { / a -> b / }", "DOT"),
        ("CREATE (a:Tree)-[:R]->(b)", "Cypher"),
        ("INSERT INTO facts VALUES ('a', 'r', 'b');", "SQL"),
        ("%%MatrixMarket matrix coordinate / 2 2 1 / 1 2 1", "Matrix Market"),
        ('{"head": {"vars": []}, "results": {}}', "SPARQL"),
        ('{"nodes": [{"id": 1}], "links": []}', "node-link"),
        ('{"type": "node", "id": "0"}', "Neo4j"),
        ("a b {} / b c {'weight': 2}", "read_edgelist"),
        (b"SQLite format 3\0", "SQLite"),
        (b"\xd0\xcf\x11\xe0", "Excel"),
        (b"\xfd7zXZ\0", "xz"),
        (pickle.dumps([("a", "r", "b")]), "pickle"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_other_formats_are_named(tmp_path, content, name):
    with pytest.raises(KgjaxError, match=name):
        load(tmp_path, content)


@pytest.mark.parametrize("mark", "\t ")
def test_sif_with_several_tails_in_a_row(tmp_path, mark):
    assert counts(load(tmp_path, "a r b / b r c".replace(" r ", f"{mark}r{mark}"), "a.sif"))[2] == 2
    with pytest.raises(KgjaxError, match="SIF with several tails"):
        load(tmp_path, "a,r,b / b,r,c,d".replace(",", mark), "a.sif")


def test_the_advice_for_node_link_json_names_its_edges(tmp_path):
    with pytest.raises(KgjaxError, match="edges='links'"):
        load(tmp_path, '{"nodes": [{"id": "a"}], "links": []}', "a.json")
