"""Results: a list of dicts, with the sentences that say how to read them."""

import itertools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.data.labelled import ROLES
from kgjax.errors import KgjaxError
from kgjax.graph.graph import Graph

if TYPE_CHECKING:
    import pandas

# The two things that a probability can be of.
OF_ANSWER, OF_TRUTH = "being the missing answer", "being true"


class Rows(list[dict[str, Any]]):
    """One dict of text, numbers and None for each result.

    Attributes:
      columns: the keys of every row.
      notes: what the numbers mean, and why any are missing.
    """

    def __init__(self, columns: Mapping[str, Any], notes: Iterable[str | None] = ()) -> None:
        """From equally long columns. NaN becomes None."""
        self.columns = list(columns)
        self.notes = [note for note in notes if note]
        cells = zip(*map(_plain, columns.values()), strict=True)
        super().__init__(map(dict, map(zip, itertools.repeat(self.columns), cells)))

    def to_pandas(self) -> pandas.DataFrame:
        """The rows as a DataFrame."""
        try:
            import pandas
        except ImportError:
            raise KgjaxError("A DataFrame needs pandas: pip install pandas") from None
        return pandas.DataFrame(self, columns=self.columns)


def _plain(column: Any) -> Any:
    if not isinstance(column, np.ndarray):
        return column
    if column.dtype.kind == "f" and np.isnan(column).any():
        column = np.where(np.isnan(column), None, column.astype(object))  # type: ignore[call-overload]
    return column.tolist()


def probability_columns(of: str, **columns: np.ndarray) -> dict[str, Any]:
    """Columns of probabilities, and one that says what they are of, wherever the rows may go."""
    return columns | {"probability_of": [of] * len(columns["probability"])}


def labelled(graph: Graph, triples: np.ndarray) -> dict[str, list[str]]:
    """The columns that spell out (n, 3) triples: each part's label and name."""
    columns = {}
    for role, ids in zip(ROLES, triples.T.tolist(), strict=True):
        vocabulary = graph.relations if role == "relation" else graph.entities
        columns[role] = [vocabulary.labels[i] for i in ids]
        columns[f"{role}_name"] = [vocabulary.names[i] for i in ids]
    return columns
