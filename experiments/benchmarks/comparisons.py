"""The rows of the benchmark: each piece of work, who does it, and the target."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import kgjax
from experiments.benchmarks.timing import Figures
from experiments.benchmarks.workers import Task
from kgjax.presets import TRAINED

# The sides that run in the peers' Python, and read the graph as ids.
PEERS = ("plain", "keen", "geometric")
GOAL = 0.335


class Side(NamedTuple):
    """A name to show, the "module.function" of `sides` that does the work, and its own settings."""

    name: str
    job: str
    settings: dict[str, Any] = {}  # noqa: RUF012


class Target(NamedTuple):
    """A bound on the ratio of two figures: the least among some sides, and the first side's.

    Attributes:
      against: the start of those sides' names. With none, the first side's figure is bounded.
      bound: their figure over ours is at least this or, if `ceiling`, ours over theirs at most.
      figure: what is compared.
    """

    against: tuple[str, ...]
    bound: float
    ceiling: bool = False
    figure: str = "seconds"

    def judge(self, measured: dict[str, Figures]) -> dict[str, Any]:
        """The value and whether it meets the bound; both None if a figure is missing."""
        ours, *_ = measured.values()
        rivals = {
            name: figures[self.figure]
            for name, figures in list(measured.items())[1:]
            if name.startswith(self.against) and self.figure in figures
        }
        best = min(rivals, key=rivals.__getitem__, default=None)
        theirs = rivals[best] if best else None if self.against else 1.0
        value = met = None
        if theirs is not None and self.figure in ours:
            value = ours[self.figure] / theirs if self.ceiling else theirs / ours[self.figure]
            met = value <= self.bound if self.ceiling else value >= self.bound
            met = met and not ours.get("fell_short")
        return {
            "figure": self.figure,
            "against": best,
            "value": value,
            "target": f"at {'most' if self.ceiling else 'least'} {self.bound:g}",
            "met": met,
        }


class Comparison(NamedTuple):
    """`kind` says whether the sides do equal work. kgjax is the first of them."""

    kind: str
    settings: dict[str, Any]
    sides: list[Side]
    targets: list[Target]
    more_arguments: tuple[Any, ...] = ()

    def tasks(self, dataset: str, ids: Path, peers: str | None) -> list[Task]:
        """One for each side. The `peers`' Python reads the `ids` that `save_ids` wrote."""
        tasks = []
        for side in self.sides:
            module, function = side.job.split(".")
            graph, python = (str(ids), peers) if module in PEERS else (dataset, None)
            arguments = (graph, self.settings | side.settings, *self.more_arguments)
            python, compiles = python or sys.executable, "compile" in side.settings
            tasks.append(Task(module, function, arguments, python, compiles=compiles))
        return tasks

    def by_side(self, measured: Sequence[Figures]) -> dict[str, Figures]:
        """The figures of the `tasks`, which must all be from one kind of device."""
        if len(devices := {x["device"] for x in measured if "device" in x}) > 1:
            raise kgjax.KgjaxError(
                f"The sides ran on different devices, {' and '.join(sorted(devices))}: "
                "install JAX and PyTorch for the same one."
            )
        return dict(zip((side.name for side in self.sides), measured, strict=True))


def save_ids(dataset: str, path: Path) -> None:
    """Writes a data set as the peers read it."""
    import numpy as np

    data = kgjax.load_dataset(dataset)
    if not (len(data.valid) and len(data.test)):
        raise kgjax.KgjaxError(f"{dataset} needs validation and test triples to be timed on.")
    sizes = len(data.entities), len(data.relations)
    np.savez(path, sizes=sizes, train=data.train, valid=data.valid, test=data.test)


def _pytorch(job: str) -> list[Side]:
    return [Side("PyTorch", job), Side("PyTorch, compiled", job, {"compile": True})]


_EQUAL, _LESS, _OWN = "equal work", "less work", "kgjax alone"
_ANY_PEER = ("PyTorch", "PyKEEN", "PyG")
_STEP = Side("kgjax", "library.step")
_KEEN_STEP = Side("PyKEEN", "keen.step")
_DISTANCE_STEPS = [
    _STEP,
    *_pytorch("plain.distance_step"),
    Side("PyTorch, sparse", "plain.sparse_distance_step"),
    _KEEN_STEP,
    Side("PyG", "geometric.distance_step"),
]
_RANKINGS = [
    Side("kgjax", "library.ranking"),
    *_pytorch("plain.ranking"),
    Side("PyKEEN", "keen.ranking"),
]

# A batch of triples asks each in both directions, so 512 of them are 1,024 queries.
_COMPLEX_N3 = {
    "model": "complex",
    "dim": 256,
    "objective": "softmax",
    "negatives": 0,
    "init_scale": 1e-3,
    "n3": 0.05,
    "optimizer": "adagrad",
    "learning_rate": 0.1,
    "batch_size": 512,
}
# The `complex` preset on a graph of this size, spelled out for the peers.
_COMPLEX_SAMPLED = _COMPLEX_N3 | {
    "negatives": 256,
    "shared_negatives": True,
    "negative_group": 512,
    "negative_power": 0.5,
    "n3": 0.04,
    "learning_rate": 0.2,
    "batch_size": 1024,
}
_CONVE = {
    "model": "conve",
    "dim": 200,
    "filters": 32,
    "objective": "bce",
    "negatives": 0,
    "label_smoothing": 0.1,
    "dropout": 0.2,
    "feature_dropout": 0.2,
    "hidden_dropout": 0.3,
    "n3": 0.0,
    "dura": 0.0,
    "optimizer": "adam",
    "learning_rate": 0.003,
    "batch_size": 64,
}
_SAMPLED = {
    "shared_negatives": False,
    "negative_power": 0.0,
    "distance_scale": 1.0,
    "optimizer": "adam",
    "learning_rate": 0.001,
    "batch_size": 512,
}
_TRANSE = {"model": "transe", "dim": 100, "norm": 1, "unit_norm": True}
_ROTATE = {"model": "rotate", "dim": 256, "norm": 2, "unit_norm": False}

COMPARISONS = {
    "whole_command": Comparison(
        _EQUAL,
        _COMPLEX_SAMPLED | {"epochs": 8},
        [
            Side("kgjax", "commands.to_goal"),
            Side("PyTorch", "plain.whole_command"),
            Side("full softmax in PyTorch", "plain.to_goal", _COMPLEX_N3),
        ],
        [Target(("PyTorch",), 2)],
        (GOAL,),
    ),
    "sampled_step": Comparison(
        _EQUAL, _COMPLEX_SAMPLED, [_STEP, *_pytorch("plain.complex_step")], [Target(_ANY_PEER, 2)]
    ),
    "sampled_epoch": Comparison(
        _EQUAL,
        _COMPLEX_SAMPLED | {"dim": 100, "negatives": 10, "shared_negatives": False},
        [Side("kgjax", "library.epoch_of_steps"), *_pytorch("plain.complex_epoch")],
        [Target(_ANY_PEER, 2)],
    ),
    "complex_step": Comparison(
        _EQUAL,
        _COMPLEX_N3,
        [
            _STEP,
            *_pytorch("plain.complex_step"),
            _KEEN_STEP,
            Side("products alone", "library.product"),
        ],
        [Target(_ANY_PEER, 2), Target(("products",), 0.8)],
    ),
    "conve_step": Comparison(
        _EQUAL,
        _CONVE,
        [_STEP, *_pytorch("plain.conve_step"), _KEEN_STEP],
        [Target(("PyTorch",), 2), Target(("PyKEEN",), 20)],
    ),
    "nkge_step": Comparison(
        _OWN,
        _CONVE,
        [
            Side("nkge_conve", "library.step", {"model": "nkge_conve"}),
            Side("conve", "library.step"),
        ],
        [Target(("conve",), 1.2, ceiling=True)],
    ),
    "nkge_preset_step": Comparison(
        _OWN,
        {},
        [Side(name, "library.step", {"model": name}) for name in ("nkge_conve", "conve")],
        [Target(("conve",), 1.2, ceiling=True)],
    ),
    "transe_step": Comparison(
        _EQUAL,
        {**_TRANSE, **_SAMPLED, "objective": "margin", "margin": 1.0, "negatives": 1},
        _DISTANCE_STEPS,
        [Target(_ANY_PEER, 2)],
    ),
    "rotate_step": Comparison(
        _EQUAL,
        {**_ROTATE, **_SAMPLED, "objective": "self_adversarial", "margin": 9.0, "negatives": 64},
        _DISTANCE_STEPS,
        [Target(_ANY_PEER, 2)],
    ),
    "rgcn_layer": Comparison(
        _EQUAL,
        {"dim": 200, "rgcn_blocks": 40},
        [
            Side("kgjax", "library.layer"),
            *_pytorch("plain.layer"),
            Side("PyG FastRGCNConv", "geometric.gathering_layer"),
            Side("PyG RGCNConv", "geometric.looping_layer"),
        ],
        [Target(_ANY_PEER, 8), Target(("PyG",), 0.25, ceiling=True, figure="gb")],
    ),
    "iaf_step": Comparison(
        _OWN,
        {},
        [Side(name, "library.step", {"model": name}) for name in ("gcn_gmvae_iaf", "rgcn")],
        [Target(("rgcn",), 1.5, ceiling=True)],
    ),
    "dot_ranking": Comparison(
        _LESS,
        _COMPLEX_N3,
        _RANKINGS,
        [Target(("PyKEEN",), 100), Target(("PyTorch",), 3)],
    ),
    "l1_ranking": Comparison(
        _LESS, _TRANSE, _RANKINGS, [Target(("PyKEEN",), 20), Target(("PyTorch",), 3)]
    ),
    **{
        f"seeds/{name}": Comparison(
            _OWN,
            {"model": name},
            [
                Side("8 seeds", "library.step", {"seeds": list(range(8))}),
                Side("1 seed", "library.step"),
            ],
            [Target(("1 seed",), 2, ceiling=True)],
        )
        for name in ("complex", "gcn_gmvae_iaf")
    },
    **{
        f"epoch/{name}": Comparison(
            _OWN,
            {"model": name},
            [Side("kgjax", "library.epoch")],
            [Target((), 0.1, ceiling=True, figure="outside")],
        )
        for name in TRAINED
    },
    "help": Comparison(
        _OWN, {}, [Side("kgjax", "commands.show_help")], [Target((), 1, ceiling=True)]
    ),
}
