import subprocess
import sys
from pathlib import Path

import pytest

from kgjax.data.load import load_dataset
from kgjax.data.names import dataset_name
from kgjax.data.options import ReadOptions
from kgjax.data.split import SplitError
from kgjax.errors import KgjaxError
from tests.data.support import SHARED, needs_shared

ROOT = Path(__file__).parents[2]


def folder(path, files):
    for name, text in files.items():
        (path / name).write_bytes(text.encode())
    return path


def counts(data):
    return (
        len(data.entities),
        len(data.relations),
        sum(map(len, (data.train, data.valid, data.test))),
    )


CASES = {
    "missing-words.tsv": (
        "nan\tby\tNA\nnull\tby\tNone\nN/A\tby\tnan\n",
        "N/A|NA|None|nan|null",
        1,
        3,
    ),
    "leading-zeros.tsv": ("007\tto\t7\n07\tto\t7.0\n7\tto\t07\n", "007|07|7|7.0", 1, 3),
    "quoted.csv": (
        'head,relation,tail\n"oak, red",is,tree\n"a ""fir""",is,tree\n',
        'a "fir"|oak, red|tree',
        1,
        2,
    ),
    "stray-quote.tsv": ('12" disc\tof\tvinyl\n"Road\ton\t12" disc\n', '"Road|12" disc|vinyl', 2, 2),
    "inverse-name.tsv": ("a\tfeeds\tb\nb\tfeeds_inverse\ta\n", "a|b", 2, 2),
    "dotted-iri.nt": (
        "<u:a> <u:r> <u:v1.2> .\n<u:a> <u:r> <u:v1.3> .\n",
        "u:a|u:v1.2|u:v1.3",
        1,
        2,
    ),
    "spreadsheet.csv": (
        "\ufeffRivers;;\r\n;;\r\nSubject;Predicate;Object\r\nAin ;joins;Rhône\r\n;;\r\n",
        "Ain|Rhône",
        1,
        1,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_inputs_that_break_other_tools(tmp_path, name):
    text, entities, *expected = CASES[name]
    data = load_dataset(folder(tmp_path, {name: text}) / name, holdout=0)
    assert (data.entities, list(counts(data)[1:])) == (entities.split("|"), expected)


def test_disjoint_triples_cannot_be_split():
    with pytest.raises(SplitError, match=r"every entity.*--holdout=0"):
        load_dataset([(head, "r", tail) for head, tail in ("ab", "cd", "ef", "gh")])


def test_unseen_entities_duplicates_and_overlaps_are_reported(tmp_path):
    files = {
        "train.tsv": "a\tr\tb\nb\tr\tc\nb\tr\tc\nc\tr\td\n",
        "Dev.csv": "a,r,d\n",
        "test.txt": "a r b\na r d\na r z\na r c\n",
        "test_negatives.tsv": "d\tr\ta\nd\tr\tstranger\na\tr\tb\n",
        "train.py": "",
    }
    data = load_dataset(folder(tmp_path, files))
    assert counts(data) == (5, 1, 6)
    assert data.test.tolist() == [[0, 0, 2], [0, 0, 4]]
    assert data.test_negatives.tolist() == [[3, 0, 0]]
    for part in (
        "1 duplicate in train",
        "1 triple from test that train",
        "1 triple from test that valid",
        "1 test triple has an entity absent from training",
        "2 rows of test_negatives",
    ):
        assert part in " ".join(data.notes)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"facts.tsv": "a\tr\tb"}, "no train file.*facts.tsv"),
        ({"train.tsv": "a\tr\tb", "train.csv": "a,r,b"}, "more than one train"),
        ({"train.csv": "head,tail,relation\na,b,r", "valid.csv": "b,a,r"}, "valid has no header"),
    ],
)
def test_ambiguous_folders_are_refused(tmp_path, files, message):
    with pytest.raises(KgjaxError, match=message):
        load_dataset(folder(tmp_path, files))


@pytest.mark.parametrize(
    "text",
    [
        'entity\tname\tdescription\n01\tAsh\ta "tall", grey tree\n1\tElm\nzz\tNobody\t\n',
        'Trees\r\nDescription,ID,Label\r\n"a ""tall"", grey tree",01,Ash\r\n,1,Elm\r\n,zz,X\r\n',
        '1\tElm\n01\tAsh\ta "tall", grey tree\nzz\tNobody\n',
    ],
)
def test_text(tmp_path, text):
    files = {"train.tsv": "01\tr\t1\n1\tr\t2\n", "entities.txt": text, "relations.csv": "r,near\n"}
    data = load_dataset(folder(tmp_path, files), holdout=0)
    assert (data.entities, data.entity_names) == (["01", "1", "2"], ["Ash", "Elm", ""])
    assert data.entity_descriptions == ['a "tall", grey tree', "", ""]
    assert data.relation_names == ["near"]
    assert "1 row of text matching no entity" in " ".join(data.notes)
    other = folder(tmp_path, {"other.tsv": "entity\tdescription\n2\tA yew.\n"}) / "other.tsv"
    data = load_dataset(tmp_path, entities=other, holdout=0)
    assert (data.entity_names, data.entity_descriptions) == ([""] * 3, ["", "", "A yew."])


def test_splits_may_share_a_prefix_or_suffix(tmp_path):
    files = {"kg_train_v1.tsv": "b\tr\tc\na\tr\tb", "kg_dev_v1.tsv": "a\tr\tc", "eval.tsv": ""}
    data = load_dataset(folder(tmp_path, files))
    assert (len(data.train), len(data.valid)) == (2, 1)
    assert data.first_rows == [["b", "r", "c"], ["a", "r", "b"]]
    assert "'eval.tsv'" in data.notes[0]


def test_names():
    sources = ("FB15k237", "a/My.Facts.tsv.gz", {"train": "x.nt"}, [("a", "r", "b")])
    assert list(map(dataset_name, sources)) == ["fb15k-237", "My.Facts", "x", "triples"]
    with pytest.raises(KgjaxError, match=r"no file or folder 'wn19'.*wn18rr"):
        load_dataset("wn19")


def test_imports_are_deferred():
    code = (
        "import sys, kgjax.data.names; assert not {'numpy', 'pyarrow'} & set(sys.modules);"
        "from kgjax.data.load import load_dataset; assert len(load_dataset('world').test);"
        "assert not {'requests', 'pyoxigraph', 'jax'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@needs_shared
@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "missing-words.tsv": (5, 1, 3),
        "leading-zeros.tsv": (4, 1, 3),
        "quoted.csv": (4, 1, 3),
        "stray-quote.tsv": (4, 2, 3),
        "inverse-name.tsv": (3, 2, 3),
        "dotted-iri.nt": (3, 1, 2),
        "spreadsheet.csv": (4, 1, 3),
        "disjoint.tsv": (8, 1, 4),
        "unseen": (5, 1, 6),
        "overlap": (4, 1, 5),
    }.items(),
)
def test_shared_cases(name, expected):
    holdout = 0 if "." in name else None
    assert counts(load_dataset(SHARED / "cases" / name, holdout=holdout)) == expected


@needs_shared
@pytest.mark.parametrize(
    ("name", "columns", "triples", "said"),
    [
        ("hetionet_edges-10.sif", None, 240, "'metaedge'"),
        ("drkg_covid19-host-genes.tsv", None, 332, "no header"),
        ("primekg_plus_edges.csv", "x_index,relation,y_index", 550, "commas"),
        ("primekg_plus_edges.csv", "3,1,8", 550, "'x_index'"),
        ("dbpedia_sample.nt", None, 323, "382 statements with literals"),
        ("dbpedia_sample.ttl", None, 256, "61 statements with literals"),
        ("openke", None, 32_888, "OpenKE"),
    ],
)
def test_real_files(name, columns, triples, said):
    data = load_dataset(SHARED / "files" / name, columns=columns, holdout=0)
    assert len(data.train) == triples
    assert said in data.sources[0]


@needs_shared
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cases/ragged.tsv", "ragged.tsv, line 3"),
        ("cases/empty.tsv", "no triples"),
        ("files/drkg_covid19-host-genes.tsv", "cannot be split"),
        ("files/primekg_plus_edges.csv", "'display_relation'.*'y_source'.*--columns"),
    ],
)
def test_shared_refusals(name, message):
    with pytest.raises(KgjaxError, match=message):
        load_dataset(SHARED / name)


@needs_shared
def test_w3c_syntax_suite():
    from kgjax.data.read import read_triples

    lines = (SHARED / "files/w3c-nt/counts.tsv").read_text().splitlines()[1:]
    assert len(lines) == 41
    for name, statements in map(str.split, lines):
        part = read_triples(SHARED / "files/w3c-nt" / name, ReadOptions())
        assert f"and {int(statements) - len(part)} statement" in part.sources[0]


def test_a_file_with_no_header_is_refused_beside_one_whose_header_is_in_another_order(tmp_path):
    first, second = tmp_path / "a.csv", tmp_path / "b.csv"
    first.write_text("head,tail,relation\nann,bob,knows\nbob,cy,knows\n")
    second.write_text("cy,dee,knows\ndee,ann,knows\n")
    with pytest.raises(KgjaxError, match=r"a\.csv is not in the order.*b\.csv has no header"):
        load_dataset(f"{first},{second}")
