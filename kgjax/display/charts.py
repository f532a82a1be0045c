"""The report's charts. Make and save them inside `figures.style`."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kgjax.display.figures import BLUE, GREY, ORANGE
from kgjax.graph.neighbours import Coverage

_CURVES = {"loss": "training loss", "valid_mrr": "validation MRR", "kl": "KL per entity"}
_NEIGHBOUR_EDGES = (0, 1, 2, 3, 6, 11, 21, 51, 101)


def _panels(count: int, width: float, height: float) -> tuple[Figure, Any]:
    figure = Figure((width * count, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def learning_curves(history: Sequence[Mapping[str, float]]) -> Figure:
    """Each seed's loss, validation MRR and KL, by epoch."""
    names = [name for name in _CURVES if any(name in row for row in history)]
    seeds = list(dict.fromkeys(row["seed"] for row in history))
    figure, panels = _panels(len(names), 3.3, 2.7)
    for name, axes in zip(names, panels, strict=True):
        for seed in seeds:
            rows = [row for row in history if row["seed"] == seed and name in row]
            points = [row["epoch"] for row in rows], [row[name] for row in rows]
            axes.plot(*points, marker="." if len(rows) < 30 else "", label=f"seed {seed}")
        axes.set(xlabel="epoch", title=_CURVES[name])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if len(seeds) > 1:
        panels[0].legend()
    return figure


def reliability_diagrams(checks: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Stated probability against observed frequency, with 95% Wilson intervals."""
    figure, panels = _panels(len(checks), 4.2, 3.8)
    for (title, check), axes in zip(checks.items(), panels, strict=True):
        stated, seen, n = (
            np.array([x[name] for x in check["bins"]])
            for name in ("probability", "frequency", "count")
        )
        middle = (n * seen + 1.92) / (n + 3.84)
        half = 1.96 * np.sqrt(n * seen * (1 - seen) + 0.96) / (n + 3.84)
        axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls="--")
        axes.vlines(stated, middle - half, middle + half, color=BLUE, lw=1, alpha=0.6)
        axes.plot(stated, seen, "o-", color=BLUE, ms=4)
        axes.set(xlabel="stated probability", ylabel="share that were right", aspect="equal")
        axes.set_title(f"{title}: error {check['ece']:.3f}")
    return figure


def neighbour_coverage(coverage: Coverage) -> Figure:
    """NKGE's Figure 4: how many entities have how many neighbours of each kind."""
    edges = _NEIGHBOUR_EDGES
    ranges = itertools.pairwise(edges)
    labels = [str(a) if b == a + 1 else f"{a}-{b - 1}" for a, b in ranges] + [f"{edges[-1]}+"]
    kinds = {
        "topological": (coverage.topological_counts, BLUE),
        "semantic": (coverage.semantic_counts, ORANGE),
        "either": (coverage.total_counts, GREY),
    }
    figure, (axes,) = _panels(1, 7.5, 2.8)
    for i, (kind, (counts, colour)) in enumerate(kinds.items()):
        shares = 100 * np.histogram(counts, (*edges, np.inf))[0] / len(counts)
        axes.bar(np.arange(len(edges)) + (i - 1) * 0.27, shares, 0.27, color=colour, label=kind)
    axes.set_xticks(range(len(edges)), labels)
    axes.set(xlabel="neighbours", ylabel="% of entities")
    figure.legend(loc="outside right upper")
    return figure


def latent_map(vectors: np.ndarray, posterior: Mapping[str, np.ndarray], degrees: Any) -> Figure:
    """Entities on their first two principal axes: by component and spread, or else by degree."""
    centred = vectors - vectors.mean(0)
    plane = np.linalg.eigh(centred.T @ centred)[1][:, ::-1].take([0, 1], 1, mode="clip")
    x, y = (centred @ plane).T
    dots = {"s": float(np.clip(20_000 / len(x), 4, 30)), "lw": 0, "rasterized": True}
    figure, panels = _panels(2 if posterior else 1, 5.0, 4.2)
    if posterior:
        for component in np.unique(posterior["component"]):
            own = posterior["component"] == component
            panels[0].scatter(x[own], y[own], label=f"{component}: {own.mean():.0%}", **dots)
        panels[0].set_title("mixture component")
        if len(panels[0].collections) <= 20:
            panels[0].legend(fontsize=8, markerscale=2, loc="upper left", bbox_to_anchor=(1, 1))
    title, values = ("posterior spread", posterior["spread"]) if posterior else ("degree", degrees)
    low, high = np.quantile(values, [0.02, 0.98])
    coloured = panels[-1].scatter(x, y, c=values, vmin=low, vmax=high, **dots)
    figure.colorbar(coloured, shrink=0.8)
    panels[-1].set_title(title)
    for axes in panels:
        axes.set(xticks=[], yticks=[], xlabel="first principal axis", ylabel="second")
    return figure
