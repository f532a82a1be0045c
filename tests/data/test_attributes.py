"""Measurements, dates and literals are attributes, and ids are entities."""

import pandas as pd
import pytest

from tests.data.support import attributes, counts, facts, load, said, types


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
