"""What every reader returns: triples as labels, in the order of their source."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from kgjax.data.table import Table

ROLES = ("head", "relation", "tail")


@dataclasses.dataclass
class LabelledTriples:
    """Three equally long columns of labels, repeats included, and what stood beside them."""

    heads: pa.ChunkedArray
    relations: pa.ChunkedArray
    tails: pa.ChunkedArray
    # For each file, one sentence on what was read and how.
    sources: list[str]
    notes: list[str] = dataclasses.field(default_factory=list)
    # Whether a table's columns are not in the usual order, and whether that order was assumed.
    is_reordered: bool = False
    is_order_assumed: bool = False
    # Errors for a data set to raise, or "": for its training split, and for any split.
    likely_header: str = ""
    ambiguity: str = ""
    # Further columns, by the keys head_type, tail_type, head_name, tail_name and false_because.
    # A row is a fact unless the last says why it is not.
    extra: dict[str, pa.ChunkedArray] = dataclasses.field(default_factory=dict)
    # Whether each type has ids of its own even where they are words, as in Neo4j.
    has_id_spaces: bool = False
    # Text found beside the triples, by label.
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    descriptions: dict[str, str] = dataclasses.field(default_factory=dict)
    # Tables from `attribute_rows`, and tables in the form of an entities file.
    attributes: list[pa.Table] = dataclasses.field(default_factory=list)
    entity_tables: list[Table] = dataclasses.field(default_factory=list)

    def __len__(self) -> int:
        return len(self.heads)

    def rows(self, most: int | None = None) -> list[list[str]]:
        """The first rows, as head, relation and tail."""
        columns = (column[:most].to_pylist() for column in (self.heads, self.relations, self.tails))
        return list(map(list, zip(*columns, strict=True)))

    def column(self, key: str) -> pa.ChunkedArray:
        """A column of `extra`, or an empty one of its length."""
        return self.extra[key] if key in self.extra else constant_column("", len(self))

    def where(self, mask: pa.ChunkedArray | np.ndarray) -> LabelledTriples:
        """Only these rows."""
        return copy.replace(
            self,
            heads=self.heads.filter(mask),
            relations=self.relations.filter(mask),
            tails=self.tails.filter(mask),
            extra={key: column.filter(mask) for key, column in self.extra.items()},
        )


def no_rows(source: str) -> LabelledTriples:
    """The result for a source that holds no triples."""
    return LabelledTriples(
        constant_column("", 0), constant_column("", 0), constant_column("", 0), [source]
    )


def joined(files: Sequence[LabelledTriples]) -> LabelledTriples:
    """The rows of several files, as if they were one. Of two texts for a label, the first wins."""
    if len(files) == 1:
        return files[0]
    keys = {key for file in files for key in file.extra}
    whole = LabelledTriples(
        concatenated([file.heads for file in files]),
        concatenated([file.relations for file in files]),
        concatenated([file.tails for file in files]),
        [line for file in files for line in file.sources],
        extra={key: concatenated([file.column(key) for file in files]) for key in keys},
    )
    for file in files:
        whole.notes += file.notes
        whole.attributes += file.attributes
        whole.entity_tables += file.entity_tables
        whole.likely_header = whole.likely_header or file.likely_header
        whole.ambiguity = whole.ambiguity or file.ambiguity
        whole.has_id_spaces |= file.has_id_spaces
    for file in reversed(files):
        whole.names |= file.names
        whole.descriptions |= file.descriptions
    return whole


def attribute_rows(
    entities: pa.ChunkedArray,
    attributes: pa.ChunkedArray | str,
    values: pa.ChunkedArray,
    types: pa.ChunkedArray | None = None,
) -> pa.Table:
    """Values of attributes, by label. The entities' types tell apart ids numbered for each type."""
    if isinstance(attributes, str):
        attributes = constant_column(attributes, len(entities))
    types = constant_column("", len(entities)) if types is None else types
    return pa.table({"entity": entities, "type": types, "attribute": attributes, "value": values})


def constant_column(text: str, count: int) -> pa.ChunkedArray:
    """A column that holds one text in every row."""
    return pa.chunked_array([pa.repeat(pa.scalar(text, pa.large_string()), count)])


def concatenated(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Columns of text, end to end."""
    return pa.chunked_array([x for column in columns for x in column.chunks], pa.large_string())


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 triple`, `2,000 triples`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
