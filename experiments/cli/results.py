"""Metrics, in the shape of `metrics.json`, as rows of a table."""

import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from experiments.cli import output
from kgjax.data.dataset import SPLITS
from kgjax.display.headings import HEADINGS, reranking_notes, shown
from kgjax.runs.workdir import METRICS


def show(format: str, metrics: dict[str, Any], document: Any, by: Sequence[str] = ()) -> None:
    """Prints each split's filtered and raw metrics, overall or `by` each kind of group."""
    kinds = list(dict.fromkeys(by))
    groupings: Sequence[str | None] = kinds or [None]
    rows = [row for kind in groupings for row in _rows(metrics, kind, kinds)]
    readable = [
        {name: x for name, x in row.items() if name.removesuffix("_sd") not in HEADINGS}
        | {HEADINGS[name]: shown(name, row[name], row.get(f"{name}_sd")) for name in HEADINGS}
        for row in rows
    ]
    output.results(format, rows, document=document, shown=readable, footnotes=_footnotes(metrics))


def show_stored(format: str, workdir: Path) -> None:
    """Prints the metrics of a finished run."""
    metrics = json.loads((workdir / METRICS).read_bytes())
    show(format, metrics, document=metrics)


def _rows(metrics: dict[str, Any], by: str | None, kinds: list[str]) -> Iterator[dict[str, Any]]:
    seeds = list(metrics.get("seeds", {}).values())
    models = (
        {"mean of seeds": seeds, "ensemble": [metrics["ensemble"]]} if seeds else {"": [metrics]}
    )
    for model, members in models.items():
        for split in filter(metrics.__contains__, SPLITS):
            groups = [x[split][f"by_{by}"] if by else {"": x[split]} for x in members]
            for group, first in groups[0].items():
                for ranking in ("filtered", "raw"):
                    row: dict[str, Any] = {"model": model} if model else {}
                    row |= {"split": split} | {x: group if x == by else None for x in kinds}
                    row |= {"queries": first["queries"], "ranking": ranking}
                    for name in HEADINGS:
                        values = [member[group][ranking][name] for member in groups]
                        row[name] = statistics.fmean(values)
                        if len(values) > 1:
                            row[f"{name}_sd"] = statistics.stdev(values)
                    yield row


def _footnotes(metrics: dict[str, Any]) -> Iterator[str]:
    if seeds := metrics.get("seeds"):
        yield (
            f"Mean ± standard deviation over seeds {', '.join(seeds)}. "
            "The ensemble, which predicts, takes the mean of their scores."
        )
    yield from reranking_notes({split: metrics[split] for split in SPLITS if split in metrics})
    for split in ("valid", "test"):
        if split in metrics:
            unseen, triples = metrics[split]["unseen_triples"], metrics[split]["queries"] // 2
            yield (
                f"{unseen:,} of {triples:,} {split} triple{'s' * (triples > 1)} "
                f"{'has' if unseen == 1 else 'have'} an entity absent from training"
                + (", which is ranked like any other." if unseen else ".")
            )
            if judged := metrics[split].get("classification"):
                yield (
                    f"On {judged['true_triples']:,} true and {judged['false_triples']:,} verified "
                    f"false {split} triples{', which calibration used' * (split == 'valid')}: "
                    f"accuracy {judged['accuracy']:.4f}, F1 {judged['f1']:.4f}, "
                    f"Brier score {judged['brier']:.4f}, calibration error {judged['ece']:.4f}."
                )
