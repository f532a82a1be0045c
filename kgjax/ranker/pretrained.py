"""The pretrained ranking network: as it is in `instant`, and as the start of any other."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import special

from kgjax.core import storage
from kgjax.data.dataset import Dataset, no_triples
from kgjax.evaluation.division import divide, fixed_sample
from kgjax.paths.text_links import NO_TEXT
from kgjax.ranker.evidence import GraphEvidence
from kgjax.ranker.lists import Collector
from kgjax.ranker.network import RankingNetwork, log_probabilities
from kgjax.ranker.scorer import LINKS, Ranker
from kgjax.ranker.settings import Reranking

WEIGHTS = Path(__file__).with_name("pretrained.safetensors")
_CHECKED_TRIPLES, _LISTS_AT_ONCE = 512, 256
# The link bias is one of these, and is believed to be within about this of 0.
_BIASES, _BIAS_SPREAD = np.linspace(-8, 8, 161), 0.7


def read() -> tuple[list[str], RankingNetwork]:
    """The names of its features, and the network."""
    arrays, document = storage.read_archive(WEIGHTS, "network")
    return document["features"], RankingNetwork.from_arrays(arrays)


def started_from_it(fresh: RankingNetwork, names: Sequence[str]) -> RankingNetwork:
    """The pretrained function of features with these `names`, of which any others weigh nothing.

    Those keep the standardisation of `fresh`, which is itself returned if it has another width.
    """
    known, network = read()
    if network.layers.first_bias.shape != fresh.layers.first_bias.shape:
        return fresh
    rows = np.array([known.index(name) if name in known else -1 for name in names])
    mean, scale = (np.where(rows < 0, new, old[rows]) for new, old in zip(fresh[:2], network))  # noqa: B905
    kernel = network.layers.first_kernel[rows] * (rows >= 0)[:, None]
    return RankingNetwork(mean, scale, network.layers._replace(first_kernel=kernel))


def instant(data: Dataset, settings: Reranking) -> Ranker:
    """The pretrained network, on what is counted on the graph of `data`."""
    names, network = read()
    evidence = GraphEvidence(data.graph, settings, NO_TEXT)
    checked = divide(data.valid).stopping
    checked = checked[fixed_sample(len(checked), _CHECKED_TRIPLES)]
    bias = _link_bias(evidence, names, network, checked) if len(checked) else 0.0
    return Ranker([], evidence, names, network, no_triples(), bias)


def _link_bias(
    evidence: GraphEvidence, names: list[str], network: RankingNetwork, held: np.ndarray
) -> float:
    """The log odds by which `held` triples join linked entities more than the network expects.

    It expects missing facts to be a plain sample of all. A split can be far from that, as when
    every triple whose ends are linked in training has been taken out of it.
    """
    collector = Collector(2 * len(held), evidence.size, names)
    collector.add(evidence, [], held)
    features, relations, labels, _ = collector.lists()
    is_linked = features[..., names.index(LINKS)] > 0
    expected = np.zeros(len(labels))
    for start in range(0, len(labels), _LISTS_AT_ONCE):
        # In the one shape that queries come in.
        some = np.arange(start, start + _LISTS_AT_ONCE) % len(labels)
        inputs = features[some].astype(np.float32), relations[some], labels[some] >= 0
        expected[some] = (np.exp(log_probabilities(network, *inputs)) * is_linked[some]).sum(1)
    rows, places = np.nonzero(labels == 1)
    odds = special.logit(expected[rows].clip(1e-6, 1 - 1e-6))
    counts = special.expit(odds + _BIASES[:, None]).sum(1) + _BIASES / _BIAS_SPREAD**2
    return float(np.interp(is_linked[rows, places].sum(), counts, _BIASES))
