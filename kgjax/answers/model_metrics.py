"""The metrics of a model or of any scorer, on held-out triples matched to it by label."""

from typing import Any

import jax
import numpy as np

from kgjax.answers.model import Model
from kgjax.calibration.reliability import classify_split
from kgjax.data.dataset import NEGATIVES, SPLITS, Dataset, require_dataset
from kgjax.errors import KgjaxError
from kgjax.evaluation.metrics import measure
from kgjax.graph.answers import contains
from kgjax.graph.graph import Graph
from kgjax.graph.vocabulary import renumbered
from kgjax.model.scorer import Scorer


def evaluate(
    model: Model | Scorer, data: Dataset | None = None, split: str = "test"
) -> dict[str, Any]:
    """Ranks both ends of every triple of a split against all the model's entities.

    Args:
      model: a trained model, or any `Scorer`.
      data: by default a model's own. Any other is matched to the model's graph by label, and is
        refused if that graph holds any of the held-out triples that would be ranked.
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
    if isinstance(model, Scorer):
        return measure(model, data, split)
    return of_split(run_metrics(model, (split,), data), split)


def data_to_evaluate(model: Model | Scorer, other: Dataset | None, split: str) -> Dataset:
    """The model's own data or `other` in its ids, if `split` of it can measure the model."""
    if not isinstance(model, Model | Scorer):
        raise KgjaxError(
            f"evaluate needs a kgjax.Model or a kgjax.Scorer, not a {type(model).__name__}. "
            "kgjax.FunctionScorer(function, data.graph) makes a scorer of a function."
        )
    if other is None and isinstance(model, Model):
        data = model.data
    else:
        data = _in_ids_of(model.graph, require_dataset(other, "evaluate"))
    triples = data.split(split)
    if not len(triples):
        raise KgjaxError(
            f"{data.name} has no {split} triples: choose another split, or data that has some."
        )
    if other is None or split == "train":
        return data
    if held := int(contains(model.graph.triples, triples).sum()):
        cause, remedy = "The scorer's graph holds", "Take them out with graph.without"
        if isinstance(model, Model):
            cause, remedy = "The model was trained on", "Give no data, to use the model's own split"
        raise KgjaxError(
            f"{cause} {held:,} of these {len(triples):,} {split} triples, which would inflate the "
            f"metrics. {remedy}; or give data whose {split} split holds none of them."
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
    found, calibration = measure(model.scorer, data, split), model.calibration
    if calibration and (judged := classify_split(model.scorer, calibration, data, split)):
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


def _in_ids_of(graph: Graph, data: Dataset) -> Dataset:
    """The splits of `data`, matched to `graph` by label."""
    entities, relations = graph.entities, graph.relations
    if data.entities == entities.labels and data.relations == relations.labels:
        return data
    entity_ids, relation_ids = entities.ids(data.entities), relations.ids(data.relations)
    text = {"entity_names": entities.names, "relation_names": relations.names}
    fields: dict[str, Any] = text | {"entity_descriptions": graph.descriptions}
    for name in SPLITS + NEGATIVES:
        fields[name] = renumbered(getattr(data, name), entity_ids, relation_ids)
    return Dataset(data.name, entities.labels, relations.labels, **fields)
