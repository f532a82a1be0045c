"""The contract of an encoder. The base class is the `lookup` encoder."""

from typing import ClassVar, NamedTuple, override

import flax.linen as nn
from jax import Array

from kgjax.config import Config
from kgjax.graph.edges import Edges
from kgjax.step_context import StepContext


class Cells(NamedTuple):
    """The memories of n entities: cell vectors (n, K, dim), which cells are filled (n, K), and
    each entity's gate logits (n, dim)."""

    vectors: Array
    mask: Array
    gates: Array


class Encoder(nn.Module):
    """Turns embeddings into entity vectors in two stages, of which a subclass overrides either.

    Attributes:
      config: the settings.
      num_relations: relations, with their inverses.
    """

    config: Config
    num_relations: int

    uses_edges: ClassVar[bool] = False
    uses_memory: ClassVar[bool] = False

    @classmethod
    def check(cls, config: Config) -> None:
        """Raise a KgjaxError for settings that this encoder cannot work with."""

    @classmethod
    def encodes(cls) -> bool:
        """Whether the first stage is overridden."""
        return cls.__call__ is not Encoder.__call__

    @override
    def __call__(
        self, embeddings: Array, edges: Edges | None, context: StepContext | None
    ) -> Array:
        """(n, dim) vectors that hold for every relation. The latent acts on these."""
        return embeddings

    def fuse(
        self, entities: Array, relations: Array, cells: Cells, context: StepContext | None
    ) -> Array:
        """(n, dim) vectors of n entities, each as seen under a relation, if `uses_memory`."""
        raise NotImplementedError
