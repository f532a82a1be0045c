"""An interval for each score, from posterior samples or from the seeds of a run."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kgjax.answers import latents
from kgjax.answers.scored_triples import triple_scores
from kgjax.core.settings import unknown
from kgjax.errors import KgjaxError
from kgjax.model.scorer import Scorer

if TYPE_CHECKING:
    from kgjax.answers.model import Model

type _Score = Callable[[Scorer, np.ndarray], np.ndarray]
_SAMPLES = 64
_MEANINGS = {
    "posterior": f"the 5th and 95th percentiles of the score over {_SAMPLES} posterior samples",
    "seeds": "the least and the greatest of the seeds' scores",
}


def check(model: Model, source: str | None) -> None:
    """Refuses a source of intervals that the model lacks."""
    if source is not None and source not in _MEANINGS:
        raise unknown("interval", source, _MEANINGS)
    if source == "posterior":
        latents.require(model, "interval=posterior")
    if source == "seeds" and not model.has_embedding:
        raise KgjaxError(
            "interval=seeds needs seeds that differ, and instant draws nothing at random: "
            "train another model, such as auto, with seeds=0,1,2."
        )
    if source == "seeds" and len(model.seeds) == 1:
        raise KgjaxError("interval=seeds needs several seeds: train with seeds=0,1,2.")


def meaning(source: str | None) -> str | None:
    """What the interval means."""
    return source and f"score_low, score_high: {_MEANINGS[source]}."


def columns(
    model: Model, source: str | None, triples: np.ndarray, score: _Score = triple_scores
) -> dict[str, np.ndarray]:
    """`score_low` and `score_high` of the triples, which `score` scores under any scorer."""
    if source is None:
        return {}
    if not len(triples):
        low = high = np.zeros(0)
    elif source == "seeds":
        scores = [score(model.member(seed).scorer, triples) for seed in model.seeds]
        low, high = np.min(scores, 0), np.max(scores, 0)
    else:
        samples = latents.sampled_models(model, _SAMPLES, 0, np.unique(triples[:, ::2]))
        low, high = np.quantile([score(x.scorer, triples) for x in samples], [0.05, 0.95], 0)
    return {"score_low": low, "score_high": high}
