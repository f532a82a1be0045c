"""The rerank command, and what the other commands show of a re-ranked model."""

import csv
import io
import json

import pytest

import kgjax
from experiments import evaluate, predict, report, rerank
from experiments.benchmarks import evidence
from kgjax import api
from tests import cities
from tests.experiments.support import contents
from tests.support import assert_close, model_scores

QUERY = ["--head=e003", "--relation=in_country", "--include_known", "--explain"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    cities.base().save(folder / "base")
    assert rerank.main([f"--workdir={folder / 'base'}", f"--output={folder / 'new'}"]) == 0
    return folder


def output(capsys, command, folder, *words):
    capsys.readouterr()
    assert command.main([f"--workdir={folder / 'new'}", *words]) == 0
    return capsys.readouterr().out


def test_the_command_gives_what_the_api_does(folder):
    assert_close(model_scores(kgjax.load_model(folder / "new")), model_scores(cities.reranked()), 0)


@pytest.mark.parametrize(
    ("name", "words", "message"),
    [("base", ["--overwrite"], "is an input"), ("new", [], "set overwrite")],
)
def test_it_keeps_its_input_and_other_models(folder, name, words, message, capsys):
    before = contents(folder)
    assert rerank.main([f"--workdir={folder / 'base'}", f"--output={folder / name}", *words]) == 1
    assert message in capsys.readouterr().err and contents(folder) == before


def test_overwrite_replaces_another_model(folder, tmp_path, monkeypatch):
    cities.base().save(tmp_path)
    monkeypatch.setattr(api, "add_reranker", lambda *_, **__: cities.reranked())
    assert rerank.main([f"--workdir={folder / 'base'}", f"--output={tmp_path}", "--overwrite"]) == 0
    assert kgjax.load_model(tmp_path).ranker is not None


def test_paths_are_shown_in_every_format(folder, capsys):
    rows = json.loads(output(capsys, predict, folder, *QUERY, "--format=json"))
    paths = [x["path"] for row in rows for x in row["paths"] + row["text_paths"]]
    table = output(capsys, predict, folder, *QUERY)
    assert paths and all(f"      {path}  (confidence 0." in table for path in paths)
    flat = list(
        csv.DictReader(io.StringIO(output(capsys, predict, folder, *QUERY, "--format=csv")))
    )
    assert sorted(filter(None, (x["path"] for x in flat))) == sorted(paths)
    assert {x["tail"] for x in flat} == {x["tail"] for x in rows}


def test_raw_and_validation_metrics_are_marked(folder, capsys):
    table = output(capsys, evaluate, folder, "--split=valid")
    assert "Raw metrics are not comparable" in table and "leave out the 55 triples" in table
    output(capsys, report, folder)
    assert "Raw metrics are not comparable" in (folder / "new" / "report.html").read_text()


def test_the_benchmark_has_a_row_for_each_group(folder, capsys):
    rows = json.loads(output(capsys, evidence, folder, "--tested=direct", "--format=json"))
    by_name = {row["features"]: row for row in rows}
    ensemble = kgjax.evaluate(cities.reranked())["ensemble"]
    assert by_name["all"]["test_mrr"] == ensemble["filtered"]["mrr"]
    assert by_name["without direct"]["test_mrr"] and not by_name["without paths"]["test_mrr"]
    (times,) = json.loads(output(capsys, evidence, folder, "--only=walking", "--format=json"))
    assert set(times) == {"numba_ms", "scipy_ms"}
