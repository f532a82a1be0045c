import copy
import json
import random
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgjax.calibration.calibrator import obstacle
from kgjax.data.dataset import SPLITS
from kgjax.data.load import load_dataset
from kgjax.data.split import SplitError, hold_out, splitmix64
from kgjax.errors import KgjaxError

GRID = [(f"e{i % 23}", f"r{i % 3}", f"e{i % 17}") for i in range(400)]


def labelled(data, split):
    return {
        (data.entities[h], data.relations[r], data.entities[t]) for h, r, t in data.split(split)
    }


def vocabulary(triples):
    return {end for h, _, t in triples for end in (h, t)}, {r for _, r, _ in triples}


def links(relation, count, seed=0, entities=200):
    pairs = np.random.RandomState(seed).randint(entities, size=(count, 2))
    return [(f"e{head}", relation, f"e{tail}") for head, tail in pairs if head != tail]


entity, relation = st.sampled_from("abcdefghijkl"), st.sampled_from("pqa")


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(st.tuples(entity, relation, entity), min_size=1, max_size=60),
    st.sampled_from([None, 0.1, 0.3, 0.49]),
    st.integers(-1, 2**40),
)
def test_a_split_is_a_partition_that_keeps_its_promise(triples, holdout, seed):
    everything = set(triples)
    options = {"holdout": holdout, "split_seed": seed, "columns": "1,2,3"}
    try:
        data = load_dataset(triples, **options)
    except SplitError as error:
        assert "--holdout=0" in str(error)
        return
    train, valid, test = parts = [labelled(data, split) for split in SPLITS]
    assert set.union(*parts) == everything
    assert sum(len(data.split(split)) for split in SPLITS) == len(everything)
    assert vocabulary(train) == vocabulary(everything)
    assert valid and test
    random.Random(0).shuffle(triples)
    assert load_dataset(triples, **options).fingerprint() == data.fingerprint()


def test_the_labels_and_the_seed_fix_the_split():
    first, second = (labelled(load_dataset(GRID, split_seed=seed), "test") for seed in (0, 1))
    assert sorted(first)[:2] == [("e0", "r0", "e3"), ("e1", "r0", "e10")]
    assert len(first & second) < len(first) / 2


@pytest.mark.parametrize(("fraction", "size"), [(None, 10_000), (0.05, 12_500)])
def test_only_the_default_is_capped(fraction, size):
    triples = np.indices((500, 1, 500), np.int32).reshape(3, -1).T
    keys = splitmix64(np.arange(len(triples), dtype=np.uint64))
    parts = hold_out(triples, keys, ("valid", "test"), fraction)
    assert [len(parts[x]) for x in ("valid", "test")] == pytest.approx([size, size], rel=0.03)


def test_held_out_facts_stay_so_while_the_graph_grows():
    facts = links("p", 2000) + links("q", 1000, 1)
    more = [("a new first label", "a", "e1"), *links("p", 30, 2, entities=210)]
    before, after = load_dataset(facts), load_dataset(facts + more)
    for split in ("valid", "test"):
        assert labelled(before, split) <= labelled(after, split)


@pytest.mark.parametrize(
    "image",
    [lambda h, _, t: (t, "p", h), lambda h, _, t: (t, "q", h), lambda h, _, t: (h, "q", t)],
    ids=["symmetric", "inverse", "duplicate"],
)
def test_a_fact_is_held_out_with_its_mirror_images(image):
    facts = links("p", 1000)
    # People forget a few of the copies.
    data = load_dataset([*facts, *(image(*x) for x in facts[100:]), *links("other", 500, 1)])
    splits = {x: split for split in SPLITS for x in labelled(data, split)}
    assert all(splits[x] == splits[image(*x)] for x in facts[100:])
    assert {splits[x] for x in facts[100:]} == set(SPLITS)
    assert "mirror images" in " ".join(data.notes) and "'other'" not in " ".join(data.notes)


def test_a_given_split_keeps_its_mirror_images_apart():
    facts = links("p", 300)
    reverses = [x[::-1] for x in facts if x[::-1] not in facts]
    data = load_dataset({"train": facts, "valid": reverses[:50], "test": reverses[50:]})
    assert labelled(data, "train") == set(facts)


def test_every_relation_that_can_be_is_held_out_and_the_rest_are_named():
    leaves = [(f"product{i}", "made_in", f"e{i % 5}") for i in range(1000)]
    data = load_dataset([*links("p", 1000), *links("rare", 3, 1), *leaves])
    for split in ("valid", "test"):
        assert {relation for _, relation, _ in labelled(data, split)} == {"p", "rare"}
    (note,) = (note for note in data.notes if "not measured" in note)
    assert "'made_in'" in note and "'rare'" not in note


@pytest.mark.parametrize("holdout", [None, 0, 0.1])
def test_the_holdout_that_is_offered_gives_probabilities(holdout):
    facts = links("p", 700)
    offered = obstacle(load_dataset(facts, holdout=holdout)).split("--holdout=")[1].split()[0]
    assert obstacle(load_dataset(facts, holdout=float(offered))) is None


@pytest.mark.parametrize(
    ("source", "remedy"),
    [(links("p", 200), "more facts"), ({"train": GRID[9:], "valid": GRID[:9]}, "validation file")],
)
def test_no_holdout_is_offered_where_none_would_do(source, remedy):
    message = obstacle(load_dataset(source, holdout=0.1))
    assert remedy in message and "--holdout" not in message


def test_data_stored_without_its_rule_is_told_to_drop_holdout_zero():
    assert "drop --holdout=0" in obstacle(
        copy.replace(load_dataset(GRID, holdout=0), split_rule={})
    )


@pytest.mark.parametrize("given_valid", [{}, {"valid": [("e1", "r0", "e22")]}])
def test_the_test_file_never_changes_training_or_validation(given_valid):
    tests = ([("a", "new", "e1")], [*GRID[:50], ("e1", "r0", "e22")], [])
    loaded = [load_dataset({"train": GRID, "test": test, **given_valid}) for test in tests]
    for split in ("train", "valid"):
        assert labelled(loaded[0], split)
        assert all(labelled(data, split) == labelled(loaded[0], split) for data in loaded)
    assert len(loaded[1].test) == (0 if given_valid else 1)


def test_holdout_zero_trains_on_given_splits_too():
    data = load_dataset({"train": GRID[:5], "dev": GRID[5:7], "test": GRID[6:9]}, holdout=0)
    assert labelled(data, "train") == set(GRID[:9])
    assert data.valid.shape == data.test.shape == (0, 3)


@pytest.mark.parametrize("holdout", [-0.1, 0.5, 5, float("nan")])
def test_a_bad_fraction_is_refused(holdout):
    with pytest.raises(KgjaxError, match="below"):
        load_dataset(GRID, holdout=holdout)


@pytest.mark.parametrize("holdout", [0, 0.25])
def test_a_rule_given_in_numpy_numbers_can_be_stored(holdout):
    rule = load_dataset(GRID, holdout=np.float32(holdout), split_seed=np.int64(1)).split_rule
    assert (
        json.loads(json.dumps(rule)) == load_dataset(GRID, holdout=holdout, split_seed=1).split_rule
    )


def test_leaves_that_are_listed_both_ways_are_passed_over_at_once():
    core = np.indices((30, 1, 30), np.int32).reshape(3, -1).T
    products = np.arange(30, 100_030, dtype=np.int32)
    leaves = np.stack([products, np.ones_like(products), products % 30], 1)
    keys = splitmix64(np.r_[-1 - np.arange(len(core)), products, products].astype(np.uint64))
    began = time.process_time()
    parts = hold_out(np.r_[core, leaves, leaves[:, ::-1]], keys, ("valid", "test"), None)
    assert time.process_time() - began < 2
    assert set(parts["valid"][:, 1]) == set(parts["test"][:, 1]) == {0}
