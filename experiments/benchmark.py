"""Times kgjax beside its peers, and times each of its features. Use a quiet machine.

    kgjax benchmark --only=complex_step,dot_ranking --peers=/path/to/python
    kgjax benchmark --only=features --graphs=umls --features=read,predict

The sides of a comparison take turns, each in a process of its own, on all cores or on one GPU.
The peers come with `pip install 'torch<2.16' pykeen torch_geometric`, in this Python or another.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from absl import flags

import kgjax
from experiments.benchmarks import features, workers
from experiments.benchmarks.comparisons import COMPARISONS, save_ids
from experiments.benchmarks.timing import Figures
from experiments.cli import output
from experiments.cli.command import Command
from kgjax.core.settings import unknown
from kgjax.display import tables

type Row = dict[str, Any]

_FEATURES = "features"
_SHOWN = ("seconds", "first_seconds", "gb", "device", "note")
_NOTES = {
    "times": "seconds: the median. first_seconds: what the first call took beyond that, which for "
    "kgjax is compiling. gb: the process's peak.",
    "targets": "value: the other side's figure over ours or, for a target of at most, ours over "
    "theirs.",
    "whole_command": "whole_command filters validation with all three splits, on both sides, as "
    "the field does. Training filters without the test split, and so reports a lower MRR.",
}


def define(options: flags.FlagValues) -> None:
    def listed(names: Iterable[str]) -> str:
        return ", ".join(dict.fromkeys(name.partition("/")[0] for name in names))

    flags.DEFINE_list(
        "only",
        None,
        f"What to time: {listed(COMPARISONS)}, {_FEATURES}. epoch/PRESET is one preset's epoch. "
        f"Default: all but {_FEATURES}.",
        options,
    )
    flags.DEFINE_string("dataset", "fb15k-237", "The data set of the comparisons.", options)
    flags.DEFINE_string("peers", None, "The Python that has the peers. Default: this one.", options)
    flags.DEFINE_list(
        "graphs",
        ["umls", "fb15k-237", features.TENFOLD],
        f"The data sets on which features are timed. {features.TENFOLD} is generated.",
        options,
    )
    flags.DEFINE_list(
        "features", None, f"Which to time: {listed(features.names())}. Default: all.", options
    )
    flags.DEFINE_integer(
        "rounds", 5, "Timings of each side, after one to warm up.", 1, None, options
    )
    output.define_format(options)


def _chosen(what: str, words: list[str], names: list[str]) -> list[str]:
    """The `names` that `words` give, whole or by the part before a slash."""
    for word in words:
        if not any(word in (name, name.partition("/")[0]) for name in names):
            raise unknown(what, word, names)
    return [name for name in names if {name, name.partition("/")[0]} & set(words)]


def _shown(figures: Figures) -> Row:
    return {name: figures.get(name) for name in _SHOWN}


def _announce(row: Row) -> Row:
    """A long run shows each result as it comes."""
    words = (f"{x:.4g}" if isinstance(x, float) else x for x in row.values() if x is not None)
    output.note(", ".join(words))
    return row


def _compare(options: flags.FlagValues, name: str, ids: Path) -> dict[str, Figures]:
    tasks = COMPARISONS[name].tasks(options.dataset, ids, options.peers)
    return COMPARISONS[name].by_side(workers.measure(tasks, options.rounds))


def _features(options: flags.FlagValues, wanted: list[str]) -> Iterator[Row]:
    for graph in options.graphs:
        with tempfile.TemporaryDirectory() as scratch:
            for name, way, task in features.tasks(graph, wanted, Path(scratch)):
                (figures,) = workers.measure([task], options.rounds)
                yield _announce({"graph": graph, "feature": name, "through": way} | _shown(figures))


def run(options: flags.FlagValues) -> None:
    parts = _chosen("part", options.only or list(COMPARISONS), [*COMPARISONS, _FEATURES])
    wanted = _chosen("feature", options.features or features.names(), features.names())
    if options.features and _FEATURES not in parts:
        raise kgjax.KgjaxError(f"--features chooses among them: add --only={_FEATURES}.")
    if options.peers and not shutil.which(options.peers):
        raise kgjax.KgjaxError(f"--peers={options.peers} is not a program: name a Python.")
    found: dict[str, list[Row]] = {"times": [], "targets": [], _FEATURES: []}
    with tempfile.TemporaryDirectory() as scratch:
        ids = Path(scratch, "ids.npz")
        for name in (name for name in parts if name != _FEATURES):
            if not ids.exists():
                save_ids(options.dataset, ids)
            by_side, row = _compare(options, name, ids), {"work": name}
            row["kind"] = COMPARISONS[name].kind
            for side, figures in by_side.items():
                found["times"].append(_announce(row | {"side": side} | _shown(figures)))
            found["targets"] += [row | x.judge(by_side) for x in COMPARISONS[name].targets]
    if _FEATURES in parts:
        found[_FEATURES] = list(_features(options, wanted))
    _show(options.format, {name: rows for name, rows in found.items() if rows}, parts)


def _show(format: str, found: dict[str, list[Row]], parts: list[str]) -> None:
    notes = [f"Each side had {workers.cores()} cores."]
    notes += [note for name, note in _NOTES.items() if name in ("times", *found, *parts)]
    if format == "table":
        for rows in found.values():
            print(tables.aligned(sorted(rows, key=lambda row: row.get("kind", ""))))
        for note in notes:
            output.line(note)
    else:
        rows = [{"table": name} | row for name, rows in found.items() for row in rows]
        output.results(format, rows, document=found, footnotes=notes)


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
