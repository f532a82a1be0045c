"""The pretrained ranking network: as it is in `instant`, and as the start of any other."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from scipy import special

from kgjax.core import storage
from kgjax.data.dataset import Dataset, no_triples
from kgjax.evaluation.division import divide, fixed_sample
from kgjax.paths.text_links import NO_TEXT
from kgjax.ranker.evidence import GraphEvidence
from kgjax.ranker.lists import Collector, doubted_mirrors
from kgjax.ranker.network import DOUBTED, LabelledLists, RankingNetwork, log_probabilities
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


def started_from_it(fresh: RankingNetwork, names: Sequence[str]) -> RankingNetwork | None:
    """The pretrained function, in the shape of `fresh`, whose features have these `names`.

    Any further features and hidden units weigh nothing at first. A narrower network gives None.
    """
    known, (mean, scale, layers) = read()
    if len(fresh.layers.first_bias) < len(layers.first_bias):
        return None

    def widened(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The further units read the others at random, and nothing reads them."""
        wide = np.zeros_like(new)
        if old.ndim > 1:
            wide[..., old.shape[-1] :] = new[..., old.shape[-1] :]
        wide[*map(slice, old.shape)] = old
        return wide

    rows = np.array([known.index(name) if name in known else -1 for name in names])
    layers = layers._replace(first_kernel=layers.first_kernel[rows] * (rows >= 0)[:, None])
    return RankingNetwork(
        np.where(rows < 0, fresh.mean, mean[rows]),
        np.where(rows < 0, fresh.scale, scale[rows]),
        jax.tree.map(widened, layers, fresh.layers),
    )


def instant(data: Dataset, settings: Reranking) -> Ranker:
    """The pretrained network, on what is counted on the graph of `data`."""
    names, network = read()
    evidence = GraphEvidence(data.graph, settings, NO_TEXT)
    checked = divide(data.valid).stopping
    checked = checked[fixed_sample(len(checked), _CHECKED_TRIPLES)]
    collector = Collector(2 * len(checked), settings.shortlist, names, doubted_mirrors(data))
    if len(checked):
        collector.add(evidence, [], checked)
    bias = _link_bias(network, collector.lists(), names.index(LINKS))
    return Ranker([], evidence, names, network, no_triples(), bias)


def _link_bias(network: RankingNetwork, lists: LabelledLists, links: int) -> float:
    """The log odds by which the answers have the feature `links` more than the network expects.

    It expects missing facts to be a plain sample of all. A split can be far from that, as when
    every triple whose ends are linked in training has been taken out of it.
    """
    features, relations, labels, _ = lists
    is_linked, is_judged = features[..., links] > 0, (labels >= 0) & (labels != DOUBTED)
    expected = np.zeros(len(labels))
    for start in range(0, len(labels), _LISTS_AT_ONCE):
        # In the one shape that queries come in.
        some = np.arange(start, start + _LISTS_AT_ONCE) % len(labels)
        inputs = features[some].astype(np.float32), relations[some], is_judged[some]
        expected[some] = (np.exp(log_probabilities(network, *inputs)) * is_linked[some]).sum(1)
    rows, places = np.nonzero(labels == 1)
    odds = special.logit(expected[rows].clip(1e-6, 1 - 1e-6))
    counts = special.expit(odds + _BIASES[:, None]).sum(1) + _BIASES / _BIAS_SPREAD**2
    return round(float(np.interp(is_linked[rows, places].sum(), counts, _BIASES)), 3)
