"""The one migration: the arrays and documents of format 1, rearranged as format 2 has them.

Each function returns what is already in format 2 as it is. No array's values change.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

type Archive = tuple[dict[str, Any], Any]


# What every re-ranker read, in order: blocks of features, and the fields of each. This is frozen.
_GRAPH_FEATURES = (
    ("one_step", "best"),
    (
        "paths text_paths",
        "best second third sum repeated own_best own_sum walk_best walk_sum "
        "two_steps three_steps longer",
    ),
    ("peers text_peers", "best second third sum squares similar_best similar_sum"),
    ("ease", "sum source answers pair"),
    ("like_answers text_like_answers", "best second third sum typical typical_share"),
    ("neighbours text_neighbours", "links shared shared_rare same_edges"),
    ("mentions", "in_source_opening in_source of_source_opening of_source"),
    ("name_words opening_words later_words", "in_name in_opening in_later"),
    ("words", "name_found name_weight description_weight"),
    ("candidate", "degree relations as_answer as_source is_source"),
    ("role_fit", "best mean worst"),
    ("source", "degree answers"),
)
_MODEL_FEATURES = (
    ("score", "candidate answers rank"),
    ("cosine", "source answers_best answers_mean sources_best sources_mean"),
)


def model(arrays: dict[str, Any], document: Any) -> Archive:
    """Format 1 kept each seed's weights together with the vectors that they gave on the graph."""
    if "members" not in arrays:
        return arrays, document
    advisers = document.get("advisers", [])
    models = [arrays, *(arrays["advisers"][str(i)] for i in range(len(advisers)))]
    weights: dict[str, Any] = {"models": {}}
    derived: dict[str, Any] = {"models": {}}
    for i, own in enumerate(models):
        members = own["members"].items()
        weights["models"][str(i)] = {seed: x["weights"] for seed, x in members}
        derived["models"][str(i)] = {"vectors": {seed: x.get("vectors", {}) for seed, x in members}}
        if "memory" in own:
            derived["models"][str(i)]["memory"] = own["memory"]
    if "reranker" in arrays:
        weights["ranker"], derived["ranker"] = _ranker(arrays["reranker"], len(advisers))
    calibrations = arrays.get("probabilities", {})
    return (
        {
            "graph": arrays["data"],
            "weights": weights,
            "derived": derived,
            "calibrations": calibrations,
        },
        {"graph": document["data"], "models": [document["config"], *advisers], "code": {}},
    )


def _ranker(arrays: dict[str, Any], advisers: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Format 1 named neither a re-ranker's features nor its layers."""
    table = list(_GRAPH_FEATURES)
    for owner in ("model", *(f"auxiliary_{i + 1}" for i in range(advisers))):
        table += [(f"{owner}.{block}", fields) for block, fields in _MODEL_FEATURES]
    names = [f"{x}.{y}" for blocks, fields in table for x in blocks.split() for y in fields.split()]
    network, counts = arrays["weights"], arrays["counts"]
    params = network.pop("params")
    layers = {
        "first_kernel": params["Dense_0"]["kernel"],
        "first_bias": params["Dense_0"]["bias"],
        "fold_bias": params["Embed_1"]["embedding"],
        "second_kernel": params["Dense_1"]["kernel"],
        "second_bias": params["Dense_1"]["bias"],
        "output": params["output"],
        "relation_first_bias": params["Embed_0"]["embedding"],
        "relation_second_bias": params["Embed_2"]["embedding"],
        "relation_output": params["Embed_3"]["embedding"],
    }
    features = np.frombuffer(" ".join(names).encode(), np.uint8)
    counts["ease"] = counts.pop("alike")
    return network | {"layers": layers, "features": features, "fitted": arrays["fitted"]}, counts


def checkpoint(arrays: dict[str, Any], document: Any) -> Archive:
    """Format 1 held the stacked state of the runs in training, from run number `first` on."""
    if "outcomes" not in document:
        return arrays, document
    state, runs, by_run = arrays.get("state", {}), [], {}
    if state:
        weights = state.pop("params") | {"batch_stats": state.pop("batch_stats", {})}
        # An optimiser is now a chain, of which format 1's is the first link.
        optimizer = {group: {"0": x} for group, x in state.get("optimizer", {}).items()}
        state = {
            "weights": weights,
            "optimizer": optimizer,
            "seed": state["seed"],
            "step": state["step"],
        }
    for i, outcome in enumerate(document["outcomes"]):
        place, best = i - document["first"], arrays.get("best", {}).get(str(i))
        own = by_run[str(i)] = {"best": best} if best else {}
        if place < 0:
            outcome["step"] = max((x["step"] for x in outcome["history"]), default=0)
        elif place < len(state.get("seed", ())):
            own["state"] = jax.tree.map(lambda x, place=place: x[place], state)
            totals = {name: x[place] for name, x in document["totals"].items()}
            outcome |= {"step": document["step"], "seconds": document["seconds"], "totals": totals}
        runs.append(outcome)
    return by_run, {"runs": runs}


def record(fields: dict[str, Any], name_of: Callable[[dict[str, Any]], str]) -> dict[str, Any]:
    """Format 1 knew an ablation's arms by digests. `name_of` names an arm by its settings."""
    if "config" in fields:
        return {"data": fields["data"], "settings": {}, "configs": {"": fields["config"]}}
    if "code" in fields:
        return fields
    names = {key: name_of(values) for key, values in fields["configs"].items()}
    # Arms that would share a name belong to another grid.
    names = {key: x if list(names.values()).count(x) == 1 else key for key, x in names.items()}
    return {
        "data": fields["data"],
        "settings": fields["settings"],
        "configs": {names[key]: values for key, values in fields["configs"].items()},
        "groups": {x: [names[key] for key in keys] for x, keys in fields["groups"].items()},
        "diverged": {names[key]: failure for key, failure in fields["diverged"].items()},
    }
