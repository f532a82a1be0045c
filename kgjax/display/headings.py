"""How metrics are named and rounded for a reader, and notes on how to read results."""

from collections.abc import Iterator, Sequence
from typing import Any

HEADINGS = {"mrr": "MRR", "mr": "MR", "hits@1": "Hits@1", "hits@3": "Hits@3", "hits@10": "Hits@10"}


def shown(metric: str, value: float, sd: float | None = None) -> str:
    """`0.3412`, or `0.3412 ± 0.0021`."""
    form = ",.1f" if metric == "mr" else ".4f"
    return format(value, form) + ("" if sd is None else f" ± {sd:{form}}")


def reranking_notes(by_split: dict[str, dict[str, Any]]) -> Iterator[str]:
    """How to read the results of `evaluate`, if they are a re-ranked model's."""
    if any("raw_comparable" in x for x in by_split.values()):
        metrics = "Training and raw" if "train" in by_split else "Raw"
        yield (
            f"{metrics} metrics are not comparable with other models': the re-ranker puts a "
            "query's training answers first."
        )
    for split, found in by_split.items():
        if count := found.get("fitted_triples"):
            yield f"The {split} metrics leave out the {count:,} triples that fitted the re-ranker."


def first_seed_note(seeds: Sequence[int]) -> str | None:
    """Says whose vectors are meant, where there is a choice."""
    if len(seeds) == 1:
        return None
    return f"Each seed has a space of its own: this is that of seed {seeds[0]}."
