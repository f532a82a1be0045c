"""Every path that a user gives has its `~` expanded, and is refused if it is a URL."""

import pytest

import kgjax
from experiments import ablate, evaluate, export, train
from kgjax.core import compilation
from kgjax.data.download import Remote
from kgjax.errors import KgjaxError
from tests import planted
from tests.support import PLAIN, graph, settings

CALLS = {
    "train": lambda path: kgjax.train(graph(), settings(), workdir=path),
    "save": lambda path: planted.points().save(path),
    "export": lambda path: planted.points().export(path),
    "draw": lambda path: planted.points().suggest("e010").draw(path),
    "load_model": kgjax.load_model,
    "load_dataset": kgjax.load_dataset,
    "init_from": lambda path: kgjax.train(graph(), settings(init_from=path)),
    "ablate": lambda path: kgjax.ablate(graph(), {"l2": [0, 1]}, workdir=path, **PLAIN),
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home folder. Nothing may appear in the current one."""
    for name in ("home", "current"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "current")
    yield tmp_path / "home"
    assert not list((tmp_path / "current").iterdir())


@pytest.mark.parametrize("call", CALLS)
def test_a_call_refuses_a_url(call):
    with pytest.raises(KgjaxError, match="is a URL"):
        CALLS[call]("gs://bucket/run.svg")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (train, ["--workdir=gs://bucket/run"]),
        (train, ["--init_from=s3://bucket/run"]),
        (train, ["--flagfile=gs://bucket/a.flags"]),
        (ablate, ["--vary=l2=0,1", "--workdir=hdfs://name/run"]),
        (evaluate, ["--workdir=file:///run"]),
        (export, ["--workdir=gs://bucket/run"]),
    ],
)
def test_a_command_refuses_a_url(command, words, capsys):
    assert command.main(words) == 1
    assert "is a URL" in capsys.readouterr().err


def test_a_tilde_is_the_home_folder(home):
    for call, name in [("train", "run"), ("save", "m"), ("export", "v.npz"), ("draw", "e.svg")]:
        CALLS[call](f"~/{name}")
        assert (home / name).exists()
    assert kgjax.load_model("~/m").config == planted.points().config
    assert CALLS["init_from"]("~/run").config.init_from == "~/run"


def test_the_cache_folder_is_such_a_path(home, monkeypatch):
    monkeypatch.setenv("KGJAX_CACHE", "~/c")
    assert compilation.programs_folder() == home / "c" / "compiled"
    assert Remote("owner/repo", "c0ffee", "a.txt", "").cached == home / "c" / "repo" / "a.txt"
    monkeypatch.setenv("KGJAX_CACHE", "gs://bucket/c")
    with pytest.raises(KgjaxError, match="is a URL"):
        compilation.programs_folder()
