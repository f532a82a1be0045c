"""What an update keeps of training's accuracy, and how long it takes: a JSON line for each preset.

    python -m experiments.benchmarks.updates --graph=codex-s --presets=auto,complex

A tenth of the entities are hidden, a model is trained, and `update` adds their training triples,
with and without --retrain. A model that was trained with them is the reference. MRR is given for
the held-out triples of the `new` entities, and for the `other` ones. Last, the reference takes 500
made-up facts and five new entities. Seconds are those of whole commands, and an update's are those
of its second run, when the compilation cache is warm.
"""

import copy
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

import kgjax
from experiments.cli.command import Command
from kgjax.data.dataset import SPLITS
from kgjax.data.names import dataset_name
from kgjax.evaluation.metrics import metrics, rank_split, unfitted
from kgjax.graph.vocabulary import renumbered
from kgjax.presets import PRESETS

_FEW_FACTS, _FEW_ENTITIES = 500, 5


def write_files(data: kgjax.Dataset, is_hidden: np.ndarray, folder: Path) -> None:
    """Writes the data sets `whole` and `part`, and the files of the updates."""

    def write(name: str, header: str, rows: Iterable[Sequence[str]]) -> None:
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header.split(), *rows])

    def facts(name: str, triples: np.ndarray, labels: list[str] = data.entities) -> None:
        rows = ((labels[h], data.relations[r], labels[t]) for h, r, t in triples.tolist())
        write(name, "head relation tail", rows)

    for split in SPLITS:
        triples = data.split(split)
        facts(f"whole/{split}", triples)
        facts(f"part/{split}", triples[~is_hidden[triples[:, ::2]].any(1)])
    facts("hidden", data.train[is_hidden[data.train[:, ::2]].any(1)])
    few = np.random.RandomState(0).permutation(data.train)[:_FEW_FACTS]
    few[:, 0] = np.roll(few[:, 0], 1)
    few[:_FEW_ENTITIES, 0] = len(data.entities) + np.arange(_FEW_ENTITIES)
    facts("few", few, data.entities + [f"new {i}" for i in range(_FEW_ENTITIES)])
    texts = list(zip(data.entities, data.entity_names, data.entity_descriptions, strict=True))
    has_text = np.array([any(row[1:]) for row in texts])
    for name, is_listed in (
        ("whole/entities", True),
        ("part/entities", ~is_hidden),
        ("text", is_hidden),
    ):
        rows = (texts[i] for i in np.flatnonzero(has_text & is_listed))
        write(name, "entity name description", rows)


def _seconds(folder: Path, *words: str, runs: int = 1) -> float:
    """Of the last run of a command, in `folder`."""
    for _ in range(runs):
        began = time.monotonic()
        command = [sys.executable, "-m", "experiments.main", *(x.format(folder) for x in words)]
        subprocess.run([*command, "--overwrite"], check=True, stdout=subprocess.DEVNULL)
    return round(time.monotonic() - began, 1)


def _mrr(folder: Path, data: kgjax.Dataset, is_hidden: np.ndarray, split: str) -> dict[str, float]:
    """Of a stored model, on the triples of `data` whose labels it has, and filtered by those."""
    model = kgjax.load_model(folder)
    entities = model.graph.entities.positions(data.entities)
    relations = model.graph.relations.positions(data.relations)

    def in_ids(triples: np.ndarray) -> np.ndarray:
        own = renumbered(triples, entities, relations)
        return np.asarray(own[(own >= 0).all(1)])

    splits: dict[str, Any] = {name: in_ids(data.split(name)) for name in SPLITS}
    own = copy.replace(model.data, **splits)
    triples = unfitted(model.scorer, own, split)
    is_new = np.tile(np.isin(triples[:, ::2], entities[is_hidden]).any(1), 2)
    ranks = rank_split(model.scorer, own, split, triples).filtered
    groups = {"new": ranks[is_new], "other": ranks[~is_new]}
    return {name: round(metrics(x)["mrr"], 4) for name, x in groups.items() if len(x)}


def measure(
    data: kgjax.Dataset, preset: str, settings: Sequence[str], split: str, folder: Path
) -> dict[str, Any]:
    """One preset's figures. `settings` are further flags of `train`."""
    is_hidden = np.random.RandomState(0).permutation(len(data.entities)) < len(data.entities) // 10
    write_files(data, is_hidden, folder)
    train = "train", f"--model={preset}", *settings
    update = "update", "--workdir={}/before", "--add={}/hidden.csv", "--entities={}/text.csv"
    few = "update", "--workdir={}/reference", "--add={}/few.csv", "--output={}/few"
    seconds = {
        "reference": _seconds(folder, *train, "--dataset={}/whole", "--workdir={}/reference"),
        "before": _seconds(folder, *train, "--dataset={}/part", "--workdir={}/before"),
        "updated": _seconds(folder, *update, "--output={}/updated", runs=2),
        "retrained": _seconds(folder, *update, "--output={}/retrained", "--retrain", runs=2),
    }
    mrr = {name: _mrr(folder / name, data, is_hidden, split) for name in seconds}
    return {"mrr": mrr, "seconds": seconds | {"few": _seconds(folder, *few, runs=2)}}


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("graph", "codex-s", "A built-in name, a file or a folder.", options)
    flags.DEFINE_list("presets", list(PRESETS), "The presets to measure.", options)
    flags.DEFINE_list("settings", [], "Settings for train, such as steps=500,dim=64.", options)
    flags.DEFINE_enum("split", "test", ["valid", "test"], "The triples to rank.", options)


def run(options: flags.FlagValues) -> None:
    data, settings = kgjax.load_dataset(options.graph), [f"--{x}" for x in options.settings]
    for preset in options.presets:
        with tempfile.TemporaryDirectory() as folder:
            found = measure(data, preset, settings, options.split, Path(folder))
        named = {"graph": dataset_name(options.graph), "preset": preset, "split": options.split}
        print(json.dumps(named | found), flush=True)


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
