"""train, and evaluate on the run that it leaves."""

import contextlib
import csv
import io
import json
import shutil
import signal
import statistics

import pytest

import kgjax
from experiments import ablate, evaluate, train
from experiments.cli import progress, training
from kgjax import events
from tests.experiments.support import FLAGS, USED, contents, write_graph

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


def stop_in_second_epoch(self, event):
    if isinstance(event, events.EpochEnded) and event.row["epoch"] == 2:
        signal.raise_signal(signal.SIGTERM)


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

    with monkeypatch.context() as patch:
        patch.setattr(progress.Display, "__call__", stop_in_second_epoch)
        assert train.main(words) == 143
    assert "Run again to resume" in capsys.readouterr().err
    assert [row[:2] for row in history_of(tmp_path / "again")] == [(0, 1), (1, 1), (0, 2), (1, 2)]
    assert train.main(words) == 0
    assert "Resuming at step 6 of 12" in capsys.readouterr().err
    assert metrics_of(tmp_path / "again") == metrics_of(run)
    assert history_of(tmp_path / "again") == history_of(run)


def test_an_interrupted_overwrite_resumes_with_the_same_command(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(run.parents[1])
    workdir = shutil.copytree(run, tmp_path / "copy")
    mine = workdir / "tensorboard" / "seed_0" / "events.out.tfevents.1.mine"
    mine.write_text("mine")
    words = [*WORDS, "--seeds=2,3", f"--workdir={workdir}", "--overwrite"]
    with monkeypatch.context() as patch:
        patch.setattr(progress.Display, "__call__", stop_in_second_epoch)
        assert train.main(words) == 143
    assert "Run again to resume" in capsys.readouterr().err
    assert metrics_of(workdir) == metrics_of(run)
    assert train.main(words) == 0
    assert "Resuming at step 6 of 12" in capsys.readouterr().err
    assert list(metrics_of(workdir)["seeds"]) == ["2", "3"]
    assert "--seeds=2,3" in (workdir / "config.flags").read_text()
    plotted = sorted(workdir.glob("tensorboard/*/*"))
    assert plotted[0] == mine and [x.parent.name for x in plotted[1:]] == ["seed_2", "seed_3"]
    assert sorted(x.name for x in workdir.iterdir()) == sorted(x.name for x in run.iterdir())


@pytest.mark.parametrize("words", [[], ["--overwrite"]])
@pytest.mark.parametrize("is_a_copy", [False, True])
def test_a_users_flagfile_in_the_workdir_is_kept(run, words, is_a_copy, tmp_path, capsys):
    text = (run / "config.flags").read_bytes() if is_a_copy else b"--dim=4\n"
    (tmp_path / "config.flags").write_bytes(text)
    assert train.main([f"--workdir={tmp_path}", *words]) == 1
    assert "config.flags holds other work" in capsys.readouterr().err
    assert contents(tmp_path) == {tmp_path / "config.flags": text}


def test_a_flagfile_that_is_read_from_the_workdir_is_never_rewritten(run, tmp_path, capsys):
    path = tmp_path / "config.flags"
    text = "\n".join(["# Mine.", *WORDS, f"--dataset={run.parents[1] / 'tiny'}"])
    path.write_text(text)
    words = [f"--flagfile={path}", f"--workdir={tmp_path}"]
    for more in ([], ["--overwrite"]):
        assert train.main([*words, *more]) == 0
        assert path.read_text() == text
    assert train.main([*words, "--overwrite", "--dim=4"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert path.read_text() == text and metrics_of(tmp_path) == metrics_of(run)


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
        ("--import=absent.py", "no file"),
    ],
)
def test_bad_input_leaves_no_workdir(word, named, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert train.main([word]) == 1
    assert named in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", [[train], [ablate, "--vary=l2=0,1"]], ids=["train", "ablate"])
def test_an_unread_setting_is_refused_before_the_data_is_read(command, tmp_path, capsys):
    words = [*command[1:], "--dataset=absent", f"--workdir={tmp_path / 'new'}", "--hops=2"]
    assert command[0].main(words) == 1
    assert "hops=2 would have no effect" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_its_own_flagfile_with_more_epochs_continues_it(run, tmp_path, capsys):
    workdir = shutil.copytree(run, tmp_path / "copy")
    words = [f"--flagfile={workdir / 'config.flags'}", f"--workdir={workdir}"]
    assert train.main([*words, "--epochs=6"]) == 0
    assert "Resuming at step 12 of 18" in capsys.readouterr().err
    assert [row for row in history_of(workdir) if row[1] <= 4] == history_of(run)
    assert len(list(workdir.glob("tensorboard/*/*"))) == 2
    assert train.main(words) == 0
    assert "already finished" in capsys.readouterr().err


def test_the_python_call_writes_the_flagfile_that_the_command_does(run, tmp_path, monkeypatch):
    monkeypatch.chdir(run.parents[1])
    config = kgjax.Config(**USED, seeds=(0, 1))
    kgjax.train(kgjax.load_dataset("tiny"), config, workdir=tmp_path)
    assert (tmp_path / "config.flags").read_text() == (run / "config.flags").read_text()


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


def test_repeated_names_add_up_and_other_settings_take_the_last():
    words = ["--rerank_without=direct", "--rerank_without=text", "--seeds=0,1", "--seeds=2"]
    options = train.main.parse(words)
    assert (options.rerank_without, options.seeds) == ("direct,text", (2,))


def test_overwrite_is_the_remedy_for_a_lost_record(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(run.parents[1])
    workdir = shutil.copytree(run, tmp_path / "run")
    (workdir / "run.json").unlink()
    assert train.main([*WORDS, f"--workdir={workdir}"]) == 1
    assert "set overwrite" in capsys.readouterr().err
    assert train.main([*WORDS, f"--workdir={workdir}", "--overwrite"]) == 0
    assert metrics_of(workdir) == metrics_of(run)


def test_evaluate_shows_every_grouping_that_is_asked_for(run, capsys):
    words = [f"--workdir={run}", "--seed=0", "--by=direction", "--by=relation", "--format=csv"]
    assert evaluate.main(words) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    stored = metrics_of(run)["seeds"]["0"]["test"]
    for by in ("direction", "relation"):
        shown = {x[by]: float(x["mrr"]) for x in rows if x[by] and x["ranking"] == "raw"}
        assert shown == {group: x["raw"]["mrr"] for group, x in stored[f"by_{by}"].items()}


def test_evaluate_refuses_other_data_that_the_model_was_trained_on(run, tmp_path, capsys):
    swapped = write_graph(
        tmp_path / "swapped", {"train": "test", "valid": "valid", "test": "train"}
    )
    assert evaluate.main([f"--workdir={run}", f"--dataset={swapped}", "--seed=0"]) == 1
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
