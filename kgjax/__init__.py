"""Predicts the missing facts of a knowledge graph.

The public names load on first use, so that importing kgjax does not import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgjax.answers.model import Model as Model
    from kgjax.answers.model_metrics import evaluate as evaluate
    from kgjax.api import ablate as ablate
    from kgjax.api import add_reranker as add_reranker
    from kgjax.api import load_model as load_model
    from kgjax.api import rerank as rerank
    from kgjax.api import train as train
    from kgjax.api import update as update
    from kgjax.api import write_report as write_report
    from kgjax.config import Config as Config
    from kgjax.data.dataset import Dataset as Dataset
    from kgjax.data.load import load_dataset as load_dataset
    from kgjax.errors import KgjaxError as KgjaxError
    from kgjax.runs.imports import import_parts as import_parts

_NAMES = {
    "answers.model_metrics": ["evaluate"],
    "answers.model": ["Model"],
    "api": ["ablate", "add_reranker", "load_model", "rerank", "train", "update", "write_report"],
    "config": ["Config"],
    "core.settings": ["setting"],
    "data.dataset": ["Dataset"],
    "data.load": ["load_dataset"],
    "decoders": ["DECODERS", "Decoder"],
    "encoders": ["ENCODERS", "Encoder", "pass_messages"],
    "errors": ["KgjaxError"],
    "graph.graph": ["Graph"],
    "graph.queries": ["Queries"],
    "model.functional": ["functional"],
    "model.scorer": ["FunctionScorer", "Scorer"],
    "runs.imports": ["import_parts"],
    "training.objectives": ["OBJECTIVES", "Objective"],
    "training.optimizers": ["OPTIMIZERS", "Optimizer"],
    "training.samplers": ["SAMPLERS", "Negatives", "Sampler"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kgjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kgjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
