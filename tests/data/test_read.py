import bz2
import csv
import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from kgjax.data import limits
from kgjax.data.load import load_dataset, read_rows
from kgjax.errors import KgjaxError

ROWS = [("ash", "feeds", "moth"), ("elm", "hosts", "wren"), ("ash", "feeds", "wren")]
TSV = "ash\tfeeds\tmoth\nelm\thosts\twren\nash\tfeeds\twren\n"
CSV = TSV.replace("\t", ",")


def rows(source, **options):
    return list(zip(*read_rows(source, **options), strict=True))


def table(header, pattern):
    return header + "\n" + "".join(pattern.format(*row) + "\n" for row in ROWS)


@pytest.fixture
def write(tmp_path):
    def write(content, name="facts.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


SAME = {
    "tabs": TSV,
    "commas": CSV,
    "semicolons": TSV.replace("\t", ";"),
    "bars": TSV.replace("\t", "|"),
    "spaces": TSV.replace("\t", " "),
    "aligned": " " + TSV.replace("\t", "   "),
    "crlf": TSV.replace("\n", "\r\n"),
    "cr": TSV.replace("\n", "\r"),
    "no last line end": TSV.strip(),
    "byte-order marks": "\ufeff" + TSV.replace("elm", "\ufeffelm"),
    "empty rows": "\n" + CSV.replace("\n", "\n\n,,\n  \n,,,,\n"),
    "padded": CSV.replace(",", " , "),
    "padded quotes": table("", ' "{}" , "{}", "{}" '),
    "trailing separators": TSV.replace("\n", "\t\n"),
    "one trailing separator": TSV.replace("wren\n", "wren\t\t\n", 1),
    "comments": "# three word comment\n#note\n" + TSV,
    "comment with commas": "# trees, moths, birds\n" + CSV,
    "comment between spaces": "# two words\n" + TSV.replace("\t", " "),
    "separator hint": "sep=,\n" + CSV,
    "title set apart": "Woodland survey\n\n" + TSV,
    "title and header": "Survey, May, 2020\n" + table("Subject;Predicate;Object", "{};{};{}"),
    "other order": table("TAIL,Head,relation", "{2},{0},{1}"),
    "letters": table("h\tt\tr", "{0}\t{2}\t{1}"),
    "neo4j": table(":START_ID(Tree),type,:END_ID,:TYPE", "{0},x,{2},{1}"),
    "other columns": table(",source,subject,predicate,object,note", "0,book,{},{},{},"),
    "own words for the ends": table("tree,relation,animal", "{},{},{}"),
    "joined files": "head,relation,tail\n" + CSV.replace("elm", "head,relation,tail\nelm"),
    "gzip": gzip.compress(TSV.encode()),
}


@pytest.mark.parametrize("form", SAME)
def test_the_form_of_a_file_changes_nothing(write, form):
    assert rows(write(SAME[form])) == ROWS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\tr\tx, y, z\n", [("a", "r", "x, y, z")]),
        ("red oak,is a,tree\n", [("red oak", "is a", "tree")]),
        (
            "Paris,_Texas in USA\nLyon in France\n",
            [("Paris,_Texas", "in", "USA"), ("Lyon", "in", "France")],
        ),
        ('"red  oak"  is  tree\n', [("red  oak", "is", "tree")]),
        ('12" disc,of,vinyl\n', [('12" disc', "of", "vinyl")]),
        ("h\tr\tt\nt\tr\ta\n", [("h", "r", "t"), ("t", "r", "a")]),
        (
            "head\tfaces\ttail\ntail\tfaces\tleg\n",
            [("head", "faces", "tail"), ("tail", "faces", "leg")],
        ),
        ("node1 link node2\nnode2 link b\n", [("node1", "link", "node2"), ("node2", "link", "b")]),
        ("#\tr\tb\na\tr\tb\n", [("#", "r", "b"), ("a", "r", "b")]),
        ("#a\tr\tA\n#a\tr\tA\n", [("#a", "r", "A")] * 2),
    ],
)
def test_labels_are_exact_text(write, text, expected):
    assert rows(write(text)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no triples"),
        ("head,relation,tail\n", "no triples"),
        (TSV + "oak\tfeeds\n" + TSV, "facts.txt, line 4: expected 3"),
        ("oak\tfeeds\n" + TSV, "line 1: expected 3"),
        ("oak\n" + TSV, "line 1: expected 3"),
        ("\r\n" + CSV + "\r\noak, red,is,tree\n", "line 6.*quotes"),
        (CSV.replace("\n", ",\n") + "oak, red,is,tree\n", "line 4"),
        (TSV + "\noak\t\tmoth\n", "line 5: the relation is missing"),
        ('head,relation,tail\n"a\nb",r,c\nd,r,\n', "line 4: the tail is missing"),
        (CSV + '"Open Road,on,disc\n' + CSV, "line 4: a field opens with a quote"),
        (CSV + '"Open" Road,on,disc\n', "line 4: a field opens with a quote"),
        ("a,b;r;c,d\n", "commas or by semicolons"),
        ("red oak,big moth\nold elm,tiny wren\n", "line 1"),
        (table("source,target,weight", "{0},{2},1"), "'weight'.*--columns=source,weight,target"),
        (table("Source,Target,Type,Label", "{0},{2},Directed,{1}"), "--columns"),
        (table("", "{},{},{},1"), "4 unnamed columns.*--columns"),
        (CSV + "head,tail,relation\n" + CSV, "line 4.*header"),
        ("".join(f"e{i}\te{i + 1}\tr\n" for i in range(30)), "--columns=1,3,2"),
        ((TSV + "Rhône\tr\tb\n").encode("cp1252"), "line 4: not UTF-8.*--encoding"),
        (TSV.encode("utf-16"), "--encoding"),
        (TSV.encode("utf-16-le"), "--encoding"),
        (gzip.compress(TSV.encode() * 50)[:-20], "Cannot read"),
        ('[["a", "r", "b"]]', "JSON"),
        (b"PK\x03\x04", "workbook"),
        (TSV + "a\tr\t" + "x" * 10_001, "line 4.*10,000 characters"),
        ("a\tr\t" + "x" * 200_000, "line 1.*10,000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(write, content, message):
    with pytest.raises(KgjaxError, match=message):
        rows(write(content))


def test_options(write):
    path = write(table("Who,weight,what,how", "{0},1,{2},{1}"))
    assert rows(path, columns="who,how,what") == ROWS
    assert rows(write(table("", "{2},9,{0},{1}"), "bare.csv"), columns=[3, 4, 1]) == ROWS
    assert rows(write("é\tr\tb".encode("utf-16"), "wide.txt"), encoding="utf-16") == [
        ("é", "r", "b")
    ]
    assert rows(write(bz2.compress(TSV.encode()), "facts.tsv.bz2")) == ROWS
    for columns, message in [
        ("who,why,what", "'why'.*'weight'"),
        ("1,2", "three"),
        ("0,1,2", "'0'"),
        ("1,1,2", "different"),
    ]:
        with pytest.raises(KgjaxError, match=message):
            rows(path, columns=columns)
    with pytest.raises(KgjaxError, match="Unknown --encoding"):
        rows(path, encoding="klingon")


def test_a_header_in_unknown_words_gets_a_note(write):
    path = write("drug,effect,gene\n" + CSV * 10)
    assert "--columns=drug,effect,gene" in load_dataset(path, holdout=0).notes[0]


def test_python_objects(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["head", "relation", "tail"], index=[7, 2, 5])
    frame[["tail", "head", "relation"]].astype("category").to_parquet(tmp_path / "facts.parquet")
    for source in (
        ROWS,
        iter(ROWS),
        np.array(ROWS),
        np.array(ROWS, object),
        pd.DataFrame(ROWS),
        frame.iloc[:, ::-1],
        frame.to_dict("records"),
        tmp_path / "facts.parquet",
    ):
        assert rows(source) == ROWS
    assert rows(np.array([[7, 0, 10]])) == [("7", "0", "10")]
    assert rows([("007", "r", 7), (7, "r", "nan")]) == [("007", "r", "7"), ("7", "r", "nan")]


@pytest.mark.parametrize("bad", [("a", "r"), "abc", ("a", "r", None), ("a", "r", float("nan"))])
def test_a_bad_row_of_a_list_is_named(bad):
    with pytest.raises(KgjaxError, match="row 4"):
        rows([*ROWS, bad])


@pytest.mark.parametrize("limit", ["MAX_ENTITIES", "MAX_RELATIONS", "MAX_TRIPLES"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(KgjaxError, match="the limit"):
        load_dataset(ROWS, holdout=0)


TURTLE = """@prefix : <urn:x:> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:ash :feeds :moth, [ :near _:b ] ; :height 30 ;
    rdfs:label "Esche"@de, "ash tree"@en ; rdfs:comment "A tall\\ntree." .
:feeds rdfs:label "feeds" .
"""


@pytest.mark.parametrize("name", ["trees.ttl", "trees.txt"])
def test_turtle(write, name):
    data = load_dataset(write(TURTLE, name), holdout=0)
    assert data.entities == ["_:b", f"_:{name}#1", "urn:x:ash", "urn:x:moth"]
    assert data.entity_names == ["", "", "ash tree", ""]
    assert data.entity_descriptions == ["", "", "A tall tree.", ""]
    assert (data.relation_names, len(data.train)) == (["feeds", ""], 3)


def test_n_triples(write):
    line = "<urn:x:app>\t<urn:x:needs>\t<urn:x:lib.v1.2> .\n"
    assert rows(write("\ufeff" + line)) == [("urn:x:app", "urn:x:needs", "urn:x:lib.v1.2")]
    with pytest.raises(KgjaxError, match=r"bad\.nt, line 2"):
        rows(write(line + "<urn:x:a> <urn:x:b> .\n", "bad.nt"))


def test_openke(write, tmp_path):
    write("4\nash\t3\nelm\t1\nmoth\t0\nwren\t2\n", "entity2id.txt")
    write("2\r\nfeeds 1\r\nhosts 0\r\n", "relation2id.txt")
    assert rows(write("3\n3 0 1\n1 2 0\n3 2 1\n", "train2id.txt")) == ROWS
    assert load_dataset(tmp_path, holdout=0).relations == ["feeds", "hosts"]
    for text, message in [
        ("2\n3 0 1\n", "promises 2"),
        ("1\n3 0 2\n", "line 2: id 2"),
        ("1\n3 0\n", "line 2"),
    ]:
        with pytest.raises(KgjaxError, match=message):
            rows(write(text, "train2id.txt"))


def labels(excluded):
    awkward = st.sampled_from(['"', ",", ";", " ", "\t", "\n", "\r", "#", "nan", "007", "\\", "a"])
    text = st.text(max_size=6) | st.lists(awkward, max_size=5).map("".join)
    usable = text.map(lambda s: "".join(c for c in s if c not in excluded).strip() or "NA")
    return st.lists(st.tuples(usable, usable, usable), min_size=1, max_size=6)


@pytest.mark.parametrize("form", ["\t", ",", ";", " ", "parquet", "list"])
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.data())
def test_labels_survive_writing_and_reading(tmp_path_factory, form, data):
    triples = data.draw(
        labels({"\t": "\t\r\n\0\ufeff", "parquet": "", "list": ""}.get(form, "\0\ufeff"))
    )
    source = tmp_path_factory.getbasetemp() / "survive"
    if form == "list":
        source = triples
    elif form == "parquet":
        parquet.write_table(pa.table(list(zip(*triples, strict=True)), names=list("abc")), source)
    elif form == "\t":
        source.write_bytes("".join("\t".join(row) + "\n" for row in triples).encode())
    else:
        text = io.StringIO()
        csv.writer(text, delimiter=form).writerows([("head", "relation", "tail"), *triples])
        source.write_bytes(text.getvalue().encode())
    assert rows(source) == triples
    loaded = load_dataset(source, holdout=0)
    entities, relations = loaded.entities, loaded.relations
    assert [(entities[h], relations[r], entities[t]) for h, r, t in loaded.train] == sorted(
        set(triples)
    )
