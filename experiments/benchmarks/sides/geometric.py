"""PyTorch Geometric's models and layers."""

import torch
from torch import Tensor
from torch_geometric import nn

from experiments.benchmarks.sides import pytorch
from experiments.benchmarks.sides.pytorch import DEVICE, Graph, Settings
from experiments.benchmarks.timing import Job

device = pytorch.device


def distance_step(path: str, settings: Settings) -> Job:
    """Its own loss draws one negative, so this scores as many as ours with its `forward`."""
    graph, dim = Graph(path), settings["dim"]
    if settings["model"] == "transe":
        model = nn.TransE(graph.entities, graph.relations, dim, p_norm=settings["norm"])
    else:
        model = nn.RotatE(graph.entities, graph.relations, dim // 2, margin=0.0)
    model.to(DEVICE)

    def loss(queries: Tensor) -> Tensor:
        candidates = pytorch.with_negatives(queries, graph, settings)
        triples = torch.broadcast_tensors(queries[:, :1], queries[:, 1:2], candidates)
        scores = model(*(x.flatten() for x in triples))
        return pytorch.sampled_loss(scores.view(candidates.shape), settings)

    return pytorch.timed(pytorch.stepper(model.parameters(), loss, graph, settings))


def _layer(kind: type, graph: Graph, settings: Settings) -> Job:
    edges, dim = graph.queries["train"], settings["dim"]
    edges = edges[edges[:, 1].argsort()]
    ends, relations = edges[:, [2, 0]].T.contiguous(), edges[:, 1].contiguous()
    count = graph.relations
    # Sums are its cheapest aggregation: they spare it the degrees, which we count.
    layer = kind(dim, dim, count, num_blocks=settings["rgcn_blocks"], aggr="add", is_sorted=True)
    layer.to(DEVICE)
    x = torch.randn(graph.entities, dim, device=DEVICE, requires_grad=True)

    def gradients() -> None:
        torch.autograd.grad(layer(x, ends, relations).square().sum(), [x, *layer.parameters()])

    return pytorch.timed(gradients)


def gathering_layer(path: str, settings: Settings) -> Job:
    """FastRGCNConv, which gathers a weight for each edge."""
    return _layer(nn.FastRGCNConv, Graph(path), settings)


def looping_layer(path: str, settings: Settings) -> Job:
    """RGCNConv, which passes over all entities once for each relation."""
    return _layer(nn.RGCNConv, Graph(path), settings)
