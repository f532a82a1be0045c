"""What all pictures share: a style in which labels stay text, and writing to a file."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from kgjax.core.ownership import MARK

INK, GREY, BLUE, ORANGE = "#1c2330", "#66707f", "#2463a6", "#c2510a"
_STYLE = {
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    # SVG keeps text as text, so a viewer's own fonts draw any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "kgjax",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.formatter.use_mathtext": False,
}


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Figures are made and saved inside this, whatever the user's own matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def save(figure: Figure, file: Any, format: str) -> None:
    """Writes `svg` or `png`; the same figure gives the same bytes."""
    metadata = {"Date": None, "Creator": MARK} if format == "svg" else {"Software": MARK}
    figure.savefig(file, format=format, dpi=150, metadata=metadata)
