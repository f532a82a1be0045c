import csv
import io
import json

import pytest

from experiments import ablate, train
from tests.experiments.support import FLAGS, contents, write_graph


def test_the_best_flagfile_trains_the_best_arm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_graph(tmp_path / "tiny")
    words = [*FLAGS, "--dataset=tiny", "--vary=learning_rate=0.01, 0.5", "--format=csv"]
    assert ablate.main(words) == 0
    out, workdir = capsys.readouterr().out, tmp_path / "runs" / "tiny-ablation-learning_rate"
    assert out == (workdir / "results.csv").read_text()
    best = max(csv.DictReader(io.StringIO(out)), key=lambda row: float(row["valid_mrr"]))
    arm = workdir / "arms" / f"learning_rate={best['learning_rate']}"
    # train accepts a finished workdir only if it holds the very run that the flags describe.
    again = [f"--flagfile={workdir / 'best.flags'}", f"--workdir={arm}", "--format=json"]
    assert train.main(again) == 0
    out, err = capsys.readouterr()
    assert "already finished" in err
    assert json.loads(out)["valid"]["filtered"]["mrr"] == float(best["mrr"])
    before = contents(workdir)
    assert ablate.main([*words, f"--flagfile={workdir / 'best.flags'}", "--overwrite"]) == 1
    assert "is an input" in capsys.readouterr().err and contents(workdir) == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--vary is required"),
        (["--vary=dim"], "--vary=dim=A,B"),
        (["--vary=dimm=2,4"], "Did you mean 'dim'?"),
        (["--vary=l2=0,nan"], "finite"),
        (["--vary=dim=2,4", "--vary=dim=6,8"], "twice"),
        (["--vary=seeds=0,1"], "same seeds"),
        (["--vary=init_from=,absent"], "no model"),
    ],
)
def test_bad_input_leaves_no_workdir(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert ablate.main(words) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_users_best_flagfile_is_kept(tmp_path, capsys):
    (tmp_path / "best.flags").write_text("--dim=4")
    assert ablate.main(["--vary=l2=0,1", f"--workdir={tmp_path}", "--overwrite"]) == 1
    assert "best.flags holds other work" in capsys.readouterr().err
    assert contents(tmp_path) == {tmp_path / "best.flags": b"--dim=4"}
