"""The host's record of one run: its history, its best weights, and when to stop."""

import dataclasses
from typing import Any

from kgjax.model.network import Weights


@dataclasses.dataclass
class Outcome:
    """`weights` are the best on validation so far or, with no validation triples, the latest."""

    weights: Weights | None = None
    best_mrr: float | None = None
    best_epoch: int = 0
    stale: int = 0
    stopped: bool = False
    failure: str = ""
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    def offer(self, weights: Weights, mrr: float | None, epoch: int, patience: int) -> None:
        """Keeps `weights` unless earlier ones were better; stops after `patience` with no gain."""
        gained = mrr is None or self.best_mrr is None or mrr > self.best_mrr
        # On a tie, which small validation splits often give, the longer trained weights win.
        if gained or mrr == self.best_mrr:
            self.weights, self.best_mrr, self.best_epoch = weights, mrr, epoch
        self.stale = 0 if gained else self.stale + 1
        self.stopped = 0 < patience <= self.stale
