"""The baseline: each model in a few lines of PyTorch, written to be fast."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.benchmarks.sides import pytorch
from experiments.benchmarks.sides.pytorch import DEVICE, Answers, Graph, Settings
from experiments.benchmarks.timing import Figures, Job

device = pytorch.device

_RANKED_AT_ONCE = 256
_CHECKS_PER_EPOCH = 4
_MOST_EPOCHS = 10


class Tables(nn.Module):
    """Embeddings, which also give the sources' and relations' vectors of some queries."""

    def __init__(self, graph: Graph, settings: Settings, sparse: bool = False) -> None:
        super().__init__()
        self.entity = nn.Embedding(graph.entities, settings["dim"], sparse=sparse, device=DEVICE)
        self.relation = nn.Embedding(graph.relations, settings["dim"], sparse=sparse, device=DEVICE)
        for table in self.parameters():
            nn.init.normal_(table, std=settings.get("init_scale", 0.03))

    def forward(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        return self.entity(queries[:, 0]), self.relation(queries[:, 1])


def _complex(x: Tensor) -> Tensor:
    return torch.view_as_complex(x.unflatten(-1, (-1, 2)))


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    return torch.view_as_real(a * b).flatten(-2)


def _complex_scores(tables: Tables, sources: Tensor, relations: Tensor) -> Tensor:
    return _multiply(_complex(sources), _complex(relations)) @ tables.entity.weight.T


def _complex_n3(tables: Tables, graph: Graph, settings: Settings) -> Callable[[], None]:
    """Lacroix et al. (2018): the full softmax, and the N3 penalty."""

    def loss(queries: Tensor) -> Tensor:
        vectors = torch.stack([*tables(queries), tables.entity(queries[:, 2])])
        cubes = vectors.unflatten(-1, (-1, 2)).square().sum(-1).pow(1.5).sum() / len(queries)
        scores = _complex_scores(tables, vectors[0], vectors[1])
        return functional.cross_entropy(scores, queries[:, 2]) + settings["n3"] * cubes

    return pytorch.stepper(tables.parameters(), loss, graph, settings)


def complex_step(path: str, settings: Settings) -> Job:
    graph = Graph(path)
    return pytorch.timed(_complex_n3(Tables(graph, settings), graph, settings))


def conve_step(path: str, settings: Settings) -> Job:
    """Dettmers et al. (2018), on images of 20 columns."""
    graph, dim, filters = Graph(path), settings["dim"], settings["filters"]
    tables, answers = Tables(graph, settings), Answers(graph, "train")
    bias = nn.Parameter(torch.zeros(graph.entities, device=DEVICE))
    network = nn.Sequential(
        nn.Unflatten(1, (1, -1, 20)),
        nn.BatchNorm2d(1),
        nn.Dropout(settings["dropout"]),
        nn.Conv2d(1, filters, 3, bias=False),
        nn.BatchNorm2d(filters),
        nn.ReLU(inplace=True),
        nn.Dropout2d(settings["feature_dropout"]),
        nn.Flatten(),
        nn.Linear(filters * (2 * dim // 20 - 2) * 18, dim, bias=False),
        nn.Dropout(settings["hidden_dropout"]),
        nn.BatchNorm1d(dim),
        nn.ReLU(inplace=True),
    ).to(DEVICE)

    def loss(queries: Tensor) -> Tensor:
        scores = functional.linear(
            network(torch.cat(tables(queries), 1)), tables.entity.weight, bias
        )
        labels = answers.labels(queries, graph.entities, settings["label_smoothing"])
        return functional.binary_cross_entropy_with_logits(scores, labels)

    parameters = [*tables.parameters(), bias, *network.parameters()]
    return pytorch.timed(pytorch.stepper(parameters, loss, graph, settings))


def distance_step(path: str, settings: Settings, sparse: bool = False) -> Job:
    """TransE or RotatE, with each query's own negatives."""
    graph = Graph(path)
    tables = Tables(graph, settings, sparse)

    def loss(queries: Tensor) -> Tensor:
        ends = torch.cat([queries[:, :1], pytorch.with_negatives(queries, graph, settings)], 1)
        vectors, relations = tables.entity(ends), tables.relation(queries[:, 1])
        if settings["unit_norm"]:
            vectors = functional.normalize(vectors, dim=-1)
        sources, candidates = vectors.split([1, ends.shape[1] - 1], 1)
        if settings["model"] == "transe":
            moved = sources + relations[:, None]
        else:
            moved = _multiply(_complex(sources), _complex(relations).sgn()[:, None])
        distances = torch.linalg.vector_norm(moved - candidates, settings["norm"], -1)
        return pytorch.sampled_loss(-distances, settings)

    return pytorch.timed(pytorch.stepper(tables.parameters(), loss, graph, settings, sparse))


def sparse_distance_step(path: str, settings: Settings) -> Job:
    """With sparse gradients and lazy Adam, which updates only the rows of the batch, as ours."""
    return distance_step(path, settings, sparse=True)


@torch.inference_mode()
def _filtered_mrr(tables: Tables, graph: Graph, queries: Tensor, transe: bool = False) -> float:
    known, ranks = Answers(graph, "train", "valid", "test"), []
    for chunk in queries.split(_RANKED_AT_ONCE):
        sources, relations = tables(chunk)
        if transe:
            scores = torch.cdist(sources + relations, tables.entity.weight, 1).neg_()
        else:
            scores = _complex_scores(tables, sources, relations)
        own = scores.gather(1, chunk[:, 2:])
        scores[known.of(chunk)] = -torch.inf
        ranks.append(1 + scores.ge_(own).sum(1))
    return float(torch.cat(ranks).reciprocal().mean())


def ranking(path: str, settings: Settings) -> Job:
    """Ties rank last, which spares a pass. L1 distances are timed on a tenth of the queries."""
    graph, transe = Graph(path), settings["model"] == "transe"
    tables, queries = Tables(graph, settings), graph.queries["test"]
    part = queries[:: 10 if transe else 1]
    scaled = {"scale": len(queries) / len(part), "note": "scaled up from a tenth"} if transe else {}
    return pytorch.timed(lambda: _filtered_mrr(tables, graph, part, transe), **scaled)


def to_goal(path: str, settings: Settings, goal: float) -> Job:
    """ComplEx-N3 until validation reaches the goal. Only the last validation is on the clock."""

    def job() -> Figures:
        began, graph = time.perf_counter(), Graph(path)
        tables = Tables(graph, settings)
        step, unclocked = _complex_n3(tables, graph, settings), 0.0
        steps = -(-len(graph.triples["train"]) // (settings["batch_size"] * _CHECKS_PER_EPOCH))
        for check in range(1, _MOST_EPOCHS * _CHECKS_PER_EPOCH + 1):
            pytorch.timed(lambda: [step() for _ in range(steps)])()
            checked = time.perf_counter()
            mrr = _filtered_mrr(tables, graph, graph.queries["valid"])
            seconds, epochs = time.perf_counter() - began - unclocked, check / _CHECKS_PER_EPOCH
            unclocked += time.perf_counter() - checked
            if mrr >= goal:
                break
        return {"seconds": seconds, "note": f"validation MRR {mrr:.4f} after {epochs:g} epochs"}

    return job
