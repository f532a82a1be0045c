"""What the peers share. Each of their jobs takes the path of a graph's ids, and our settings."""

import functools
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
ON_GPU = DEVICE.type == "cuda"

torch.manual_seed(0)
torch.set_flush_denormal(True)  # As XLA does: arithmetic on denormals is many times slower.
torch.backends.cudnn.allow_tf32 = False  # Products are float32 on both sides.


def device() -> Figures:
    """Where the work runs and, on a GPU, its peak memory there."""
    if not ON_GPU:
        return {"device": "cpu"}
    return {"device": torch.cuda.get_device_name(), "gb": torch.cuda.max_memory_allocated() / 1e9}


def timed(action: Callable[[], Any], **options: Any) -> Job:
    """`timing.repeated`, waiting for the device."""
    return timing.repeated(action, torch.get_device_module(DEVICE).synchronize, **options)


def compiled[F: Callable[..., Any]](function: F, settings: Settings) -> F:
    """Under `torch.compile`, if this side's settings ask for that."""
    return torch.compile(function, dynamic=False) if settings.get("compile") else function


def replayed(action: Callable[[], Any]) -> Callable[[], Any]:
    """On a GPU, `action` as one CUDA graph, which leaves Python nothing to launch.

    It must keep its shapes, and never wait for the device.
    """

    @functools.cache
    def recorded() -> Any:
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                action()
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            action()
        return graph

    return (lambda: recorded().replay()) if ON_GPU else action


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

    def batch_size(self, settings: Settings) -> int:
        """In queries. Our batch of triples asks two queries of each."""
        return min(2 * settings["batch_size"], len(self.queries["train"]))

    def steps_per_epoch(self, settings: Settings) -> int:
        """Whole batches only, which all have one shape."""
        return len(self.queries["train"]) // self.batch_size(settings)

    def batches(self, settings: Settings) -> Iterator[Tensor]:
        """Shuffled training queries without end."""
        queries = self.queries["train"]
        while True:
            shuffled = queries[torch.randperm(len(queries), device=DEVICE)]
            yield from shuffled.split(self.batch_size(settings))[: self.steps_per_epoch(settings)]


class Answers:
    """The answers that some queries give."""

    def __init__(self, graph: Graph, *splits: str) -> None:
        queries, self._relations = torch.cat([graph.queries[x] for x in splits]), graph.relations
        self._keys, order = self._key(queries).sort()
        self._answers = queries[order, 2]

    def _key(self, queries: Tensor) -> Tensor:
        return queries[:, 0] * self._relations + queries[:, 1]

    def _ranges(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        keys = self._key(queries)
        ends = torch.searchsorted(self._keys, keys, right=True)
        return ends, ends - torch.searchsorted(self._keys, keys)

    @functools.cached_property
    def _slots(self) -> Tensor:
        most = int(self._keys.unique_consecutive(return_counts=True)[1].max())
        return torch.arange(most, device=DEVICE)

    def of(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Pairs of a query's index and one of its answers."""
        ends, counts = self._ranges(queries)
        rows = torch.repeat_interleave(counts)
        places = torch.arange(len(rows), device=DEVICE) + (ends - counts.cumsum(0))[rows]
        return rows, self._answers[places]

    def labels(self, queries: Tensor, entities: int, smoothing: float = 0.0) -> Tensor:
        """(queries, entities) targets of 1-N scoring, with no shape that depends on the answers."""
        ends, counts = (x[:, None] for x in self._ranges(queries))
        answers = self._answers[ends - 1 - self._slots % counts]
        labels = torch.full((len(queries), entities), smoothing / entities, device=DEVICE)
        return labels.scatter_(1, answers, 1 - smoothing + smoothing / entities)


def _adagrad(parameters: list[Tensor], rate: Tensor) -> Callable[[], None]:
    """For a GPU: PyTorch's own counts its steps on the host, which a CUDA graph cannot."""
    sums = [torch.zeros_like(x) for x in parameters]

    @torch.no_grad()
    def update() -> None:
        for x, total in zip(parameters, sums, strict=True):
            total.addcmul_(x.grad, x.grad)
            x.addcdiv_(x.grad, total.sqrt().add_(1e-10).div_(-rate))

    return update


def stepper(
    parameters: Iterable[Tensor],
    loss: Callable[[Tensor], Tensor],
    graph: Graph,
    settings: Settings,
    sparse: bool = False,
    replay: bool = True,
) -> Callable[..., None]:
    """A function that takes one step, perhaps at a given learning rate, with a fused optimiser."""
    parameters = list(parameters)
    rate = torch.tensor(settings["learning_rate"], device=DEVICE)
    if sparse:
        update = torch.optim.SparseAdam(parameters, settings["learning_rate"]).step
    elif settings["optimizer"] == "adam":
        update = torch.optim.Adam(parameters, rate, fused=True, capturable=ON_GPU).step
    elif ON_GPU:
        update = compiled(_adagrad(parameters, rate), settings)
    else:
        update = torch.optim.Adagrad(parameters, rate, fused=True).step
    batches, loss = graph.batches(settings), compiled(loss, settings)
    batch = next(batches).clone()

    def descend() -> None:
        for x in parameters:
            x.grad = None
        loss(batch).backward()
        update()

    run = replayed(descend) if replay and not sparse else descend

    def step(learning_rate: float | None = None) -> None:
        if learning_rate is not None:
            rate.fill_(learning_rate)
        batch.copy_(next(batches))
        run()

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
