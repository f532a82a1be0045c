import copy
import shutil
import signal

import pytest

import kgjax
from kgjax import events
from kgjax.core.parts import OWNERS, SETTINGS
from kgjax.errors import KgjaxError
from kgjax.presets import PRESETS
from kgjax.runs import study
from kgjax.runs.workdir import further_checkpoint, read_history
from kgjax.training.interrupts import Interrupted
from kgjax.training.outcome import save_checkpoint
from kgjax.training.validation import Validator
from tests.experiments.support import USED, contents
from tests.fixtures import make_format_1_ablation as format_1
from tests.support import assert_close, graph, model_scores, settings

RATES = [0.1, 1e9]


def ablate(workdir, rates=RATES, data=None, progress=None, **changes):
    """The comparison, and the Started events."""
    seen = []
    comparison = kgjax.ablate(
        data or graph(),
        {"learning_rate": rates},
        workdir=workdir,
        progress=progress or seen.append,
        **USED | {"seeds": (0, 1), "optimizer": "sgd"} | changes,
    )
    return comparison, [event for event in seen if isinstance(event, events.Started)]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("ablation")
    return workdir, *ablate(workdir)


def test_arms_train_in_one_program_and_survive_one_that_diverges(finished):
    workdir, comparison, started = finished
    assert [event.seeds for event in started] == [(0, 1, 0, 1)]
    assert [row["status"] for row in comparison.rows()] == ["finished", "diverged"]
    assert "diverged" in (workdir / "results.md").read_text()
    assert (workdir / "results.png").read_bytes().startswith(b"\x89PNG")
    assert "--learning_rate=0.1\n" in (workdir / "best.flags").read_text()
    assert not list(workdir.glob("checkpoint*"))


def test_more_values_train_only_new_arms_and_an_arm_equals_its_own_run(finished, tmp_path):
    workdir = shutil.copytree(finished[0], tmp_path / "copy")
    comparison, started = ablate(workdir, [*RATES, 3.0])
    assert [event.seeds for event in started] == [(0, 1)]
    assert comparison.rows()[2]["mrr_diff_low"] < comparison.rows()[2]["mrr_diff_high"]
    alone = kgjax.train(graph(), settings(seeds=(0, 1), optimizer="sgd"))
    assert_close(model_scores(kgjax.load_model(comparison.results[0].workdir)), model_scores(alone))


def test_a_rerun_trains_nothing_and_refuses_changes(finished):
    workdir, first, _ = finished
    again, started = ablate(workdir)
    assert (again.rows(), started) == (first.rows(), [])
    before = contents(workdir)
    with pytest.raises(KgjaxError, match="dim was 8 and is now 4"):
        ablate(workdir, [0.2, 0.3], dim=4)
    with pytest.raises(KgjaxError, match="the data differs in: train"):
        ablate(workdir, [0.2, 0.3], copy.replace(graph(), train=graph().train[1:]))
    with pytest.raises(KgjaxError, match="no model"):
        ablate(workdir, init_from=str(workdir / "absent"), overwrite=True)
    assert contents(workdir) == before


def stop_in_second_epoch(event):
    if isinstance(event, events.EpochEnded) and event.row["epoch"] == 2:
        signal.raise_signal(signal.SIGTERM)


def test_it_resumes_after_kgjax_has_gained_a_setting(finished, tmp_path, monkeypatch):
    with pytest.raises(Interrupted):
        ablate(tmp_path, progress=stop_in_second_epoch)
    monkeypatch.setitem(SETTINGS, "new", SETTINGS["dim"])
    monkeypatch.setitem(OWNERS, "new", OWNERS["dim"])
    comparison, started = ablate(tmp_path)
    assert [event.step for event in started] == [6]
    assert comparison.rows() == finished[1].rows()
    assert not list(tmp_path.glob("checkpoint*"))
    assert ablate(tmp_path)[1] == []


def test_arms_take_what_is_not_given_from_the_record(finished, tmp_path, monkeypatch):
    workdir, seen = shutil.copytree(finished[0], tmp_path / "copy"), []
    monkeypatch.setitem(PRESETS["distmult"], "valid_triples", 3)
    vary = {"learning_rate": [0.1, 0.2]}
    comparison = kgjax.ablate(graph(), vary, workdir=workdir, progress=seen.append)
    old, new = (result.arm.config for result in comparison.results)
    assert old == finished[1].results[0].arm.config and new == old.replace(learning_rate=0.2)
    assert "From the record" in seen[0].text and "dim=8" in seen[0].text
    assert [x.seeds for x in seen if isinstance(x, events.Started)] == [(0, 1)]
    with pytest.raises(KgjaxError, match=r"margin=1\.0 would have no effect"):
        kgjax.ablate(graph(), {"margin": [1, 2]}, workdir=workdir)


def test_an_arm_continues_by_itself_from_its_best_weights(finished, tmp_path):
    workdir = shutil.copytree(finished[0], tmp_path / "copy")
    arm, seen = workdir / "arms" / "learning_rate=0.1", []
    before = read_history(arm)
    kgjax.train(graph(), kgjax.Config(epochs=6), workdir=arm, progress=seen.append)
    assert [x.step for x in seen if isinstance(x, events.Started)] == [12]
    after = read_history(arm)
    assert len(after) == 12 and [row for row in after if row["epoch"] <= 4] == before
    for seed in (0, 1):
        best = max(row["valid_mrr"] for row in after if row["seed"] == seed)
        assert kgjax.evaluate(kgjax.load_model(arm, seed), split="valid")["filtered"]["mrr"] == best
    with pytest.raises(KgjaxError, match="epochs was 6 and is now 4"):
        ablate(workdir)


def test_an_ablation_of_format_1_resumes(tmp_path):
    workdir, seen = shutil.copytree(format_1.FOLDER, tmp_path / "copy"), []
    for _ in range(2):
        comparison = kgjax.ablate(
            graph(), format_1.VARY, workdir=workdir, progress=seen.append, **format_1.SETTINGS
        )
        assert [row["status"] for row in comparison.rows()] == ["finished", "diverged"] * 2
    assert [(x.seeds, x.step) for x in seen if isinstance(x, events.Started)] == [((0, 0), 6)]
    assert [row["epoch"] for row in read_history(comparison.results[2].workdir)] == [1, 2, 3, 4]
    assert not list(workdir.glob("checkpoint*"))


@pytest.mark.parametrize("again", [True, False], ids=["same call", "without overwrite"])
def test_an_interrupted_overwrite_keeps_the_old_results_and_resumes(finished, again, tmp_path):
    workdir = shutil.copytree(finished[0], tmp_path / "copy")
    before = contents(workdir)
    with pytest.raises(Interrupted):
        ablate(workdir, progress=stop_in_second_epoch, overwrite=True)
    assert before.items() <= contents(workdir).items()
    comparison, started = ablate(workdir, overwrite=again)
    assert [event.step for event in started] == [6]
    assert comparison.rows() == finished[1].rows()
    assert contents(workdir).keys() == before.keys()


def test_overwrite_removes_the_old_arms_but_no_file_of_the_users(finished, tmp_path):
    workdir = shutil.copytree(finished[0], tmp_path / "copy")
    old, stopped = (workdir / "arms" / f"learning_rate={rate}" for rate in (0.1, 0.3))
    (old / "notes.txt").write_text("mine")
    stopped.mkdir()
    save_checkpoint([], further_checkpoint(stopped, 1, 0))
    before = contents(workdir)
    with pytest.raises(KgjaxError, match="Every arm diverged"):
        ablate(workdir, [1e9, 2e9], overwrite=True)
    assert contents(workdir) == before
    comparison, _ = ablate(workdir, [0.2, 1e9], overwrite=True)
    assert set(workdir.glob("arms/*")) == {old, comparison.best.workdir}
    assert contents(old) == {old / "notes.txt": b"mine"}
    assert "0.2" in (workdir / "results.md").read_text()
    assert ablate(workdir, [0.2, 1e9])[1] == []


def test_a_note_on_stopping_early_names_the_arm(tmp_path, monkeypatch):
    monkeypatch.setattr(Validator, "__call__", lambda *_: {"valid_mrr": 0.5})
    seen = []
    ablate(tmp_path, [0.1, 0.2], progress=seen.append, patience=1, parallel_seeds=2)
    notes = [x.text for x in seen if isinstance(x, events.Note) and "stops early" in x.text]
    assert [note.partition(" stops")[0] for note in notes] == [
        f"learning_rate={rate}: Seed {seed}" for rate in (0.1, 0.2) for seed in (0, 1)
    ]


def test_it_needs_validation(tmp_path):
    with pytest.raises(KgjaxError, match="no valid triples"):
        ablate(tmp_path / "new", data=copy.replace(graph(), valid=graph().valid[:0]))
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "name", ["ablation.json", *study.RESULTS, "arms/learning_rate=0.1/run.json"]
)
def test_it_keeps_other_work(name, overwrite, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"settings": "mine"}')
    with pytest.raises(KgjaxError, match="holds other work"):
        ablate(tmp_path, overwrite=overwrite)
    assert contents(tmp_path) == {tmp_path / name: b'{"settings": "mine"}'}
