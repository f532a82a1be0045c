"""The pretrained ranker with no embedding model, from Python and from the commands."""

import copy
import csv
import functools
import json

import numpy as np
import pytest

import kgjax
from experiments import pretrain
from experiments.main import main
from kgjax.graph.queries import Queries
from kgjax.ranker import counts, lists, network, pretrained
from kgjax.ranker.evidence import GraphEvidence
from tests import cities, support
from tests.support import assert_close, model_scores

INSTANT = kgjax.Config(model="instant")


@functools.cache
def instant():
    return kgjax.train(cities.data(), INSTANT)


def test_it_answers_with_reasons_and_probabilities():
    assert kgjax.evaluate(instant())["filtered"]["mrr"] > 0.6
    data = cities.data()
    rows = copy.replace(instant(), data=copy.replace(data, test=data.test[:0])).suggest(
        top=5, explain=True
    )
    assert len(rows) == 5 and all(0 < x["probability"] <= 1 and x["paths"] for x in rows)
    assert {(x["head"], x["relation"], x["tail"]) for x in rows} <= cities.facts(data.test)
    assert instant().suggest("e003", top=2)


def test_its_network_is_the_shipped_one_and_has_no_weights_for_a_relation():
    names, shipped = pretrained.read()
    assert pretrained.WEIGHTS.stat().st_size < 1e6
    assert instant().ranker.features == names and not instant().ranker.models
    assert_close(instant().ranker.network, shipped, 0)
    assert shipped.layers.relation_output is None


def test_it_reads_neither_text_nor_the_test_split():
    data = support.with_other_test_triples(cities.data())
    data = copy.replace(data, entity_descriptions=[f"near {x}" for x in data.entities[::-1]])
    # An ablation's arms share their settings, even those that instant does not read.
    arm = kgjax.train(data, INSTANT.unchecked(rerank_without="paths"))
    for model in (arm, arm.with_facts([])):
        assert_close(model_scores(model), model_scores(instant()), 0)


def test_a_split_that_never_joins_linked_entities_lowers_their_scores():
    pairs = np.random.RandomState(0).randint(200, size=(900, 2))
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
    likes, knows = (np.insert(pairs, 1, relation, axis=1) for relation in (0, 1))
    is_held = np.arange(len(pairs)) % 4 == 0
    others = np.arange(len(pairs)) % 4 == 1
    train = np.concatenate([likes[~others], knows[~others & ~is_held]])
    plain, unlinked = (
        pretrained.instant(
            support.dataset(200, 2, train, knows[x]), instant().ranker.evidence.settings
        )
        for x in (is_held, others)
    )
    assert plain.link_bias > 0 > -1 > unlinked.link_bias
    queries, answers = plain.graph.queries(knows[is_held])
    high, low = (x.scores(queries)[np.arange(len(answers)), answers] for x in (plain, unlinked))
    assert (high > low).all()


def test_a_given_test_split_may_ask_for_the_reverse_of_a_training_fact():
    pairs = np.unique(np.sort(np.random.RandomState(0).randint(200, size=(500, 2))), axis=0)
    facts = [(f"e{h}", "knows", f"e{t}") for h, t in pairs if h != t]
    reverses = [fact[::-1] for fact in facts]
    data = kgjax.load_dataset({"train": facts + reverses[80:], "test": reverses[:80]})
    ranker = pretrained.instant(data, instant().ranker.evidence.settings)
    assert abs(ranker.link_bias) < 0.3
    collector = lists.Collector(2 * len(data.valid), 64, [], lists.doubted_mirrors(data))
    collector.add(ranker.evidence, [], data.valid)
    assert (collector.lists().labels == network.DOUBTED).any()
    assert kgjax.evaluate(ranker, data)["filtered"]["mrr"] > 0.8


def test_a_new_relation_and_entity_are_answered_as_if_they_had_been_there():
    graph = instant().graph
    facts = [(h, "lies_in", t) for h, r, t in cities.facts(graph.triples) if r == "r1"]
    grown = instant().scorer.on(graph.extend([*facts, ("Newtown", "r1", "e203")]))
    assert grown.scores(Queries([240], [3])).argmax() == 203


def test_a_large_graph_keeps_its_counts_until_enough_has_changed(monkeypatch):
    monkeypatch.setattr(counts, "_LARGE_GRAPH", 0)
    monkeypatch.setattr(counts, "_OF_GRAPH", 0.05)
    old = instant().ranker.evidence
    facts = [(h, "lies_in", t) for h, r, t in sorted(cities.facts(old.graph.triples)) if r == "r1"]
    kept = old.on(old.graph.extend([*facts[:15], ("Newtown", "r0", "e223")]))
    assert kept.counts.changes.tolist() == [1, 0, 0, 15]
    new, before = (x.counts.ease.matrix() for x in (kept, old))
    has_weights = np.flatnonzero(np.diff(before.indptr))
    assert (new[has_weights][:, has_weights] != before[has_weights][:, has_weights]).nnz == 0
    assert new[[240]].nnz and new[:, [240]].nnz

    def rules_of(evidence, relation):
        own, size = slice(*evidence.rules.starts[relation:][:2]), len(evidence.graph.relations)
        paths = evidence.rules.paths[own]
        return np.where(paths < 0, -1, paths // size * 10 + paths % size).tolist()

    assert rules_of(kept, 1) == rules_of(old, 1) and rules_of(kept, 4 + 1) == rules_of(old, 3 + 1)
    assert [1, -1, -1, -1, -1, -1] in rules_of(kept, 3)
    scorer = copy.replace(instant().ranker, evidence=kept)
    assert scorer.scores(Queries([240], [cities.COUNTRY])).argmax() == 203
    assert not kept.on(kept.graph.extend(facts[15:25])).counts.changes.any()

    less = old.graph.without([("e003", "r2", "e023"), (facts[0][0], "r1", facts[0][2])])
    afresh = GraphEvidence(less, old.settings, old.text)
    assert afresh.rules.support.sum() != old.rules.support.sum()
    assert_close(old.on(less).counts, afresh.counts, 0)


def test_the_commands_answer_from_a_file_as_a_stored_run_does(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open("facts.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [("from", "how", "to"), *sorted(cities.facts(cities.data().train))]
        )
    data = ["--dataset=facts.csv", "--columns=from,how,to", "--holdout=0.05"]

    def printed(*words):
        assert main([*words, "--format=json"]) == 0
        return json.loads(capsys.readouterr().out)

    asked = ["suggest", "--explain"], ["predict", "--head=e003", "--relation=r2"]
    direct = [printed(*words, *data) for words in asked]
    assert [x.name for x in tmp_path.iterdir()] == ["facts.csv"] and all(direct)
    whole = printed("suggest", *data[:2])
    assert whole == printed("suggest", *data[:2], "--holdout=0") != printed("suggest", *data)
    (tmp_path / "few.tsv").write_text("a\tr\tb\nc\tr\td\n")
    assert printed("predict", "--dataset=few.tsv", "--head=a", "--relation=r")
    metrics = printed("train", *data, "--model=instant", "--workdir=w")
    assert [printed(*words, "--workdir=w") for words in asked] == direct
    assert printed("train", "--flagfile=w/config.flags", "--workdir=w") == metrics
    assert main(["report", "--workdir=w"]) == 0
    for words, cause in [
        (["export", "--workdir=w"], "instant has none"),
        (["rerank", "--workdir=w", "--output=v"], "instant has none"),
        (["suggest", "--workdir=w", "--new_entity"], "has no posterior"),
        (["train", *data, "--model=instant", "--dim=8"], "model=instant has no embeddings"),
        (["train", *data, "--workdir=w", "--epochs=900"], "epochs was 0 and is now 900"),
        ([*asked[1], "--workdir=w", "--interval=seeds"], "instant draws nothing at random"),
        (["suggest", "--dataset=few.tsv", "--holdout=0.1"], "cannot be split"),
        (["suggest"], "Give --workdir for a trained model, or --dataset"),
        (["suggest", "--workdir=w", *data], "--workdir has no meaning with --dataset"),
        (["suggest", "--workdir=w", "--holdout=0"], "--holdout says how to read a --dataset"),
    ]:
        assert main(words) == 1 and cause in capsys.readouterr().err


def test_an_ablation_may_have_it_as_an_arm(tmp_path):
    vary = {"path_length": [1, 3]}
    found = kgjax.ablate(cities.data(), vary, workdir=tmp_path, model="instant")
    assert [len(x.per_seed("valid")) for x in found.results] == [1, 1] and found.best is not None


@pytest.mark.parametrize("facts", [[("a", "r", "b")], [("a", "r", "a")]])
def test_a_graph_of_one_fact_works(facts):
    model = kgjax.train(kgjax.load_dataset(facts, holdout=0), INSTANT)
    assert np.isfinite(model.score_tails("a", "r")).all()


def test_pretraining_writes_a_network_that_ranks(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrain, "FROM_RANDOM", network.Pace(4e-3, 25))
    path = tmp_path / "weights.safetensors"
    words = ["--graphs=world", "--views=3", "--epochs=1", f"--output={path}"]
    assert pretrain.main(words) == 0 and pretrain.main(words) == 1
    monkeypatch.setattr(pretrained, "WEIGHTS", path)
    assert pretrain.main([*words, "--output=", "--overwrite"]) == 1
    names, fitted = pretrained.read()
    scorer = copy.replace(instant().ranker, features=names, network=fitted)
    assert kgjax.evaluate(scorer, cities.data())["filtered"]["mrr"] > 0.4
