"""The arms' metrics side by side, with paired differences and the choice of the best."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kgjax.display.headings import HEADINGS, shown
from kgjax.runs.grid import Arm, label


class Difference(NamedTuple):
    """A mean difference, and its 95% interval if there are two or more seeds."""

    mean: float
    low: float | None
    high: float | None


def paired_difference(values: np.ndarray, baseline: np.ndarray) -> Difference:
    """Student's t interval on the per-seed differences."""
    from scipy import special  # Slow to import, and opening a model does not need it.

    differences = values - baseline
    mean, count = float(differences.mean()), len(differences)
    if count < 2:
        return Difference(mean, None, None)
    half = float(special.stdtrit(count - 1, 0.975) * differences.std(ddof=1) / math.sqrt(count))
    return Difference(mean, mean - half, mean + half)


@dataclasses.dataclass(frozen=True)
class Result:
    """An arm's `metrics.json`, from its `workdir`; or the `failure` of one that diverged."""

    arm: Arm
    workdir: Path | None = None
    metrics: dict[str, Any] = dataclasses.field(default_factory=dict)
    failure: str = ""
    # Validation is read on the half that no re-ranker is fitted on.
    by_half: bool = False

    def per_seed(self, split: str, metric: str = "mrr") -> np.ndarray:
        """A filtered metric, in the order of the seeds."""
        seeds = self.arm.config.seeds
        own = [self.metrics["seeds"][str(x)] for x in seeds] if len(seeds) > 1 else [self.metrics]
        splits = [metrics[split] for metrics in own]
        splits = [x.get("calibrating_half", x) if self.by_half else x for x in splits]
        return np.array([x["filtered"][metric] for x in splits])


@dataclasses.dataclass(frozen=True)
class Comparison:
    """What `ablate` returns.

    Attributes:
      results: one for each arm, in the grid's order.
      split: whose metrics are compared. The best arm is chosen on validation whatever this is.
      also_differing: settings that are not varied, yet follow from those that are.
    """

    results: list[Result]
    split: str = "valid"
    also_differing: Sequence[str] = ()

    @property
    def finished(self) -> list[Result]:
        """The arms in which no seed diverged. The first is the baseline."""
        return [result for result in self.results if not result.failure]

    @property
    def best(self) -> Result | None:
        """The arm with the highest mean filtered MRR on validation; the first, on a tie."""
        return max(self.finished, key=lambda x: x.per_seed("valid").mean(), default=None)

    def difference(self, result: Result, metric: str = "mrr") -> Difference | None:
        """`result` less the baseline, unless it is the baseline or diverged."""
        if result.failure or result is self.finished[0]:
            return None
        own, baseline = (x.per_seed(self.split, metric) for x in (result, self.finished[0]))
        return paired_difference(own, baseline)

    def rows(self) -> list[dict[str, Any]]:
        """One flat record for each arm, with None where there is no figure."""
        rows, best = [], self.best
        for result in self.results:
            row = result.arm.values | {
                "status": "diverged" if result.failure else "finished",
                "best": result is best,
                "seeds": len(result.arm.config.seeds),
                "valid_mrr": None if result.failure else float(result.per_seed("valid").mean()),
                "split": self.split,
            }
            for metric in HEADINGS:
                values = np.zeros(0) if result.failure else result.per_seed(self.split, metric)
                row[metric] = float(values.mean()) if len(values) else None
                row[f"{metric}_sd"] = float(values.std(ddof=1)) if len(values) > 1 else None
                names = (f"{metric}_diff", f"{metric}_diff_low", f"{metric}_diff_high")
                row |= zip(names, self.difference(result, metric) or (None,) * 3, strict=True)
            rows.append(row)
        return rows

    def table(self) -> list[dict[str, str]]:
        """`rows`, rounded and cut down for a reader."""
        table = []
        for result, row in zip(self.results, self.rows(), strict=True):
            cells = {x: label({x: row[x]}).partition("=")[2] for x in result.arm.values}
            means = {
                heading: "" if result.failure else shown(metric, row[metric], row[f"{metric}_sd"])
                for metric, heading in HEADINGS.items()
            }
            mean, low, high = self.difference(result) or (None,) * 3
            cells |= {"MRR": means.pop("MRR"), "MRR difference": _signed(mean)}
            if row["seeds"] > 1:
                cells["95% interval"] = "" if low is None else f"{low:+.4f} to {high:+.4f}"
            note = "diverged" if result.failure else "best" if row["best"] else ""
            if "raw_comparable" in result.metrics.get("valid", {}):
                note = f"{note}, re-ranked" if note else "re-ranked"
            table.append(cells | means | {"note": note})
        return table

    def notes(self) -> list[str]:
        """The sentences that go under the table."""
        failures = [f"{x.arm}: {x.failure}" for x in self.results if x.failure]
        if (best := self.best) is None:
            return failures
        seeds = best.arm.config.seeds
        spread = (
            f"mean ± standard deviation over seeds {', '.join(map(str, seeds))}"
            if len(seeds) > 1
            else "one seed gives no spread and no interval, so list several in seeds"
        )
        notes = [
            f"Filtered metrics on the {self.split} split: {spread}.",
            f"Differences are from {self.finished[0].arm}, paired by seed.",
        ]
        if best.by_half:
            notes.append(
                "Every arm's validation leaves out the triples that would fit a re-ranker."
            )
        if self.also_differing:
            notes.append(f"The varied settings also change: {', '.join(self.also_differing)}.")
        mrr = shown("mrr", best.per_seed("valid").mean())
        return [*notes, *failures, f"Best on validation, with MRR {mrr}: {best.arm}."]


def _signed(value: float | None) -> str:
    return "" if value is None else f"{value:+.4f}"
