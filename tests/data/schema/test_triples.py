"""Headers, bad rows, and the options that settle how a table is read."""

import re

import pytest

from kgjax.data.load import load_dataset
from kgjax.errors import KgjaxError
from tests.data.support import counts, facts, load, said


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


def test_a_header_whose_words_are_all_labels_is_doubted(tmp_path):
    text = "start,link,end / start,link,middle / middle,link,end"
    with pytest.raises(KgjaxError, match="--header=false"):
        load(tmp_path, text)
    assert [len(load(tmp_path, text, header=x).train) for x in (True, False)] == [2, 3]


def test_a_tail_that_may_be_a_missing_value_is_noted(tmp_path):
    data = load(tmp_path, "a,r,b / b,r,NULL")
    assert facts(data) == ["a r b", "b r NULL"]
    assert re.search("line 2: .* missing value", said(data))
