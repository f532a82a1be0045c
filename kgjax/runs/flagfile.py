"""Writing flagfiles. The commands read them."""

import csv
import io
import json
import re
from typing import TYPE_CHECKING, Any

from kgjax.core.locations import absolute
from kgjax.core.ownership import FLAGFILE_USAGE
from kgjax.runs.imports import IMPORTED

if TYPE_CHECKING:
    from kgjax.config import Config
    from kgjax.data.dataset import Dataset


def text(config: Config, data: Dataset, comment: str) -> str:
    """A flagfile that trains `config` on `data` from any directory, even if its preset changes."""
    lines = [f"# {' '.join(comment.split())}", f"# {FLAGFILE_USAGE}"]
    lines += [line("import", path) for path in IMPORTED]
    if not data.arguments:
        lines += ["# The data was made in Python: name its files here.", "--dataset="]
    values = data.arguments | config.to_dict() | {"init_from": absolute(config.init_from)}
    lines += [line(name, value) for name, value in values.items() if value is not None]
    return "\n".join(lines) + "\n"


def line(name: str, value: Any) -> str:
    """`--name=value`, with quotes if the value needs them."""
    word = spelled(value)
    is_plain = re.fullmatch(r"[\w.,:/+@=-]*", word)
    return f"--{name}={word if is_plain else json.dumps(word)}"


def spelled(value: Any) -> str:
    """A value as a flag reads it."""
    if isinstance(value, tuple | list):
        row = io.StringIO()
        csv.writer(row, lineterminator="").writerow(value)
        return row.getvalue()
    return str(value).lower() if isinstance(value, bool) else str(value)
