"""What every reader returns: triples as labels, in the order of their source."""

import dataclasses

import pyarrow as pa

ROLES = ("head", "relation", "tail")


@dataclasses.dataclass
class LabelledTriples:
    """Three equally long columns of labels, repeats included."""

    heads: pa.ChunkedArray
    relations: pa.ChunkedArray
    tails: pa.ChunkedArray
    # One sentence on what was read and how.
    source: str
    notes: list[str] = dataclasses.field(default_factory=list)
    # The columns of a table that they came from, and whether nothing but custom said so.
    order: tuple[int, ...] = (0, 1, 2)
    order_assumed: bool = False
    # Why the first row is likely a header, if these are a whole graph's triples; else "".
    header_doubt: str = ""
    # Why they cannot be any part of a data set until the user settles a doubt; else "".
    refusal: str = ""
    # Text found beside the triples, by label.
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    descriptions: dict[str, str] = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.heads)

    def rows(self, most: int | None = None) -> list[list[str]]:
        """The first rows, as head, relation and tail."""
        columns = (column[:most].to_pylist() for column in (self.heads, self.relations, self.tails))
        return list(map(list, zip(*columns, strict=True)))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 triple`, `2,000 triples`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
