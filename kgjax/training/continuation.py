"""Training a model further, once its graph has changed."""

import jax

from kgjax import events
from kgjax.data.dataset import Dataset
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.weights import Weights
from kgjax.training.loop import Trainer, best_of
from kgjax.training.plan import make_plan

# Shares of a whole run's epochs and of its learning rates, and the share of the steps over which
# those rise. The optimiser starts with no history, so full steps would undo what was learned.
_EPOCHS, _RATES, _WARMUP = 0.15, 0.25, 0.5


def continued(model: EmbeddingScorer, data: Dataset, progress: events.Progress) -> EmbeddingScorer:
    """`model`, which is on `data.graph`, after a short run from each seed's own weights."""
    config = model.config.unchecked(seeds=model.seeds)
    whole = make_plan([config], model.network.sizes, len(data.train)).config
    epochs = max(1, round(_EPOCHS * whole.epochs))
    short = config.unchecked(
        epochs=epochs,
        validate_every=epochs,
        learning_rate=_RATES * config.learning_rate,
        network_learning_rate=_RATES * config.network_learning_rate,
        schedule="cosine",
        warmup=_WARMUP,
        kl_warmup=0.0,
    )
    members = iter(model.members)

    def start(weights: Weights) -> None:
        """Runs start in order. A table that is split across devices has some padding rows."""
        for new, old in zip(*map(jax.tree.leaves, (weights, next(members).weights)), strict=True):
            new[*map(slice, old.shape)] = old

    runs = [short.unchecked(seeds=(seed,)) for seed in model.seeds]
    outcomes = Trainer(data, runs, progress).fit(None, start)
    progress(events.Trained())
    return best_of(config, data, outcomes)
