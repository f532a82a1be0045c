"""The arrays of a model: its weights, and the vectors that they give on a graph."""

from typing import Any, NamedTuple


class EmbeddingTable(NamedTuple):
    """Arrays with a row for each entity, or each relation. One that no stage uses is None.

    Attributes:
      vector: (n, dim) embeddings.
      bias: (n,) added to each candidate's score, if the decoder has an `entity_bias`.
      gate: (n, dim) logits of the gate between an entity and its memory.
      spread: (n,) added to the log scales of each row's posterior.
    """

    vector: Any
    bias: Any = None
    gate: Any = None
    spread: Any = None


class Encoded(NamedTuple):
    """(n, dim) vectors as the decoder scores them and, if they are latent, the posterior means."""

    vector: Any
    mean: Any = None


class Vectors(NamedTuple):
    """What the encoder and the latent make of the embeddings."""

    entity: Encoded
    relation: Encoded


class RowMasks(NamedTuple):
    """A mask of the entities, and one of the relations with their inverses."""

    entity: Any
    relation: Any


class Weights(NamedTuple):
    """All that training learns. It is a pytree.

    Attributes:
      entity: by entity id.
      relation: by relation id, with the inverses after the relations.
      memory: the vectors that a memory's cells refer to, unless they are the entities' own.
      network: the Flax parameters of the stages.
      batch_stats: their running statistics, which no gradient updates.
    """

    entity: EmbeddingTable
    relation: EmbeddingTable
    memory: EmbeddingTable | None
    network: dict[str, Any]
    batch_stats: dict[str, Any]

    @property
    def variables(self) -> dict[str, Any]:
        """What Flax's `apply` takes."""
        return {"params": self.network, "batch_stats": self.batch_stats}

    def with_vectors(self, vectors: Vectors) -> Weights:
        """These weights with encoded vectors in place of the embeddings, ready to be scored."""
        return self._replace(
            entity=self.entity._replace(vector=vectors.entity.vector),
            relation=self.relation._replace(vector=vectors.relation.vector),
        )

    def to_arrays(self) -> dict[str, Any]:
        """Nested arrays, for storage."""
        groups = {name: x for name, x in self._asdict().items() if x is not None}
        return {
            name: _present(x) if isinstance(x, EmbeddingTable) else x for name, x in groups.items()
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Weights:
        """The inverse of `to_arrays`."""
        return cls(
            EmbeddingTable(**arrays["entity"]),
            EmbeddingTable(**arrays["relation"]),
            EmbeddingTable(**arrays["memory"]) if "memory" in arrays else None,
            arrays.get("network", {}),
            arrays.get("batch_stats", {}),
        )


def _present(table: EmbeddingTable) -> dict[str, Any]:
    return {name: x for name, x in table._asdict().items() if x is not None}
