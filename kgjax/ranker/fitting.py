"""Fitting a re-ranker on top of a trained model, and judging whether it helps."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kgjax import events
from kgjax.config import Config
from kgjax.core import devices
from kgjax.core.settings import listed
from kgjax.data.dataset import Dataset
from kgjax.data.labelled import counted
from kgjax.evaluation.division import divide, fixed_sample
from kgjax.evaluation.metrics import metrics, rank_split
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.scorer import Scorer
from kgjax.paths import text
from kgjax.ranker import folds, network
from kgjax.ranker.counts import count_graph
from kgjax.ranker.evidence import Base, Evidence, feature_groups
from kgjax.ranker.examples import Collector
from kgjax.ranker.reranker import Ranker
from kgjax.ranker.settings import Reranking
from kgjax.training.loop import Trainer, best_of

# (fold, place among the models) -> a checkpoint's path.
type Checkpoints = Callable[[int, int], Path]

# Every query is scored against all entities. On large graphs that bounds the triples asked.
_MOST_SCORES, _FEWEST_TRIPLES, _MOST_TRIPLES = 2**32, 1000, 25_000
_JUDGED_TRIPLES = 2000
# An adviser is its preset, with these settings of the model's.
_SHARED = ("epochs", "steps", "validate_every", "shard_table", "precision")


class Material(NamedTuple):
    """What a network is fitted from, and all else that a re-ranker needs."""

    advisers: list[EmbeddingScorer]
    evidence: Evidence
    examples: network.Examples
    fitted: np.ndarray


class _Division(NamedTuple):
    """The validation triples to fit on, those to judge by, and how many folds to fit on too."""

    fitted: np.ndarray
    judged: np.ndarray
    folds: int


def reranked(
    model: EmbeddingScorer,
    data: Dataset,
    config: Config,
    checkpoints: Checkpoints | None,
    progress: events.Progress,
) -> Scorer:
    """`model` with the re-ranker that the settings ask for; or else `model` itself.

    Args:
      model: trained, with no re-ranker.
      data: what it was trained on.
      config: the settings.
      checkpoints: gives the paths for the further models that this trains.
      progress: is given notes.
    """
    judged = _division(data, config).judged

    def declined(reason: str) -> Scorer:
        progress(events.Note(f"No re-ranker: {reason}."))
        return model

    if config.rerank_if_better and not len(judged):
        return declined("no validation triple can judge one. rerank_if_better=false fits it anyway")
    material = gather(model, data, config, checkpoints, progress)
    if not len(material.examples.labels):
        return declined("there are too few triples to fit one on")
    progress(events.Note(f"Re-ranker: fitting on {len(material.examples.labels):,} shortlists."))
    candidate = fit(model, config, material, listed(config.rerank_without))
    if not len(judged):
        return candidate
    judged = judged[fixed_sample(len(judged), min(_JUDGED_TRIPLES, _affordable(data)))]
    before, after = (_mrr(x, data, judged) for x in (model, candidate))
    change = (
        f"it takes MRR from {before:.3f} to {after:.3f} on "
        f"{counted(len(judged), 'validation triple')} that it was not fitted on"
    )
    if config.rerank_if_better and devices.all_reduce_max(after <= before)[0]:
        return declined(change)
    progress(events.Note(f"Re-ranker: {change}."))
    return candidate


def gather(
    model: EmbeddingScorer,
    data: Dataset,
    config: Config,
    checkpoints: Checkpoints | None,
    progress: events.Progress,
) -> Material:
    """Describes held-out triples: each fold of training, and perhaps half of validation."""
    (fitted, _, count), most = _division(data, config), _affordable(data)
    words = (
        text.no_text() if "text" in listed(config.rerank_without) else text.read_text(data.graph)
    )
    shared = {name: getattr(config, name) for name in _SHARED}
    advisers = [
        Config(model=name, seeds=config.seeds[:1], **shared) for name in listed(config.rerank_with)
    ]
    # A fact's mirror images can take a fold beyond its size.
    most_of_fold = min(2 * folds.fold_size(data.train), most)
    triples = min(len(fitted), most) + count * most_of_fold
    collector = Collector(2 * triples, min(config.shortlist, len(data.entities)), 1 + len(advisers))

    def trained(graph: Dataset, run: Config, fold: int, place: int) -> EmbeddingScorer:
        name = run.model if place else "the model"
        where = f" without fold {fold} of {count}" * (fold > 0)
        progress(events.Note(f"Re-ranker: training {name}{where}."))
        trainer = Trainer(graph, [run])
        outcomes = trainer.fit(checkpoints and checkpoints(fold, place))
        return best_of(run, graph, outcomes)

    def describe(
        main: EmbeddingScorer, own: Dataset, held: np.ndarray, fold: int
    ) -> tuple[list[EmbeddingScorer], Evidence]:
        others = [trained(own, run, fold, i + 1) for i, run in enumerate(advisers)]
        progress(events.Note("Re-ranker: counting paths."))
        evidence = Evidence(
            own.graph, count_graph(own.graph, words, Reranking.of(config)), config.shortlist
        )
        bases = list(map(Base.of, (main, *others)))
        if len(held):
            # The network tells folds from validation only if it has seen both.
            from_fold = fold > 0 and len(fitted) > 0
            asked = held[fixed_sample(len(held), most_of_fold if fold else most)]
            collector.add(evidence, bases, asked, from_fold)
        return others, evidence

    # A fold's model starts afresh, since the one that init_from names has seen the fold.
    again = config.unchecked(seeds=config.seeds[:1], init_from="")
    for fold, (rest, held) in enumerate(folds.folds(data, fitted, count), 1):
        describe(trained(rest, again, fold, 0), rest, held, fold)
    return Material(*describe(model, data, fitted, 0), collector.examples, fitted)


def fit(model: EmbeddingScorer, config: Config, material: Material, without: list[str]) -> Ranker:
    """`model` with a re-ranker whose network is blind to some groups of features."""
    models = [model, *material.advisers]
    orderer = network.Orderer(2 * len(model.graph.relations), config.rerank_width)
    used = ~np.isin(feature_groups(len(models)), without)
    weights = network.fit(orderer, material.examples, used, config.rerank_epochs, config.seeds[0])
    return Ranker(Reranking.of(config), models, material.evidence, weights, material.fitted)


def _division(data: Dataset, config: Config) -> _Division:
    stopping, calibrating = divide(data.valid)
    fitted, judged = (stopping, calibrating) if len(calibrating) else (calibrating, stopping)
    count = config.rerank_folds
    if count < 0:
        count = folds.folds_wanted(data.train, fitted)
    if data.split_rule and count:
        # These folds are drawn just as validation was, so all of that is spared for calibration.
        return _Division(fitted[:0], data.valid, count)
    return _Division(fitted, judged, count)


def _affordable(data: Dataset) -> int:
    return int(np.clip(_MOST_SCORES // (2 * len(data.entities)), _FEWEST_TRIPLES, _MOST_TRIPLES))


def _mrr(scorer: Scorer, data: Dataset, triples: np.ndarray) -> float:
    return metrics(rank_split(scorer, data, "valid", triples).filtered)["mrr"]
