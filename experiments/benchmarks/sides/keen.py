"""PyKEEN's models, losses and evaluator. Batches come from the baseline, which is the quicker."""

import logging
from typing import Any

import torch
from pykeen import losses, models, regularizers
from pykeen.evaluation import RankBasedEvaluator
from pykeen.sampling import BasicNegativeSampler
from pykeen.triples import KGInfo
from torch import Tensor

from experiments.benchmarks import timing
from experiments.benchmarks.sides import pytorch
from experiments.benchmarks.sides.pytorch import DEVICE, Answers, Graph, Settings
from experiments.benchmarks.timing import Figures, Job

device = pytorch.device

_RANKED_TRIPLES = 192

logging.disable(logging.WARNING)


def _model(graph: Graph, settings: Settings) -> Any:
    """Inverse relations are relations of their own, as they are for us."""
    dim, name = settings["dim"], settings["model"]
    if name == "complex":
        n3 = regularizers.LpRegularizer(weight=settings["n3"], p=3)
        kind, options = models.ComplEx, {"embedding_dim": dim // 2, "regularizer": n3}
    elif name == "conve":
        kind, options = models.ConvE, {"embedding_dim": dim, "output_channels": settings["filters"]}
    elif name == "transe":
        kind, options = models.TransE, {"embedding_dim": dim, "scoring_fct_norm": settings["norm"]}
    else:
        kind, options = models.RotatE, {"embedding_dim": dim // 2}
    sizes = KGInfo(graph.entities, graph.relations, create_inverse_triples=False)
    return kind(triples_factory=sizes, random_seed=0, **options).to(DEVICE)


def step(path: str, settings: Settings) -> Job:
    """A step of its 1-N (LCWA) training or, with negatives, of its sampled (sLCWA) training."""
    graph = Graph(path)
    model, answers, count = _model(graph, settings), Answers(graph, "train"), settings["negatives"]
    objective = {
        "softmax": losses.CrossEntropyLoss,
        "bce": losses.BCEWithLogitsLoss,
        "margin": losses.MarginRankingLoss,
        "self_adversarial": losses.NSSALoss,
    }[settings["objective"]]()
    sampler = BasicNegativeSampler(
        mapped_triples=graph.queries["train"],
        num_entities=graph.entities,
        num_relations=graph.relations,
        num_negs_per_pos=max(count, 1),
        corruption_scheme=("tail",),
    )

    def loss(queries: Tensor) -> Tensor:
        if count:
            negatives = model.score_hrt(sampler.corrupt_batch(queries).view(-1, 3))
            value = objective.process_slcwa_scores(
                model.score_hrt(queries), negatives.view(len(queries), -1)
            )
        else:
            value = objective.process_lcwa_scores(
                model.score_t(queries[:, :2]),
                answers.labels(queries, graph.entities),
                label_smoothing=settings.get("label_smoothing"),
                num_entities=graph.entities,
            )
        return value + model.collect_regularization_term()

    descend = pytorch.stepper(model.get_grad_params(), loss, graph, settings, replay=False)
    return pytorch.timed(lambda: (descend(), model.post_parameter_update()))


def ranking(path: str, settings: Settings) -> Job:
    """Scaled up from a part. The time that does not grow with the triples counts only once."""
    graph = Graph(path)
    model, test = _model(graph, settings), graph.triples["test"]
    part = test[torch.randperm(len(test))[:_RANKED_TRIPLES]]

    def seconds(triples: Tensor) -> float:
        return timing.seconds(
            lambda: RankBasedEvaluator().evaluate(
                model,
                triples,
                use_tqdm=False,
                do_time_consuming_checks=False,
                additional_filter_triples=list(graph.triples.values()),
            )
        )

    def job() -> Figures:
        one, some = seconds(part[:1]), seconds(part)
        return {
            "seconds": one + (some - one) * (len(test) - 1) / max(len(part) - 1, 1),
            "piece_seconds": one + some,
            "note": f"scaled up from {len(part)} triples",
        }

    return job
