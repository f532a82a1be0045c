"""The one table of the ranker's features. The kernels write them as the fields of these records.

A feature's name is the path to its field, such as `paths.best`, and a stored ranker asks for its
features by name. So features may be added or moved, but one that changes meaning needs a new name.
"""

from collections.abc import Sequence

import numpy as np

from kgjax.errors import KgjaxError


def _floats(*names: str) -> np.dtype:
    return np.dtype([(name, np.float32) for name in names], align=True)


def _blocks(**blocks: np.dtype) -> np.dtype:
    return np.dtype(list(blocks.items()), align=True)


_CONFIDENCES = ("best", "second", "third", "sum")
_PATHS = _floats(
    *(*_CONFIDENCES, "repeated", "own_best", "own_sum", "walk_best", "walk_sum"),
    *("two_steps", "three_steps", "longer"),
)
_PEERS = _floats(*_CONFIDENCES, "squares", "similar_best", "similar_sum")
_LIKE_ANSWERS = _floats(*_CONFIDENCES, "typical", "typical_share")
_NEIGHBOURS = _floats("links", "shared", "shared_rare", "same_edges")
_SHARED_WORDS = _floats("in_name", "in_opening", "in_later")

# Those that spread out from the source: see `source_features`.
SOURCE_FEATURES = _blocks(
    one_step=_floats("best"),
    paths=_PATHS,
    text_paths=_PATHS,
    peers=_PEERS,
    text_peers=_PEERS,
    ease=_floats("sum", "source", "answers", "pair"),
)
# Those that are read off each candidate: see `candidate_features`.
CANDIDATE_FEATURES = _blocks(
    like_answers=_LIKE_ANSWERS,
    text_like_answers=_LIKE_ANSWERS,
    neighbours=_NEIGHBOURS,
    text_neighbours=_NEIGHBOURS,
    mentions=_floats("in_source_opening", "in_source", "of_source_opening", "of_source"),
    name_words=_SHARED_WORDS,
    opening_words=_SHARED_WORDS,
    later_words=_SHARED_WORDS,
    words=_floats("name_found", "name_weight", "description_weight"),
    candidate=_floats("degree", "relations", "as_answer", "as_source", "is_source"),
    role_fit=_floats("best", "mean", "worst"),
    source=_floats("degree", "answers"),
)
# Those of the first guess, and of the query as a whole: see `guess`. They need no log scale.
GUESS_FEATURES = _blocks(
    guess=_floats("share", "rank"),
    prior=_floats("share", "mean", "best", "worst", "typical", "covered", "related"),
    near=_floats("distance", "first", "second", "first_along", "second_along"),
    odds=_floats("distance", "mass", "along", "joint"),
    relation=_floats("triples", "answers_each", "sources_each", "novelty", "far", "best_rule"),
    graph=_floats("degree", "far"),
)
# Those of each embedding model. Their names start with `model`, `auxiliary_1`, `auxiliary_2`...
MODEL_FEATURES = _blocks(
    score=_floats("candidate", "answers", "rank"),
    cosine=_floats("source", "answers_best", "answers_mean", "sources_best", "sources_mean"),
)
# What each group of `rerank_without` holds: blocks, and features that stand apart from theirs.
FEATURE_GROUPS = {
    "scores": ("score",),
    "similarity": ("cosine",),
    "paths": ("paths",),
    "rules": ("peers", "like_answers"),
    "linear": ("ease",),
    "neighbours": ("neighbours",),
    "nearness": ("near", "odds", "guess"),
    "degrees": ("candidate", "role_fit", "source", "prior", "relation", "graph"),
    "direct": ("one_step", "ease.pair", "neighbours.links"),
    "text": (
        *("text_paths", "text_peers", "text_like_answers", "text_neighbours"),
        *("mentions", "name_words", "opening_words", "later_words", "words"),
    ),
}


def _names(record: np.dtype) -> list[str]:
    return [f"{block}.{name}" for block in record.names or () for name in record[block].names or ()]


def feature_names(models: int) -> list[str]:
    """All the features with this many embedding models, in the order of the records."""
    owners = [f"auxiliary_{i}" if i else "model" for i in range(models)]
    of_models = [f"{owner}.{name}" for owner in owners for name in _names(MODEL_FEATURES)]
    of_graph = (SOURCE_FEATURES, CANDIDATE_FEATURES, GUESS_FEATURES)
    return [*(name for record in of_graph for name in _names(record)), *of_models]


def feature_columns(names: Sequence[str], models: int) -> np.ndarray:
    """Where each of `names` is among `feature_names(models)`."""
    known = feature_names(models)
    if lacking := [name for name in names if name not in known]:
        raise KgjaxError(
            f"The re-ranker was fitted on the feature {lacking[0]!r}, which this kgjax lacks: "
            "upgrade kgjax, or train the model again."
        )
    return np.array([known.index(name) for name in names], np.intp)


def feature_group(name: str) -> str:
    """The group that a feature is in."""
    groups = {member: group for group, members in FEATURE_GROUPS.items() for member in members}
    return groups.get(name) or groups[name.split(".")[-2]]


def is_hidden(name: str, groups: Sequence[str]) -> bool:
    """Whether `rerank_without` hides a feature. Nearness gives a direct link away."""
    own = feature_group(name)
    return own in groups or (own == "nearness" and "direct" in groups)
