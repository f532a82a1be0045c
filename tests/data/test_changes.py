import copy

import numpy as np
import pandas
import pytest

from kgjax import KgjaxError, load_dataset
from kgjax.data.changes import Changes, changed
from kgjax.data.options import ReadOptions

TEXT = [("m", "Lyon", "a city"), ("n", "Nice", ""), ("x", "twin", ""), ("y", "twin", "")]
SPLITS = {
    "train": [("m", "in", "x"), ("n", "in", "x"), ("m", "near", "n"), ("o", "in", "y")],
    "valid": [("o", "near", "m")],
    "test": [("o", "near", "n")],
    "valid_negatives": [("m", "in", "y")],
}
OLD = load_dataset(SPLITS, entities=TEXT)


def change(add=None, remove=None, entities=None, old=OLD, **reading):
    notes = []
    data, counts = changed(old, add, remove, entities, ReadOptions.parse(**reading), notes)
    return data, counts, " ".join(notes)


def facts(data, split="train"):
    return {
        (data.entities[h], data.relations[r], data.entities[t]) for h, r, t in getattr(data, split)
    }


def test_old_ids_and_held_out_triples_stay_and_the_order_of_rows_is_nothing():
    before, add = OLD.fingerprint(), [("b", "by", "m"), ("a", "in", "x"), ("a", "in", "x")]
    data, counts, _ = change(add, [("m", "near", "n")])
    assert data.entities == [*OLD.entities, "a", "b"] and data.relations == ["in", "near", "by"]
    assert facts(data) == facts(OLD) - {("m", "near", "n")} | set(add)
    assert np.array_equal(data.train, np.unique(data.train, axis=0))
    assert data.train.dtype == np.int32 and len(data.entity_descriptions) == 7
    assert np.array_equal(data.valid, OLD.valid) and np.array_equal(data.test, OLD.test)
    assert counts == Changes(2, 1, 2, 1, 0) and OLD.fingerprint() == before
    assert change(add[::-1], [("m", "near", "n")])[0].fingerprint() == data.fingerprint()


def test_a_known_fact_stays_where_it_is_and_a_false_one_becomes_true():
    data, counts, notes = change([("m", "in", "x"), ("o", "near", "n"), ("m", "in", "y")])
    assert facts(data) == facts(OLD) | {("m", "in", "y")} and facts(data, "test")
    assert "Already in training: 1 fact" in notes and "still held out: 1 fact" in notes
    assert counts.added_facts == 1 and len(OLD.valid_negatives) > len(data.valid_negatives)


def test_a_removed_fact_leaves_any_split_and_its_entities_stay():
    data, counts, notes = change(remove=[("o", "near", "n"), ("o", "in", "y"), ("z", "in", "x")])
    assert not len(data.test) and ("o", "in", "y") not in facts(data)
    assert counts == Changes(0, 2, 0, 0, 0) and data.entities == OLD.entities
    assert "lacks 1 of the 3" in notes and "from the held-out triples: 1 fact" in notes


def test_a_held_out_fact_is_not_given_away_by_its_mirror_image():
    pairs = [(f"p{a}", f"p{b}") for a, b in np.random.RandomState(0).randint(40, size=(200, 2))]
    rows = [(a, "knows", b) for a, b in pairs] + [(b, "knows", a) for a, b in pairs]
    whole = load_dataset(rows)
    old = copy.replace(whole, test=whole.test[whole.test[:, 0] < whole.test[:, 2]])
    image, known = min(facts(old, "test"))[::-1], next(x for x in facts(old) if x[0] != x[2])
    data, _, notes = change([image], [known], old=old)
    assert facts(data) == facts(old) - {known}
    assert "mirror facts that are held out" in notes and "mirror removed facts: 1" in notes
    assert image in facts(change([image], old=copy.replace(old, split_rule={}))[0])


def test_names_stand_for_labels_and_new_text_replaces_old():
    text = [("q", "Paris", "new"), ("Lyon", "", "changed"), ("n", "Nizza", ""), ("t", "Alone", "")]
    data, counts, _ = change([("Paris", "near", "Lyon"), ("Nice", "near", "q")], entities=text)
    assert facts(data) - facts(OLD) == {("q", "near", "m"), ("n", "near", "q")}
    assert data.entities[5:] == ["q", "t"] and counts == Changes(2, 0, 2, 0, 2)
    assert data.entity_names == ["Lyon", "Nizza", "", "twin", "twin", "Paris", "Alone"]
    assert data.entity_descriptions == ["changed", "", "", "", "", "new", ""]
    assert change(entities=[("t", "Alone", ""), ("u", "", "")])[0].entities[5:] == ["t"]
    assert change(remove=[("Lyon", "near", "Nice")])[1].removed_facts == 1


def test_sources_are_read_as_a_data_set_is(tmp_path):
    (tmp_path / "a.csv").write_text("\ufeffverb;what;who\nin;x;007\n", encoding="utf-8")
    (tmp_path / "b.txt").write_text("007 x\n")
    (tmp_path / "empty.csv").write_text("head,relation,tail\n")
    frame = pandas.DataFrame({"tail": ["x"], "head": ["007"], "relation": ["in"]})
    for data, *_ in (
        change(tmp_path / "a.csv", columns="who,verb,what"),
        change(str(tmp_path / "b.txt"), edge_relation="in"),
        change(frame, tmp_path / "empty.csv"),
    ):
        assert facts(data) - facts(OLD) == {("007", "in", "x")}
    marked = pandas.DataFrame({"head": "n", "relation": "in", "tail": ["y", "o"], "label": [1, 0]})
    data = change(marked)[0]
    assert facts(data) - facts(OLD) == {("n", "in", "y")}
    assert facts(data, "false_triples") == {("n", "in", "o")}


def test_a_false_row_that_changes_nothing_is_noted():
    marked = pandas.DataFrame({"head": ["m", "z"], "relation": "in", "tail": "x", "label": 0})
    data, _, notes = change(marked)
    assert facts(data) == facts(OLD) and not len(data.false_triples)
    assert "Left out 1 false row" in notes and "until removed: 1 fact ('m', 'in', 'x')" in notes
    assert facts(change(marked, [("m", "in", "x")])[0], "false_triples") == {("m", "in", "x")}


def test_types_and_attributes_follow_their_entities():
    def table(*rows):
        return pandas.DataFrame(rows, columns=["head", "relation", "tail"])

    rows = [("1", "buys", "1"), ("2", "buys", "1")]
    values = [("user:1", "age", "30"), ("user:2", "age", "40")]
    old = load_dataset(table(*rows), end_types="user,item", attributes=values, holdout=0)
    data = change(table(("0", "buys", "1")), old=old, end_types="User,item")[0]
    assert facts(data) - facts(old) == {("user:0", "buys", "item:1")}
    assert [data.types[x].lower() for at, x in data.entity_types if at == 3] == ["user"]
    data = change([("user:0", "age", "20"), ("user:1", "age", "31")], old=data)[0]
    labels = [data.entities[at] for at, _ in data.entity_attributes]
    ages = dict(zip(labels, map(float, data.attribute_values), strict=True))
    assert ages == {"user:0": 20, "user:1": 31, "user:2": 40} and data.relations == ["buys"]


@pytest.mark.parametrize(
    ("add", "remove", "message"),
    [
        ([("Lyon", "in", "x")], [("m", "in", "x")], "both added and removed"),
        (None, [("x", "in", "m")], "lacks 1 of the 1"),
        (None, SPLITS["train"], "every training triple"),
        ([("m", "in", "twin")], None, "2 bearers"),
        ([("n", "y", "in")], None, "--columns"),
        ("wer,wie,was\nn,in,y\n", None, "--header"),
    ],
)
def test_a_mistake_is_refused(add, remove, message, tmp_path):
    if isinstance(add, str):
        (tmp_path / "add.csv").write_text(add)
        add = tmp_path / "add.csv"
    with pytest.raises(KgjaxError, match=message):
        change(add, remove)
