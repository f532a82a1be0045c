"""Rows that a table marks as false."""

import re

import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from tests.data.support import counts, facts, load, said, write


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
