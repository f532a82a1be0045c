import copy
import json
import subprocess
import sys

import numpy as np
import pytest

import kgjax
from kgjax import events
from kgjax.errors import KgjaxError
from kgjax.presets import TRAINED
from tests import planted
from tests.support import (
    LATENT_RGCN,
    NKGE_CONVE,
    assert_close,
    dataset,
    graph,
    model_scores,
    naive_rank,
    settings,
    with_other_test_triples,
)
from tests.worker import ROOT


def naive_metrics(model, split):
    data, ranks = model.data, {"raw": [], "filtered": []}
    known = np.concatenate([data.train, data.valid, data.split(split)]).tolist()
    for h, r, t in data.split(split).tolist():
        head, relation, tail = data.entities[h], data.relations[r], data.entities[t]
        for scores, answer, others in [
            (model.score_tails([head], [relation]), t, [x[2] for x in known if x[:2] == [h, r]]),
            (model.score_heads([relation], [tail]), h, [x[0] for x in known if x[1:] == [r, t]]),
        ]:
            ranks["raw"].append(naive_rank(scores[0], answer))
            ranks["filtered"].append(naive_rank(scores[0], answer, others))
    return {
        name: {
            "mrr": np.mean(np.reciprocal(x)),
            "mr": np.mean(x),
            **{f"hits@{k}": np.mean(np.less_equal(x, k)) for k in (1, 3, 10)},
        }
        for name, x in ranks.items()
    }


@pytest.fixture(scope="module")
def two_seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_seeds")
    return kgjax.train(graph(), settings(seeds=(0, 1)), workdir=folder), folder


@pytest.mark.parametrize("split", ["valid", "test"])
def test_reported_metrics_are_those_of_the_public_scores(two_seeds, split):
    model, folder = two_seeds
    reported = json.loads((folder / "metrics.json").read_text())
    each = [naive_metrics(kgjax.load_model(folder, seed), split) for seed in (0, 1)]
    for kind in ("raw", "filtered"):
        for seed in (0, 1):
            assert_close(reported["seeds"][str(seed)][split][kind], each[seed][kind], 1e-9)
        means = {name: (x + each[1][kind][name]) / 2 for name, x in each[0][kind].items()}
        assert_close(reported[split][kind], means, 1e-9)
    evaluated = kgjax.evaluate(model, split=split)
    ensemble, seeds = evaluated.pop("ensemble"), evaluated.pop("seeds")
    assert (evaluated, ensemble) == (reported[split], reported["ensemble"][split])
    assert seeds == {seed: own[split] for seed, own in reported["seeds"].items()}
    assert_close({x: ensemble[x] for x in ("raw", "filtered")}, naive_metrics(model, split), 1e-9)
    assert ensemble["unseen_triples"] == (split == "test")


def test_the_model_is_each_seed_at_its_best_validation(two_seeds):
    model, folder = two_seeds
    history = [json.loads(line) for line in (folder / "history.jsonl").read_text().splitlines()]
    for seed in (0, 1):
        best = max(row["valid_mrr"] for row in history if row["seed"] == seed)
        assert kgjax.evaluate(model.member(seed), split="valid")["filtered"]["mrr"] == best


def test_other_data_is_matched_to_the_model_by_label(two_seeds):
    model, data = two_seeds[0], graph()
    splits = {x: [22, 0, 22] + [-1, 1, -1] * data.split(x) for x in ("train", "valid", "test")}
    renumbered = copy.replace(data, entities=data.entities[::-1], **splits)
    assert kgjax.evaluate(model, renumbered) == kgjax.evaluate(model)


@pytest.mark.parametrize("split", ["valid", "test"])
def test_training_triples_are_never_scored_as_held_out(two_seeds, split):
    model, data = two_seeds[0].member(0), graph()
    held_out = np.concatenate([data.split(split), data.train[:2]])
    resplit = copy.replace(data, train=data.train[2:], **{split: held_out})
    with pytest.raises(KgjaxError, match=f"trained on 2 of these 11 {split} triples"):
        kgjax.evaluate(model, resplit, split)
    mended = copy.replace(resplit, **{split: held_out[:-2]})
    assert kgjax.evaluate(model, mended, split)["queries"] == 18


@pytest.mark.parametrize("changes", [LATENT_RGCN, NKGE_CONVE], ids=["rgcn", "nkge_conve"])
def test_swapping_the_test_triples_changes_no_score(changes):
    models, seen = [], []
    for data in (graph(), with_other_test_triples(graph())):
        models.append(kgjax.train(data, settings(**changes), progress=seen.append))
    assert_close(*map(model_scores, models), 0)
    rows = [event.row for event in seen if isinstance(event, events.EpochEnded)]
    assert [row["valid_mrr"] for row in rows[:4]] == [row["valid_mrr"] for row in rows[4:]]
    if changes is LATENT_RGCN:
        assert (
            min(rows[-1][x] for x in ("kl", "posterior_scale", "components_used", "flow_shift")) > 0
        )


def test_inverse_ids_agree_everywhere():
    data = kgjax.load_dataset([("a", "p", "b"), ("a", "q", "c")], holdout=0)
    model = kgjax.train(data, settings(encoder="rgcn", hide_targets=False, epochs=40))
    for relation, tail in [("p", "b"), ("q", "c")]:
        assert model.entities[model.score_tails(["a"], [relation]).argmax()] == tail
        assert model.entities[model.score_heads([relation], [tail]).argmax()] == "a"


# These have no part that the other presets lack.
LESSER = {"distmult", "complex", "transe", "conve", "rgcn", "gcn_vae", "gcn_gmvae", "nkge_transe"}


@pytest.mark.parametrize("preset", [name for name in TRAINED if name not in LESSER])
def test_every_kind_of_preset_trains_on_a_tiny_hub_with_one_relation_and_self_loops(preset):
    train = [(0, 0, i) for i in range(5)] + [(3, 0, 3)]
    data = dataset(6, 1, train, valid=[(1, 0, 2)], test=[(5, 0, 1)])
    model = kgjax.train(data, kgjax.Config(model=preset, epochs=2))
    assert np.isfinite(model_scores(model)).all()
    assert 1 <= kgjax.evaluate(model)["filtered"]["mr"] <= 6


@pytest.mark.parametrize(
    "changes",
    [
        {"encoder": "rgcn", "subgraph": "bfs", "normalisation": "symmetric", "objective": "bce"},
        {**NKGE_CONVE, "shared_negatives": False, "bernoulli": True, "shard_table": True},
    ],
    ids=["rgcn", "nkge_conve"],
)
def test_a_graph_of_one_self_loop_trains(changes, tmp_path):
    model = kgjax.train(dataset(1, 1, [(0, 0, 0)]), settings(**changes), workdir=tmp_path)
    assert np.isfinite(model_scores(model)).all()
    assert json.loads((tmp_path / "metrics.json").read_text()) == {}


def test_awkward_labels_survive_training_saving_and_a_new_process(tmp_path):
    labels = [
        "007",
        "7",
        "7.0",
        "NA",
        "null",
        "oak, red",
        '"',
        "a/b",
        "a\\n",
        "x\ny",
        "\u00e9",
        "o\u0301",
        "樹🌳",
    ]
    relations = ["feeds", "feeds_inverse", "NaN"]
    triples = [(x, relations[i % 3], labels[i - 1]) for i, x in enumerate(labels)]
    model = kgjax.train(kgjax.load_dataset(triples, holdout=0), settings(encoder="memory"))
    model.save(tmp_path)
    script = (
        "import json, sys, kgjax; model = kgjax.load_model(sys.argv[1]); "
        "scores = model.score_tails(json.loads(sys.argv[2]), 'feeds_inverse').tolist(); "
        "print(json.dumps([model.entities, model.relations, scores]))"
    )
    command = [sys.executable, "-c", script, tmp_path, json.dumps(labels)]
    loaded = json.loads(subprocess.check_output(command, cwd=ROOT))
    scores = model.score_tails(labels, "feeds_inverse").tolist()
    assert loaded == [sorted(labels), sorted(relations), scores]


def test_train_refuses_a_path_in_place_of_data():
    with pytest.raises(KgjaxError, match="load_dataset, not a str"):
        kgjax.train("facts.tsv")


def test_importing_the_package_does_not_import_jax():
    script = "import sys, kgjax; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"False"


def test_an_argument_of_the_wrong_kind_is_named():
    with pytest.raises(KgjaxError, match=r"evaluate needs .*load_dataset, not a str"):
        kgjax.evaluate(planted.bare(), "valid")
    with pytest.raises(KgjaxError, match=r"kgjax\.Config.*'conve'"):
        kgjax.train(graph(), "conve")
