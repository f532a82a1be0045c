"""The harness, with no peer. Nothing here depends on how long anything takes."""

import json
import sys

import pytest

from experiments import benchmark
from experiments.benchmarks import features, timing, workers
from experiments.benchmarks.comparisons import COMPARISONS, Target
from experiments.benchmarks.sides import library
from kgjax.config import Config
from tests.support import PLAIN, graph

MEASURED = {
    "kgjax": {"seconds": 2.0, "gb": 1.0},
    "PyG, slow": {"seconds": 30.0, "gb": 2.0},
    "PyG, fast": {"seconds": 8.0, "gb": 5.0},
    "PyKEEN": {"note": "pykeen is not installed"},
}


@pytest.mark.parametrize(
    "target, expected",
    [
        (Target(("PyG", "PyKEEN"), 3), ("PyG, fast", 4, True)),
        (Target(("PyG",), 0.25, True, "gb"), ("PyG, slow", 0.5, False)),
        (Target(("PyKEEN",), 3), (None, None, None)),
        (Target((), 1, True), (None, 2, False)),
    ],
)
def test_a_target_is_judged_against_the_best_side_that_ran(target, expected):
    verdict = target.judge(MEASURED)
    assert (verdict["against"], verdict["value"], verdict["met"]) == expected


def test_a_quick_run_that_misses_the_goal_misses_the_target():
    measured = MEASURED | {"kgjax": {"seconds": 0.1, "fell_short": True}}
    assert Target(("PyG",), 10).judge(measured)["met"] is False


def test_a_job_does_one_piece_first_and_then_fills_its_rounds(monkeypatch):
    clock, counts = [0.0], []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def work(count):
        clock[0] += count / 8 + 4 * (not counts)
        counts.append(count)

    job = timing.adaptive(work, scale=10)
    assert [job()["seconds"] for _ in range(3)] == [41.25, 1.25, 1.25]
    assert counts == [1, 1, 8, 8]


def test_every_comparison_has_sound_settings():
    for comparison in COMPARISONS.values():
        for side in comparison.sides:
            settings = comparison.settings | side.settings
            settings.pop("compile", None)
            assert Config(**settings).unregistered() == []


def test_an_epoch_is_its_steps_and_what_lies_between_them(monkeypatch):
    monkeypatch.setattr(library.kgjax, "load_dataset", lambda _: graph())
    monkeypatch.setattr(timing, "seconds", lambda action: (action(), 6.0)[1])
    figures = library.epoch("", PLAIN | {"validate_every": 3})()
    # Three steps and a third of a validation, and a checkpoint each minute.
    assert figures["seconds"] == pytest.approx(20 * 1.1)
    assert figures["outside"] == pytest.approx(1 - 18 / 22)


def test_a_side_that_cannot_run_gets_a_note_and_the_others_go_on():
    tasks = [("absent", "job", ()), ("commands", "absent", ()), ("commands", "show_help", ())]
    missing, failed, fine = workers.measure([workers.Task(*task) for task in tasks], 1)
    remedy = "pip install 'torch<2.16' pykeen torch_geometric"
    assert missing == {"note": f"experiments.benchmarks.sides.absent is not installed: {remedy}"}
    assert failed == {"note": "failed with status 1"}
    assert fine["seconds"] > 0 and fine["gb"] > 0


def test_a_side_that_compiles_for_long_is_still_timed_without_that(monkeypatch):
    tasks = COMPARISONS["sampled_step"].tasks("world", "ids.npz", None)
    assert [task.compiles for task in tasks] == [False, False, True]
    monkeypatch.setattr(workers, "_LONG_SECONDS", 0)
    task = workers.Task("commands", "show_help", ())
    once, again = workers.measure([task, task._replace(compiles=True)], 1)
    assert "first_seconds" in again and "first_seconds" not in once


def test_the_command_prints_times_targets_and_features(capsys, monkeypatch):
    asked = []

    def measure(tasks, rounds):
        asked.extend(tasks)
        return [{"seconds": 1.0 + 2 * i} for i in range(len(tasks))]

    monkeypatch.setattr(workers, "measure", measure)
    monkeypatch.setattr(
        features, "tasks", lambda _, names, __: ((x, "Python", None) for x in names)
    )
    words = ["--only=conve_step,features", "--features=subgraph", "--graphs=world"]
    assert benchmark.main([*words, "--dataset=world", "--peers=sh", "--format=json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [task.python for task in asked[:4]] == [sys.executable, "sh", "sh", "sh"]
    assert [row["side"] for row in found["times"]] == [
        "kgjax",
        "PyTorch",
        "PyTorch, compiled",
        "PyKEEN",
    ]
    assert [(row["value"], row["met"]) for row in found["targets"]] == [(3, True), (7, False)]
    assert len(found["features"]) == 3


@pytest.mark.parametrize(
    "word, message",
    [
        ("--only=conve_stp", "Did you mean 'conve_step'?"),
        ("--features=read", "add --only=features"),
        ("--peers=/no/such/python", "is not a program"),
    ],
)
def test_mistakes_are_explained(word, message, capsys):
    assert benchmark.main([word]) == 1
    assert message in capsys.readouterr().err
