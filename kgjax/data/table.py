"""Columns of text from any tabular source."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.labelled import counted
from kgjax.errors import KgjaxError

SAMPLE_ROWS = 50_000


@dataclasses.dataclass
class Table:
    """Trimmed text, "" where a value is missing. Rows with no value at all are left out."""

    origin: str
    form: str
    # Empty if there is none.
    header: list[str]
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
            self.keep(any_of(pc.not_equal(column, "") for column in self.columns))

    def __len__(self) -> int:
        return len(self.positions)

    def headed(self, has_header: bool | None) -> Table:
        """This table, whose first row becomes its header if it should have one and has none."""
        if has_header and not self.header and len(self):
            self.header, self.positions = self.row(0), self.positions[1:]
            self.columns = [column[1:] for column in self.columns]
        return self

    def keep(self, mask: pa.ChunkedArray) -> None:
        """Leave out the other rows, a column at a time to spare memory."""
        if not pc.all(mask, min_count=0).as_py():
            self.positions = self.positions[mask.to_numpy()]
            for i in range(len(self.columns)):
                self.columns[i] = self.columns[i].filter(mask)

    def reject(self, is_bad: pa.ChunkedArray, problem: str, skip: bool) -> None:
        """Refuse the rows that have `problem`, or if `skip`, leave them out with a note."""
        if (at := first_true(is_bad)) is not None:
            first = f"{self.place(at)}: {problem} in {excerpt(self.row(at))}"
            self.notes.append(bad_rows(first, count_true(is_bad), skip))
            self.keep(pc.invert(is_bad))

    def values(self, at: int) -> pa.ChunkedArray:
        """A column that is to be used, and so must have one value in each cell."""
        if at in self.nested:
            raise KgjaxError(
                f"{self.origin}, {self.locate(self.nested[at])}: column {self.name(at)} holds a "
                "list or a record. Give each value a row of its own (pandas: explode), or make "
                "it text."
            )
        return self.columns[at]

    def heading(self, at: int) -> str:
        """A column's cell in the header, or ""."""
        return self.header[at] if self.header else ""

    def name(self, at: int) -> str:
        """How a message calls a column."""
        return repr(self.header[at]) if self.header else str(at + 1)

    def row(self, index: int) -> list[str]:
        """The values of one row."""
        return [column[index].as_py() for column in self.columns]

    def place(self, index: int) -> str:
        """Where the user finds a row."""
        return f"{self.origin}, {self.locate(int(self.positions[index]))}"

    def cite(self, index: int) -> str:
        """A row's place and its values, for a message."""
        return f"{self.place(index)}: {excerpt(self.row(index))}"

    def summary(self) -> str:
        """How a data set's `sources` begin to describe this table."""
        return f"{self.origin}: {self.form}, {'with a' if self.header else 'no'} header"


def is_numbered(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2 and so on, as pandas calls columns that have no names."""
    return cells == [str(at) for at in range(len(cells))]


def bad_rows(first: str, count: int, skip: bool, remedy: str = "") -> str:
    """Refuse all the rows of one kind at once, or if `skip`, return the note that they are gone.

    `first` says where the first is and what is wrong with it, and `remedy` how to mend it.
    """
    if skip:
        return f"{first}. Left out {counted(count, 'such row')}."
    some, them = ("is", "it") if count == 1 else ("are", "them")
    raise KgjaxError(
        f"{first}. There {some} {counted(count, 'such row')}. {remedy or f'Mend {them}'}, or pass "
        f"--skip_bad_rows to leave {them} out."
    )


def any_of(masks: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Whether any of `masks` holds, in each row."""
    return functools.reduce(pc.or_, masks)


def any_true(mask: pa.Array | pa.ChunkedArray) -> bool:
    """Whether `mask` holds anywhere."""
    return bool(pc.any(mask).as_py())


def count_true(mask: pa.Array | pa.ChunkedArray) -> int:
    """How often `mask` holds."""
    return pc.sum(mask).as_py() or 0


def first_true(mask: pa.ChunkedArray) -> int | None:
    """The first position where `mask` holds."""
    index: int = pc.index(mask, True).as_py()
    return index if index >= 0 else None


def all_match(values: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    """Whether every value has `pattern`. The first usually settles it."""
    return all(pc.all(matches(some, pattern)).as_py() for some in (values[:1], values))


def matches(values: pa.Array | pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Whether each value has `pattern`."""
    return pc.match_substring_regex(values, pattern)


def sample_values(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The distinct values among a column's first rows, which are enough to judge what it holds."""
    distinct = pc.unique(values[:SAMPLE_ROWS])
    return distinct.filter(pc.not_equal(distinct, ""))


def excerpt(cells: Iterable[str]) -> str:
    """Values, short enough for a message."""
    cells = list(cells)
    quoted = [repr(cell if len(cell) <= 60 else cell[:57] + "...") for cell in cells[:30]]
    return ", ".join(quoted) + (", ..." if len(cells) > 30 else "")
