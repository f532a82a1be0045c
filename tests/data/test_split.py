import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgjax.data.dataset import SPLITS
from kgjax.data.load import load_dataset
from kgjax.data.split import SplitError, hold_out
from kgjax.errors import KgjaxError

GRID = [(f"e{i % 23}", f"r{i % 3}", f"e{i % 17}") for i in range(400)]


def labelled(data, split):
    return {
        (data.entities[h], data.relations[r], data.entities[t]) for h, r, t in data.split(split)
    }


def vocabulary(triples):
    return {end for h, _, t in triples for end in (h, t)}, {r for _, r, _ in triples}


def removable(triples):
    return [one for one in triples if vocabulary(triples - {one}) == vocabulary(triples)]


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
        spare = removable(everything)
        assert not spare or any(not removable(everything - {one}) for one in spare)
        return
    train, valid, test = parts = [labelled(data, split) for split in SPLITS]
    assert set.union(*parts) == everything
    assert sum(len(data.split(split)) for split in SPLITS) == len(everything)
    assert vocabulary(train) == vocabulary(everything)
    each = max(1, round(len(everything) * (holdout or 0.05)))
    assert 1 <= len(test) <= len(valid) <= each
    if len(test) < each:
        assert not removable(train)
        assert "sparse" in " ".join(data.notes)
    random.Random(0).shuffle(triples)
    assert load_dataset(triples, **options).fingerprint() == data.fingerprint()


def test_the_seed_alone_fixes_the_split():
    triples = np.array([(h, 0, t) for h in range(6) for t in range(7)], np.int32)
    first, second = (hold_out(triples, ("valid",), None, seed)[0]["valid"] for seed in (0, 1))
    assert first.tolist() == [[0, 0, 6], [1, 0, 0]]
    assert second.tolist() != first.tolist()


@pytest.mark.parametrize(("fraction", "size"), [(None, 10_000), (0.05, 12_500)])
def test_only_the_default_is_capped(fraction, size):
    triples = np.indices((500, 1, 500), np.int32).reshape(3, -1).T
    parts, notes = hold_out(triples, ("valid", "test"), fraction, 0)
    assert (len(parts["valid"]), len(parts["test"]), notes) == (size, size, [])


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
