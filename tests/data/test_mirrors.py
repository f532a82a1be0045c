import itertools

import numpy as np
import pytest

from kgjax.data.dataset import Dataset
from kgjax.data.mirrors import REPORTED_SHARE, find_overlaps


@pytest.mark.parametrize("seed", range(5))
def test_equals_comparing_sets_of_pairs(seed):
    rng = np.random.default_rng(seed)
    base, other, noise = rng.integers(0, 20, (3, 60, 2))
    groups = [base, base[3:], base[5:, ::-1], base[:30], np.vstack([other, other[:, ::-1]]), noise]
    triples = np.vstack([np.insert(pairs, 1, r, axis=1) for r, pairs in enumerate(groups)])
    triples = rng.permutation(np.unique(triples, axis=0)).astype(np.int32)
    splits = np.split(triples, [-80, -40])
    labels = list("abcdefghijklmnopqrst")
    data = Dataset("toy", labels, labels[:6], *splits, [""] * 20, [""] * 20, [""] * 6)

    pairs = [{(h, t) for h, t in group.tolist() if h != t} for group in groups]
    expected = []
    for r, s, inverse in itertools.product(range(6), range(6), [False, True]):
        common = pairs[r] & {pair[::-1] if inverse else pair for pair in pairs[s]}
        share = len(common) / max(len(pairs[r]), len(pairs[s]))
        if share >= REPORTED_SHARE and (inverse or r != s):
            expected.append((r, s, inverse, share))
    train = data.train.tolist()
    copied = {
        (h, r, t)
        for h, r, t in triples[-80:].tolist()
        for first, s, inverse, _ in expected
        if first == r and h != t and ([t, s, h] if inverse else [h, s, t]) in train
    }

    overlaps, given_away = find_overlaps(data)
    assert overlaps == [overlap for overlap in expected if overlap[0] <= overlap[1]]
    assert len(overlaps) == 4
    assert given_away == len(copied) > 0
