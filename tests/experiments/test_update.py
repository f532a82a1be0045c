"""The update command, `with_facts`, and what the other commands make of their models."""

import json
import shutil

import numpy as np
import pytest

import kgjax
from experiments.main import main
from tests import cities, planted, support
from tests.experiments.support import contents
from tests.ranker.test_instant import instant
from tests.support import assert_close, model_scores
from tests.worker import ROOT

ADD = [("Atlantis", "r0", "e010"), ("Atlantis", "borders", "e011")]
REMOVE = next(x for x, split in planted.facts().items() if split == "train")


@pytest.fixture
def update(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planted.points().save("old")
    (tmp_path / "add.csv").write_text("".join(",".join(x) + "\n" for x in ADD))
    (tmp_path / "remove.tsv").write_text("\t".join(REMOVE))
    return lambda *words: main(["update", "--workdir=old", *words])


def test_the_command_stores_what_with_facts_gives_and_says_what_changed(update, tmp_path, capsys):
    stored = contents(tmp_path / "old")
    for i, fact in enumerate(ADD):
        (tmp_path / f"{i}.csv").write_text(",".join(fact))
    sources = "--add=0.csv", "--add=1.csv", "--remove=remove.tsv"
    assert update(*sources, "--output=new", "--format=json") == 0
    said = json.loads(capsys.readouterr().out)
    assert list(said["changes"].values()) == [2, 1, 1, 1, 0]
    assert [x["measure"] for x in said["drift"] if not x["drifted"]] == ["mrr", "overconfidence"]
    assert contents(tmp_path / "old") == stored
    new, expected = kgjax.load_model("new"), planted.points().with_facts(ADD, remove=[REMOVE])
    assert_close(model_scores(new), model_scores(expected), 0)
    assert_close(new.scorer.trained, expected.scorer.trained, 0)
    rows = new.member(1).score_triples([ADD[1], REMOVE])
    assert [row["known"] for row in rows] == ["train", ""]
    assert all(0 < row["probability"] < 1 for row in rows)
    assert main(["evaluate", "--workdir=new"]) == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--output=new"], "nothing to update"),
        (["--output=new", "--add=absent.csv"], "absent.csv"),
        (["--output=old", "--add=add.csv", "--overwrite"], "is an input"),
        (["--output=other", "--add=add.csv"], "set overwrite"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(update, tmp_path, capsys, words, message):
    shutil.copytree("old", "other")
    stored = contents(tmp_path)
    assert update(*words) == 1
    assert message in capsys.readouterr().err
    assert contents(tmp_path) == stored and not (tmp_path / "new").exists()


def test_drift_is_found_where_many_entities_lose_their_facts(update):
    remove = [x for x, split in planted.facts().items() if split == "train" and min(x) < "e015"]
    drift = kgjax.update("old", "new", remove=remove, seed=0).drift[0]
    assert drift.drifted and drift.change_high < 0 and drift.triples == len(planted.data().valid)


@pytest.mark.parametrize("model", [cities.reranked, instant])
def test_a_ranker_uses_a_new_fact_as_a_reason_until_it_is_removed(model):
    zone, query = [("Newtown", "time_zone", "e223")], {"head": "Newtown", "relation": "in_country"}
    grown = model().with_facts([*zone, ("e001", "twinned", "e002")])
    (best,) = grown.predict(**query, top=1, explain=True)
    assert best["tail"] == "e203" and best["paths"]
    rows = grown.with_facts(remove=zone).predict(**query, candidates=["e203"], explain=True)
    assert not rows[0]["paths"]
    assert grown.score_triples([("e002", "twinned", "e001")])[0]["probability"] > 0


def test_retraining_continues_each_seed_and_keeps_the_rankers_network():
    old = cities.reranked()
    new = old.with_facts(retrain=True)
    assert new.config == old.config and new.calibration is not old.calibration
    assert_close(new.ranker.network, old.ranker.network, 0)
    was, now = ([x.weights.entity.vector for x in y.embedding.members] for y in (old, new))
    moved = np.array([[np.abs(x - y).mean() for x in was] for y in now])
    assert moved.diagonal().min() > 0 and moved.diagonal().max() < moved[0, 1] / 5


def test_instant_has_nothing_to_retrain():
    notes = []
    assert instant().with_facts(retrain=True, progress=notes.append).ranker.models == []
    assert "no weights to train" in str(notes)


def test_a_model_of_format_1_takes_new_entities():
    old = kgjax.load_model(ROOT / "tests/fixtures/format_1/nkge_conve")
    new = old.with_facts([("!first", old.relations[0], old.entities[0])])
    assert new.entities == [*old.entities, "!first"]
    assert new.predict(head="!first", relation=old.relations[0], include_known=True, top=5)
    scores = new.score_tails("!first", old.relations[0])[0]
    assert support.naive_rank(scores, 0) < len(scores) / 2
