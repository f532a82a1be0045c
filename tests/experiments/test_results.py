import copy
import importlib
import json
import re

import pytest

import kgjax
from experiments import reproduce, results_page
from experiments.cli import flagfiles
from tests.experiments.support import FLAGS
from tests.support import graph, settings


def test_the_pages_and_headers_are_those_of_the_records():
    stale = [x.name for x, text in results_page.texts().items() if x.read_text("utf-8") != text]
    assert stale == [], "run: make docs"


def test_each_record_is_of_its_flagfile_as_it_stands():
    records = results_page.records()
    assert len(records) == len(list(results_page.RECORDS.glob("*/*.json")))
    changed = [name for name, x in records.items() if x["recipe"] != reproduce.recipe(name)]
    assert changed == [], "run: python -m experiments.reproduce --only=NAME --overwrite"


@pytest.mark.parametrize("name", flagfiles.shipped())
def test_a_header_runs_its_own_flagfile(name):
    command, *words = reproduce.commands(name)[-1]
    assert f"--flagfile={name}" in words
    assert importlib.import_module(f"experiments.{command}").main.parse(words).dataset


def test_the_papers_page_names_code_that_exists():
    page = (results_page.ROOT / "docs" / "papers.md").read_text("utf-8")
    named = re.findall(r"`([\w/]+)\.py`: `(\w+)`", page)
    assert len(named) > 15
    for path, name in named:
        assert hasattr(importlib.import_module(f"kgjax.{path.replace('/', '.')}"), name)


@pytest.mark.parametrize("encoder", ["rgcn", "memory"])
def test_without_its_graph_a_model_scores_the_same_whatever_it_was_trained_on(encoder):
    model = kgjax.train(graph(), settings(encoder=encoder, epochs=1))
    own = model.embedding
    memory = own.memory and own.memory._replace(ids=own.memory.ids[::-1])
    data = copy.replace(model.data, train=model.data.train[::3])
    other = copy.replace(
        model, data=data, scorer=copy.replace(own, graph=data.graph, memory=memory)
    )
    query = model.entities[:5], model.relations[:1] * 5
    bare, elsewhere = (reproduce.without_graph(x).score_tails(*query) for x in (model, other))
    assert (bare == elsewhere).all()
    assert abs(bare - model.score_tails(*query)).max() > 1e-3


def test_a_record_holds_the_metrics_of_the_headers_command(tmp_path, monkeypatch):
    lines = ["# python -m experiments.train --flagfile=MINE --epochs=2", "--dataset=world", *FLAGS]
    flagfile = tmp_path / "toy.flags"
    flagfile.write_text("\n".join(lines).replace("MINE", str(flagfile)))
    monkeypatch.setattr(flagfiles, "SHIPPED", tmp_path)
    assert reproduce.main(["--only=toy", f"--output={tmp_path}", f"--workdir={tmp_path}"]) == 0
    record = json.loads((tmp_path / "toy.json").read_text())
    metrics = kgjax.evaluate(kgjax.load_model(tmp_path / "toy"))
    assert record["epochs"] == 2 and record["seconds"] > 0
    assert record["test"]["filtered"] == pytest.approx(metrics["filtered"])
    header = results_page.with_result(flagfile.read_text(), record).splitlines()[1]
    assert f"filtered test MRR {metrics['filtered']['mrr']:.3f}".replace("0.", ".") in header
