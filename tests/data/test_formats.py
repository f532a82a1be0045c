import datetime
import gzip
import http.server
import json
import pickle
import threading

import networkx as nx
import openpyxl
import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from kgjax.runs.workdir import input_files
from tests.data.support import attributes, counts, facts, load, said, types, write

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
INTEGER = "http://www.w3.org/2001/XMLSchema#integer"
STATEMENTS = [
    "<u:oak> <u:feeds> <u:moth>",
    f"<u:oak> <{RDF}type> <u:Tree>",
    f'<u:oak> <u:age> "9"^^<{INTEGER}>',
]
TURTLE = ":oak a :Tree ; :age 9 ; :feeds :moth"
XML = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE rdf:RDF [<!ENTITY u "u:"> <!ENTITY oak "&u;oak">]>
<rdf:RDF xmlns:rdf="{RDF}" xmlns:u="u:"><!-- <unclosed> -->
  <u:Tree rdf:about="&oak;">
    <u:feeds rdf:resource="u:moth"/><u:age rdf:datatype="{INTEGER}">9</u:age>
  </u:Tree>
</rdf:RDF>"""
JSON_LD = {"@context": {"@vocab": "u:"}, "@id": "u:oak", "@type": "Tree", "age": 9}
JSON_LD |= {"feeds": {"@id": "u:moth"}}
SAME_GRAPH = {
    "a.nt": "".join(f"{x} .\n" for x in STATEMENTS),
    "a.nq": "".join(f"{x} <u:g> .\n" for x in STATEMENTS),
    "a.trig": f"@prefix : <u:> . :g {{ {TURTLE} }}",
    "a.ttl": f"PREFIX : <u:>\n{TURTLE} .",
    "annotated.ttl": f"@prefix : <u:> . {TURTLE} {{| :by :survey ; :in 1990 |}} .",
    "quoted.ttl": f"@prefix : <u:> . {TURTLE} . << :a :b :c >> :by :d . :e :said << :a :b :d >> .",
    "reified.ttl": f"@prefix : <u:> . {TURTLE} . [ <{RDF}subject> :oak ; :by :survey ] .",
    "a.rdf": XML,
    "a.owl": XML.partition("\n")[2],
    "a.jsonld": json.dumps(JSON_LD),
}


@pytest.mark.parametrize("name", SAME_GRAPH)
def test_rdf_in_any_syntax_under_any_name(tmp_path, name):
    text = SAME_GRAPH[name].encode()
    for data in (load(tmp_path, text, name), load(tmp_path, gzip.compress(text), "download")):
        assert facts(data) == [f"u:oak {RDF}type u:Tree", "u:oak u:feeds u:moth"]
        assert (types(data), attributes(data)) == (["u:oak u:Tree"], ["u:oak u:age 9"])


def test_relative_iris_stay_as_written(tmp_path):
    data = load(tmp_path, "@prefix : <#> . :oak :feeds <moth>, </a/b>, <> .", "a.ttl")
    assert (data.entities, data.relations) == (["#oak", "/a/b", "<>", "moth"], ["#feeds"])


def test_each_file_has_its_own_blank_nodes(tmp_path):
    paths = [write(tmp_path, f'_:x <u:r> <u:y> . / _:x <u:n> "{x}" .', f"{x}.nt") for x in "ab"]
    assert attributes(load_dataset(paths, holdout=0)) == ["_:a.nt#x u:n a", "_:b.nt#x u:n b"]
    paths = [write(tmp_path, "_:1 <u:r> [] .", f"{x}/data.ttl") for x in "ab"]
    assert counts(load_dataset(paths, holdout=0)) == (4, 1, 2)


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


def test_xml_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(KgjaxError, match="whole file"):
        load(tmp_path, XML.removesuffix("</rdf:RDF>"))


@pytest.fixture
def server():
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{own.server_port}/x", asked
        own.shutdown()


def test_nothing_is_fetched_and_no_other_file_is_read(tmp_path, server):
    url, asked = server
    other = write(tmp_path, '{"@context": {"@vocab": "u:"}}', "other.json")
    for address in (url, other.as_uri(), other.name):
        for context in (address, [address, {}], {"@version": 1.1, "@import": address}):
            with pytest.raises(KgjaxError, match=r"fetches nothing|Invalid @import"):
                load(tmp_path, json.dumps(JSON_LD | {"@context": context}))
        with pytest.raises(KgjaxError, match="no other file or address"):
            load(tmp_path, XML.replace('"&u;oak"', f'SYSTEM "{address}"'))
    owl = "http://www.w3.org/2002/07/owl#"
    imports = f'<u:Tree rdf:about="u:oak"><imports xmlns="{owl}" rdf:resource="{url}"/>'
    text = XML.replace("rdf:RDF [", f'rdf:RDF SYSTEM "{url}" [')
    assert counts(load(tmp_path, text.replace('<u:Tree rdf:about="&oak;">', imports))) == (4, 3, 3)
    assert asked == []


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


@pytest.mark.parametrize(
    ("names", "row"),
    [
        (("entity_ids.del", "relation_ids.del", "train.del"), "{id}\t{label}"),
        (("entities.dict", "relations.dict", "train.txt"), "{id}\t{label}"),
        (("entities.dict", "relations.dict", "train.tsv"), "{label}\t{id}"),
    ],
)
def test_folders_of_ids(tmp_path, names, row):
    for name, labels in zip(names, (["red oak", "elm", "moth"], ["feeds", "near"]), strict=False):
        write(tmp_path, " / ".join(row.format(id=i, label=x) for i, x in enumerate(labels)), name)
    write(tmp_path, "0\t1\t2 / 1\t0\t2", names[2])
    data = load_dataset(tmp_path, holdout=0)
    assert facts(data) == ["elm feeds moth", "red oak near moth"]
    assert sorted(input_files(data, [])) == sorted(tmp_path.iterdir())
    write(tmp_path, "0\t1\t2 / 1\t0\t3", names[2])
    with pytest.raises(KgjaxError, match=f"line 2.*{names[0]}"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("relation", ["r", "5"])
def test_labels_beside_dictionaries_stay_labels(tmp_path, relation):
    write(tmp_path, "0\t1 / 1\t002", "entities.dict")
    write(tmp_path, f"0\t{relation}", "relations.dict")
    write(tmp_path, f"1\t{relation}\t002", "train.txt")
    assert facts(load_dataset(tmp_path, holdout=0)) == [f"1 {relation} 002"]


def test_folders_that_are_not_read(tmp_path):
    write(tmp_path, "0,1", "raw/edge.csv")
    with pytest.raises(KgjaxError, match=r"OGB.*paste"):
        load_dataset(tmp_path)
    write(tmp_path, "oak 0 / ash 1 / oak 2", "entity2id.txt")
    write(tmp_path, "r 0", "relation2id.txt")
    write(tmp_path, "0 1 0", "train2id.txt")
    with pytest.raises(KgjaxError, match="line 3: the label 'oak' is already on line 1"):
        load_dataset(tmp_path)


def test_every_file_that_is_read_is_a_source(tmp_path):
    files = {
        "source": ["a,r,b", "", "<a> <r> <c> ."],
        "entities": ["id,name / a,Ash", "", "id,w,x,y / b,1,2,3"],
        "attributes": ["id,age / a,3", ""],
    }
    paths = {
        kind: [write(tmp_path, text, f"{kind}{at}") for at, text in enumerate(texts)]
        for kind, texts in files.items()
    }
    assert sorted(input_files(load_dataset(**paths, holdout=0), [])) == sorted(tmp_path.iterdir())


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
