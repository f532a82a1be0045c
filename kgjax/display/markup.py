"""Pieces of an HTML page that runs no script and loads nothing. All text passes through `text`."""

import base64
import html
import io
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from kgjax.core.ownership import MARK
from kgjax.core.text import printable
from kgjax.display import figures

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d8dde5; }
img { max-width: 100%; }
.table { max-height: 30rem; overflow: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .7rem; text-align: left; vertical-align: top; }
th { position: sticky; top: 0; background: #edf1f6; white-space: nowrap; }
tr:nth-child(odd) td { background: #f7f9fb; }
.number { text-align: right; white-space: nowrap; }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def text(tag: str, content: str, attributes: str = "") -> str:
    """An element that holds `content` as text."""
    return f"<{tag}{attributes}>{html.escape(printable(content))}</{tag}>"


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Rows that share their keys; numbers go to the right."""
    if not rows:
        return ""
    numeric = {name for row in rows for name, x in row.items() if isinstance(x, numbers.Real)}
    large = {name for name in numeric if any(abs(row[name] or 0) >= 100 for row in rows)}

    def cell(tag: str, name: str, value: Any) -> str:
        if isinstance(value, int | float):
            value = format(
                value, "," if isinstance(value, int) else f",.{1 if name in large else 3}f"
            )
        return text(tag, value or "", ' class="number"' if name in numeric else "")

    lines = [
        "".join(cell("th", name, name) for name in rows[0]),
        *("".join(cell("td", *item) for item in row.items()) for row in rows),
    ]
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="table"><table>{body}</table></div>'


def image(figure: Figure, description: str) -> str:
    """The figure, embedded."""
    file = io.BytesIO()
    figures.save(figure, file, "svg")
    source = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    return f'<p><img alt="{html.escape(description)}" src="{source}"></p>'


def document(title: str, parts: Iterable[str]) -> str:
    """The whole page."""
    head = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta name="generator" content="{MARK}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"{text('title', title)}<style>{_STYLE}</style></head><body>"
    )
    return "\n".join([head, text("h1", title), *parts, "</body></html>\n"])
