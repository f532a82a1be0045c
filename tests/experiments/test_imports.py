"""--import: a user's own parts, through the commands."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import kgjax
from experiments import ablate, describe, evaluate, train
from experiments.main import main
from kgjax.core.parts import OWNERS, SETTINGS
from kgjax.runs.imports import IMPORTED
from kgjax.runs.workdir import read_history
from tests.experiments.support import write_graph

FLAGFILE = """
--shrinkage=0.25
--import=parts.py
--model=distmult\n--dim=8\n--init_scale=0.3\n--epochs=2\n--batch_size=32\n--negatives=4
--encoder=shrink\n--objective=squares\n--sampler=lowest\n--optimizer=momentum
--target_score=2\n--pool=7\n--momentum=0.5
"""
REGISTRIES = (kgjax.ENCODERS, kgjax.OBJECTIVES, kgjax.SAMPLERS, kgjax.OPTIMIZERS)


@pytest.fixture(autouse=True)
def forget(tmp_path, monkeypatch):
    """Makes the process as one that has imported no parts, when called and at the end."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = [(table, dict(table)) for table in (*REGISTRIES, SETTINGS, OWNERS, IMPORTED)]

    def restore():
        for table, items in before:
            table.clear()
            table.update(items)

    yield restore
    restore()


@pytest.fixture
def parts(tmp_path):
    """The file of parts, beside a flagfile that uses them all, and not in the working directory."""
    data = write_graph(tmp_path / "mine")
    (data / "run.flags").write_text(f"{FLAGFILE}--dataset={data}")
    return Path(shutil.copy(Path(__file__).with_name("user_parts.py"), data / "parts.py"))


def test_new_parts_train_and_are_ablated(parts, forget, capsys):
    words = ["--flagfile=mine/run.flags", "--workdir=study"]
    words += ["--vary=shrinkage=0.25,0.75", "--vary=momentum=0,0.5"]
    assert ablate.main(words) == 0
    assert capsys.readouterr().err.count("Training 4 runs") == 1
    arms = sorted(Path("study/arms").iterdir())
    last = [read_history(arm)[-1] for arm in arms]
    assert [row["shrunk_by"] for row in last] == [0.25, 0.75] * 2
    assert len({row["loss"] for row in last}) == 4
    assert f"--import={parts}\n" in Path("study/best.flags").read_text()

    assert train.main(["--flagfile=mine/run.flags", "--workdir=run"]) == 0
    assert read_history(Path("run"))[-1]["loss"] == pytest.approx(last[2]["loss"], 1e-4)
    stored = kgjax.load_model("run").config
    assert (stored.shrinkage, stored.target_score, stored.pool) == (0.25, 2, 7)

    forget()
    capsys.readouterr()
    assert evaluate.main(["--workdir=run"]) == 1
    assert "--import=FILE" in capsys.readouterr().err and not IMPORTED
    assert evaluate.main(["--workdir=run", "--import", str(parts), "--format=json"]) == 0
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert json.loads(capsys.readouterr().out) == metrics["test"]

    forget()
    again = ["--flagfile=run/config.flags", "--workdir=run"]
    parts.write_text(parts.read_text() + "# A comment changes nothing.\n")
    assert train.main(again) == 0
    assert "already finished" in capsys.readouterr().err
    parts.write_text(parts.read_text().replace("+ wrong", "+ 2 * wrong"))
    for command, own in ((train, again), (ablate, words)):
        assert command.main(own) == 1
        assert "the code of objective=squares has changed" in capsys.readouterr().err


def test_their_settings_are_flags_however_they_are_registered(parts, forget, capsys):
    assert train.main(["--help", f"--import={parts}", "--import=mine/parts.py"]) == 0
    assert "--shrinkage " in capsys.readouterr().out and list(IMPORTED) == [parts]
    assert train.main([f"--import={parts}", "--shrinkage=0.1"]) == 1
    assert "read only with encoder=shrink" in capsys.readouterr().err
    forget()
    kgjax.import_parts(parts)
    assert main(["ablate", "--help"]) == 0
    assert "--momentum " in capsys.readouterr().out


def test_a_flagfiles_import_may_be_in_the_working_directory(parts, tmp_path):
    parts.rename(tmp_path / "parts.py")
    assert train.main.parse(["--flagfile=mine/run.flags"]).pool == 7


@pytest.mark.parametrize(
    ("command", "source", "message"),
    [
        (describe, "\n1 / 0", "bad.py, line 2: ZeroDivisionError"),
        (describe, "def", "SyntaxError"),
        (describe, "raise SystemExit(0)", "SystemExit"),
        (train, "class A(kgjax.Encoder): dim: int = kgjax.setting(1, '')", "declared already"),
        (train, "class A(kgjax.Encoder): cluster: int = kgjax.setting(1, '')", "--cluster is a"),
    ],
)
def test_a_bad_file_is_named(command, source, message, capsys):
    Path("bad.py").write_text(source if command is describe else f"import kgjax\n{source}")
    assert command.main(["--import=bad.py"]) == 1
    assert message in capsys.readouterr().err
