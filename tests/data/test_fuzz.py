"""Damaged and odd inputs end in a sound data set or in a KgjaxError, and in nothing else."""

import contextlib
import io
import os
import random
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from kgjax.data.load import load_dataset
from kgjax.display import tables
from kgjax.errors import KgjaxError
from tests.data.readers.test_rdf import SAME_GRAPH
from tests.data.support import counts, load

ROUNDS = int(os.environ.get("KGJAX_FUZZ_ROUNDS", "25"))
SAMPLES = [
    *(({}, text) for text in SAME_GRAPH.values()),
    ({}, "a\tr\tb\nb\theight\t1.5\nc\tr\ta\n"),
    ({}, 'Title\n\nhead,relation,tail,weight\n"a, ""b""",r,c,0\nc,r,d,1\n'),
    ({}, "head_type,head,relation,tail_type,tail,negated\nx,1,r,y,1,\nx,2,r,y,1,true\n"),
    ({}, "| s | p | o |\n|--|--|--|\n| a | r | b |\n"),
    ({}, "_id,_labels,name,_start,_end,_type\n0,:A,a,,,\n,,,0,1,R\n"),
    ({}, "node1\tlabel\tnode2\nQ1\tP1\tQ2\nQ1\tlabel\t'a'@en\nQ1\tP2\t^2020-01-01\n"),
    ({}, '{"head": "a", "relation": "r", "tail": 1}\n{"head": 1.0, "relation": "r", "tail": "a"}'),
    ({"columns": "1,2,3"}, "a r b 1\nb r c -1\nc r a 1\n"),
    ({"edge_relation": "r"}, "user_id,item_id,rating\n1,1,5\n2,1,3\n"),
    ({"unpivot": "id"}, "id,name,boss_id,age,city\n1,a,,3,x\n2,b,1,4,x\n"),
    ("attributes", "entity,attribute,value\na,n,1.5\nb,d,01/02/2020\n"),
    ("attributes", "id;n;m\na;1,5;x\nb;2;y\n"),
    ("entities", "id,name,type\na,A,x;y\nb,B,[z]\n"),
]
PIECES = [*'\t,;| "\n\r#-:<>{}[]\\\0', '""', "\n\n", "--", "0", "e\u0301", "\ufeff", "head", "null"]
OPTIONS = [{}, {}, {"skip_bad_rows": True}, {"header": True}, {"header": False}, {"separator": ","}]


def damaged(text, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 3, 20, len(text)])
        text = text[:start] + rng.choice([*PIECES, "", "", text[start:end] * 2]) + text[end:]
    return text


@pytest.mark.parametrize("seed", range(len(SAMPLES)))
def test_damaged_files(tmp_path, seed):
    rng, (reading, sample) = random.Random(seed), SAMPLES[seed]
    for _ in range(ROUNDS):
        text, options = damaged(sample, rng).encode(), rng.choice(OPTIONS)
        print(text, options)
        with contextlib.suppress(KgjaxError):
            if isinstance(reading, str):
                (tmp_path / "side").write_bytes(text)
                data = load(tmp_path, "a,r,b", **{reading: tmp_path / "side"}, **options)
            else:
                data = load(tmp_path, text, **reading, **options)
            assert data.entities == sorted(set(data.entities))
            assert all(data.entities + data.relations)
            assert np.unique(data.train[:, ::2]).tolist() == list(range(len(data.entities)))
            assert len(data.entity_attributes) == len(data.attribute_values)
            assert (data.entity_types >= 0).all()
            for (_, at), value in zip(data.entity_attributes, data.attribute_values, strict=True):
                assert data.attribute_kinds[at] != "number" or float(value) == float(value)


def test_damaged_parquet(tmp_path):
    rng, table = random.Random(0), pa.table({"head": ["oak"], "rel": ["feeds"], "tail": ["moth"]})
    parquet.write_table(table, file := io.BytesIO(), compression="none", store_schema=False)
    raw = file.getvalue()
    for word in (b"oak", b"head"):
        with pytest.raises(KgjaxError, match="damaged Parquet"):
            load(tmp_path, raw.replace(word, b"\xff" + word[1:]))
    for at in rng.choices(range(len(raw)), k=ROUNDS):
        with contextlib.suppress(KgjaxError):
            data = load(tmp_path, raw[:at] + rng.randbytes(1) + raw[at + 1 :], "a.parquet")
            assert len(data.train) == 1


def random_rows(rng, pieces):
    def label():
        return "".join(rng.choices(pieces, k=rng.randint(1, 3))).strip() or "x"

    return [(label(), label(), label()) for _ in range(rng.randint(1, 6))]


def test_entities_are_the_canonically_distinct_labels():
    rng = random.Random(0)
    for _ in range(ROUNDS):
        rows = random_rows(
            rng, ["e", "\u0301", "\u0323", "\u00e9", "\u212b", "\u00c5", "가", "\u1100\u1161"]
        )
        same = {tuple(unicodedata.normalize("NFD", label) for label in row) for row in rows}
        expected = len({x for row in same for x in row[::2]}), len({row[1] for row in same})
        assert counts(load_dataset(rows, columns="1,2,3", holdout=0)) == (*expected, len(same))


def test_our_own_csv_reads_back(tmp_path):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        rows = random_rows(rng, [*"'=+@\", a", "-a", "\n"])
        names = dict.fromkeys(["head_name", "relation_name", "tail_name"], "")
        text = tables.csv_text([{"head": h, "relation": r, "tail": t} | names for h, r, t in rows])
        assert (
            load(tmp_path, text.encode()).fingerprint()
            == load_dataset(rows, columns="1,2,3", holdout=0).fingerprint()
        )
