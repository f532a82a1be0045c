"""Link-prediction metrics of a split, overall and by direction, relation and category."""

from typing import Any

import numpy as np

from kgjax.data.dataset import SPLITS, Dataset
from kgjax.errors import KgjaxError
from kgjax.evaluation.division import calibrates
from kgjax.evaluation.ranks import Ranks, rank
from kgjax.graph.answers import KnownAnswers, answers_per_query, contains
from kgjax.model.scorer import Scorer

CATEGORIES = ("1-1", "1-N", "N-1", "N-N")
_MANY = 1.5  # A side is N from this many answers per training query.


def metrics(ranks: np.ndarray) -> dict[str, float]:
    """MRR, mean rank, and Hits@1, 3 and 10 as fractions."""
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), "mr": float(np.mean(ranks)), **hits}


def known_answers(data: Dataset, split: str, asked: np.ndarray | None = None) -> KnownAnswers:
    """What ranking `split` filters out: the splits up to it, so validation never sees test."""
    triples = [data.split(name) for name in SPLITS[: SPLITS.index(split) + 1]]
    return KnownAnswers(np.concatenate(triples), len(data.relations), asked)


def rank_split(
    scorer: Scorer, data: Dataset, split: str, triples: np.ndarray | None = None
) -> Ranks:
    """Ranks of every tail of a split, or of some of its `triples`, then of every head."""
    triples = data.split(split) if triples is None else triples
    if not len(triples):
        raise KgjaxError(f"{data.name} has no {split} triples to rank.")
    return rank(scorer, *scorer.graph.queries(triples), known_answers(data, split, triples))


def unfitted(scorer: Scorer, data: Dataset, split: str) -> np.ndarray:
    """The triples of a split that can measure a scorer: not those that it was fitted on."""
    triples = data.split(split)
    if scorer.fitted is None or split == "train":
        return triples
    return np.asarray(triples[~contains(scorer.fitted, triples)])


def measure(scorer: Scorer, data: Dataset, split: str) -> dict[str, Any]:
    """The ranking metrics of `kgjax.evaluate`, for a data set in the scorer's ids."""
    triples = unfitted(scorer, data, split)
    if len(data.split(split)) and not len(triples):
        raise KgjaxError(f"The re-ranker was fitted on all these {split} triples: use others.")
    found = summarise(rank_split(scorer, data, split, triples), data, split, triples)
    if scorer.fitted is not None:
        found |= {"raw_comparable": False, "fitted_triples": len(data.split(split)) - len(triples)}
    return found


def summarise(ranks: Ranks, data: Dataset, split: str, triples: np.ndarray) -> dict[str, Any]:
    """The metrics of `rank_split`'s ranks of a split's `triples`, as plain data."""

    def of(chosen: Any) -> dict[str, Any]:
        raw, filtered = ranks.raw[chosen], ranks.filtered[chosen]
        return {"filtered": metrics(filtered), "raw": metrics(raw), "queries": len(raw)}

    def by(groups: np.ndarray, labels: Any) -> dict[str, Any]:
        return {labels[group]: of(groups == group) for group in np.unique(groups)}

    graph, relations = data.graph, np.tile(triples[:, 1], 2)
    is_many = answers_per_query(graph.triples, len(graph.relations)) >= _MANY
    categories = 2 * is_many[graph.inverse(relations)] + is_many[relations]
    halves = {}
    if split == "valid" and len(triples) == len(data.valid) and calibrates(len(triples)).any():
        # The half by which a re-ranked model is measured, so that the two can be compared.
        halves["calibrating_half"] = of(np.tile(calibrates(len(triples)), 2))
    return {
        **of(slice(None)),
        **halves,
        "unseen_triples": int((graph.roles.degrees[triples[:, ::2]] == 0).any(1).sum()),
        "by_direction": by(np.repeat([0, 1], len(triples)), ("tail", "head")),
        "by_category": by(categories, CATEGORIES),
        "by_relation": by(relations, data.relations),
    }
