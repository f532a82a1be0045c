"""Results go to standard output, and everything else to standard error."""

import contextlib
import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from absl import flags

from kgjax.core.text import printable
from kgjax.display import tables


def define_format(options: flags.FlagValues) -> None:
    """Adds --format."""
    choices = ["table", "json", "csv"]
    flags.DEFINE_enum("format", "table", choices, "How to print results.", flag_values=options)


def reserve_stdout() -> None:
    """From now on, what compiled libraries print goes to standard error."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        sys.stdout.flush()
        sys.stdout = os.fdopen(
            os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors
        )
        os.dup2(2, 1)


def results(
    format: str,
    rows: tables.Records,
    *,
    document: Any = None,
    shown: tables.Records | None = None,
    columns: Sequence[str] = (),
    footnotes: Iterable[str] = (),
) -> None:
    """Prints results in one of --format's forms.

    Args:
      format: `table`, `json` or `csv`.
      rows: flat records of text, numbers and None.
      document: what `json` prints, if not `rows`.
      shown: what `table` prints, if not `rows`.
      columns: the CSV's header, for when there may be no rows.
      footnotes: sentences under the table. They go to standard error in the other formats.
    """
    if format == "json":
        print(json.dumps(rows if document is None else document, indent=1))
    elif format == "csv":
        sys.stdout.write(tables.csv_text(rows, columns))
    else:
        sys.stdout.write(tables.aligned(rows if shown is None else shown))
    for footnote in footnotes:
        (line if format == "table" else note)(footnote)


def line(text: str = "") -> None:
    """Prints one line of results."""
    print(printable(text))


def note(text: str) -> None:
    """Tells the user of progress or of a problem."""
    # Ctrl-C also ends the `tee` that reads this, and training must live to save its checkpoint.
    with contextlib.suppress(OSError):
        print(printable(text, keep="\n"), file=sys.stderr, flush=True)
