"""Fitting a ranker on top of a trained model, and judging whether it helps."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgjax import events
from kgjax.core import devices
from kgjax.core.settings import listed
from kgjax.data.dataset import Dataset
from kgjax.data.labelled import counted
from kgjax.evaluation.division import divide, fixed_sample
from kgjax.evaluation.metrics import metrics, rank_split
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.scorer import Scorer
from kgjax.ranker import folds, pretrained
from kgjax.ranker.evidence import GraphEvidence, text_for
from kgjax.ranker.features import feature_names, is_hidden
from kgjax.ranker.lists import Collector, doubted_mirrors
from kgjax.ranker.network import (
    FROM_PRETRAINED,
    FROM_RANDOM,
    LabelledLists,
    fit_network,
    new_network,
    with_own_weights,
)
from kgjax.ranker.scorer import Ranker
from kgjax.ranker.settings import Reranking
from kgjax.training.loop import Trainer, best_of

if TYPE_CHECKING:
    from kgjax.config import Config

# (fold, place among the models) -> a checkpoint's path.
type Checkpoints = Callable[[int, int], Path]

# Every query is scored against all entities. On large graphs that bounds the triples asked.
_MOST_SCORES, _FEWEST_TRIPLES, _MOST_TRIPLES = 2**32, 1000, 25_000
_JUDGED_TRIPLES, _LEAST_TO_TELL = 2000, 50
# An auxiliary model is its preset, with these settings of the model's.
_SHARED = ("epochs", "steps", "validate_every", "shard_table", "precision")


class TrainingSet(NamedTuple):
    """The lists to fit a network on, and the models and evidence that its ranker will read."""

    lists: LabelledLists
    models: list[EmbeddingScorer]
    evidence: GraphEvidence


class RankerTrainer:
    """Fits the ranker that `config` asks for, to a model that was trained on `data`.

    `new_config` makes an auxiliary model's settings from keywords, and `checkpoints` gives the
    paths for the further models that this trains.
    """

    def __init__(
        self,
        data: Dataset,
        config: Config,
        new_config: Callable[..., Config],
        checkpoints: Checkpoints | None,
        progress: events.Progress,
    ) -> None:
        self._data, self._checkpoints, self._progress = data, checkpoints, progress
        self._settings, self._seed = Reranking.of(config), config.seeds[0]
        shared = {name: getattr(config, name) for name in _SHARED} | {"seeds": (self._seed,)}
        self._auxiliary = [new_config(model=name, **shared) for name in listed(config.rerank_with)]
        # A fold's model starts afresh, since the one that init_from names has seen the fold.
        self._again = config.unchecked(seeds=(self._seed,), init_from="")
        self._fitted, self._judged, self._folds = _divide_validation(data, config.rerank_folds)
        affordable = _MOST_SCORES // (2 * len(data.entities))
        self._most = int(np.clip(affordable, _FEWEST_TRIPLES, _MOST_TRIPLES))

    def reranked(self, model: EmbeddingScorer) -> Scorer:
        """`model` with a ranker; or `model` itself, if validation shows that none helps."""
        must_help, judged = self._settings.rerank_if_better, self._judged

        training = self.training_set(model)
        self._note(f"fitting on {len(training.lists.labels):,} shortlists")
        ranker = self.fit_ranker(training, self._settings.hidden_groups)
        if not len(judged):
            return ranker
        judged = judged[fixed_sample(len(judged), min(_JUDGED_TRIPLES, self._most))]
        before, after = (_mrr(x, self._data, judged) for x in (model, ranker))
        change = (
            f"it takes MRR from {before:.3f} to {after:.3f} on "
            f"{counted(len(judged), 'validation triple')} that it was not fitted on"
        )
        can_tell = len(judged) >= _LEAST_TO_TELL
        if must_help and can_tell and devices.all_reduce_max(after <= before)[0]:
            self._progress(events.Note(f"No re-ranker: {change}."))
            return model
        self._note(change)
        return ranker

    def training_set(self, model: EmbeddingScorer) -> TrainingSet:
        """Describes held-out triples: each fold of training, and perhaps half of validation."""
        data, settings, fitted = self._data, self._settings, self._fitted
        text = text_for(data.graph, settings)
        # A fact's mirror images can take a fold beyond its size.
        most_of_fold = min(2 * folds.fold_size(data.train), self._most)
        triples = min(len(fitted), self._most) + self._folds * most_of_fold
        names = feature_names(1 + len(self._auxiliary))
        collector = Collector(2 * triples, settings.shortlist, names, doubted_mirrors(data))

        def collect(own: Dataset, held: np.ndarray, fold: int) -> TrainingSet:
            models = [self._trained(own, self._again, fold, 0) if fold else model]
            models += [self._trained(own, x, fold, i) for i, x in enumerate(self._auxiliary, 1)]
            self._note("counting paths")
            evidence = GraphEvidence(own.graph, settings, text)
            if len(held):
                asked = held[fixed_sample(len(held), most_of_fold if fold else self._most)]
                # The network tells folds from validation only if it has seen both.
                collector.add(evidence, models, asked, from_fold=fold > 0 and len(fitted) > 0)
            return TrainingSet(collector.lists(), models, evidence)

        for fold, (rest, held) in enumerate(folds.folds(data, fitted, self._folds), 1):
            collect(rest, held, fold)
        return collect(data, fitted, 0)

    def fit_ranker(self, training: TrainingSet, hidden_groups: list[str]) -> Ranker:
        """A ranker that reads every feature but those of `hidden_groups`."""
        lists, models, evidence = training
        names = np.array(feature_names(len(models)))
        used = np.array([not is_hidden(name, hidden_groups) for name in names])
        fresh = new_network(lists, self._settings.rerank_width, self._seed)
        started = pretrained.started_from_it(fresh, names.tolist())
        network, pace = (started, FROM_PRETRAINED) if started else (fresh, FROM_RANDOM)
        # The other features are scaled to zero, which spares a copy of the lists without them.
        network = network._replace(scale=network.scale * used)
        network = with_own_weights(network, 2 * len(self._data.relations))
        epochs = self._settings.rerank_epochs
        network = fit_network(network, lists, epochs, pace, self._seed).of_features(used)
        return Ranker(models, evidence, names[used].tolist(), network, self._fitted)

    def _trained(self, data: Dataset, run: Config, fold: int, place: int) -> EmbeddingScorer:
        name = run.model if place else "the model"
        self._note(f"training {name}" + (f" without fold {fold} of {self._folds}" if fold else ""))
        path = self._checkpoints(fold, place) if self._checkpoints else None
        return best_of(run, data, Trainer(data, [run]).fit(path))

    def _note(self, text: str) -> None:
        self._progress(events.Note(f"Re-ranker: {text}."))


def _divide_validation(data: Dataset, count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The validation triples to fit on, those to judge by, and how many folds to fit on too."""
    stopping, calibrating = divide(data.valid)
    fitted, judged = (stopping, calibrating) if len(calibrating) else (calibrating, stopping)
    if count < 0:
        count = folds.folds_wanted(data.train, fitted)
    if data.split_rule and count:
        # These folds are drawn just as validation was, so all of that is spared for calibration.
        return fitted[:0], data.valid, count
    return fitted, judged, count


def _mrr(scorer: Scorer, data: Dataset, triples: np.ndarray) -> float:
    return metrics(rank_split(scorer, data, "valid", triples).filtered)["mrr"]
