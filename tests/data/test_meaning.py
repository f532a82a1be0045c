"""What a table's rows mean: which are facts, which entity an id is, and what is only a value."""

import re

import numpy as np
import pandas as pd
import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from tests.data.support import attributes, counts, facts, load, said, types, write


@pytest.mark.parametrize(
    ("column", "true", "false"),
    [
        ("negated", "", "True"),
        ("is_negated", "FALSCH", "WAHR"),
        ("Negative", "no", "yes"),
        ("label", "1", "-1"),
        ("Label", "1.0", "0.0"),
        ("is_true", "T", "F"),
        ("truth", "", "false"),
        ("negated", "FALSO", "VERDADERO"),
        ("negiert", "nein", "ja"),
        ("negation", "affirmed", "negated"),
        ("negation", "positive", "negative"),
        ("certainty", "possible", "negated"),
        ("valid", "oui", "non"),
        ("rank", "normal", "deprecated"),
        ("Gewicht", "0,5", "0"),
        ("combined_score", "900", "0"),
        ("class", "positive", "negative"),
        ("qualifier", "contributes_to", "NOT|contributes_to"),
        ("weight", "2", "0"),
        ("weight:float", "-0.5", "0e0"),
        ("Confidence", "0,9", "0,00"),
        ("confidence_score", "0.4", "0.0"),
        ("linkWeight", "1", "0"),
        ("negation_flag", "0", "1"),
        ("neg", "", "x"),
        ("label", "correct", "incorrect"),
        ("status", "confirmed", "rejected"),
        ("predicate_modifier", "", "Not"),
    ],
)
def test_false_rows_are_kept_apart(tmp_path, column, true, false):
    data = load(tmp_path, f"head;relation;tail;{column} / a;r;b;{true} / b;r;a;{false}")
    assert (facts(data), facts(data, "false_triples")) == (["a r b"], ["b r a"])
    assert re.search(f"1 row .*'{column}' is not a fact", said(data))


@pytest.mark.parametrize("column", ["sign", "year", "polarity", "p_value", "head_weight"])
def test_other_columns_mark_nothing(tmp_path, column):
    data = load(tmp_path, f"head,relation,tail,{column} / a,r,b,1 / b,r,a,0 / b,r,c,-1")
    assert counts(data) == (3, 1, 3)


@pytest.mark.parametrize("column", ["negated", "truth"])
def test_an_unknown_mark_is_not_guessed(tmp_path, column):
    with pytest.raises(KgjaxError, match=r"holds 'hamis'\. Write true or false"):
        load(tmp_path, f"head,relation,tail,{column} / a,r,b, / b,r,a,hamis")


@pytest.mark.parametrize("marks", ["active yes no", "polarity positive negative"])
def test_an_unknown_column_of_true_and_false_is_noted(tmp_path, marks):
    data = load(tmp_path, "head,relation,tail,{} / a,r,b,{} / b,r,a,{}".format(*marks.split()))
    assert len(data.train) == 2
    assert "name it `truth`" in said(data)


def test_the_test_file_has_no_say_in_the_false_triples_that_calibrate():
    false = ["arb", "arc", "bra", "cra", "ard", "asb"]
    parts = {"train": ["arb", "brc"], "valid": ["arc"], "valid_negatives": false}
    for test in (["crb"], ["cra", "dsa"]):
        rows = {name: list(map(tuple, part)) for name, part in (parts | {"test": test}).items()}
        assert facts(load_dataset(rows), "valid_negatives") == ["b r a", "c r a"]


def test_false_rows_without_a_header(tmp_path):
    assert facts(load(tmp_path, "a,r,b,0.5 / b,r,a,0", columns="1,2,3")) == ["a r b"]
    assert facts(load(tmp_path, "a;r;b;0,5 / b;r;a;0,0", columns="1,2,3")) == ["a r b"]
    assert facts(load(tmp_path, "a b 2 / b a 0", edge_relation="r")) == ["a r b"]
    assert len(load(tmp_path, "a,r,b,0,0 / b,r,a,24,0", columns="1,2,3").train) == 2
    with pytest.raises(KgjaxError, match="weight or time"):
        load(tmp_path, "a,r,b,3 / b,r,a,0", columns="1,2,3")
    files = [write(tmp_path, "a,r,b,1", "true.tsv"), write(tmp_path, "b,r,a,-1", "false.tsv")]
    assert facts(load_dataset(files, columns="1,2,3", holdout=0), "false_triples") == ["b r a"]
    write(tmp_path, "a,r,b / b,r,c", "train.csv")
    write(tmp_path, "a,r,c,1 / c,r,a,-1", "dev.csv")
    write(tmp_path, "c,r,b,true / b,r,a,false / b,r,stranger,false", "test.csv")
    data = load_dataset(tmp_path)
    fields = ("valid", "valid_negatives", "test", "test_negatives")
    assert [facts(data, x) for x in fields] == [["a r c"], ["c r a"], ["c r b"], ["b r a"]]
    assert facts(load_dataset(tmp_path, holdout=0), "false_triples") == ["b r a", "c r a"]


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("head_type,head,relation,tail_type,tail / gene,1,r,drug,1", {}),
        ("Source,Target,Type,Source Type,Target Type / 1,1,r,gene,drug", {}),
        ("src,dst,rel,source_kind,target_kind / 1,1,r,gene,drug", {}),
        ("subject,predicate,object,subject_category,object_category / 1,r,1,gene,drug", {}),
        ("type1,id1,relation,type2,id2 / gene,1,r,drug,1", {"columns": "id1,relation,id2"}),
        ("relation,x_id,x_type,y_id,y_type / r,1,gene,1,drug", {"columns": "2,1,4"}),
        ("src_ntype,src,etype,dst_ntype,dst / gene,1,r,drug,1", {}),
        ("from_label,from_id,type,to_label,to_id / gene,1,r,drug,1", {"columns": "2,3,5"}),
        ("gene,1,r,drug,1", {"columns": "2,3,5"}),
        (":START_ID(gene),:TYPE,:END_ID(drug) / 1,r,1", {}),
        ("gene_id,relation,drug_id / 1,r,1", {}),
        ("geneId,drugId,score / 1,1,5", {"edge_relation": "r"}),
        ("gene,drug / 1,1", {"edge_relation": "r"}),
        ("1,r,1", {"end_types": "gene,drug"}),
    ],
)
def test_ids_that_are_numbered_for_each_type(tmp_path, text, reading):
    data = load(tmp_path, text, **reading)
    assert (facts(data), types(data)) == (["gene:1 r drug:1"], ["drug:1 drug", "gene:1 gene"])
    assert "--end_types=entity,entity" in said(data)
    assert facts(load(tmp_path, text, **reading | {"end_types": "entity,entity"})) == ["1 r 1"]


@pytest.mark.parametrize(
    "header", ["source,target", "user_id,friend_id", "from_user,to_user", "employeeId,managerId"]
)
def test_two_roles_of_one_type_share_their_ids(tmp_path, header):
    assert load(tmp_path, f"{header} / 1,2 / 2,3", edge_relation="r").entities == ["1", "2", "3"]


def test_labels_stay_as_they_are_unless_numbers_clash(tmp_path):
    header = "head,head_type,relation,tail,tail_type / "
    assert facts(load(tmp_path, header + "1,gene,r,2,drug")) == ["1 r 2"]
    assert facts(load(tmp_path, "1,r,1,survey,weak", columns="1,2,3")) == ["1 r 1"]
    assert facts(load(tmp_path, header + "1.0,gene,r,1.0,drug")) == ["gene:1.0 r drug:1.0"]
    assert types(load(tmp_path, header + "1,Gene,r,2,gene / 2,Gene,r,1,GENE")) == [
        "1 Gene",
        "2 Gene",
    ]
    data = load(tmp_path, header + "Paris,city,r,Q1,a / Paris,capital,s,Q1,b")
    assert types(data) == ["Paris capital", "Paris city", "Q1 a", "Q1 b"]
    with pytest.raises(KgjaxError, match="no type for an id such as '1'"):
        load(tmp_path, header + "1,gene,r,1,drug / 1,,r,2,drug")


def test_typed_ids_meet_their_names_and_attributes(tmp_path):
    trees = write(tmp_path, "id:ID(Tree),name,:LABEL / 1,oak,Tree;Plant", "trees.csv")
    moths = write(tmp_path, "id,type,name / 1,Moth,geometer", "moths.csv")
    sizes = write(tmp_path, "id,type,size / 1,Moth,0.02 / 1,Tree,30", "sizes.csv")
    edges = ":START_ID(Tree),:END_ID(Moth),:TYPE / 1,1,FEEDS"
    data = load(tmp_path, edges, entities=[trees, moths], attributes=sizes)
    assert data.entity_names == ["geometer", "oak"]
    assert types(data) == ["Moth:1 Moth", "Tree:1 Plant", "Tree:1 Tree"]
    assert attributes(data) == ["Moth:1 size 0.02", "Tree:1 size 30"]
    assert load_dataset([trees, tmp_path / "facts.csv"], holdout=0).entity_names == ["", "oak"]


def test_nodes_and_relationships_in_one_export(tmp_path):
    text = (
        "_id,_labels,name,age,_start,_end,_type / 0,:Tree:Old,oak,9,,, / 1,:Moth,,,,, / ,,,,0,1,F"
    )
    data = load(tmp_path, text)
    assert (facts(data), data.entity_names) == (["0 F 1"], ["oak", ""])
    assert (types(data), attributes(data)) == (["0 Old", "0 Tree", "1 Moth"], ["0 age 9"])


@pytest.mark.parametrize(
    "table", ["entity,type / a,tree / a,plant", "name,Category,id / Ash,tree|plant,a"]
)
def test_a_type_column(tmp_path, table):
    data = load(tmp_path, "a,r,b", entities=write(tmp_path, table, "nodes.csv"))
    assert types(data) == ["a plant", "a tree"]
    assert "tree" not in data.entity_names


@pytest.mark.parametrize(
    ("relation", "given", "kind", "kept"),
    [
        ("girth", "3.5|-2", "number", "3.5|-2"),
        ("girth", "1.80|1.7", "number", "1.80|1.7"),
        ("girth", "3,5|2", "number", "3.5|2"),
        ("girth", "1,234.5|NA", "number", "1234.5"),
        ("girth", "1 234|5", "number", "1234|5"),
        ("birthYear", "1990|1985", "number", "1990|1985"),
        ("seen", "2020-01-31|2020-02-01T10:00Z", "date", "2020-01-31|2020-02-01T10:00Z"),
        ("seen", "31/01/2020|1/2/2020", "date", "2020-01-31|2020-02-01"),
        ("seen", "Jan 31, 2020|Feb 1, 2020", "date", "2020-01-31|2020-02-01"),
        ("seen", "03/01/2020|01/02/2020", "text", "03/01/2020|01/02/2020"),
        ("girth", "1,234|5", "text", "1,234|5"),
        ("girth", "3 m|20 cm", "text", "3 m|20 cm"),
    ],
)
def test_measurements_and_dates_are_attributes(tmp_path, relation, given, kind, kept):
    rows = "".join(f"{x}\t{relation}\t{y} / " for x, y in zip("ab", given.split("|"), strict=True))
    data = load(tmp_path, rows + "a\tr\tb")
    assert (counts(data), data.attributes, data.attribute_kinds) == ((2, 1, 1), [relation], [kind])
    assert data.attribute_values == kept.split("|")
    assert ("Kept as text" in said(data)) == (kind == "text")


def test_one_relation_whose_ids_look_like_years(tmp_path):
    assert counts(load(tmp_path, "a,targets,1956 / b,targets,1956 / c,targets,2064")) == (5, 1, 3)


@pytest.mark.parametrize(
    "text",
    [
        "head,relation,tail / a,r,b / a,in,2.5 / b,in,3.5",
        "urn:a,u:r,urn:b / urn:a,u:about,Physics / urn:b,u:about,Art",
    ],
)
def test_tails_that_are_given_a_type_stay_entities(tmp_path, text):
    assert "--end_types=entity,entity" in said(load(tmp_path, text))
    assert counts(load(tmp_path, text, end_types="entity,entity")) == (4, 2, 3)


def test_a_graph_that_is_mostly_years(tmp_path):
    rows = [f"a,won_in,{year}" for year in range(1990, 2010)]
    data = load(tmp_path, " / ".join([*rows, "a,r,b"]))
    assert (facts(data), len(data.attribute_values)) == (["a r b"], 20)


@pytest.mark.parametrize(
    "rows",
    [
        "a,targets,5742 / b,targets,7157",
        "a,icd_code,250.01 / b,icd_code,401.9",
        "a,in,02.5 / b,in,03.5",
        "a,has,250.00 / b,has,401.9 / b,has,250.00",
        "a,needs,3.10 / b,needs,3.1",
        "a,wrote,1706.03762 / b,wrote,1810.04805",
        "a,cites,1706.03762 / 1706.03762,cites,1409.0473",
        "1,height,3.5 / 2,height,4.5 / 3,r,1",
    ],
)
def test_numeric_ids_stay_entities(tmp_path, rows):
    data = load(tmp_path, f"head,relation,tail / a,r,b / {rows}")
    assert (data.attributes, len(data.train)) == ([], 2 + rows.count("/"))


@pytest.mark.parametrize(
    "table",
    [
        "entity,attribute,value / a,age,3 / a,code,NA / b,code,FR / z,age,5 / b,age,NA",
        "z\tage\t5 / a\tage\t3 / a\tcode\tNA / b\tcode\tFR",
        "value;property;id / 3;age;a / NA;code;a / FR;code;b / 5;age;z",
        'a,age,3^^xsd:int / a,code,NA / b,code,"""FR""^^<u:text>" / z,age,5',
        "tree,age,code / a,3,NA / b,,FR / z,5,",
    ],
)
def test_a_file_of_attributes(tmp_path, table):
    write(tmp_path, "a,r,b", "train.csv")
    path = write(tmp_path, table, "attributes.csv")
    for data in (load_dataset(tmp_path, holdout=0), load(tmp_path, "a,r,b", attributes=path)):
        assert attributes(data) == ["a age 3", "a code NA", "b code FR"]
        assert "1 attribute value of entities that are in no triple" in said(data)


def test_types_and_attributes_leave_the_fingerprint_alone(tmp_path):
    about = pd.DataFrame({"entity": ["a"], "type": ["tree"], "age": [3]})
    data = load(tmp_path, "a,r,b", entities=about, attributes=about)
    assert (types(data), attributes(data)) == (["a tree"], ["a age 3"])
    assert data.fingerprint() == load(tmp_path, "a,r,b").fingerprint()


@pytest.mark.parametrize(
    ("text", "head", "tail"),
    [
        ('?s\t?p\t?o / <u:a>\t<u:r>\t<u:b> / <u:a>\t<u:n>\t"12"^^<u:int>', "<u:a>", "<u:b>"),
        ("s,p,o / urn:a,u:r,urn:b / urn:a,u:n,12 / urn:b,rdfs:label,A moth", "urn:a", "urn:b"),
        ("node1\tlabel\tnode2 / Q1\tP1\tQ2 / Q1\tP2\t12 / Q1\talias\t'oak'@en", "Q1", "Q2"),
    ],
)
def test_literals_in_a_table_are_no_entities(tmp_path, text, head, tail):
    data = load(tmp_path, text)
    assert (data.entities, data.attribute_values) == ([head, tail], ["12"])


def test_spellings_that_unicode_counts_as_one():
    composed, decomposed = "Rh\u00f4ne", "Rho\u0302ne"
    rows = [(composed, "n\u00e9e", "a"), (decomposed, "ne\u0301e", "a"), ("e\u0301", "r", "a")]
    names = [(decomposed, "river"), ("\u00e9", "letter")]
    data = load_dataset(rows, entities=names, holdout=0)
    assert (data.entities, data.relations) == ([composed, "a", "e\u0301"], ["n\u00e9e", "r"])
    assert (data.entity_names, len(data.train)) == (["river", "", "letter"], 2)


@pytest.mark.parametrize("other", ["red\u00a0oak", "red  oak", "red oak\u200b", "red \u043eak"])
def test_look_alikes_are_kept_apart_with_a_note(other):
    data = load_dataset([("red oak", "r", other), ("Córdoba", "r", "Cordoba")], holdout=0)
    assert len(data.entities) == 4
    assert f"2 labels look like others and are kept apart, such as 'red oak' and {other!a}" in said(
        data
    )


EDGES = [("ash", "moth"), ("elm", "wren"), ("ash", "wren"), ("oak", "wasp")]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{} {}"),
        ("source,destination", "{},{}"),
        ("To;From", "{1};{0}"),
        ("drug\tdisease", "{}\t{}"),
        ("# A graph / # FromNodeId\tToNodeId", "{}\t{}"),
        ("Source,Target,Weight", "{},{},{n}"),
        ("Source,Target,Type", "{},{},Directed"),
        ("Source,Target,Type,Id,Label,Weight", "{},{},Directed,{n},,1"),
        ("source,target,directed", "{},{},true"),
        ("source,target,year", "{},{},199{n}"),
        ("source,target,times", "{},{},{n}"),
        ("head,tail,label", "{},{},1"),
        ("tree,insect,count", "{},{},{n}"),
        (",tree,insect", "{n},{},{}"),
        ("", "{},{},{n}"),
        ("", "{},{},0.{n}"),
        ("", "{},{},2020-01-0{n}"),
        ("", "{},{},Undirected"),
        ("", "{},199{n},{}"),
    ],
)
def test_an_edge_list_is_read_as_the_message_offers(tmp_path, header, row):
    text = " / ".join([header, *(row.format(*edge, n=n) for n, edge in enumerate(EDGES, 1))])
    with pytest.raises(KgjaxError, match="--edge_relation=NAME") as refusal:
        load(tmp_path, text)
    assert "such as --columns" not in str(refusal.value)
    assert facts(load(tmp_path, text, edge_relation="r")) == sorted(f"{a} r {b}" for a, b in EDGES)


def test_an_edge_list_with_names_beside_its_ids(tmp_path):
    text = "tree,treeLabel,insect,insectLabel / http://x/1,oak,http://x/2,moth"
    assert load(tmp_path, text, edge_relation="r").entity_names == ["oak", "moth"]
    with pytest.raises(KgjaxError, match="--columns=HEAD,TAIL"):
        load(tmp_path, "a,b,c", edge_relation="r")
    assert facts(load(tmp_path, "a,b,c", edge_relation="r", columns="3,1")) == ["c r a"]
    assert facts(load_dataset(np.array([[5, 6]]), edge_relation="r", holdout=0)) == ["5 r 6"]


def test_several_files_make_one_graph(tmp_path):
    paths = [
        write(tmp_path, "drug_id,gene_id / 1,1", "binds.csv"),
        write(tmp_path, "gene1,gene2 / 1,2", "regulates.csv"),
        write(tmp_path, "head,relation,tail / a,r,b", "more.csv"),
    ]
    expected = ["a r b", "drug:1 binds gene:1", "gene:1 regulates gene:2"]
    with pytest.raises(KgjaxError, match="--dataset='") as refusal:
        load_dataset(tmp_path)
    offered = re.search("--dataset='(.*)'", str(refusal.value))[1]
    for source in (paths, ",".join(map(str, paths)), offered, {"train": paths}):
        assert facts(load_dataset(source, holdout=0)) == expected
    paths.append(write(tmp_path, "source,target,weight / b,a,2", "likes.csv"))
    with pytest.raises(KgjaxError, match=r"--edge_relation=\{file\}"):
        load_dataset(paths)
    assert {*facts(load_dataset(paths, edge_relation="{file}", holdout=0))} == {
        *expected,
        "b likes a",
    }
    with pytest.raises(KgjaxError, match=r"no file .*\*\.nt"):
        load_dataset(tmp_path / "*.nt")


def test_a_wide_table(tmp_path):
    text = (
        "Staff / EmployeeId,Name,OfficeId,ReportsTo,Country,Age,Hired,Remote / "
        "1,Ann,1,NULL,NA,40,2020-01-02,yes / 2,Bob,1.0,1.0,,NULL,2021-03-04,no"
    )
    data = load(tmp_path, text, unpivot="employeeid")
    assert data.entity_names == ["", "Ann", "Bob", ""]
    assert facts(data) == [
        "employee:1 Country NA",
        "employee:1 OfficeId office:1",
        "employee:2 OfficeId office:1",
        "employee:2 ReportsTo employee:1",
    ]
    assert data.attributes == ["Age", "Hired", "Remote"]
    assert data.attribute_kinds == ["number", "date", "text"]
    assert data.types == ["country", "employee", "office"]
    assert "a tree" in types(load(tmp_path, "id,type,near / a,tree,b", unpivot="id"))
    offices = write(tmp_path, "id,City / 1,Lyon", "office.csv")
    staff = write(tmp_path, text.removeprefix("Staff / "))
    assert "office:1 City Lyon" in facts(load_dataset([staff, offices], unpivot=1, holdout=0))
    with pytest.raises(KgjaxError, match=r"no column 'id'.*'EmployeeId'.*--unpivot"):
        load_dataset(staff, unpivot="id")


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ("c,r, / ,r,c", "line 3: the tail is missing"),
        ("c,r / d,r,e,f", "line 3: expected 3 fields"),
        (f"c,r,{'x' * 10_001} / {'y' * 10_001},r,c", "line 3: a label is longer"),
    ],
    ids=["missing", "ragged", "long"],
)
def test_bad_rows_are_counted_and_can_be_skipped(tmp_path, bad, problem):
    text = f"head,relation,tail / a,r,b / {bad} / b,r,a"
    with pytest.raises(KgjaxError, match=f"{problem}.*2 such rows.*--skip_bad_rows"):
        load(tmp_path, text)
    data = load(tmp_path, text, skip_bad_rows=True)
    assert facts(data) == ["a r b", "b r a"]
    assert re.search(f"{problem}.*Left out 2 such rows", said(data))


@pytest.mark.parametrize(
    "header", ["item,property,value", "Sujet,Prédicat,Objet", "主語,述語,目的語"]
)
def test_headers_in_other_words(tmp_path, header):
    assert facts(load(tmp_path, f"{header} / a,r,b")) == ["a r b"]


def test_options_settle_what_is_ambiguous(tmp_path):
    with pytest.raises(KgjaxError, match="--separator=comma or --separator=semicolon"):
        load(tmp_path, "a,b;r;c,d")
    assert facts(load(tmp_path, "a,b;r;c,d", separator="semicolon")) == ["a,b r c,d"]
    for mark in ("::", "¦", "~"):
        assert facts(load(tmp_path, mark.join("arb"), separator=mark)) == ["a r b"]
    late = "cat,is,animal / dog,is,animal / subject,type,object"
    with pytest.raises(KgjaxError, match="--header=false"):
        load(tmp_path, late)
    for reading in ({"header": False}, {"columns": "1,2,3"}):
        assert len(load(tmp_path, late, **reading).train) == 3
    assert facts(load(tmp_path, "a,r,b / b,r,a", header=True)) == ["b r a"]
    assert len(load(tmp_path, "head,relation,tail / a,r,b", header=False).train) == 2
    assert facts(
        load_dataset([["tail", "head", "rel"], ["a", "b", "r"]], header=True, holdout=0)
    ) == ["b r a"]
    for mark in "\t,":
        text = "a,r,b / b,r,c,since,1990 / c,r,a".replace(",", mark)
        assert counts(load(tmp_path, text, columns="1,2,3")) == (3, 1, 3)


@pytest.mark.parametrize(
    "reading",
    [
        {"separator": "semi"},
        {"header": "no"},
        {"columns": "1,2"},
        {"columns": "1,2,3", "edge_relation": "r"},
        {"unpivot": "id", "edge_relation": "r"},
        {"end_types": "gene"},
    ],
)
def test_bad_options_are_named(tmp_path, reading):
    with pytest.raises(KgjaxError, match=next(iter(reading))):
        load(tmp_path, "a,r,b", **reading)


@pytest.mark.parametrize("mark", ",;\t ")
def test_a_bare_na_among_quoted_labels_is_missing(tmp_path, mark):
    text = '"from","rel","to" / "a","r","NA" / "b","r",NA / "c","r",7'.replace(",", mark)
    with pytest.raises(KgjaxError, match="line 3: the tail is missing"):
        load(tmp_path, text)
    assert facts(load(tmp_path, text, skip_bad_rows=True)) == ["a r NA", "c r 7"]


def test_the_gaps_of_a_wide_table_are_no_entities(tmp_path):
    text = "film,by,land / Alien,Scott,N/A / Heat,NA,NA / Dune,NaN,FR"
    expected = ["Alien by Scott", "Dune land FR", "Heat land NA"]
    assert facts(load(tmp_path, text, unpivot="film")) == expected


def test_a_header_whose_words_are_all_labels_is_doubted(tmp_path):
    text = "start,link,end / start,link,middle / middle,link,end"
    with pytest.raises(KgjaxError, match="--header=false"):
        load(tmp_path, text)
    assert [len(load(tmp_path, text, header=x).train) for x in (True, False)] == [2, 3]


@pytest.mark.parametrize(
    "table",
    [
        "node_index,node_id,node_name,age / 1,2,ash,3 / 2,70,elm,4",
        "node_index,node_id,node_name,age / 0,1,ash,3 / 1,2,elm,4",
        ",tree,name,age / 0,1,ash,3 / 1,2,elm,4",
        ",tree,name,age / 1,2,ash,3 / 2,70,elm,4",
    ],
)
def test_the_key_of_a_side_table_is_the_column_that_holds_the_labels(tmp_path, table):
    path = write(tmp_path, table, "nodes.csv")
    data = load(tmp_path, "1,r,2", entities=path, attributes=path)
    assert data.entity_names == ["ash", "elm"]
    assert {"1 age 3", "2 age 4"} <= set(attributes(data))


def test_a_tail_that_may_be_a_missing_value_is_noted(tmp_path):
    data = load(tmp_path, "a,r,b / b,r,NULL")
    assert facts(data) == ["a r b", "b r NULL"]
    assert re.search("line 2: .* missing value", said(data))
