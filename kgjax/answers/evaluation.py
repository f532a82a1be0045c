"""A model's metrics on its own held-out triples, or on other data matched by label."""

import copy
from typing import Any

import jax
import numpy as np

from kgjax.answers.model import Model
from kgjax.calibration import reliability
from kgjax.data.dataset import NEGATIVES, SPLITS, Dataset, require_dataset
from kgjax.errors import KgjaxError
from kgjax.evaluation.metrics import measure, unfitted
from kgjax.graph.answers import contains


def evaluate(model: Model, data: Dataset | None = None, split: str = "test") -> dict[str, Any]:
    """Ranks both ends of every triple of a split against all the model's entities.

    Args:
      model: a trained model.
      data: by default the model's own. Another data set is matched to it by label, and is refused
        if the model was trained on any of the held-out triples that would be ranked.
      split: `test`, `valid` or `train`.

    Returns:
      `filtered` and `raw`, each with `mrr`, `mr`, `hits@1`, `hits@3` and `hits@10`; the counts of
      `queries` and of `unseen_triples`, which have an entity absent from training; and the same
      metrics `by_direction`, `by_category` and `by_relation`. If the split has verified false
      triples, `classification` holds `accuracy`, `f1`, `brier` and `ece`.
      With a re-ranker, `raw_comparable` is False, and `fitted_triples` counts those that are left
      out because it was fitted on them.
      With several seeds these are means over the seeds, as in `metrics.json`. `seeds` then holds
      each seed's own, and `ensemble` those of the mean of their scores, which is what predicts.
    """
    data = data_to_evaluate(model, data, split)
    return of_split(run_metrics(model, (split,), data), split)


def data_to_evaluate(model: Model, other: Dataset | None, split: str) -> Dataset:
    """The model's own data or `other` in its ids, if `split` of it can measure the model."""
    data = model.data if other is None else in_ids_of(model, require_dataset(other, "evaluate"))
    triples = data.split(split)
    if not len(triples):
        raise KgjaxError(
            f"{data.name} has no {split} triples: choose another split, or data that has some."
        )
    if other is None or split == "train":
        return data
    if trained := int(contains(model.data.train, triples).sum()):
        raise KgjaxError(
            f"The model was trained on {trained:,} of these {len(triples):,} {split} triples, "
            "which would inflate the metrics. Give no data, to use the model's own split; or give "
            f"data whose {split} split holds only triples that the model was not trained on."
        )
    return data


def of_split(metrics: dict[str, Any], split: str) -> dict[str, Any]:
    """One split's part of `run_metrics`, with its `seeds` and its `ensemble` if there are any."""
    found = dict(metrics[split])
    if "seeds" in metrics:
        found["seeds"] = {seed: own[split] for seed, own in metrics["seeds"].items()}
        found["ensemble"] = metrics["ensemble"][split]
    return found


def _measure(model: Model, data: Dataset, split: str) -> dict[str, Any]:
    chunks, triples = model.scorer, unfitted(model.scorer, data, split)
    found = measure(model.scorer, data, split)
    if model.calibration is not None:
        judged = reliability.classify_split(
            chunks, model.calibration, model.graph.roles, data, split, triples
        )
        if judged is not None:
            found["classification"] = {name: x for name, x in judged.items() if name != "bins"}
    return found


def run_metrics(
    model: Model, splits: tuple[str, ...] = ("valid", "test"), data: Dataset | None = None
) -> dict[str, Any]:
    """The metrics of each split that has triples: the contents of `metrics.json`.

    With several seeds these are means; `seeds` holds each one's own, and `ensemble` the model's.
    """
    data = data or model.data
    whole = {split: _measure(model, data, split) for split in splits if len(data.split(split))}
    if len(model.seeds) == 1 or not whole:
        return whole
    seeds = {str(seed): run_metrics(model.member(seed), splits, data) for seed in model.seeds}
    means = jax.tree.map(
        lambda *x: x[0] if len(set(x)) == 1 else float(np.mean(x)), *seeds.values()
    )
    return {**means, "seeds": seeds, "ensemble": whole}


def in_ids_of(model: Model, data: Dataset) -> Dataset:
    """`data`, matched to the model by label."""
    if data.entities == model.entities and data.relations == model.relations:
        return data
    entities = model.graph.entities.ids(data.entities)
    relations = model.graph.relations.ids(data.relations)
    splits: dict[str, Any] = {}
    for name in SPLITS + NEGATIVES:
        heads, kinds, tails = getattr(data, name).T
        splits[name] = np.stack([entities[heads], relations[kinds], entities[tails]], 1)
    return copy.replace(model.data, name=data.name, **splits)
