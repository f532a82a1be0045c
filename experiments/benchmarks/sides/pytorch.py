"""What the peers share. Each of their jobs takes the path of a graph's ids, and our settings."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from experiments.benchmarks import timing
from experiments.benchmarks.timing import Figures, Job

type Settings = dict[str, Any]

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

torch.manual_seed(0)
torch.set_flush_denormal(True)  # As XLA does: arithmetic on denormals is many times slower.


def device() -> Figures:
    """Where the work runs and, on a GPU, its peak memory there."""
    if DEVICE.type == "cpu":
        return {"device": "cpu"}
    return {"device": torch.cuda.get_device_name(), "gb": torch.cuda.max_memory_allocated() / 1e9}


def timed(action: Callable[[], Any], **options: Any) -> Job:
    """`timing.repeated`, waiting for the device."""
    return timing.repeated(action, torch.get_device_module(DEVICE).synchronize, **options)


class Graph:
    """Each split's `triples`, and its `queries` in both directions; `relations` counts inverses."""

    def __init__(self, path: str) -> None:
        with np.load(path) as arrays:
            self.entities, count = arrays["sizes"].tolist()
            self.triples = {
                split: torch.from_numpy(arrays[split]).long().to(DEVICE)
                for split in ("train", "valid", "test")
            }
        self.relations, shift = 2 * count, torch.tensor([0, count, 0], device=DEVICE)
        self.queries = {name: torch.cat([x, x.flip(1) + shift]) for name, x in self.triples.items()}

    def batches(self, settings: Settings) -> Iterator[Tensor]:
        """Shuffled training queries without end. Our batch of triples asks two queries of each."""
        queries = self.queries["train"]
        while True:
            yield from queries[torch.randperm(len(queries))].split(2 * settings["batch_size"])


class Answers:
    """The answers that some queries give."""

    def __init__(self, graph: Graph, *splits: str) -> None:
        queries, self._relations = torch.cat([graph.queries[x] for x in splits]), graph.relations
        self._keys, order = self._key(queries).sort()
        self._answers = queries[order, 2]

    def _key(self, queries: Tensor) -> Tensor:
        return queries[:, 0] * self._relations + queries[:, 1]

    def of(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Pairs of a query's index and one of its answers."""
        keys = self._key(queries)
        ends = torch.searchsorted(self._keys, keys, right=True)
        counts = ends - torch.searchsorted(self._keys, keys)
        rows = torch.repeat_interleave(counts)
        places = torch.arange(len(rows), device=DEVICE) + (ends - counts.cumsum(0))[rows]
        return rows, self._answers[places]

    def labels(self, queries: Tensor, entities: int, smoothing: float = 0.0) -> Tensor:
        """(queries, entities) targets of 1-N scoring."""
        labels = torch.full((len(queries), entities), smoothing / entities, device=DEVICE)
        labels[self.of(queries)] = 1 - smoothing + smoothing / entities
        return labels


def stepper(
    parameters: Iterable[Tensor],
    loss: Callable[[Tensor], Tensor],
    graph: Graph,
    settings: Settings,
    sparse: bool = False,
) -> Callable[[], None]:
    """A function that takes one step, with the fused optimiser wherever PyTorch has one."""
    kind, rate = settings["optimizer"], settings["learning_rate"]
    if sparse:
        optimizer = torch.optim.SparseAdam(list(parameters), rate)
    elif kind == "adam":
        optimizer = torch.optim.Adam(parameters, rate, fused=True)
    else:
        optimizer = torch.optim.Adagrad(parameters, rate, fused=DEVICE.type == "cpu")
    batches = graph.batches(settings)

    def step() -> None:
        optimizer.zero_grad()
        loss(next(batches)).backward()
        optimizer.step()

    return step


def with_negatives(queries: Tensor, graph: Graph, settings: Settings) -> Tensor:
    """(n, 1 + negatives): each answer, and then uniform draws, which are not checked for facts."""
    drawn = torch.randint(graph.entities, (len(queries), settings["negatives"]), device=DEVICE)
    return torch.cat([queries[:, 2:], drawn], 1)


def sampled_loss(scores: Tensor, settings: Settings) -> Tensor:
    """The margin or the self-adversarial loss, from the scores of `with_negatives`."""
    positive, negative, margin = scores[:, :1], scores[:, 1:], settings["margin"]
    if settings["objective"] == "margin":
        return functional.relu(margin - positive + negative).mean()
    weighted = negative.detach().softmax(1) * functional.softplus(negative + margin)
    return functional.softplus(-positive - margin).mean() + weighted.sum(1).mean()
