"""Describes a data set: how it was read, what it holds, and what would inflate results on it.

kgjax describe --dataset=facts.csv --columns=drug,effect,gene
"""

import sys
from collections.abc import Iterator
from typing import Any

from absl import flags

from experiments.cli import data_flags, output
from experiments.cli.command import Command


def define(options: flags.FlagValues) -> None:
    data_flags.define(options)
    output.define_format(options)


def run(options: flags.FlagValues) -> None:
    from kgjax.data.split import SplitError
    from kgjax.display.description import describe

    try:
        data = data_flags.load(options)
    except SplitError as error:
        data = error.unsplit
    description = describe(data)
    if options.format == "table":
        for line in description.lines():
            output.line(line)
    else:
        document = description.to_dict()
        rows = [row for name, value in document.items() for row in _rows(name, value)]
        output.results(options.format, rows, document=document)


def _rows(name: str, value: Any, key: str = "") -> Iterator[dict[str, Any]]:
    """One row for each leaf of a nested value; places in a list count from 1."""
    if isinstance(value, dict | list):
        for inner, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _rows(name, item, f"{key}.{inner}" if key else str(inner))
    else:
        yield {"property": name, "key": key, "value": value}


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
