"""Whatever happens in a workdir, no file of the user's and no finished model is lost."""

import copy
import json
import shutil
import signal
from pathlib import Path

import pytest
import safetensors.numpy

import kgjax
from kgjax import events
from kgjax.errors import KgjaxError
from kgjax.presets import PRESETS
from kgjax.runs import staging, workdir
from kgjax.training.interrupts import Interrupted
from tests.experiments.support import USED, contents
from tests.support import (
    assert_close,
    graph,
    model_scores,
    settings,
    with_other_test_triples,
)

OTHER = settings(seeds=(5,))
WRITTEN = {"config.flags", "history.jsonl", "metrics.json", "run.json", workdir.MODEL, workdir.LAST}
FILES = WRITTEN | {"tensorboard"}


def at_epoch(epoch, action):
    def progress(event):
        if isinstance(event, events.EpochEnded) and event.row["epoch"] == epoch:
            action()

    return progress


def fail():
    raise RuntimeError


def interrupt(folder, config, **keywords):
    stop = at_epoch(2, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(Interrupted, match="Run again to resume"):
        kgjax.train(graph(), config, workdir=folder, progress=stop, **keywords)


def first_steps(folder, config, **keywords):
    """Trains, and gives the steps from which training started."""
    seen = []
    kgjax.train(graph(), config, workdir=folder, progress=seen.append, **keywords)
    return [event.step for event in seen if isinstance(event, events.Started)]


def names(folder):
    return {path.name for path in folder.iterdir()} - {staging.LOCK}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workdirs")
    kgjax.train(graph(), settings(), workdir=folder / "finished")
    interrupt(folder / "unfinished", settings())
    return folder


@pytest.fixture
def finished(originals, tmp_path):
    return shutil.copytree(originals / "finished", tmp_path / "finished")


@pytest.fixture
def unfinished(originals, tmp_path):
    return shutil.copytree(originals / "unfinished", tmp_path / "unfinished")


@pytest.fixture(scope="module")
def other():
    return kgjax.train(graph(), OTHER)


@pytest.mark.parametrize(
    "changes, data, message",
    [
        ({"learning_rate": 0.2}, graph(), "learning_rate was 0.1 and is now 0.2"),
        ({"seeds": (0, 1)}, graph(), r"seeds was \(0,\) and is now \(0, 1\)"),
        ({}, copy.replace(graph(), train=graph().train[1:]), "data differs in: train"),
        ({}, with_other_test_triples(graph()), "data differs in: test"),
        ({}, copy.replace(graph(), entity_names=[""] * 23), "data differs in: entity_names"),
    ],
)
def test_a_change_is_named_and_refused(unfinished, changes, data, message):
    before = contents(unfinished)
    with pytest.raises(KgjaxError, match=f"unfinished run.*{message}"):
        kgjax.train(data, settings(**changes), workdir=unfinished)
    assert contents(unfinished) == before


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("text", ["mine", '{"config": {}, "data": [], "seeds": [1]}', "{}"])
@pytest.mark.parametrize("name", [*sorted(WRITTEN), workdir.CHECKPOINT])
def test_a_users_file_with_the_name_of_a_runs_is_kept(tmp_path, name, text, overwrite):
    (tmp_path / name).write_text(text)
    with pytest.raises(KgjaxError, match=f"{name} holds other work"):
        kgjax.train(graph(), settings(), workdir=tmp_path, overwrite=overwrite)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


@pytest.mark.parametrize("name", [workdir.MODEL, workdir.CHECKPOINT])
@pytest.mark.parametrize("kept_bytes", [0, 2000])
@pytest.mark.parametrize("remedy", ["delete it and train again", "overwrite=True"])
def test_the_remedies_for_a_damaged_file_work(finished, unfinished, name, kept_bytes, remedy):
    expected = kgjax.load_model(finished).embedding.members
    folder = finished if name == workdir.MODEL else unfinished
    (folder / name).write_bytes((folder / name).read_bytes()[:kept_bytes])
    before = contents(folder)
    with pytest.raises(KgjaxError, match=f"{name} is damaged.*{remedy}"):
        kgjax.train(graph(), settings(), workdir=folder)
    assert contents(folder) == before
    if "delete" in remedy:
        (folder / name).unlink()
    assert first_steps(folder, settings(), overwrite="overwrite" in remedy) == [0]
    assert_close(kgjax.load_model(folder).embedding.members, expected, 0)
    assert names(folder) == FILES


def test_overwrite_leaves_nothing_stale_and_all_of_the_users(finished, other):
    old = kgjax.load_model(finished)
    for name in ("vectors.parquet", "vectors-seed0.npz", "named.npz"):
        old.export(finished / name)
    for name in ("notes.txt", "report.html", "checkpoint-1-1.safetensors.bak"):
        (finished / name).write_text("mine")
    mine = names(finished) - {"vectors.parquet", "vectors-seed0.npz"}
    assert first_steps(finished, OTHER, overwrite=True) == [0]
    assert names(finished) == mine
    assert_close(model_scores(kgjax.load_model(finished)), model_scores(other), 0)
    assert json.loads((finished / "metrics.json").read_text())["test"] == kgjax.evaluate(other)
    assert first_steps(finished, OTHER) == []
    assert first_steps(finished, OTHER, overwrite=True) == [0]


def test_an_overwrite_that_fails_changes_nothing(finished):
    before = contents(finished)
    with pytest.raises(RuntimeError):
        kgjax.train(graph(), OTHER, workdir=finished, overwrite=True, progress=at_epoch(2, fail))
    assert contents(finished) == before and names(finished) == FILES


@pytest.mark.parametrize("again", [True, False], ids=["same call", "without overwrite"])
@pytest.mark.parametrize("held", ["finished", "unfinished", "nothing"])
def test_an_interrupted_overwrite_resumes(held, again, finished, unfinished, tmp_path, other):
    folder = tmp_path / held
    before = contents(folder)
    interrupt(folder, OTHER, overwrite=True)
    assert before.items() <= contents(folder).items()
    assert first_steps(folder, OTHER, overwrite=again) == [6]
    assert_close(model_scores(kgjax.load_model(folder)), model_scores(other), 0)
    assert names(folder) == FILES


def test_overwrite_starts_a_run_that_began_without_it_afresh(unfinished):
    assert first_steps(unfinished, settings(), overwrite=True) == [0]


def test_an_overwrite_with_fewer_settings_starts_afresh(finished):
    given = USED | {"seeds": (5,)}
    interrupt(finished, kgjax.Config(**given, valid_triples=5), overwrite=True)
    assert first_steps(finished, kgjax.Config(**USED)) == []
    assert first_steps(finished, kgjax.Config(**given), overwrite=True) == [0]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_resumes_after_its_preset_has_changed(tmp_path, overwrite, monkeypatch):
    interrupt(tmp_path, settings(), overwrite=overwrite)
    expected, seen = settings(), []
    monkeypatch.setitem(PRESETS["distmult"], "valid_triples", 3)
    keywords = {"workdir": tmp_path, "overwrite": overwrite, "progress": seen.append}
    assert kgjax.train(graph(), settings(), **keywords).config == expected
    assert seen[0].text == f"From the record in {tmp_path}: valid_triples=2000."
    assert [event.step for event in seen if isinstance(event, events.Started)] == [6]


def test_only_what_is_given_must_agree_with_the_record(unfinished, other, tmp_path):
    other.save(tmp_path / "saved")
    with pytest.raises(KgjaxError, match=r"seeds was \(0,\) and is now \(5,\)"):
        kgjax.train(graph(), kgjax.load_model(tmp_path / "saved").config, workdir=unfinished)
    assert kgjax.train(graph(), kgjax.Config(dim=8), workdir=unfinished).config == settings()


def test_more_epochs_end_where_an_unbroken_run_does(tmp_path):
    rich = {"optimizer": "adam", "dropout": 0.1, "schedule": "constant"}
    rich |= {"seeds": (3, 4), "parallel_seeds": 1}
    unbroken = kgjax.train(graph(), settings(**rich))
    kgjax.train(graph(), settings(**rich, epochs=1), workdir=tmp_path)
    before = contents(tmp_path)
    interrupt(tmp_path, kgjax.Config(epochs=3))
    assert before.items() <= contents(tmp_path).items()
    with pytest.raises(KgjaxError, match="Other training is under way"):
        kgjax.train(graph(), kgjax.Config(epochs=2), workdir=tmp_path)
    assert first_steps(tmp_path, kgjax.Config(epochs=4)) == [6, 3]
    model = kgjax.load_model(tmp_path)
    assert model.config == unbroken.config and names(tmp_path) == FILES
    assert_close(model.embedding.members, unbroken.embedding.members, 0)
    assert [row["epoch"] for row in workdir.read_history(tmp_path)] == [1, 2, 3, 4] * 2
    assert "--epochs=4\n" in (tmp_path / "config.flags").read_text()
    with pytest.raises(KgjaxError, match="epochs was 4 and is now 3"):
        kgjax.train(graph(), kgjax.Config(epochs=3), workdir=tmp_path)


def test_epochs_are_compared_with_those_that_a_run_chose(tmp_path):
    kgjax.train(graph(), settings(epochs=0, steps=12), workdir=tmp_path)
    assert first_steps(tmp_path, kgjax.Config(epochs=4)) == []
    with pytest.raises(KgjaxError, match="epochs was 4 and is now 3"):
        kgjax.train(graph(), kgjax.Config(epochs=3), workdir=tmp_path)
    assert first_steps(tmp_path, kgjax.Config(epochs=6)) == [12]


def test_an_unread_setting_is_refused_before_any_folder_is_made(tmp_path):
    with pytest.raises(KgjaxError, match=r"margin=3\.0 would have no effect"):
        kgjax.train(graph(), kgjax.Config(margin=3), workdir=tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_a_replacement_that_stopped_halfway_is_completed(finished, other, monkeypatch):
    replace, moved = Path.replace, []

    def move_one_file(path, target):
        if target.parent == finished:
            if moved:
                raise KeyboardInterrupt
            moved.append(path)
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", move_one_file)
        kgjax.train(graph(), OTHER, workdir=finished, overwrite=True)
    assert first_steps(finished, OTHER) == []
    assert json.loads((finished / "metrics.json").read_text())["test"] == kgjax.evaluate(other)
    assert names(finished) == FILES


def test_a_failed_run_removes_only_what_it_wrote(tmp_path):
    folder = tmp_path / "runs" / "new"

    def add_a_note_and_fail():
        (folder / "notes.txt").write_text("mine")
        fail()

    with pytest.raises(RuntimeError):
        kgjax.train(graph(), settings(), workdir=folder, progress=at_epoch(1, add_a_note_and_fail))
    assert contents(tmp_path) == {folder / "notes.txt": b"mine"}


def test_a_file_that_appears_during_training_is_kept_and_so_is_the_work(tmp_path):
    mine = tmp_path / "metrics.json"
    with pytest.raises(KgjaxError, match="Move that file away"):
        progress = at_epoch(1, lambda: mine.write_text('{"mrr": 1}'))
        kgjax.train(graph(), settings(), workdir=tmp_path, progress=progress)
    assert mine.rename(tmp_path / "mine.json").read_text() == '{"mrr": 1}'
    assert first_steps(tmp_path, settings()) == []
    assert names(tmp_path) == FILES | {"mine.json"}


def test_save_replaces_a_model_only_with_overwrite(finished, unfinished, other, tmp_path):
    kgjax.load_model(finished).save(tmp_path / "saved")
    for folder in (finished, unfinished, tmp_path / "saved"):
        (folder / "notes.txt").write_text("mine")
        before = contents(folder)
        with pytest.raises(KgjaxError, match="set overwrite"):
            other.save(folder)
        assert contents(folder) == before
        other.save(folder, overwrite=True)
        assert kgjax.load_model(folder).config == OTHER
        assert names(folder) == {workdir.MODEL, "notes.txt"}
        with pytest.raises(KgjaxError, match=r"holds other work.*set overwrite"):
            kgjax.train(graph(), settings(), workdir=folder)
    assert kgjax.train(graph(), settings(), workdir=finished, overwrite=True).config == settings()


def test_save_never_replaces_another_librarys_model(other, tmp_path):
    safetensors.numpy.save_file({"x": graph().train}, tmp_path / workdir.MODEL)
    before = contents(tmp_path)
    with pytest.raises(KgjaxError, match="holds other work"):
        other.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_model_that_was_put_over_a_run_is_not_taken_for_it(finished, other, tmp_path):
    other.save(tmp_path / "saved")
    shutil.copy(tmp_path / "saved" / workdir.MODEL, finished)
    for epochs in (4, 5):
        with pytest.raises(KgjaxError, match="saved over the run"):
            kgjax.train(graph(), settings(epochs=epochs), workdir=finished)


def test_two_runs_cannot_share_a_workdir(unfinished):
    with staging.locked(unfinished), pytest.raises(KgjaxError, match="Another run is using"):
        kgjax.train(graph(), settings(), workdir=unfinished, overwrite=True)
    assert first_steps(unfinished, settings()) == [6]


def test_a_file_is_no_workdir(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(KgjaxError, match="as a workdir"):
        kgjax.train(graph(), settings(), workdir=tmp_path / "file")


def test_a_run_that_cannot_start_leaves_no_folder(tmp_path):
    with pytest.raises(KgjaxError, match="no model in"):
        config = settings(init_from=str(tmp_path / "missing"))
        kgjax.train(graph(), config, workdir=tmp_path / "runs" / "new")
    assert not list(tmp_path.iterdir())
