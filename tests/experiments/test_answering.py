"""The predict, suggest, export and report commands, and their benchmark."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from pyarrow import parquet

from experiments import evaluate, export, predict, report, suggest
from experiments.benchmarks import answers
from tests import planted

QUERY = ["--head=name 10", "--relation=r1"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for make in (planted.points, planted.variational, planted.nkge):
        make().save(folder / make.__name__)
    return folder


@pytest.fixture
def run(saved, capsys):
    def run(command, *words, model="points", status=0):
        assert command.main([f"--workdir={saved / model}", *words]) == status
        out, err = capsys.readouterr()
        assert not (status and out)
        return err if status else out

    return run


def test_json_is_what_the_api_gives(run):
    rows = json.loads(run(predict, *QUERY, "--coverage=0.9", "--seed=1", "--format=json"))
    assert rows == planted.points().member(1).predict(head="e010", relation="r1", coverage=0.9)


def test_labels_stay_text_in_tables_and_csv(run):
    words = [*QUERY, "--candidates=e002,=1+1", "--include_known"]
    table = run(predict, *words)
    assert r"[red]x\x1b[31m (e002)" in table and "given that the query has one" in table
    rows = list(csv.DictReader(io.StringIO(run(predict, *words, "--format=csv"))))
    assert {row["tail_name"] for row in rows} == {r"[red]x\x1b[31m", "'=1+1"}


def test_a_file_of_triples_keeps_its_order_repeats_and_unknown_rows(run, tmp_path):
    path = tmp_path / "claims.tsv"
    path.write_text("e020\tr0\te011\nNA\tr0\te011\nname 10\tr1\te012\ne020\tr0\te011\n")
    rows = json.loads(run(predict, f"--triples={path}", "--format=json"))
    assert [row["head"] for row in rows] == ["e020", "NA", "e010", "e020"]
    assert [row["probability"] is None for row in rows] == [False, True, False, False]


def test_candidates_come_from_a_file_as_windows_saves_it(run, tmp_path):
    path = tmp_path / "candidates.txt"
    path.write_bytes("\ufeffe011\r\n\r\nname 12 \r\n".encode())
    words = [*QUERY, f"--candidates_file={path}", "--include_known", "--format=json"]
    assert {row["tail"] for row in json.loads(run(predict, *words))} == {"e011", "e012"}
    path.write_bytes("Zürich".encode("latin-1"))
    assert "encoding" in run(predict, *words, status=1)


def test_explain_adds_the_attention(run):
    assert "topological" in run(predict, *QUERY, "--explain", model="nkge")
    rows = json.loads(run(predict, *QUERY, "--explain", "--format=json", model="nkge"))
    assert rows[0]["explanation"] == planted.nkge().explain(head="e010", relation="r1")


def test_evaluate_reports_verified_triples(run):
    assert "120 true and 120 verified false test triples: accuracy" in run(evaluate)


def test_files_are_written(run, saved, tmp_path):
    rows = json.loads(run(suggest, "--entity=e010", f"--picture={tmp_path}/a.svg", "--format=json"))
    assert rows == planted.points().suggest("e010")
    assert "name 10" in (tmp_path / "a.svg").read_text(encoding="utf-8")
    run(export, f"--output={tmp_path}/v.npz", "--seed=1")
    vectors = planted.points().embedding.members[1].vectors.entity.vector
    np.testing.assert_array_equal(np.load(tmp_path / "v.npz")["entity_vector"], vectors)
    for words in ([], ["--seed=1"]):
        run(export, *words)
    first, second = (saved / "points" / f"vectors{x}.parquet" for x in ("", "-seed1"))
    assert first.read_bytes() != second.read_bytes()
    run(report)
    assert "verified false" in (saved / "points/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "words", "suffix"),
    [
        (export, ["--output"], ".parquet"),
        (export, ["--output"], ".npz"),
        (report, ["--output"], ".html"),
        (suggest, ["--entity=e010", "--picture"], ".svg"),
        (suggest, ["--entity=e010", "--picture"], ".png"),
    ],
)
def test_only_its_own_file_is_replaced_and_only_with_overwrite(
    run, command, words, suffix, tmp_path
):
    path = tmp_path / f"facts{suffix}"
    if suffix == ".parquet":
        parquet.write_table(pa.table({"head": ["a"], "relation": ["r"], "tail": ["b"]}), path)
    elif suffix == ".npz":
        np.savez(path, entity_vector=np.ones(3))
    elif suffix == ".html":
        path.write_text("<!DOCTYPE html><p>Mine")
    else:
        Figure().savefig(path)
    mine = path.read_bytes()
    for more in ([], ["--overwrite"]):
        assert "Move that file away" in run(command, *words, str(path), *more, status=1)
    assert path.rename(tmp_path / "moved").read_bytes() == mine
    run(command, *words, str(path))
    first = path.read_bytes()
    assert "set overwrite" in run(command, *words, str(path), "--seed=1", status=1)
    assert path.read_bytes() == first
    run(command, *words, str(path), "--seed=1", "--overwrite")
    assert path.read_bytes() != first


def test_a_repeated_list_keeps_all_its_values(run):
    words = [*QUERY, "--candidates=e011,e012", "--candidates=e013", "--include_known"]
    rows = json.loads(run(predict, *words, "--format=json"))
    assert {row["tail"] for row in rows} == {"e011", "e012", "e013"}


@pytest.mark.parametrize(
    ("command", "words", "message"),
    [
        (predict, [], "Say what to predict"),
        (predict, ["--head=name 1O"], "Did you mean"),
        (predict, ["--triples=x.tsv", "--top=3"], "--top has no meaning with --triples"),
        (predict, ["--triples=absent.tsv"], "absent.tsv"),
        (suggest, ["--picture=a.svg"], "give --entity"),
        (suggest, ["--entity=e010", "--hops=3"], "--hops=3"),
        (suggest, ["--entity=e010", "--picture=absent/a.svg"], "Cannot write absent/a.svg"),
        (report, ["--output=model.safetensors"], ".html"),
    ],
)
def test_mistakes_are_named(run, command, words, message):
    assert message in run(command, *words, status=1)


def test_prediction_imports_nothing_slow_and_compiles_once(saved):
    script = f"""
import sys, jax, kgjax
model = kgjax.load_model({str(saved / "variational")!r})
model.predict(head="e010", relation="r1")
compiled = []
jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: compiled.append(event))
model.predict(tail="e011", relation="r0", coverage=0.9)
print(compiled, [x for x in ("distrax", "matplotlib", "scipy.optimize") if x in sys.modules])
"""
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"[] []"


def test_the_benchmark_prints_its_figures(saved, capsys):
    workdirs = f"--workdirs={saved}/points,{saved}/variational"
    assert answers.main([workdirs, "--only=calibration,uncertainty", "--format=json"]) == 0
    figures = {row["figure"]: row["value"] for row in json.loads(capsys.readouterr().out)}
    assert 0.8 < figures["coverage of 90% sets"] <= 1
    for doubt in ("seeds", "posterior samples"):
        assert len(figures[f"MRR by disagreement of {doubt}"].split()) == 5
