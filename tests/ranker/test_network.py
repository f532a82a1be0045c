import re

import numpy as np

from kgjax.ranker import network


def lists(count=40):
    """The answer is the candidate whose first feature is the largest."""
    features = np.random.RandomState(0).standard_normal((count, 5, 3)).astype(np.float16)
    labels = np.eye(5, dtype=np.int8)[features[..., 0].argmax(1)]
    zeros = np.zeros(count, np.int32)
    return network.LabelledLists(features, zeros, labels, zeros)


def test_the_fit_asks_for_full_precision(monkeypatch):
    """A GPU's default products keep only ten bits."""
    step, programs = network._step, []

    def lowered(*arguments):
        programs.append(step.lower(*arguments).as_text())
        return arguments[:2]

    monkeypatch.setattr(network, "_step", lowered)
    network.fit_network(
        network.new_network(lists(), 8, seed=0), lists(), 1, network.Pace(1e-3, 1), seed=0
    )
    products = re.findall(r".*dot_general.*", programs[0])
    assert products and all("HIGHEST" in product for product in products)


def test_a_candidates_score_depends_on_its_list_but_not_on_the_order_or_the_padding():
    fresh, (features, relations, *_) = network.new_network(lists(), 8, seed=0), lists(1)
    filled, order = np.arange(5)[None] < 4, [3, 0, 2, 1, 4]

    def gaps(features):
        logs = np.asarray(network.log_probabilities(fresh, features, relations, filled))[0]
        return logs[:4] - logs[:4].mean()

    other_padding, other_rival = features.copy(), features.copy()
    other_padding[0, 4] = other_rival[0, 3] = 9
    np.testing.assert_allclose(gaps(other_padding), gaps(features), atol=1e-6)
    np.testing.assert_allclose(gaps(features[:, order]), gaps(features)[order[:4]], atol=1e-5)
    assert abs(np.diff(gaps(other_rival)[:3]) - np.diff(gaps(features)[:3])).max() > 1e-3
