"""The baseline: each model in a few lines of PyTorch, written to be fast."""

import math
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.benchmarks import workers
from experiments.benchmarks.sides import pytorch
from experiments.benchmarks.sides.pytorch import DEVICE, ON_GPU, Answers, Graph, Settings
from experiments.benchmarks.timing import Figures, Job

device = pytorch.device

_RANKED_AT_ONCE = 4096 if ON_GPU else 256
_EDGES_IN_A_TILE = 32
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
        return _rows(self.entity, queries[:, 0]), _rows(self.relation, queries[:, 1])


def _rows(table: nn.Embedding, ids: Tensor) -> Tensor:
    """The gradient of `index_select` is one `index_add_`, where an embedding's sorts the ids."""
    if table.sparse:
        return table(ids)
    return table.weight.index_select(0, ids.flatten()).unflatten(0, ids.shape)


def _multiply(a: Tensor, b: Tensor, rotate: bool = False) -> Tensor:
    """Complex numbers: as such where that is one kernel, and as reals for the compiler to fuse."""
    if not torch.compiler.is_compiling():
        a, b = (torch.view_as_complex(x.unflatten(-1, (-1, 2))) for x in (a, b))
        return torch.view_as_real(a * (b.sgn() if rotate else b)).flatten(-2)
    (a_re, a_im), (b_re, b_im) = a.chunk(2, -1), b.chunk(2, -1)
    if rotate:
        scale = (b_re.square() + b_im.square()).rsqrt()
        b_re, b_im = b_re * scale, b_im * scale
    return torch.cat([a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re], -1)


def _n3(*vectors: Tensor) -> Tensor:
    """The mean over the queries of their cubed moduli, in the layout of `_multiply`."""
    if torch.compiler.is_compiling():
        squares = [torch.add(*x.square().chunk(2, -1)) for x in vectors]
    else:
        squares = [torch.stack(vectors).unflatten(-1, (-1, 2)).square().sum(-1)]
    return sum(x.pow(1.5).sum() for x in squares) / len(vectors[0])


def _sampled_softmax(tables: Tables, graph: Graph, settings: Settings) -> Callable[..., Tensor]:
    """kgjax's recipe for ComplEx: negatives drawn by degree, the log q correction, and N3."""
    degrees = torch.bincount(graph.queries["train"][:, 0], minlength=graph.entities)
    chances = (degrees + 1.0) ** settings["negative_power"]
    log_q, bounds = (chances / chances.sum()).log(), (chances / chances.sum()).cumsum(0)[:-1]
    count, shared = graph.batch_size(settings), settings["shared_negatives"]
    groups = count // math.gcd(count, settings["negative_group"]) if shared else count

    def loss(queries: Tensor) -> Tensor:
        drawn = torch.bucketize(torch.rand(groups, settings["negatives"], device=DEVICE), bounds)
        ids = torch.cat([queries[:, 0], queries[:, 2], drawn.flatten()])
        sources, answers, negatives = _rows(tables.entity, ids).split([count, count, drawn.numel()])
        relations = _rows(tables.relation, queries[:, 1])
        asked, negatives = _multiply(sources, relations), negatives.unflatten(0, drawn.shape)
        if shared:
            grouped = asked.unflatten(0, (groups, -1))
            scores = torch.baddbmm(-log_q[drawn][:, None], grouped, negatives.mT)
        else:
            scores = ((asked[:, None] * negatives).sum(-1) - log_q[drawn])[:, None]
        scores = scores.masked_fill(drawn[:, None] == queries[:, 2].view(groups, -1, 1), -1e30)
        own = (asked * answers).sum(1) - log_q[queries[:, 2]]
        total = torch.logaddexp(own, scores.flatten(0, 1).logsumexp(1))
        return (total - own).mean() + settings["n3"] * _n3(sources, relations, answers)

    return loss


def _complex_n3(tables: Tables, graph: Graph, settings: Settings) -> Callable[..., None]:
    """Lacroix et al. (2018): the N3 penalty and, unless there are negatives, the full softmax."""

    def full_softmax(queries: Tensor) -> Tensor:
        sources, answers = _rows(tables.entity, queries[:, ::2].T)
        relations = _rows(tables.relation, queries[:, 1])
        scores = _multiply(sources, relations) @ tables.entity.weight.T
        penalty = settings["n3"] * _n3(sources, relations, answers)
        return functional.cross_entropy(scores, queries[:, 2]) + penalty

    loss = _sampled_softmax(tables, graph, settings) if settings["negatives"] else full_softmax
    return pytorch.stepper(tables.parameters(), loss, graph, settings)


def complex_step(path: str, settings: Settings) -> Job:
    graph = Graph(path)
    return pytorch.timed(_complex_n3(Tables(graph, settings), graph, settings))


def complex_epoch(path: str, settings: Settings) -> Job:
    graph = Graph(path)
    step = _complex_n3(Tables(graph, settings), graph, settings)
    return pytorch.timed(lambda: [step() for _ in range(graph.steps_per_epoch(settings))])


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

    answers.labels(graph.queries["train"][:1], graph.entities)  # It counts the answers only once.
    parameters = [*tables.parameters(), bias, *network.parameters()]
    return pytorch.timed(pytorch.stepper(parameters, loss, graph, settings))


def distance_step(path: str, settings: Settings, sparse: bool = False) -> Job:
    """TransE or RotatE, with each query's own negatives."""
    graph = Graph(path)
    tables = Tables(graph, settings, sparse)

    def loss(queries: Tensor) -> Tensor:
        ends = torch.cat([queries[:, :1], pytorch.with_negatives(queries, graph, settings)], 1)
        vectors, relations = _rows(tables.entity, ends), _rows(tables.relation, queries[:, 1])
        if settings["unit_norm"]:
            vectors = functional.normalize(vectors, dim=-1)
        sources, candidates = vectors.split([1, ends.shape[1] - 1], 1)
        if settings["model"] == "transe":
            moved = sources + relations[:, None]
        else:
            moved = _multiply(sources, relations[:, None], rotate=True)
        distances = torch.linalg.vector_norm(moved - candidates, settings["norm"], -1)
        return pytorch.sampled_loss(-distances, settings)

    return pytorch.timed(pytorch.stepper(tables.parameters(), loss, graph, settings, sparse))


def sparse_distance_step(path: str, settings: Settings) -> Job:
    """With sparse gradients and lazy Adam, which updates only the rows of the batch, as ours."""
    return distance_step(path, settings, sparse=True)


def layer(path: str, settings: Settings) -> Job:
    """An R-GCN layer with block weights, and its gradients. The edges are laid out off the clock.

    Eagerly, each relation takes a `bmm`. For the compiler, tiles of edges share their weight.
    """
    graph, dim, blocks = Graph(path), settings["dim"], settings["rgcn_blocks"]
    edges, size = graph.queries["train"], dim // blocks
    edges = edges[edges[:, 1].argsort()]
    counts = torch.bincount(edges[:, 1], minlength=graph.relations).tolist()
    shapes = (graph.entities, dim), (graph.relations + 1, blocks, size, size), (dim,)
    x, weights, bias = (torch.randn(x, device=DEVICE, requires_grad=True) for x in shapes)
    if settings.get("compile"):
        # Padding sends its messages to a row that is thrown away.
        padded = [
            functional.pad(part, (0, 0, 0, -len(part) % _EDGES_IN_A_TILE), value=graph.entities)
            for part in edges.split(counts)
        ]
        edges = torch.cat(padded)
    senders, receivers = edges[:, 0] % graph.entities, edges[:, 2].contiguous()
    of_tiles = edges[::_EDGES_IN_A_TILE, 1].contiguous()

    def loss() -> Tensor:
        sent = x.index_select(0, senders).view(-1, blocks, size)
        if settings.get("compile"):
            tiles = sent.view(len(of_tiles), -1, blocks, size, 1)
            messages = (tiles * weights.index_select(0, of_tiles)[:, None]).sum(3)
        else:
            parts = zip(sent.split(counts), weights[:-1], strict=True)
            messages = torch.cat([(part.transpose(0, 1) @ w).transpose(0, 1) for part, w in parts])
        total = x.new_zeros(graph.entities + 1, dim).index_add(0, receivers, messages.view(-1, dim))
        own = (x.view(-1, blocks, size, 1) * weights[-1]).sum(2).flatten(1)
        return (total[:-1] + own + bias).square().sum()

    run = pytorch.compiled(loss, settings)
    return pytorch.timed(pytorch.replayed(lambda: torch.autograd.grad(run(), [x, weights, bias])))


def _ranker(tables: Tables, graph: Graph, settings: Settings) -> Callable[[Tensor], float]:
    """The filtered MRR of some queries. Ties rank last, which spares a pass."""

    def score(queries: Tensor) -> Tensor:
        (sources, relations), table = tables(queries), tables.entity.weight
        if settings["model"] != "transe":
            return _multiply(sources, relations) @ table.T
        if torch.compiler.is_compiling():
            return -((sources + relations)[:, None] - table).abs().sum(-1)
        return torch.cdist(sources + relations, table, 1).neg_()

    def count(scores: Tensor, own: Tensor) -> Tensor:
        return (scores >= own if torch.compiler.is_compiling() else scores.ge_(own)).sum(1)

    scored, counted = pytorch.compiled(score, settings), pytorch.compiled(count, settings)

    @torch.no_grad()
    def mrr(queries: Tensor) -> float:
        known, ranks = Answers(graph, "train", "valid", "test"), []
        chunks = -(-len(queries) // _RANKED_AT_ONCE)
        for chunk in torch.cat([queries, queries[: -len(queries) % chunks]]).chunk(chunks):
            scores = scored(chunk)
            own = scores.gather(1, chunk[:, 2:])
            scores[known.of(chunk)] = -torch.inf
            ranks.append(1 + counted(scores, own))
        return float(torch.cat(ranks)[: len(queries)].reciprocal().mean())

    return mrr


def ranking(path: str, settings: Settings) -> Job:
    """With the building of the filter. A CPU's L1 distances are timed on a tenth of the queries."""
    graph, is_slow = Graph(path), settings["model"] == "transe" and not ON_GPU
    mrr, queries = _ranker(Tables(graph, settings), graph, settings), graph.queries["test"]
    part = queries[:: 10 if is_slow else 1]
    scaled = {"scale": len(queries) / len(part), "note": "scaled up from a tenth"}
    return pytorch.timed(lambda: mrr(part), **scaled if is_slow else {})


def training(path: str, settings: Settings, goal: float) -> Job:
    """kgjax's recipe for ComplEx, and one validation at its end."""

    def job() -> Figures:
        began, graph = time.perf_counter(), Graph(path)
        tables = Tables(graph, settings)
        step = _complex_n3(tables, graph, settings)
        steps = settings["epochs"] * graph.steps_per_epoch(settings)
        for done in range(steps):
            step(settings["learning_rate"] * (1 + math.cos(math.pi * done / steps)) / 2)
        mrr = _ranker(tables, graph, settings)(graph.queries["valid"])
        seconds = time.perf_counter() - began
        return {"seconds": seconds, "note": f"validation MRR {mrr:.4f}", "fell_short": mrr < goal}

    return job


def whole_command(*arguments: object) -> Job:
    """`training` in a new process, whose start and imports are on the clock, as ours are."""

    def job() -> Figures:
        began = time.perf_counter()
        (figures,) = workers.measure([workers.Task("plain", "training", arguments)], 0)
        return figures | dict.fromkeys(("seconds", "piece_seconds"), time.perf_counter() - began)

    return job


def to_goal(path: str, settings: Settings, goal: float) -> Job:
    """The full softmax, until it reaches the goal. Only the last validation is on the clock."""

    def job() -> Figures:
        began, graph = time.perf_counter(), Graph(path)
        tables = Tables(graph, settings)
        step, unclocked = _complex_n3(tables, graph, settings), 0.0
        steps = -(-len(graph.triples["train"]) // (settings["batch_size"] * _CHECKS_PER_EPOCH))
        for check in range(1, _MOST_EPOCHS * _CHECKS_PER_EPOCH + 1):
            pytorch.timed(lambda: [step() for _ in range(steps)])()
            checked = time.perf_counter()
            mrr = _ranker(tables, graph, settings)(graph.queries["valid"])
            seconds, epochs = time.perf_counter() - began - unclocked, check / _CHECKS_PER_EPOCH
            unclocked += time.perf_counter() - checked
            if mrr >= goal:
                break
        return {"seconds": seconds, "note": f"validation MRR {mrr:.4f} after {epochs:g} epochs"}

    return job
