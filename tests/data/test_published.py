"""Files of the kinds that people have published. The tests skip where the samples are absent."""

import pytest

from kgjax.data.load import load_dataset
from kgjax.display.description import describe
from kgjax.errors import KgjaxError
from tests.data.support import SHARED, counts, needs_shared

pytestmark = needs_shared
CASES = SHARED / "cases" / "files"
USUAL, EDGES = {"columns": "1,2,3"}, {"edge_relation": "feeds"}


@pytest.mark.parametrize(
    ("name", "reading", "expected", "shown"),
    [
        ("negated.tsv", {}, (5, 1, 3), "2 rows negated"),
        ("zero-weight.tsv", USUAL, (4, 2, 3), "2 rows of weight 0"),
        ("labelled-splits", {"holdout": None}, (12, 2, 24), "Verified false triples: 4"),
        ("typed-ids.csv", {}, (6, 3, 5), "bird (2), insect (2), tree (2)"),
        ("neo4j-id-spaces.csv", {}, (5, 1, 4), "Tree (3), Insect (2)"),
        ("xy-ids.csv", {"columns": "x_id,relation,y_id"}, (4, 1, 3), "name (4)"),
        ("kgtk-three.tsv", {}, (3, 2, 3), "with a header"),
        ("kgtk-id-last.tsv", {}, (3, 2, 3), "with a header"),
        ("recbole.kg", {}, (7, 2, 5), "with a header"),
        ("markdown-bare.txt", {}, (7, 2, 5), "with a header"),
        ("header-words.tsv", USUAL, (6, 2, 4), "no header"),
        ("gephi-kind.csv", {}, (7, 2, 6), "'Kind'"),
        ("gephi-label.csv", {}, (4, 2, 3), "'Label'"),
        ("weighted-edges.csv", EDGES, (7, 1, 6), "'Source', 'Target'"),
        ("two-columns.csv", EDGES, (7, 1, 6), "'source', 'destination'"),
        ("wikidata-pairs.csv", EDGES, (7, 1, 6), "name (7)"),
        ("sparql.tsv", {}, (3, 1, 2), "literal"),
        ("numbers.csv", {}, (5, 1, 3), "height (number, 3 values)"),
        ("wide-table.csv", {"unpivot": "TrackId"}, (52, 4, 142), "UnitPrice (number, 39 values)"),
        ("quads.nq", {}, (4, 2, 3), "N-Quads"),
        ("graph.trig", {}, (3, 1, 2), "TriG"),
        ("hash-prefix.ttl", {}, (3, 1, 2), "#oak"),
        ("annotated.ttl", {}, (3, 1, 2), "about 1 statement"),
        ("ragged-time.tsv", USUAL, (5, 2, 4), "2 rows"),
        ("blank-tails.csv", {"skip_bad_rows": True}, (8, 2, 9), "Left out 3 such rows"),
        ("apoc-all.csv", {}, (3, 1, 2), "3 rows without a head"),
        ("libkge", {}, (12, 2, 24), "oak"),
        ("dict-ids", {}, (12, 2, 24), "oak"),
        ("quoted-cyrillic.tsv", {}, (4, 2, 3), '  ООО "Ромашка"  owns'),
        ("nbsp.tsv", {}, (6, 3, 7), "look like others"),
        ("cjk.tsv", {"entities": CASES / "cjk_zh.tsv"}, (5, 1, 4), "semantic (5)"),
        ("utf16.txt", {"encoding": "utf-16"}, (3, 1, 2), "Rhône"),
    ],
)
def test_cases(name, reading, expected, shown):
    data = load_dataset(CASES / name, **{"holdout": 0} | reading)
    assert counts(data) == expected
    assert shown in "\n".join(describe(data).lines())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("weighted-edges.csv", "--edge_relation=NAME"),
        ("two-columns.csv", "--edge_relation=NAME"),
        ("wikidata-pairs.csv", "--edge_relation=NAME"),
        ("wide-table.csv", "--unpivot"),
        ("blank-tails.csv", "3 such rows.*--skip_bad_rows"),
        ("ogb", "Open Graph Benchmark"),
        ("openke-dup", "'oak'"),
        ("terms.obo", "OBO.*robot convert"),
        ("utf16.txt", "--encoding"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(KgjaxError, match=message):
        load_dataset(CASES / name)


def test_a_catalogue_with_prices_and_durations():
    data = load_dataset(SHARED / "files/catalogue/catalogue.ttl.gz", holdout=0)
    assert (len(data.train), data.attribute_kinds) == (7874, ["text", "number", "number"])
    assert "7,271 statements with literals" in data.sources[0]


def test_a_folder_with_types_and_attributes():
    data = load_dataset(SHARED / "data/litwd1k")
    assert (len(data.attribute_values), len(data.entity_types)) == (10_985, 1533)
