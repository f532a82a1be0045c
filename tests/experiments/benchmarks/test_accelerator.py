"""The accelerator's checks, on simulated devices. Nothing depends on how long anything takes."""

import json

import pytest

from experiments.benchmarks import accelerator, stages, workers
from experiments.benchmarks.sides import commands
from tests.experiments.support import FLAGS, write_graph
from tests.worker import ROOT


@pytest.fixture
def run(tmp_path):
    graph, path = write_graph(tmp_path / "graph"), tmp_path / "record.json"

    def run(*words):
        status = accelerator.main(
            [f"--small={graph}", f"--graphs={graph}", f"--record={path}", *words]
        )
        return status, json.loads(path.read_text())

    return run


def test_the_devices_agree_with_one_cpu(run):
    status, record = run("--only=agreement", "--models=distmult")
    (row,) = record["agreement"]
    assert (status, row["agrees"]) == (0, True)
    assert row["loss"] > 0 and row["mrr"] > 0


@pytest.mark.parametrize(
    "found", [{"loss": 1.001, "mrr": 0.5}, {"loss": 1.0, "mrr": 0.51}, {"note": "failed"}]
)
def test_a_device_that_differs_fails_the_command(found, run, monkeypatch, capsys):
    measured = [found | {"device": "card"}, {"loss": 1.0, "mrr": 0.5}]
    monkeypatch.setattr(workers, "measure", lambda *_, **__: measured)
    status, record = run("--only=agreement", "--models=rotate")
    assert (status, record["agreement"][0]["agrees"]) == (1, False)
    assert "the CPU's results for rotate" in capsys.readouterr().err


def test_the_record_has_every_part_and_no_path(run, monkeypatch, tmp_path):
    def measure(tasks, *_, **__):
        times = {"plain": 6.0, "geometric": 8.0}
        return [
            {"seconds": times.get(x.module, 2.0), "loss": 1, "mrr": 1, "device": "card"}
            for x in tasks
        ]

    monkeypatch.setattr(workers, "measure", measure)
    status, record = run()
    assert status == 0 and all(record[part] for part in accelerator.PARTS)
    ratios = {x["side"]: x["ratio"] for x in record["steps"] if x["work"] == "rotate_step"}
    assert ratios == {"kgjax": 1, "PyTorch": 3, "PyTorch, compiled": 3, "PyG": 4}
    assert str(tmp_path) not in json.dumps(record)


def test_a_file_of_other_work_is_refused_before_anything_is_timed(run, monkeypatch, tmp_path):
    monkeypatch.delattr(workers, "measure")
    (tmp_path / "record.json").write_text('{"mine": 1}')
    assert run() == (1, {"mine": 1})


def test_a_profiled_run_accounts_for_its_time(tmp_path):
    graph = write_graph(tmp_path / "graph")
    figures = commands.profiled(str(tmp_path), f"--dataset={graph}", *FLAGS)()
    assert figures["mrr"] > 0 and figures["stages"]["compiling with JAX"] > 0
    assert 0 < sum(figures["stages"].values()) < figures["seconds"]


def test_the_stages_name_files_that_exist():
    marks = [x for files in stages.STAGES.values() for x in files if x.startswith("kgjax/")]
    assert [mark for mark in marks if not (ROOT / mark).exists()] == []
    assert (
        stages.stage_of(["kgjax/evaluation/ranks.py", "kgjax/training/validation.py"])
        == "validating"
    )
