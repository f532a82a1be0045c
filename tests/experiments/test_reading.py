"""What the commands read: each flag of a layout, what a run keeps of it, and their own output."""

import copy
import csv
import io
import json

import numpy as np
import pytest

import kgjax
from experiments import describe, predict, suggest, train
from experiments.cli import data_flags
from tests import planted
from tests.data.support import SHARED, attributes, facts, needs_shared, types, write
from tests.experiments.support import FLAGS
from tests.fixtures.make import folder_of

TEXT = "from~to~weight / 1~1~1 / 2~1~1 / 2~2~1 / 1~2~0 / 3"
LAYOUT = [
    *("--separator=~", "--header", "--columns=1,2", "--edge_relation={file}"),
    *("--end_types=tree,moth", "--skip_bad_rows"),
]


def test_a_run_keeps_types_attributes_and_false_triples_and_repeats(tmp_path, monkeypatch, capsys):
    write(tmp_path, TEXT, "edges/feeds.txt")
    write(tmp_path, "entity,height / tree:1,3.5", "heights.csv")
    monkeypatch.chdir(tmp_path)
    reading = ["--dataset=edges/*.txt", "--attributes=heights.csv", "--holdout=0", *LAYOUT]
    assert describe.main([*reading, "--format=json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["types"], shown["false_triples"]) == ({"moth": 2, "tree": 2}, 1)
    assert shown["attributes"] == {"height": {"kind": "number", "values": 1}}

    assert train.main([*FLAGS, *reading, "--workdir=first"]) == 0
    write(tmp_path, "from~to / 5~5", "edges/later.txt")
    monkeypatch.chdir("edges")
    assert train.main(["--flagfile=../first/config.flags", "--workdir=../second"]) == 0
    for run in ("first", "second"):
        data = kgjax.load_model(tmp_path / run).data
        assert facts(data) == ["tree:1 feeds moth:1", "tree:2 feeds moth:1", "tree:2 feeds moth:2"]
        assert facts(data, "false_triples") == ["tree:1 feeds moth:2"]
        assert (types(data)[0], attributes(data)) == ("moth:1 moth", ["tree:1 height 3.5"])

    capsys.readouterr()
    words = ["--workdir=../first", "--triples=feeds.txt", "--format=json", *LAYOUT]
    assert predict.main(words) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["known"] for row in rows] == ["train", "train", "train", "false"]
    assert all(row["score"] is not None for row in rows)


def test_a_model_of_format_1_has_no_types_or_attributes():
    data = kgjax.load_model(folder_of(1) / "latent_rgcn").data
    assert (types(data), attributes(data), facts(data, "false_triples")) == ([], [], [])


@pytest.mark.parametrize(
    "spellings",
    [
        ["-{}", "+{}", "={}", "@{}", "'-{}", "'{}", '"{}"', "a,\n{}", "\x1b{}", '"{}"@en'],
        ["http://x/{}"] * 9 + ["relative{}"],
    ],
    ids=["signs", "iris"],
)
def test_suggestions_read_back(tmp_path, capsys, spellings):
    labels = [spellings[at % 10].format(at) for at in range(planted.ENTITIES)]
    model = planted.points()
    relations = ["u:a", "u:b", "u:c"] if "relative{}" in spellings else ["-r", "=s", "t"]
    data = copy.replace(model.data, entities=labels, relations=relations)
    copy.replace(model, data=data).save(tmp_path / "model")
    workdir, path = f"--workdir={tmp_path / 'model'}", tmp_path / "suggested.csv"

    def run(command, *words):
        assert command.main([workdir, *words]) == 0
        return capsys.readouterr().out

    for words in ([], ["--explain"]):
        expected = json.loads(run(suggest, "--top=20", "--format=json", *words))
        text = run(suggest, "--top=20", "--format=csv", *words)
        path.write_text(text, encoding="utf-8")
        rows = json.loads(run(predict, f"--triples={path}", "--format=json", *words))
        # With --explain, each path has a line of its own.
        assert len(rows) == len(list(csv.DictReader(io.StringIO(text)))) >= len(expected) > 0
        assert {*map(planted.triple, rows)} == {*map(planted.triple, expected)}
        assert np.isfinite([row["score"] for row in rows]).all()


@needs_shared
def test_suggestions_about_signed_numbers_read_back(tmp_path, capsys):
    workdir, path = f"--workdir={tmp_path / 'run'}", tmp_path / "suggested.csv"
    dataset = f"--dataset={SHARED / 'cases/files/signs.csv'}"
    assert train.main([*FLAGS, dataset, "--holdout=0", workdir]) == 0
    capsys.readouterr()
    assert suggest.main([workdir, "--format=csv"]) == 0
    path.write_text(capsys.readouterr().out, encoding="utf-8")
    assert "'-5" in path.read_text(encoding="utf-8")
    assert predict.main([workdir, f"--triples={path}", "--format=json"]) == 0
    assert {row["problem"] for row in json.loads(capsys.readouterr().out)} == {""}


def test_a_repeated_flag_for_files_reads_them_all(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for at, name in enumerate(["a,1.csv", "b.csv", "c.csv"]):
        write(tmp_path, f"x,r{at},y", name)
    write(tmp_path, "--dataset=world / --dataset=c.csv", "run.flags")
    for words, relations in [
        ([], ["r2"]),
        (["--dataset=b.csv"], ["r1"]),
        (["--dataset=a,1.csv", "--dataset=b*.csv"], ["r0", "r1"]),
    ]:
        options = describe.main.parse([*words, "--flagfile=run.flags", "--holdout=0"])
        assert data_flags.load(options).relations == relations
    assert describe.main(["--dataset=world", "--dataset=b.csv"]) == 1
    assert "only files can be joined" in capsys.readouterr().err
