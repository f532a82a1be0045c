"""What training measures between epochs. It sees training and validation triples only."""

import numpy as np

from kgjax.evaluation.division import divide, fixed_sample
from kgjax.evaluation.metrics import metrics
from kgjax.evaluation.ranks import rank
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.graph import Graph
from kgjax.model.embedding import EmbeddingScorer

_SUMMARISED_ENTITIES = 2048
_USED_SHARE = 0.05
# On very large graphs, this many scores bound the sample, down to this many triples.
_MOST_SCORES, _FEWEST_TRIPLES = 2**31, 500


class Validator:
    """Measures models of `graph` on a fixed sample of at most `most` validation triples."""

    def __init__(self, graph: Graph, valid: np.ndarray, most: int) -> None:
        stopping, relations = divide(valid).stopping, len(graph.relations)
        affordable = max(_FEWEST_TRIPLES, _MOST_SCORES // (2 * len(graph.entities)))
        sample = stopping[fixed_sample(len(stopping), min(most, affordable))]
        self._queries, self._answers = graph.queries(sample)
        self._known = KnownAnswers(np.concatenate([graph.triples, valid]), relations, sample)

    def __call__(self, scorer: EmbeddingScorer) -> dict[str, float]:
        """Filtered `valid_mrr`, if there are validation triples, and how any latent is used."""
        measured = _latent_use(scorer)
        if len(self._answers):
            ranks = rank(scorer, self._queries, self._answers, self._known)
            measured["valid_mrr"] = metrics(ranks.filtered)["mrr"]
        return measured


def _latent_use(scorer: EmbeddingScorer) -> dict[str, float]:
    if not scorer.network.latents:
        return {}
    rows = fixed_sample(len(scorer.graph.entities), _SUMMARISED_ENTITIES)
    posterior = scorer.posterior("entity", rows)
    shares = np.bincount(posterior["component"]) / len(rows)
    return {
        "posterior_scale": float(np.median(posterior["relative_scale"])),
        "components_used": int((shares >= _USED_SHARE).sum()),
        "flow_shift": float(np.median(posterior["flow_shift"])),
    }
