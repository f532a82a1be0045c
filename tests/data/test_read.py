import bz2
import csv
import gzip
import io
import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from kgjax.data import limits
from kgjax.data.load import load_dataset
from kgjax.data.options import ReadOptions
from kgjax.data.read import read_triples
from kgjax.errors import KgjaxError

ROWS = [("ash", "feeds", "moth"), ("elm", "hosts", "wren"), ("ash", "feeds", "wren")]
TSV = "ash\tfeeds\tmoth\nelm\thosts\twren\nash\tfeeds\twren\n"
CSV = TSV.replace("\t", ",")


def rows(source, **reading):
    return list(map(tuple, read_triples(source, ReadOptions.parse(**reading)).rows()))


def table(header, pattern):
    return (
        header + "\n" + "".join(pattern.format(*row, n=n) + "\n" for n, row in enumerate(ROWS, 1))
    )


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
    "quoted tabs": table("", '"{}"\t"{}"\t"{}"'),
    "R's write.table": table('"head"\t"tail"\t"relation"', '"{n}"\t"{0}"\t"{2}"\t"{1}"'),
    "R's default names": table('"V1","V2","V3"', '"{}","{}","{}"'),
    "numbered columns": table("0,1,2", "{},{},{}"),
    "index and numbered columns": table(",0,1,2", "{n},{},{},{}"),
    "index and unknown words": table(",tree,does,to", "{n},{},{},{}"),
    "neo4j browser": table("a.name,type(r),b.name", '"""{}""","""{}""","""{}"""'),
    "single quotes": table("", "'{}','{}','{}'"),
    "markdown": table("| head | relation | tail |\n|---|:---|---|", "| {} | {} | {} |"),
    "other comments": "% konect\n// two words\n" + TSV.replace("\t", " "),
    "predictions": table(
        "rank,head,head_name,relation,relation_name,tail,tail_name,score", "{n},{},A,{},B,{},C,0.1"
    ),
    "Gephi": table("Source,Target,Type,Label", "{0},{2},Directed,{1}"),
    "Gephi's kinds": table("Source,Target,Type,Kind,Weight", "{0},{2},Undirected,{1},1.0"),
    "a label of years": table("from,to,label,type", "{0},{2},199{n},{1}"),
    "KGTK": table("node1\tlabel\tnode2", "{}\t{}\t{}") + "ash\tlabel\t'ash'@en\n",
    "RecBole": table("tail_id:token\trelation_id:token\thead_id:token", "{2}\t{1}\t{0}"),
    "short rule": table("tree | does | to\n- | - | -", "{} | {} | {}"),
    "aligned rule": table("|tree|does|to|\n|:-:|:-|-:|", "|{}|{}|{}|"),
    "psql": table(" tree | does | to\n------+------+----", " {} | {} | {}") + "(3 rows)\n",
    "mysql": table("+--+--+--+\n| a | b | c |\n+--+--+--+", "| {} | {} | {} |") + "+--+--+--+\n",
    "sqlite": table("head  relation  tail\n----  --------  ----", "{}   {}     {}"),
    "many blank lines": "\n" * 200_000 + TSV,
    "a long unused field": table("head,relation,tail,note", "{},{},{}," + "x" * 200_000),
    "text formulas": table("head,relation,tail", '="{}","=""{}""",{}'),
    "JSON Lines": table("", '{{"tail": "{2}", "head": "{0}", "relation": "{1}", "n": [{n}]}}'),
    "JSON Lines of lists": table("", '["{}", "{}", "{}"]'),
    "inner records": table("", '{{"start": {{"id": "{}"}}, "label": "{}", "end": {{"id": "{}"}}}}'),
    "JSON": json.dumps(ROWS),
    "indented JSON": json.dumps(
        {"triples": [dict(zip("spo", x, strict=True)) for x in ROWS]}, indent=1
    ),
    "gzip": gzip.compress(TSV.encode(), mtime=0),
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
        (
            '"Heroes"\tby\tbowie\nlow\tby\tbowie\n',
            [('"Heroes"', "by", "bowie"), ("low", "by", "bowie")],
        ),
        ('"12"" disc"\tof\tvinyl\n', [('12" disc', "of", "vinyl")]),
        ('"ООО ""Ёж"""\tr\tб\n', [('ООО "Ёж"', "r", "б")]),
        ('"""Heroes"""\tby\t"a, b"\n', [('"Heroes"', "by", "a, b")]),
        ('"oak, red"\tis\ttree\n', [("oak, red", "is", "tree")]),
        ('"oak, red"\tis\ta, b\n', [('"oak, red"', "is", "a, b")]),
        ('1\t"r"\t2\n2\t"r"\t3\n', [("1", "r", "2"), ("2", "r", "3")]),
        ("0 1 2\n3 4 5\n", [("0", "1", "2"), ("3", "4", "5")]),
        ("".join(f"0 0 {i}\n" for i in range(1, 30)), [("0", "0", str(i)) for i in range(1, 30)]),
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
        ("red oak,big moth\nold elm,tiny wren\n", "--edge_relation=NAME"),
        (table("source,target,weight", "{0},{2},1"), "'weight'.*--edge_relation"),
        (table("", "{},{},{},1"), "4 unnamed columns.*--columns"),
        (CSV + "head,tail,relation\n" + CSV, "line 4.*header"),
        ("".join(f"e{i}\te{i + 1}\tr\n" for i in range(30)), "--columns=1,3,2"),
        ((TSV + "Rhône\tr\tb\n").encode("cp1252"), "line 4: not UTF-8.*--encoding"),
        ((TSV.replace("\n", "\r") + "é\tr\tb").encode("cp1252"), "line 4: not UTF-8"),
        ("".join(f"r\te{i}\te{i + 1}\n" for i in range(30)), "--columns=2,1,3"),
        ("0,1,2\n" + "".join(f"drug{i},gene{i},r\n" for i in range(30)), "--columns=1,3,2"),
        (table("", "{0},{2},0.{n}"), "holds weights"),
        (table("a.name,b.name,type(r)", "{0},{2},{1}"), "--columns=1,3,2"),
        (table("", "({}, {}, {})"), "brackets"),
        ("drug,effect,gene\n" + CSV * 4, "--header;.*--header=false"),
        ("Baum;Tut;Tier\n" + CSV.replace(",", ";"), "may be a header"),
        (table("user,action,item", "u{n},buys,i{n}"), "may be a header"),
        (TSV.encode("utf-16"), "--encoding"),
        (TSV.encode("utf-16-le"), "--encoding"),
        (gzip.compress(TSV.encode() * 50, mtime=0)[:-20], "Cannot read"),
        (b"PK\x03\x04", "ZIP archive"),
        (TSV + "a\tr\t" + "x" * 10_001, "line 4.*10,000 characters"),
        ("a\tr\t" + "x" * 200_000, "line 1.*10,000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(write, content, message):
    with pytest.raises(KgjaxError, match=message):
        load_dataset(write(content), holdout=0)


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


def test_columns_settle_a_header_in_unknown_words(write):
    def triples(text, columns):
        return len(load_dataset(write(text), columns=columns, holdout=0).train)

    assert triples("drug,effect,gene\n" + CSV * 4, "drug,effect,gene") == 3
    assert triples("drug,effect,gene\n" + CSV * 4, "1,2,3") == 4
    assert triples(table("drug,effect,gene,dose", "{},{},{},0.5"), "1,2,3") == 3
    with pytest.raises(KgjaxError, match="may be a header"):
        triples(table("Drug,Effect,Gene,Book", "{},{},{},x"), "1,2,3")
    # Rows that stand alone are usual in this graph.
    assert triples("".join(f"a{c},r{c},b{c}\n" for c in "abcdefghijklm"), None) == 13


@pytest.mark.parametrize(
    ("text", "columns", "note"),
    [
        ("drug,effect,gene\n" + CSV, None, "line 1.*--header"),
        (TSV + '"oak"\tfeeds\tmoth', None, "line 4.*part of the labels"),
        (CSV + "#oak,feeds,moth", None, "line 4.*comment"),
        ("a r b 0\nb r a 7", "1,2,3", "column 4 is 0 in 1 row.*taken for time"),
        ("ann bob knows\nbob eve knows", None, "--columns=1,3,2 if the relation is last"),
        (table("", "drug{n},gene{n},binds"), None, "--columns=1,3,2 if the relation is last"),
        ("knows ann bob\nknows bob eve", None, "--columns=2,1,3 if the relation is first"),
    ],
)
def test_what_cannot_be_decided_is_noted(write, text, columns, note):
    assert re.search(note, load_dataset(write(text), columns=columns, holdout=0).notes[0])


@pytest.mark.parametrize("text", [TSV, "0 0 1\n1 0 2\n2 1 0\n", "ann likes tea\nbob hates tea\n"])
def test_a_few_rows_in_the_usual_order_get_no_note(write, text):
    assert load_dataset(write(text), holdout=0).notes == ()


def test_pandas_numbered_header_over_numbers_is_settled_by_columns(write):
    path = write(pd.DataFrame([(7, 1, 8), (8, 0, 2)]).to_csv(index=False))
    for source in (path, {"train": ROWS, "test": path}):
        with pytest.raises(KgjaxError, match=r"line 1.*pandas.*--header;.*--header=false"):
            load_dataset(source, holdout=0)
    assert rows(path, columns="0,1,2") == [("7", "1", "8"), ("8", "0", "2")]
    assert rows(path, columns="0,2,1") == [("7", "8", "1"), ("8", "2", "0")]
    assert len(load_dataset(path, columns="1,2,3", holdout=0).train) == 3
    for header in (True, False):
        assert len(load_dataset(path, header=header, holdout=0).train) == 3 - header


@pytest.mark.parametrize("cell", [["moth", "wren"], {"name": "moth"}])
def test_a_cell_of_several_values_is_refused_where_it_is_used(tmp_path, cell):
    path, frame = tmp_path / "facts.parquet", pd.DataFrame(ROWS, columns=["h", "r", "t"])
    frame.assign(more=[cell] * 3).to_parquet(path)
    assert rows(path) == ROWS
    for source in (path, frame.assign(more=[cell, "x", "y"])):
        with pytest.raises(KgjaxError, match="row 1: column 'more' holds a list"):
            rows(source, columns="h,r,more")
    with pytest.raises(KgjaxError, match="row 4: column 3 holds a list"):
        rows([*ROWS, ("oak", "feeds", cell)])
    with pytest.raises(KgjaxError, match="column 'name' holds a list"):
        load_dataset(ROWS, entities=[{"entity": "ash", "name": cell}], holdout=0)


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
    ids = pd.DataFrame({"head": [12345678901.0], "relation": [0], "tail": [12345678901]})
    assert rows(ids) == [("12345678901", "0", "12345678901")]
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


def test_too_many_rows_are_refused_before_parsing(monkeypatch, write, tmp_path):
    monkeypatch.setattr(limits, "MAX_TRIPLES", 2)
    broken = (TSV + "oak\n").encode()
    pd.DataFrame({"one column": [1, 2, 3]}).to_parquet(tmp_path / "a.parquet")
    for source in (
        write(broken),
        write(gzip.compress(broken, mtime=0), "a.gz"),
        tmp_path / "a.parquet",
    ):
        with pytest.raises(KgjaxError, match="more than 2 rows"):
            rows(source)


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
        ("1\n3 0 2\n", "line 2.*relation2id"),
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
