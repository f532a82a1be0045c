"""An ablation's picture: each arm's seeds, and its paired difference from the baseline."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from kgjax.runs.comparison import Comparison

_PLAIN, _BEST, _FAINT = "#2b5d8c", "#c4551b", "#9aa3ab"


def draw(comparison: Comparison) -> Figure:
    """One row for each arm, in the table's order."""
    results, best = comparison.results, comparison.best
    labels = [str(result.arm) + " (best)" * (result is best) for result in results]
    size = (7.5 + 0.08 * max(map(len, labels)), 1.5 + 0.45 * len(results))
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    scores, differences = figure.subplots(1, 2, sharey=True)
    differences.axvline(0, color=_FAINT, linewidth=1)
    for y, result in enumerate(results):
        if result.failure:
            scores.text(0.02, y, "diverged", transform=scores.get_yaxis_transform(), va="center")
            continue
        style = {"fmt": "o", "capsize": 3, "color": _BEST if result is best else _PLAIN}
        values = result.per_seed(comparison.split)
        scores.plot(values, np.full(len(values), y + 0.22), "|", color=_FAINT, markeredgewidth=1.5)
        sd = values.std(ddof=1) if len(values) > 1 else None
        scores.errorbar(values.mean(), y, xerr=sd, **style)
        if (difference := comparison.difference(result)) is None:
            differences.text(0, y, " baseline", va="center", color="0.35")
        else:
            half = None if difference.high is None else difference.high - difference.mean
            differences.errorbar(difference.mean, y, xerr=half, **style)
    several = len(results[0].arm.config.seeds) > 1
    scores.set_yticks(range(len(results)), labels, parse_math=False)
    scores.set_ylim(len(results) - 0.5, -0.5)
    scores.set_title(f"Filtered MRR, {comparison.split} split", loc="left")
    scores.set_xlabel("mean ± standard deviation; a tick for each seed" if several else "one seed")
    differences.set_title("Difference from the baseline", loc="left")
    differences.set_xlabel("paired by seed, with a 95% interval" if several else "one seed")
    for axes in (scores, differences):
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(left=False)
        axes.locator_params("x", nbins=5)
        axes.grid(axis="x", color="0.92")
    return figure
