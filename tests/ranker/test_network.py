import re

import numpy as np

from kgjax.ranker import network
from kgjax.ranker.settings import Reranking

SETTINGS = Reranking(rerank_width=8, rerank_epochs=1)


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
    monkeypatch.setattr(network, "_LEAST_STEPS", 1)
    network.fit_network(lists(), np.ones(3, bool), 2, SETTINGS, seed=0)
    products = re.findall(r".*dot_general.*", programs[0])
    assert products and all("HIGHEST" in product for product in products)
