"""GCN-VAE's Figure 3: an entity's known links solid, and its suggested ones dotted.

The links form a tree in which every leaf has a row of its own and every depth a column as wide
as its text, so nothing can overlap. Lengths are in points.
"""

import dataclasses
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Curve
from matplotlib.text import Text
from rich.cells import cell_len

from kgjax.core import ownership, storage
from kgjax.core.locations import local_path
from kgjax.core.text import printable
from kgjax.display import figures
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.answers.suggestion import Suggestions

_ROW, _BEND, _GAP, _MARGIN, _FOOT = 34.0, 38.0, 9.0, 14.0, 48.0
_NAME_CHARACTERS, _RELATION_CHARACTERS = 22, 34
_MOST_LINKS = 200
_DOTTED = (0, (1, 2))

type Link = dict[str, Any]


@dataclasses.dataclass
class _Node:
    """An entity, and the link that leads to it from its parent."""

    name: Text
    caption: Text
    suggested: bool
    outward: bool
    children: list[_Node]

    @property
    def rows(self) -> int:
        return sum(child.rows for child in self.children) or 1


def format_of(path: Path) -> str:
    """`svg` or `png`."""
    if path.suffix.lower() not in (".svg", ".png"):
        raise KgjaxError(f"Cannot tell what to draw in {path}: end it in .svg or .png.")
    return path.suffix.lower()[1:]


def write(links: Suggestions, path: str | os.PathLike[str], overwrite: bool) -> None:
    """Writes the picture of `figure`. With `overwrite` it replaces an earlier picture."""
    file = local_path(path)
    format = format_of(file)
    ownership.require_free(file, overwrite)
    with figures.style(), storage.replacing(file) as temporary:
        figures.save(figure(links), temporary, format)


def figure(new: Suggestions) -> Figure:
    """Known links, and the second hop beyond them, go left; the first hop goes right."""
    if (centre := new.centre) is None:
        raise KgjaxError("A picture shows the links around one entity: give an entity.")
    if len(new) > _MOST_LINKS:
        raise KgjaxError(f"A picture holds at most {_MOST_LINKS} links: lower top.")
    canvas = FigureCanvasAgg(Figure(dpi=72)).figure
    axes = canvas.add_axes((0, 0, 1, 1))
    axes.set_axis_off()

    def node(link: Link, parent: str, suggested: bool) -> _Node:
        end = "tail" if link["head"] == parent else "head"
        beyond = [] if suggested else [x for x in new if x["around"] == link[end]]
        colour, fill = (figures.ORANGE, "#fff4ea") if suggested else (figures.BLUE, "#edf4fb")
        caption = _relation(link) + (f"  {_number(link)}" if suggested else "")
        return _Node(
            _box(axes, link[f"{end}_name"] or link[end], colour, fill),
            axes.text(0, 0, caption, size=8, color=colour, ha="center", va="bottom"),
            suggested,
            end == "tail",
            [node(x, link[end], True) for x in beyond],
        )

    root = _box(axes, centre[1] or centre[0], figures.INK, figures.INK, color="white", size=11)
    left = [node(link, centre[0], False) for link in new.known]
    right = [node(link, centre[0], True) for link in new if link["hop"] == 1]
    half = _width(root) / 2 + 4
    low, high = (
        _place(axes, nodes, side * half, 0, side * half, side, list(_columns(nodes)))
        for nodes, side in ((left, -1), (right, 1))
    )
    height = _ROW * max(sum(x.rows for x in left), len(right), 1)
    _frame(canvas, axes, low - _MARGIN, high + _MARGIN, height, new.notes[0])
    return canvas


def _box(axes: Axes, name: str, edge: str, fill: str, **font: Any) -> Text:
    text = _safe(name)
    width = min(max(len(text) // 2 + 6, _NAME_CHARACTERS), 2 * _NAME_CHARACTERS)
    lines = textwrap.wrap(text, width)
    if len(lines) > 2:
        lines = [lines[0], _clipped(" ".join(lines[1:]), width)]
    box = {"boxstyle": "round,pad=0.35", "ec": edge, "fc": fill, "lw": 0.8}
    font = {"size": 9, "ha": "center", "va": "center", "ma": "center", **font}
    return axes.text(0, 0, "\n".join(lines), bbox=box, **font)


def _safe(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))  # XML forbids these two as well.


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _relation(link: Link) -> str:
    """The name; or the label, cut to its telling end if it is a path or an IRI."""
    text = link["relation_name"] or link["relation"]
    if not link["relation_name"] and (text.startswith("/") or "://" in text):
        # Freebase joins two paths with a dot, where a fact passes through a mediator.
        ends = [re.split("[/#]", part.rstrip("/>"))[-1] for part in text.split("./")]
        text = ": ".join(dict.fromkeys(ends))
        if len(text) > _RELATION_CHARACTERS:
            text = ends[-1]
    return _clipped(_safe(text), _RELATION_CHARACTERS)


def _number(link: Link) -> str:
    if "probability" not in link:
        return f"score {link['score']:.2f}"
    ends = (link[x] for x in ("probability", "probability_high") if x in link)
    return " to ".join(dict.fromkeys(map(_percent, ends)))


def _percent(probability: float) -> str:
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def _width(text: Text) -> float:
    """Characters that matplotlib's font lacks may be a full em wide in the viewer's."""
    wide = max(cell_len(line) - len(line) for line in text.get_text().split("\n"))
    return float(text.get_window_extent().width) + 0.4 * wide * float(text.get_fontsize())


def _columns(nodes: list[_Node]) -> Iterator[tuple[float, float]]:
    """The widths of each depth's captions and names."""
    while nodes:
        yield max(_width(x.caption) for x in nodes) + 2 * _GAP, max(_width(x.name) for x in nodes)
        nodes = [child for node in nodes for child in node.children]


def _place(
    axes: Axes, nodes: list[_Node], x: float, y: float, fork: float, side: int, columns: list[Any]
) -> float:
    """Draws subtrees that leave (x, y) and part at `fork`, and returns their furthest x."""
    reach, top = x, y + _ROW * sum(node.rows for node in nodes) / 2
    for node in nodes:
        row, top = top - _ROW * node.rows / 2, top - _ROW * node.rows
        bend = fork + side * _BEND
        end, width = bend + side * columns[0][0], _width(node.name) + 8
        node.caption.set_position(((bend + end) / 2, row + 2.5))
        node.name.set_position((end + side * width / 2, row))
        middle = (fork + bend) / 2
        points = [(x, y), (fork, y), (middle, y), (middle, row), (bend, row), (end, row)]
        _edge(axes, points, node, side)
        beyond = end + side * (columns[0][1] + 8)
        own = _place(axes, node.children, end + side * width, row, beyond, side, columns[1:])
        reach = side * max(side * reach, side * own)
    return reach


def _edge(axes: Axes, points: list[tuple[float, float]], node: _Node, side: int) -> None:
    codes = [Curve.MOVETO, Curve.LINETO, *[Curve.CURVE4] * 3, Curve.LINETO]
    colour = figures.ORANGE if node.suggested else figures.BLUE
    line: Any = _DOTTED if node.suggested else "solid"
    axes.add_patch(PathPatch(Curve(points, codes), fill=False, ec=colour, lw=1.3, ls=line))
    # The arrow points from head to tail, and sits on the link's own row.
    (bend, row), (end, _) = points[-2:]
    marker = ">" if node.outward == (side > 0) else "<"
    axes.plot(end - 3.5 * side if node.outward else bend, row, marker, color=colour, ms=5)


def _frame(canvas: Figure, axes: Axes, low: float, high: float, height: float, note: str) -> None:
    spare = max(420 - (high - low), 0) / 2
    low, high = low - spare, high + spare
    bottom, top = -height / 2 - _FOOT, height / 2 + _MARGIN / 2
    canvas.set_size_inches((high - low) / 72, (top - bottom) / 72)
    axes.set(xlim=(low, high), ylim=(bottom, top))
    wrapped = textwrap.fill(_safe(note), int((high - low) / 4.6), max_lines=2)
    axes.text(low + _MARGIN, bottom + 24, wrapped, size=7.5, color=figures.GREY, va="top")
    keys = [
        Line2D([], [], color=figures.BLUE, label="known"),
        Line2D([], [], color=figures.ORANGE, ls=_DOTTED, label="suggested"),
    ]
    corner = low + _MARGIN - 6, bottom + 22
    axes.legend(
        handles=keys,
        ncols=2,
        fontsize=8,
        loc="lower left",
        bbox_to_anchor=corner,
        bbox_transform=axes.transData,
    )
