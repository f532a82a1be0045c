"""Writes the tables, the plot and the flagfiles' headers from the records: `make docs`."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from experiments.cli import flagfiles
from experiments.reproduce import Record, read_json
from kgjax.presets import PRESETS
from kgjax.runs.comparison import paired_difference

ROOT = Path(__file__).parents[1]
RECORDS = ROOT / "docs" / "results"

_DATA_SETS = {"fb15k-237": "FB15k-237", "wn18rr": "WN18RR", "wn18": "WN18"}
_HEADLINE = ("auto", "gcn_gmvae_iaf", "nkge_conve", "nkge_transe", "complex")
_REGION = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
_RESULT_LINE = re.compile(r"^# (Result|Not measured).*\n", re.MULTILINE)
_COMMANDS = re.compile(r"(# python -m .*\n)+")


def records() -> dict[str, Record]:
    """By the flagfile's name."""
    paths = {name: RECORDS / f"{name}.json" for name in flagfiles.shipped()}
    return {name: read_json(path) for name, path in paths.items() if path.exists()}


def _number(value: float | None, form: str = ".3f") -> str:
    return "" if value is None else re.sub(r"^([-+]?)0\.", r"\1.", format(value, form))


def _minutes(record: Record) -> str:
    return f"{record['seconds'] / 60:.1f}"


def _table(headings: str, rows: Iterable[Iterable[str]], words: int = 1) -> str:
    """Markdown, in which all but the first `words` columns are numbers."""
    names = headings.split(" | ")
    rule = ["---"] * words + ["--:"] * (len(names) - words)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (names, rule, *rows))


def _scores(record: Record) -> list[str]:
    filtered, raw = record["test"]["filtered"], record["test"].get("raw", {})
    values = filtered["mrr"], filtered.get("hits@1"), filtered["hits@10"], raw.get("mrr")
    return [*map(_number, values)]


def _presets(dataset: str, suffix: str = "") -> Iterator[tuple[str, Record]]:
    found = records()
    return ((x, found[name]) for x in PRESETS if (name := f"{dataset}/{x}{suffix}") in found)


def _tuned(dataset: str) -> str:
    published = read_json(RECORDS / "published.json")[dataset]
    rows = (
        [
            f"`{model}`",
            *_scores(record),
            _number(record.get("test_without_graph", {}).get("mrr")),
            _number(published["models"].get(model)),
            _minutes(record),
            record["hardware"].replace(" x86_64", ""),
        ]
        for model, record in _presets(dataset)
    )
    headings = "MRR | Hits@1 | Hits@10 | raw MRR | no graph | published | minutes | on"
    listed = ", ".join(f"{_number(mrr)} ({name})" for name, mrr in published["best"].items())
    return f"{_table(f'model | {headings}', rows)}\nBest published: {listed}.\n"


def _as_published(dataset: str) -> str:
    published = read_json(RECORDS / "published.json")[dataset]["models"]
    rows = (
        [
            f"`{model}_paper`",
            *_scores(record),
            _number(published[model]),
            f"{record['epochs']:,}",
            f"{record['steps']:,}",
            _minutes(record),
        ]
        for model, record in _presets(dataset, "_paper")
    )
    headings = "flagfile | MRR | Hits@1 | Hits@10 | raw MRR | printed | epochs | steps | minutes"
    return _table(headings, rows)


def _headline() -> str:
    found, datasets = records(), list(_DATA_SETS)[:2]

    def cell(record: Record | None) -> str:
        return f"{_scores(record)[0]} in {_minutes(record)} min" if record else "not measured"

    rows = ([f"`{x}`", *(cell(found.get(f"{data}/{x}")) for data in datasets)] for x in _HEADLINE)
    return _table(" | ".join(["flagfile", *map(_DATA_SETS.__getitem__, datasets)]), rows, 3)


def _claims() -> str:
    found, rows = records(), []
    for claim in read_json(RECORDS / "claims.json"):
        by_arm = found[claim["flagfile"]]["valid_mrr"]
        arm, baseline = (np.array([*by_arm[x].values()]) for x in (claim["arm"], claim["baseline"]))
        mean, low, high = paired_difference(arm, baseline)
        assert low is not None and high is not None
        rows.append(
            [
                claim["question"],
                "**yes**" if low > 0 else "**no: worse**" if high < 0 else "not shown",
                f"`{claim['flagfile'].partition('/')[2]}`",
                *(
                    f"{_number(x.mean(), '.4f')} ± {_number(x.std(ddof=1), '.4f')}"
                    for x in (arm, baseline)
                ),
                "{} ({} to {})".format(*(_number(x, "+.4f") for x in (mean, low, high))),
            ]
        )
    return _table("claim | holds | flagfile | with | without | difference (95% interval)", rows, 3)


_TABLES: dict[str, Callable[..., str]] = {
    "tuned": _tuned,
    "as_published": _as_published,
    "headline": _headline,
    "claims": _claims,
}


def with_tables(page: str) -> str:
    """`page`, with a table between each `<!-- generated: NAME ARGUMENT -->` and `<!-- end -->`."""

    def filled(region: re.Match[str]) -> str:
        name, *arguments = region[2].split()
        return f"{region[1]}\n{_TABLES[name](*arguments)}\n{region[3]}"

    return _REGION.sub(filled, page)


def with_result(flagfile: str, record: Record | None) -> str:
    """A flagfile's text, with its result under its commands."""
    line = "# Not measured.\n"
    if record is not None:
        found = "see docs/results.md"
        if "test" in record:
            mrr, _, hits, _ = _scores(record)
            found = f"filtered test MRR {mrr}, Hits@10 {hits}"
            if (seeds := len(record["seeds"])) > 1:
                found += f" (means of {seeds} seeds)"
        cost = f"{_minutes(record)} minutes and {record['gb']:.1f} GB on {record['hardware']}"
        line = f"# Result: {found}; {cost}.\n"
    return _COMMANDS.sub(lambda commands: commands[0] + line, _RESULT_LINE.sub("", flagfile), 1)


def texts() -> dict[Path, str]:
    """What each page and flagfile should hold."""
    found = records()
    pages = {
        x: with_tables(x.read_text("utf-8"))
        for x in (ROOT / "README.md", RECORDS.with_suffix(".md"))
    }
    return pages | {
        path: with_result(path.read_text("utf-8"), found.get(name))
        for name, path in flagfiles.shipped().items()
    }


def plot(path: Path) -> None:
    """Each tuned flagfile's accuracy against its time."""
    from matplotlib import ticker
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.2), dpi=110, layout="constrained")
    published = read_json(RECORDS / "published.json")
    for axes, dataset in zip(figure.subplots(1, 2), _DATA_SETS, strict=False):
        for model, record in _presets(dataset):
            encoder = PRESETS[model].get("encoder", "lookup")
            marker = {"lookup": "o", "rgcn": "s", "memory": "^"}[encoder]
            point = record["seconds"] / 60, record["test"]["filtered"]["mrr"]
            colour = f"C{list(PRESETS).index(model)}"
            axes.plot(*point, marker, color=colour, markersize=8, label=model)
        name, best = max(published[dataset]["best"].items(), key=lambda item: item[1])
        axes.axhline(best, color="0.5", linestyle="--", linewidth=1)
        axes.text(
            0.01,
            best,
            f"{name}, as published",
            transform=axes.get_yaxis_transform(),
            va="bottom",
            color="0.35",
        )
        axes.set(xscale="log", xlabel="minutes, for the whole command", ylabel="filtered test MRR")
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
        axes.set_title(_DATA_SETS[dataset], loc="left")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", frameon=False)
    figure.savefig(path)


if __name__ == "__main__":
    for file, text in texts().items():
        file.write_text(text, encoding="utf-8")
    plot(RECORDS.with_suffix(".png"))
