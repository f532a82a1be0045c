"""What the user says about how to read a source of triples."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from kgjax.errors import KgjaxError

# Names, or positions from 1: "a,b,c" or a sequence.
type Columns = str | Sequence[str | int] | None

# In `edge_relation`, this stands for the name of the file.
FILE_NAME = "{file}"
SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
_NAMED_SEPARATORS = {name: mark for mark, name in SEPARATORS.items()} | {r"\t": "\t", "pipe": "|"}


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """The arguments of `load_dataset` that have the same names. None leaves it to the source."""

    columns: list[str] | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    edge_relation: str | None = None
    unpivot: str | None = None
    end_types: list[str] | None = None
    skip_bad_rows: bool = False

    @classmethod
    def parse(cls, **given: Any) -> ReadOptions:
        """From the values as a user writes them, which are checked."""
        given = {name: value for name, value in given.items() if not _is_unset(value)}
        for name in given.keys() & {"columns", "end_types"}:
            items = given[name].split(",") if isinstance(given[name], str) else given[name]
            given[name] = [str(item).strip() for item in items]
        for name in given.keys() & {"edge_relation", "unpivot"}:
            given[name] = str(given[name]).strip()
        if (mark := given.get("separator")) is not None:
            mark = str(mark)
            given["separator"] = _NAMED_SEPARATORS.get(mark.lower().removesuffix("s"), mark)
        options = cls(**given)
        options._check()
        return options

    def _check(self) -> None:
        if self.header is not None and not isinstance(self.header, bool):
            raise KgjaxError(f"header={self.header!r} must be True, False or None.")
        if self.separator and any(c.isalnum() or c in '"\r\n\0' for c in self.separator):
            raise KgjaxError(
                f"--separator={self.separator!r} must be {', '.join(SEPARATORS.values())}, or the "
                "punctuation itself, without quotes or line breaks."
            )
        if self.unpivot and (self.columns or self.edge_relation or self.end_types):
            raise KgjaxError(
                "--unpivot reads every column: drop --columns, --edge_relation and --end_types."
            )
        if self.end_types and (len(self.end_types) != 2 or not all(self.end_types)):
            raise KgjaxError("--end_types must give two types, as HEAD_TYPE,TAIL_TYPE.")
        if self.columns and (len(self.columns) != len(self.roles) or not all(self.columns)):
            raise KgjaxError(
                f"--columns={','.join(self.columns)} must give three columns, as "
                "HEAD,RELATION,TAIL, or with --edge_relation=NAME two, as HEAD,TAIL: their names, "
                "or their positions from 1."
            )

    @property
    def roles(self) -> tuple[str, ...]:
        """What the columns must hold."""
        return ("head", "tail") if self.edge_relation else ("head", "relation", "tail")

    def for_side_table(self) -> ReadOptions:
        """How to read a file of names or attributes, which has a layout of its own."""
        return ReadOptions(encoding=self.encoding, skip_bad_rows=self.skip_bad_rows)


def _is_unset(value: object) -> bool:
    """Whether an option was left out. An empty flag is the same as none."""
    return value is None or (isinstance(value, str | list) and not value)
