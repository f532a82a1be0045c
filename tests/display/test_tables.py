import csv
import io

import pytest

from kgjax.display import tables


@pytest.mark.parametrize("label", ["=1+1", "+x", "-5", "@SUM(A1)", " =1", "\t=1"])
def test_csv_neutralises_formulas_and_keeps_numbers(label):
    text = tables.csv_text([{label: label, "score": -0.123456789, "rank": -3, "none": None}])
    assert list(csv.reader(io.StringIO(text))) == [
        ["'" + label, "score", "rank", "none"],
        ["'" + label, "-0.123456789", "-3", ""],
    ]


def test_csv_keeps_ordinary_labels():
    labels = ["oak, red", 'a "b"', "007", "two\nlines", "Córdoba", "می\u200cروم"]
    text = tables.csv_text([{"label": label} for label in labels])
    assert [row["label"] for row in csv.DictReader(io.StringIO(text))] == labels
    assert tables.csv_text([], ["head", "tail"]) == "head,tail\n"


@pytest.mark.parametrize("form", [tables.aligned, tables.csv_text, tables.markdown])
def test_no_form_steers_a_terminal(form):
    text = form([{"label": "\x1b[2J\x9b\x07\r\u202e\udc80"}])
    assert text.replace("\n", "").isprintable()
    assert "x1b" in text


def test_aligned_counts_wide_characters_and_shows_markup_as_it_is():
    rows = [{"label": "東京", "score": -1.5}, {"label": "[red]x[/]", "score": 10.0, "n": 1200}]
    assert tables.aligned(rows).splitlines() == [
        "label        score      n",
        "---------  -------  -----",
        "東京       -1.5000",
        "[red]x[/]  10.0000  1,200",
    ]


def test_markdown_escapes_markup():
    last = tables.markdown([{"a_b": "<b>|*x* [y](z) _w_"}]).splitlines()[-1]
    assert last == r"| \<b>\|\*x\* \[y](z) \_w\_ |"
