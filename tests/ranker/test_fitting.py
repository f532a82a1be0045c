"""A re-ranked model, from training to storage."""

import copy
import itertools
import json

import numpy as np
import pytest

import kgjax
from kgjax import events
from kgjax.evaluation.division import divide
from kgjax.graph.queries import Queries, as_queries
from kgjax.presets import PRESETS
from kgjax.ranker import fitting, network, pretrained, scorer
from kgjax.ranker.features import feature_group
from kgjax.training.loop import Trainer
from tests import cities, support
from tests.support import assert_close, model_scores


def mrr(model, split="test"):
    return kgjax.evaluate(model, split=split)["filtered"]["mrr"]


def test_paths_find_what_the_model_cannot():
    assert mrr(cities.base()) < 0.1 and mrr(cities.reranked()) > 0.5
    assert mrr(cities.reranked().member(1)) > 0.5


def test_training_answers_come_first_and_the_rest_keep_their_order_below_the_shortlist():
    model, base, known = cities.reranked(), cities.base(), as_queries(cities.data().train, 3)
    for source, relation, _ in known[::40]:
        new, old = (x.scorer.scores(Queries([source], [relation]))[0] for x in (model, base))
        answers = known[(known[:, :2] == (source, relation)).all(1), 2]
        order = np.argsort(-new, kind="stable")
        first, _, rest = np.split(order, [len(answers), len(answers) + 12])
        assert set(first) == set(answers)
        for part in (first, rest):
            assert (np.diff(old[part]) <= 1e-5).all()


def test_metrics_are_those_of_the_scores_and_mark_raw():
    model, data = cities.reranked(), cities.data()
    known = as_queries(np.concatenate([data.train, data.valid, data.test]), 3)
    queries = as_queries(data.test, 3)
    scores = model.scorer.scores(Queries(*queries.T[:2]))
    ranks = [
        support.naive_rank(row, answer, known[(known[:, :2] == query).all(1), 2])
        for row, (*query, answer) in zip(scores, queries, strict=True)
    ]
    found = kgjax.evaluate(model)["ensemble"]
    assert found["filtered"]["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert found["raw_comparable"] is False and "raw_comparable" not in kgjax.evaluate(
        cities.base()
    )


def test_a_score_does_not_depend_on_the_other_queries():
    model = cities.reranked()
    together = model.score_tails(model.entities, "r1")
    assert_close(model.score_tails("e017", "r1")[0], together[17])


def test_validation_figures_leave_out_what_was_fitted():
    model, (stopping, calibrating) = cities.reranked(), divide(cities.data().valid)
    assert np.array_equal(model.ranker.fitted, stopping)
    found, plain = (kgjax.evaluate(x, split="valid") for x in (model, cities.base()))
    assert (found["queries"], found["fitted_triples"]) == (2 * len(calibrating), len(stopping))
    assert plain["calibrating_half"]["queries"] == found["queries"]


def test_neither_test_nor_the_judging_half_reaches_the_fit():
    data, base = cities.data(), cities.base()
    is_judging = (data.valid[:, None] == divide(data.valid).calibrating[None]).all(2).any(1)
    valid = np.where(is_judging[:, None], data.valid[:, ::-1], data.valid)
    other = copy.replace(
        base, data=copy.replace(support.with_other_test_triples(data), valid=valid)
    )
    assert_close(model_scores(kgjax.add_reranker(other)), model_scores(cities.reranked()), 0)


def test_a_group_left_out_is_not_read():
    model = kgjax.add_reranker(cities.base(), rerank_without="direct,text", rerank_folds=0)
    groups = set(map(feature_group, model.ranker.features))
    assert "paths" in groups and not groups & {"direct", "text"}
    assert mrr(model) > 0.5
    assert not len(model.ranker.evidence.text.triples)


def test_auto_drops_a_reranker_that_does_not_help(monkeypatch):
    monkeypatch.setattr(fitting, "_mrr", lambda x, *_: 0.4 if isinstance(x, scorer.Ranker) else 0.5)
    seen = []
    model = kgjax.add_reranker(
        cities.base(), rerank_if_better=True, rerank_folds=0, progress=seen.append
    )
    assert model.ranker is None and model.calibration is not None
    assert "No re-ranker: it takes MRR from 0.500 to 0.400 on 55" in seen[-1].text


def test_a_few_validation_triples_cannot_drop_a_reranker(monkeypatch):
    monkeypatch.setattr(fitting, "_mrr", lambda x, *_: 0.4 if isinstance(x, scorer.Ranker) else 0.5)
    few = copy.replace(
        cities.base(), data=copy.replace(cities.data(), valid=cities.data().valid[:49])
    )
    assert kgjax.add_reranker(few, rerank_if_better=True, rerank_folds=0).ranker is not None


def test_with_nothing_to_fit_on_a_reranker_is_the_pretrained_one():
    bare = copy.replace(
        cities.base(), data=copy.replace(cities.data(), valid=cities.data().valid[:0])
    )
    model = kgjax.add_reranker(bare, rerank_folds=0, rerank_width=64, rerank_if_better=True)
    assert mrr(model) > 0.5


@pytest.mark.parametrize("width", [64, 80])
def test_a_network_starts_as_the_pretrained_function_whatever_else_it_reads(width):
    known, shipped = pretrained.read()
    features = (
        support.normals((2, 5, len(known) + 1))[0] / 4 + np.r_[0, shipped.mean[::-1]][None, None]
    )
    zeros, filled = np.zeros(2, int), np.ones((2, 5), bool)
    fresh = network.new_network(network.LabelledLists(features, zeros, filled, zeros), width, 0)
    started = pretrained.started_from_it(fresh, ["other", *known[::-1]])
    assert started.layers.second_kernel.shape == (width, width / 2)
    assert_close(
        network.log_probabilities(started, features, zeros, filled),
        network.log_probabilities(shipped, features[..., :0:-1], zeros, filled),
        1e-4,
    )


@pytest.mark.parametrize("train, valid", [(1, 0), (3, 1), (30, 0), (30, 3)])
def test_a_tiny_graph_works(train, valid):
    triples = support.random_triples(6, 2, 40)
    data = support.dataset(6, 2, triples[:train], triples[train:][:valid])
    config = support.settings(epochs=1, rerank=True, rerank_folds=1, rerank_width=16)
    model = kgjax.train(data, config)
    assert model.ranker is not None
    assert np.isfinite(model_scores(model)).all()
    assert len(model.predict(head="e000", relation="r0", include_known=True, explain=True)) == 6


def test_an_interrupted_run_resumes_and_is_stored_whole(tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "transe", support.PLAIN | cities.SETTINGS | {"decoder": "transe"})
    config = support.settings(**cities.SETTINGS | {"rerank": True}, rerank_with="transe")

    def stop(event):
        if event == events.Note("Re-ranker: counting paths."):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kgjax.train(cities.data(), config, workdir=tmp_path, progress=stop)
    trained, train_together = [], Trainer._train_together
    monkeypatch.setattr(Trainer, "_train_together", lambda *x: trained.append(train_together(*x)))
    model = kgjax.train(cities.data(), config, workdir=tmp_path)
    assert len(trained) == 1 and not list(tmp_path.glob("checkpoint*"))

    loaded = kgjax.load_model(tmp_path)
    assert len(loaded.ranker.models) == 2
    assert_close(model_scores(loaded), model_scores(model), 0)
    query = {"tail": "e205", "relation": "r1", "explain": True}
    assert loaded.predict(**query) == model.predict(**query)
    assert json.loads((tmp_path / "metrics.json").read_text())["test"] == kgjax.evaluate(loaded)


def test_a_reranking_setting_implies_reranking():
    assert kgjax.Config(model="rotate", shortlist=100).rerank
    assert not kgjax.Config(model="rotate", shortlist=50, rerank=False).rerank
    assert not kgjax.Config(model="rotate", path_length=3).rerank and kgjax.Config().rerank


def test_unlikely_candidates_stay_apart(monkeypatch):
    logs = -np.arange(12, dtype="f4") * 5
    monkeypatch.setattr(scorer, "log_probabilities", lambda *x: np.tile(logs, (len(x[2]), 1)))
    scores = np.sort(cities.reranked().score_tails("e003", "r2")[0])[::-1]
    assert (np.diff(scores[scores <= 0][:13]) < -0.05).all()


def test_an_ablation_compares_on_the_unfitted_half(tmp_path):
    config = support.settings(**cities.SETTINGS | {"rerank": True})
    read = config.reads() - {"rerank", "network_optimizer", "network_learning_rate"}
    settings = {name: getattr(config, name) for name in read}
    found = kgjax.ablate(cities.data(), {"rerank": [False, True]}, workdir=tmp_path, **settings)
    plain, reranked = found.results
    assert plain.per_seed("valid") == plain.metrics["valid"]["calibrating_half"]["filtered"]["mrr"]
    assert found.best is reranked
    assert [row["note"] for row in found.table()] == ["", "best, re-ranked"]


def test_bad_settings_are_refused():
    with pytest.raises(kgjax.KgjaxError, match="Did you mean 'transe'"):
        kgjax.Config(rerank_with="rotate,transee")
    with pytest.raises(kgjax.KgjaxError, match="Did you mean 'direct'"):
        kgjax.Config(rerank_without="direkt")
    with pytest.raises(kgjax.KgjaxError, match="Unknown re-ranking setting 'dim'"):
        kgjax.add_reranker(cities.base(), dim=4)


def test_a_fact_may_have_more_mirror_images_than_a_fold_has_triples():
    facts = [(h, relation, t) for h, t in itertools.permutations("abcd", 2) for relation in "pq"]
    config = support.settings(epochs=1, rerank_folds=1, rerank_width=16)
    assert kgjax.train(kgjax.load_dataset(facts), config).ranker is not None
