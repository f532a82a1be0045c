"""How metrics are named and rounded for a reader."""

HEADINGS = {"mrr": "MRR", "mr": "MR", "hits@1": "Hits@1", "hits@3": "Hits@3", "hits@10": "Hits@10"}


def shown(metric: str, value: float, sd: float | None = None) -> str:
    """`0.3412`, or `0.3412 ± 0.0021`."""
    form = ",.1f" if metric == "mr" else ".4f"
    return format(value, form) + ("" if sd is None else f" ± {sd:{form}}")


RAW_NOTE = (
    "Raw metrics are not comparable with other models': the re-ranker puts a query's training "
    "answers first."
)
VALID_NOTE = "Validation metrics leave out the triples that the re-ranker was fitted on."
