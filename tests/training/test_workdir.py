import copy

import pytest

import kgjax
from kgjax.errors import KgjaxError
from kgjax.training import workdir
from tests.support import graph, settings, with_other_test_triples


@pytest.fixture
def unfinished(tmp_path):
    with workdir.claim(tmp_path, settings(), graph(), overwrite=False):
        (tmp_path / workdir.CHECKPOINT).write_text("work")
    return tmp_path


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
    with pytest.raises(KgjaxError, match=f"unfinished run.*{message}"):
        kgjax.train(data, settings(**changes), workdir=unfinished)
    assert (unfinished / workdir.CHECKPOINT).read_text() == "work"


def test_a_damaged_checkpoint_is_named_and_kept(unfinished):
    with pytest.raises(KgjaxError, match=r"checkpoint\.safetensors is damaged"):
        kgjax.train(graph(), settings(), workdir=unfinished)
    assert (unfinished / workdir.CHECKPOINT).read_text() == "work"


def test_overwrite_discards_the_run_and_nothing_else(unfinished):
    (unfinished / "notes.txt").write_text("mine")
    with workdir.claim(unfinished, settings(dim=16), graph(), overwrite=True):
        assert not (unfinished / workdir.CHECKPOINT).exists()
    assert (unfinished / "notes.txt").read_text() == "mine"


def test_two_runs_cannot_share_a_workdir(unfinished):
    with workdir.claim(unfinished, settings(), graph(), overwrite=False):
        with pytest.raises(KgjaxError, match="Another run is using"):
            kgjax.train(graph(), settings(), workdir=unfinished, overwrite=True)
        assert (unfinished / workdir.CHECKPOINT).exists()


def test_a_saved_model_is_not_trained_over(tmp_path):
    (tmp_path / workdir.MODEL).write_text("a model")
    with pytest.raises(KgjaxError, match="holds other work"):
        kgjax.train(graph(), settings(), workdir=tmp_path)


def test_a_file_is_no_workdir(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(KgjaxError, match="as a workdir"):
        kgjax.train(graph(), settings(), workdir=tmp_path / "file")


def test_a_run_that_cannot_start_leaves_no_folder(tmp_path):
    with pytest.raises(KgjaxError, match="no model in"):
        config = settings(init_from=str(tmp_path / "missing"))
        kgjax.train(graph(), config, workdir=tmp_path / "runs" / "new")
    assert not list(tmp_path.iterdir())
