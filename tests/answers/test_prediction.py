import copy
import sys

import numpy as np
import pytest

import kgjax
from kgjax.answers import search
from kgjax.answers.known import UNTRAINED
from kgjax.errors import KgjaxError
from tests import planted, support
from tests.planted import triple

QUERY = {"head": "e010", "relation": "r1"}


@pytest.fixture
def model():
    return planted.points()


def column(rows, name):
    return [row[name] for row in rows]


def alone(model, head, relation, tail):
    tails, heads = model.score_tails(head, relation)[0], model.score_heads(relation, tail)[0]
    return (tails[model.entities.index(tail)] + heads[model.entities.index(head)]) / 2


@pytest.mark.parametrize("include_known", [False, True])
@pytest.mark.parametrize(("given", "asked"), [("head", "tail"), ("tail", "head")])
def test_a_batch_equals_sorting_the_scores(model, given, asked, include_known):
    labels, known = model.entities, planted.facts()
    scores = model.score_tails(labels, "r0") if given == "head" else model.score_heads("r0", labels)
    rows = model.predict(**{given: labels}, relation="r0", top=7, include_known=include_known)
    for i, source in enumerate(labels):
        ranked = [
            {given: source, "relation": "r0", asked: labels[j]} for j in np.argsort(-scores[i])
        ]
        expected = [triple(x) for x in ranked if include_known or triple(x) not in known][:7]
        own = [row for row in rows if row["query"] == i]
        assert list(map(triple, own)) == expected
        assert column(own, "score") == [scores[i, labels.index(row[asked])] for row in own]
        assert column(own, "rank") == list(range(1, 8))
    if include_known:
        assert column(rows, "known") == [known.get(triple(row), "") for row in rows]
        assert set(column(rows, "known")) == {"", "train", "valid", "test"}
        assert all((row["probability"] is None) == bool(row["known"]) for row in rows)


def test_a_querys_probabilities_fall_and_sum_to_one_whatever_is_listed(model):
    rows = model.predict(**QUERY, top=1000)
    probabilities = column(rows, "probability")
    assert sum(probabilities) == pytest.approx(1, abs=1e-3)
    assert probabilities == sorted(probabilities, reverse=True)
    listed = model.predict(**QUERY, candidates=[rows[5]["tail"], rows[2]["tail"]])
    assert column(listed, "probability") == pytest.approx([probabilities[2], probabilities[5]])


def test_answer_sets_are_the_best_answers_and_grow_with_coverage(model):
    everything = model.predict(**QUERY, top=1000)
    sets = [model.predict(**QUERY, coverage=x) for x in (0.01, 0.95, 0.9999)]
    assert 1 == len(sets[0]) < len(sets[1]) < len(sets[2]) == len(everything)
    assert list(map(triple, sets[1])) == list(map(triple, everything[: len(sets[1])]))


def test_seen_only_keeps_entities_of_that_role(model):
    train = model.data.train[::6]
    model = planted.calibrated(model, train=train)
    for given, end in (("head", 2), ("tail", 0)):
        query = {given: "e010", "relation": "r1", "top": 99, "include_known": True}
        found = column(model.predict(**query, seen_only=True), "tail" if end else "head")
        assert set(found) == {model.entities[i] for i in train[train[:, 1] == 1, end]}
        assert len(found) < planted.ENTITIES


@pytest.mark.parametrize("size", [{"top": 99}, {"coverage": 0.9}])
def test_limits_on_candidates_combine_and_change_no_row(model, size):
    model = planted.calibrated(model, train=model.data.train[::6])
    query = {"head": "e010", "relation": model.relations, **size}
    seen = {(model.relations[r], model.entities[t]) for _, r, t in model.data.train}
    expected = [
        (triple(row), row["probability"])
        for row in model.predict(**query)
        if (row["relation"], row["tail"]) in seen and row["tail"] in model.entities[::2]
    ]
    rows = model.predict(**query, seen_only=True, candidates=model.entities[::2])
    assert [(triple(row), row["probability"]) for row in rows] == expected != []


def test_names_serve_as_labels_and_results_show_both(model):
    rows = model.predict(head="name 10", relation="<b>likes</b> $x$")
    assert rows == model.predict(head="e010", relation="r0")
    assert (rows[0]["head"], rows[0]["head_name"]) == ("e010", "name 10")


def test_relations_for_a_pair_leave_out_the_known_one(model):
    head, relation, tail = next(iter(planted.facts()))
    every = model.predict(head=head, tail=tail, include_known=True)
    assert sorted(column(every, "relation")) == model.relations
    assert column(every, "score") == pytest.approx([alone(model, *triple(x)) for x in every], 1e-4)
    new = column(model.predict(head=head, tail=tail), "relation")
    assert relation not in new and new == [row["relation"] for row in every if not row["known"]]


@pytest.mark.parametrize("part", [{"head": "e010"}, {"tail": "e010"}, {"relation": "r2"}])
def test_a_search_finds_the_likeliest_new_facts(model, part):
    every = [
        (head, relation, tail)
        for head in ([part["head"]] if "head" in part else model.entities)
        for relation in ([part["relation"]] if "relation" in part else model.relations)
        for tail in ([part["tail"]] if "tail" in part else model.entities)
        if head != tail
    ]
    new = [x for x in every if x not in planted.facts()]
    ids = [(int(h[1:]), int(r[1:]), int(t[1:])) for h, r, t in new]
    judged, _ = search.columns_of(model, search.ranked(model, np.array(ids)), search.Assumption())
    best = sorted(judged["probability"], reverse=True)[:3]
    assert column(model.predict(**part)[:3], "probability") == pytest.approx(best, 1e-4)


def test_scored_triples_keep_their_places(model):
    fact = next(x for x, split in planted.facts().items() if split == "test")
    given = [("nobody", "r0", "name 11"), fact, ("twin", "r9", "e001"), ("name 11", "r0", "e012")]
    rows = model.score_triples([*given, fact])
    assert column(rows, "problem") == [
        "unknown entity 'nobody'",
        "",
        "ambiguous entity 'twin'; unknown relation 'r9'",
        "",
        "",
    ]
    assert triple(rows[0]) == ("nobody", "r0", "e011")
    assert rows[0]["score"] is rows[0]["probability"] is None
    assert rows[1] == rows[4] and rows[1]["known"] == "test"
    assert rows[3]["score"] == pytest.approx(alone(model, "e011", "r0", "e012"), 1e-4)
    assert model.score_triples(rows.to_pandas(), columns="head,relation,tail") == rows
    assert model.score_triples([]) == [] and len(model.score_triples(given[:1])) == 1


def test_base_rate_scales_the_odds(model):
    (even,), (rare,) = (model.predict(**QUERY, tail="e012", base_rate=x) for x in (None, 0.01))
    odds = [row["probability"] / (1 - row["probability"]) for row in (even, rare)]
    assert odds[0] / odds[1] == pytest.approx(99)


def test_evaluate_classifies_verified_triples_as_score_triples_does(model):
    found, data = kgjax.evaluate(model)["ensemble"]["classification"], model.data
    triples = np.r_[data.test, data.test_negatives]
    labels = [(data.entities[h], data.relations[r], data.entities[t]) for h, r, t in triples]
    probabilities = np.array(column(model.score_triples(labels), "probability"))
    truth = np.arange(len(triples)) < len(data.test)
    assert found["accuracy"] == np.mean((probabilities >= 0.5) == truth) > 0.7
    assert found["brier"] == pytest.approx(np.mean((probabilities - truth) ** 2))
    assert "classification" not in kgjax.evaluate(planted.variational())


def test_other_test_triples_change_no_triples_probability(model):
    other = planted.calibrated(model, test=support.with_other_test_triples(model.data).test)
    asked = list(planted.facts())[::20]
    assert column(other.score_triples(asked), "probability") == column(
        model.score_triples(asked), "probability"
    )


def test_calibration_is_stored_for_the_ensemble_and_each_member(model, tmp_path):
    model.save(tmp_path / "all")
    model.member(1).save(tmp_path / "one")
    loaded = kgjax.load_model(tmp_path / "all").calibrations
    assert set(loaded) == {(0,), (1,), (0, 1)}
    support.assert_close(loaded, model.calibrations, 0)
    assert not np.array_equal(loaded[0,].queries.rates, loaded[1,].queries.rates)
    assert set(kgjax.load_model(tmp_path / "one").calibrations) == {(1,)}


def test_without_calibration_there_are_scores_and_a_reason(tmp_path):
    bare = planted.bare()
    bare.save(tmp_path)
    assert "stored without calibration" in kgjax.load_model(tmp_path).uncalibrated
    small = planted.calibrated(bare, valid=bare.data.valid[:9])
    for rows in (small.predict(**QUERY), small.predict(head="e010"), small.suggest("e010")):
        assert "probability" not in rows[0] and "tiny has 9" in rows.notes[0]
        assert column(rows, "score") == sorted(column(rows, "score"), reverse=True)
    with pytest.raises(KgjaxError, match=r"tiny has 9.*use top"):
        small.predict(**QUERY, coverage=0.9)


def test_the_graph_is_not_split_again_for_every_query(monkeypatch):
    tried, bare = [], planted.bare()
    monkeypatch.setattr(
        "kgjax.calibration.calibrator.sufficient_fraction", lambda *x: tried.append(x) or 0.2
    )
    rule = {"names": ["valid", "test"], "fraction": 0, "seed": 0}
    model = planted.calibrated(bare, valid=bare.data.valid[:0], split_rule=rule)
    for _ in range(3):
        assert "--holdout=0.2" in model.predict(**QUERY).notes[0]
    assert len(tried) == 1


def test_a_query_whose_every_answer_is_known_has_no_rows(model):
    full = np.array([[10, 1, tail] for tail in range(planted.ENTITIES)], np.int32)
    data = copy.replace(model.data, train=full, valid=full[:0], test=full[:0])
    model = copy.replace(model, data=data, scorer=copy.replace(model.scorer, graph=data.graph))
    assert model.predict(**QUERY) == model.predict(**QUERY, coverage=0.9, interval="seeds") == []
    assert model.predict(head=[], relation="r0") == []
    assert "probability" in model.predict(**QUERY).to_pandas().columns


def test_every_row_says_what_its_probability_is_of(model):
    for rows in (model.suggest(), model.predict(head="e010"), model.predict(**QUERY, tail="e012")):
        assert set(column(rows, "probability_of")) == {"being true"}
        assert "a triple is true" in rows.notes[0]
    rows = model.predict(**QUERY)
    assert set(column(rows, "probability_of")) == {"being the missing answer"}
    assert "is the missing answer" in rows.notes[0]


def test_an_entity_with_no_training_triple_gets_no_confident_answer(model):
    train = model.data.train
    model = planted.calibrated(model, train=train[(train[:, ::2] != 10).all(1)])
    rows = model.predict(**QUERY, coverage=0.5)
    assert len(rows) == len(model.predict(**QUERY, top=99)) > 40
    assert column(rows, "probability") == pytest.approx([1 / len(rows)] * len(rows))
    given = model.predict(**QUERY, tail="e012", base_rate=0.2)
    assert given[0]["probability"] == pytest.approx(0.2)
    searches = model.predict(head="e010"), model.suggest("e010")
    assert not any(searches)
    assert all(UNTRAINED in " ".join(x.notes) for x in (rows, given, *searches))
    assert not any("e010" in triple(row) for row in model.suggest(top=1000))
    assert model.predict(head="e011", relation="r1")[0]["probability"] > 0.1


def test_a_triple_that_the_data_marks_as_false_is_never_offered(model):
    head, relation, tail = triple(model.suggest()[0])
    ids = np.array([[int(head[1:]), int(relation[1:]), int(tail[1:])]], np.int32)
    model = planted.calibrated(model, false_triples=ids)
    asked = {"head": head, "relation": relation}, {"head": head}, {"head": head, "tail": tail}
    for rows in (model.suggest(), model.suggest(head), *(model.predict(**x) for x in asked)):
        assert rows and (head, relation, tail) not in map(triple, rows)
    assert model.score_triples([(head, relation, tail)])[0]["known"] == "false"


def test_seed_intervals_span_the_members(model):
    for row in model.predict(**QUERY, interval="seeds"):
        own = [model.member(seed).score_tails("e010", "r1")[0] for seed in model.seeds]
        scores = sorted(x[model.entities.index(row["tail"])] for x in own)
        assert [row["score_low"], row["score_high"]] == pytest.approx(scores)
        assert row["score"] == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"head": "nme 10"}, "Did you mean 'name 10'"),
        ({"head": "twin"}, "e006, e007"),
        ({}, "Give a head"),
        (QUERY | {"top": 0}, "top must be at least 1"),
        (QUERY | {"coverage": 90}, "between 0 and 1"),
        (QUERY | {"coverage": 0.9, "top": 3}, "drop top"),
        (QUERY | {"candidates": []}, "empty"),
        (QUERY | {"interval": "posterior"}, "needs a variational model"),
        (QUERY | {"base_rate": 0.5}, "drop base_rate"),
        (QUERY | {"missing": 0.5}, "drop missing"),
        (QUERY | {"tail": "e012", "missing": 0.5}, "drop missing"),
        ({"head": "e010", "missing": 0.5, "base_rate": 0.5}, "drop one"),
        ({"head": "e010", "missing": 20}, "between 0 and 1"),
        ({"head": "e010", "coverage": 0.9}, "needs a query"),
        ({"head": "e010", "base_rate": 1}, "between 0 and 1"),
    ],
)
def test_mistakes_are_named(model, arguments, message):
    with pytest.raises(KgjaxError, match=message):
        model.predict(**arguments)


def test_a_missing_pandas_has_a_remedy(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(KgjaxError, match="pip install pandas"):
        model.predict(**QUERY).to_pandas()
