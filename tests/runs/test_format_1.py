"""What only the files of format 1 need: their splits, calibrations and records."""

import copy
import json

import kgjax
from experiments.cli import training
from tests import planted
from tests.support import assert_close


def test_a_run_resumes_on_the_split_that_it_began_with(tmp_path, capsys):
    facts = [(f"e{i % 23}", f"r{i % 3}", f"e{i % 17}") for i in range(400)]
    data, config = kgjax.load_dataset(facts), kgjax.Config(model="complex", dim=4, steps=2)
    # What release 0.1.0 recorded for these facts.
    recorded = data.fingerprint() | {
        "train": "e6852de4ed94fb16e2bbd807f6831ca60acea642d32eb3fb7c6bb3616e9a65a2",
        "valid": "6c145c45e95bc13e1e96c43c5e51918ff3beff27aba15eab5b278b39e5afa44c",
        "test": "1b85b5f479956c9ebf19903e62de72314377e5fe06ccc3666585a28ed696071b",
    }
    run = {"config": config.to_dict(), "data": recorded}
    (tmp_path / "run.json").write_text(json.dumps(run), encoding="utf-8")
    training.introduce(data, [], tmp_path / "run.json")
    said = capsys.readouterr().err
    assert "360 train, 20 valid, 20 test" in said and "Held out" not in said
    for _ in range(2):
        assert kgjax.train(data, config, workdir=tmp_path).data.fingerprint() == recorded
    again = kgjax.train(data, config, workdir=tmp_path, overwrite=True)
    assert again.data.fingerprint() == data.fingerprint() != recorded


def test_a_stored_calibration_is_kept_and_serves_searches(tmp_path):
    model = planted.points()
    stored = {seeds: x._replace(finds=None) for seeds, x in model.calibrations.items()}
    copy.replace(model, calibrations=stored).save(tmp_path)
    opened = kgjax.load_model(tmp_path)
    assert opened.predict(head="e010") == model.predict(head="e010")
    assert_close(opened.calibration, stored[0, 1], 0)
