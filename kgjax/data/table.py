"""Columns of text from any tabular source."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.errors import KgjaxError


@dataclasses.dataclass
class Table:
    """Trimmed text, "" where a value is missing. Rows with no value at all are left out."""

    origin: str
    form: str
    header: list[str] | None
    columns: list[pa.ChunkedArray]
    # Each row's position in its source, and how to tell the user of one: "line 7", "row 7".
    positions: np.ndarray
    locate: Callable[[int], str]
    notes: list[str] = dataclasses.field(default_factory=list)
    # Whether it was parsed from text, and what the quotes in that text do, if it has any.
    is_text: bool = False
    quotes: Literal["enclose", "literal", None] = None
    # For each column in which a cell held several values, the position of the first such cell.
    nested: dict[int, int] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        for i in range(len(self.columns)):
            self.columns[i] = pc.utf8_trim_whitespace(self.columns[i])
        if self.columns:
            self.keep(functools.reduce(pc.or_, (pc.not_equal(c, "") for c in self.columns)))

    def __len__(self) -> int:
        return len(self.positions)

    def keep(self, mask: pa.ChunkedArray) -> None:
        """Leave out the other rows, a column at a time to spare memory."""
        if not pc.all(mask, min_count=0).as_py():
            self.positions = self.positions[mask.to_numpy()]
            for i in range(len(self.columns)):
                self.columns[i] = self.columns[i].filter(mask)

    def values(self, at: int) -> pa.ChunkedArray:
        """A column that is to be used, and so must have one value in each cell."""
        if at in self.nested:
            raise KgjaxError(
                f"{self.origin}, {self.locate(self.nested[at])}: column {self.name(at)} holds a "
                "list or a record. Give each value a row of its own (pandas: explode), or make "
                "it text."
            )
        return self.columns[at]

    def name(self, at: int) -> str:
        """How a message calls a column."""
        return repr(self.header[at]) if self.header else str(at + 1)

    def row(self, index: int) -> list[str]:
        """The values of one row."""
        return [column[index].as_py() for column in self.columns]

    def place(self, index: int) -> str:
        """Where the user finds a row."""
        return f"{self.origin}, {self.locate(int(self.positions[index]))}"


def first_true(mask: pa.ChunkedArray) -> int | None:
    """The first position where `mask` holds."""
    index: int = pc.index(mask, True).as_py()
    return index if index >= 0 else None


def all_match(values: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    """Whether every value has `pattern`. The first usually settles it."""
    parts = (values[:1], values)
    return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in parts)


def shown(cells: Iterable[str]) -> str:
    """Values, short enough for a message."""
    cells = list(cells)
    quoted = [repr(cell if len(cell) <= 60 else cell[:57] + "...") for cell in cells[:30]]
    return ", ".join(quoted + ["..."] * (len(cells) > 30))
