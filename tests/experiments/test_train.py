"""train, and evaluate on the run that it leaves."""

import contextlib
import csv
import io
import json
import signal
import statistics

import pytest

import kgjax
from experiments import evaluate, train
from experiments.cli import progress, training
from kgjax import events
from tests.experiments.support import FLAGS, contents, write_graph

WORDS = [*FLAGS, "--dataset=tiny", "--seeds=0,1"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("train")
    write_graph(home / "tiny")
    with contextlib.chdir(home):
        assert train.main(WORDS) == 0
    return home / "runs" / "tiny-distmult"


def metrics_of(workdir):
    return json.loads((workdir / "metrics.json").read_text())


def history_of(workdir):
    rows = map(json.loads, (workdir / "history.jsonl").read_text().splitlines())
    return [(row["seed"], row["epoch"], row["valid_mrr"]) for row in rows]


def test_a_finished_run_prints_its_results_and_changes_nothing(run, monkeypatch, capsys):
    monkeypatch.chdir(run.parents[1])
    before = contents(run)
    assert train.main(WORDS) == 0
    out, err = capsys.readouterr()
    mrrs = [seed["test"]["filtered"]["mrr"] for seed in metrics_of(run)["seeds"].values()]
    assert f"{statistics.mean(mrrs):.4f} ± {statistics.stdev(mrrs):.4f}" in out
    assert "1 of 9 test triples has an entity absent from training" in out
    assert "tiny: 23 entities" in err and "already finished" in err
    assert train.main([*WORDS, "--format=json"]) == 0
    assert json.loads(capsys.readouterr().out) == metrics_of(run)
    assert train.main([*WORDS, "--dim=4"]) == 1
    assert "dim was 8 and is now 4" in capsys.readouterr().err
    assert contents(run) == before


def test_its_flagfile_reruns_it_elsewhere_across_a_sigterm(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = [f"--flagfile={run / 'config.flags'}", "--workdir=again"]

    def stop_in_second_epoch(self, event):
        if isinstance(event, events.EpochEnded) and event.row["epoch"] == 2:
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(progress.Display, "__call__", stop_in_second_epoch)
        assert train.main(words) == 143
    assert "Run again to resume" in capsys.readouterr().err
    assert [row[:2] for row in history_of(tmp_path / "again")] == [(0, 1), (1, 1), (0, 2), (1, 2)]
    assert train.main(words) == 0
    assert "Resuming at step 6 of 12" in capsys.readouterr().err
    assert metrics_of(tmp_path / "again") == metrics_of(run)
    assert history_of(tmp_path / "again") == history_of(run)


def test_another_model_over_a_whole_flagfile_is_warned_of(run, capsys):
    words = [f"--flagfile={run / 'config.flags'}", f"--workdir={run}", "--model=transe"]
    assert train.main(words) == 1
    assert "other flags override --model=transe: decoder=distmult" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("word", "named"),
    [
        ("--dataset=absent.tsv", "absent.tsv"),
        ("--dataset=", "--dataset"),
        ("--workdir=", "--workdir"),
        ("--dim=-1", "dim"),
        ("--decoder=tucker", "tucker"),
        ("--flagfile=absent.flags", "absent.flags"),
        ("--init_from=absent", "absent"),
        ("--process_count=2", "--coordinator"),
    ],
)
def test_bad_input_leaves_no_workdir(word, named, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert train.main([word]) == 1
    assert named in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_memory_encoder_gets_the_count_of_neighbours(run, capsys):
    training.introduce(kgjax.load_model(run).data, [kgjax.Config(model="nkge_transe")])
    assert "Of 23 entities, 22 have topological neighbours" in capsys.readouterr().err


def test_evaluate_gives_the_metrics_of_training(run, capsys):
    stored = metrics_of(run)
    assert evaluate.main([f"--workdir={run}", "--format=json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["filtered"] == stored["test"]["filtered"]
    assert printed["ensemble"] == stored["ensemble"]["test"]

    words = [f"--workdir={run}", "--split=valid", "--seed=1", "--by=direction", "--format=csv"]
    assert evaluate.main(words) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    expected = stored["seeds"]["1"]["valid"]["by_direction"]
    assert len(rows) == 4
    for row in rows:
        assert float(row["mrr"]) == expected[row["direction"]][row["ranking"]]["mrr"]


def test_evaluate_warns_of_other_data_that_the_model_was_trained_on(run, tmp_path, capsys):
    swapped = write_graph(
        tmp_path / "swapped", {"train": "test", "valid": "valid", "test": "train"}
    )
    assert evaluate.main([f"--workdir={run}", f"--dataset={swapped}", "--seed=0"]) == 0
    assert "trained on 90 of these 90 test triples" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("--workdir=", "--workdir is required"),
        ("--seed=7", "Unknown seed 7"),
        ("--holdout=0.1", "--dataset"),
    ],
)
def test_evaluate_refuses(run, word, message, capsys):
    assert evaluate.main([f"--workdir={run}", word]) == 1
    assert message in capsys.readouterr().err
