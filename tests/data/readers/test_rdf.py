"""RDF in each of its syntaxes."""

import gzip
import http.server
import json
import threading

import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from tests.data.support import attributes, counts, facts, load, types, write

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
