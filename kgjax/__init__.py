"""Predicts the missing facts of a knowledge graph.

The public names load on first use, so that importing kgjax does not import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgjax.answers.model import Model
    from kgjax.api import add_reranker, evaluate, load_model, train
    from kgjax.config import Config
    from kgjax.data.dataset import Dataset
    from kgjax.data.load import load_dataset
    from kgjax.errors import KgjaxError
    from kgjax.runs.ablate import ablate

_HOMES = {
    "Config": "config",
    "Dataset": "data.dataset",
    "KgjaxError": "errors",
    "Model": "answers.model",
    "ablate": "runs.ablate",
    "add_reranker": "api",
    "evaluate": "api",
    "load_dataset": "data.load",
    "load_model": "api",
    "train": "api",
}
__all__ = [
    "Config",
    "Dataset",
    "KgjaxError",
    "Model",
    "ablate",
    "add_reranker",
    "evaluate",
    "load_dataset",
    "load_model",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kgjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kgjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
