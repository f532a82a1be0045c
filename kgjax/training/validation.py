"""What training measures between epochs. It sees training and validation triples only."""

import functools

import numpy as np

from kgjax.evaluation.division import divide, fixed_sample
from kgjax.evaluation.metrics import metrics
from kgjax.evaluation.ranks import rank
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.neighbours import Memory
from kgjax.graph.queries import as_queries
from kgjax.model.encoding import GraphEncoder, Vectors
from kgjax.model.network import Weights
from kgjax.model.scoring import Scorer
from kgjax.training.plan import Plan

_SUMMARISED_ENTITIES = 2048
_USED_SHARE = 0.05
# On very large graphs, this many scores bound the sample, down to this many triples.
_MOST_SCORES, _FEWEST_TRIPLES = 2**31, 500


class Validator:
    """Measures weights. Its `encoder` and `scorer` can go on to serve the trained model."""

    def __init__(
        self, plan: Plan, train: np.ndarray, valid: np.ndarray, memory: Memory | None
    ) -> None:
        self._plan = plan
        self.encoder = GraphEncoder(plan.config, plan.sizes, train)
        self.scorer = Scorer(plan.config, plan.sizes, memory)
        stopping = divide(valid).stopping
        affordable = max(_FEWEST_TRIPLES, _MOST_SCORES // (2 * plan.sizes.entities))
        sample = stopping[fixed_sample(len(stopping), min(plan.config.valid_triples, affordable))]
        self._queries = as_queries(sample, plan.sizes.relations)
        self._known = KnownAnswers(np.concatenate([train, valid]), plan.sizes.relations, sample)

    def __call__(self, weights: Weights) -> dict[str, float]:
        """Filtered `valid_mrr`, if there are validation triples, and how the latent is used."""
        vectors = self.encoder(weights)
        measured = {} if self._plan.config.latent == "none" else self._latent_use(weights, vectors)
        if len(self._queries):
            chunks = functools.partial(self.scorer.chunks, [self.scorer.load(weights, vectors)])
            ranks = rank(chunks, self._queries, self._known, self._plan.sizes.entities)
            measured["valid_mrr"] = metrics(ranks.filtered)["mrr"]
        return measured

    def _latent_use(self, weights: Weights, vectors: Vectors) -> dict[str, float]:
        rows = fixed_sample(self._plan.sizes.entities, _SUMMARISED_ENTITIES)
        posterior = self.encoder.posterior(weights, vectors, "entity", rows)
        shares = np.bincount(posterior["component"]) / len(rows)
        return {
            "posterior_scale": float(np.median(posterior["relative_scale"])),
            "components_used": int((shares >= _USED_SHARE).sum()),
            "flow_shift": float(np.median(posterior["flow_shift"])),
        }
