"""The contract of an encoder. The base class is the `lookup` encoder."""

from typing import TYPE_CHECKING, ClassVar, NamedTuple, override

from jax import Array

from kgjax.core.parts import Part
from kgjax.core.stage import Stage
from kgjax.encoders.neighbours import Neighbours
from kgjax.encoders.subgraph import Subgraph
from kgjax.errors import KgjaxError
from kgjax.graph.edges import Edges
from kgjax.step_context import StepContext

if TYPE_CHECKING:
    from kgjax.config import Config


class Cells(NamedTuple):
    """The memories of n entities: cell vectors (n, K, dim), which cells are filled (n, K), and
    each entity's gate logits (n, dim)."""

    vectors: Array
    mask: Array
    gates: Array


class Encoder(Stage):
    """Turns embeddings into the vectors that are scored.

    A subclass overrides `encode`, or `__call__` if it needs only the entities' embeddings. With a
    memory, it also overrides `fuse`.

    Attributes:
      num_entities: in the whole graph.
      num_relations: relations, with their inverses.
    """

    num_entities: int
    num_relations: int

    uses_edges: ClassVar[bool] = False
    uses_memory: ClassVar[bool] = False

    @classmethod
    @override
    def parts(cls, config: Config) -> list[type[Part]]:
        readers = {Subgraph: cls.uses_edges, Neighbours: cls.uses_memory}
        return [part for part, is_used in readers.items() if is_used]

    @classmethod
    @override
    def check_contract(cls) -> None:
        if cls.uses_memory == (cls.fuse is Encoder.fuse):
            raise KgjaxError(
                f"The encoder {cls.__name__} has only one of uses_memory = True and a fuse method: "
                "give it both, or neither."
            )

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        if not cls.uses_memory:
            Neighbours.refuse_fusion(config)

    @classmethod
    def encodes(cls) -> bool:
        """Whether `encode` changes its input."""
        return cls.encode is not Encoder.encode or cls.__call__ is not Encoder.__call__

    def encode(
        self,
        entities: Array,
        relations: Array,
        ids: Array,
        edges: Edges | None,
        context: StepContext | None,
    ) -> tuple[Array, Array]:
        """New entity and relation vectors, in the shapes given. The latent acts on these.

        Args:
          entities: (n, dim) embeddings of some of the entities: a step reads only those it needs.
          relations: (num_relations, dim) embeddings of all relations, and then of their inverses.
          ids: (n,) which entity each row of `entities` is.
          edges: between rows of `entities`, if `uses_edges`.
          context: None outside training.
        """
        return self(entities, edges, context), relations

    @override
    def __call__(
        self, embeddings: Array, edges: Edges | None, context: StepContext | None
    ) -> Array:
        """The entity vectors of `encode`, for an encoder that leaves the relations as they are."""
        return embeddings

    def fuse(
        self, entities: Array, relations: Array, cells: Cells, context: StepContext | None
    ) -> Array:
        """(n, dim) vectors of n entities, each as seen under a relation, if `uses_memory`."""
        raise NotImplementedError
