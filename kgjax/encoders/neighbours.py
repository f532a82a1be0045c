"""What an encoder's memory holds: each entity's list of neighbours, or of words."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, override

import jax.numpy as jnp
from jax import Array

from kgjax.core.parts import Part
from kgjax.core.settings import conflict, setting
from kgjax.graph.graph import Graph
from kgjax.graph.neighbours import Memory, word_memory
from kgjax.graph.rows import RowSet, unique_rows

if TYPE_CHECKING:
    from kgjax.config import Config

# A candidate that is fused with its memory costs as much as a query, so each query gets few.
FEW_NEGATIVES = 4


class Neighbours(Part):
    """Fills the memory of any encoder that `uses_memory`."""

    memory: Any = setting(
        "both",
        "What the memory holds: neighbours of one kind or both, or description words.",
        choices=("both", "topological", "semantic", "words"),
    )
    memory_size: int = setting(10, "Most neighbours or words per entity (K).", minimum=1)
    tie_memory: bool = setting(
        False, "Neighbours are read as their own entity vectors, not from a table of their own."
    )
    matching: Any = setting(
        "phrase",
        "A name occurs in a description as a whole phrase, or as words in any order.",
        choices=("phrase", "words"),
        needs={"memory": ("both", "semantic")},
    )
    fusion: str = setting(
        "query",
        "Fuse the memory into the query entity only, or into the candidates too. both implies a "
        f"memory encoder, and {FEW_NEGATIVES} negatives that are not shared.",
        choices=("query", "both"),
    )
    hide_targets: bool

    @classmethod
    @override
    def implied(cls, given: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
        implied: dict[str, Any] = {}
        if given.get("memory") == "words":
            implied["tie_memory"] = False
        if given.get("fusion") == "both":
            if base["encoder"] == "lookup":
                implied["encoder"] = "memory"
            if base["shared_negatives"] and "shared_negatives" not in given:
                implied |= {"shared_negatives": False, "negatives": FEW_NEGATIVES}
        return implied

    @classmethod
    @override
    def reads(cls, config: Config) -> list[str]:
        # Only a training triple's own neighbours can give it away.
        can_hide = config.memory in ("both", "topological")
        return [name for name in super().reads(config) if can_hide or name != "hide_targets"]

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        if config.tie_memory and config.memory == "words":
            raise conflict(
                "memory=words holds words, which have no entity vectors to tie",
                {"tie_memory": False},
                {"memory": "both"},
            )

    @classmethod
    def refuse_fusion(cls, config: Config) -> None:
        """Refuses to fuse the candidates, for an encoder that has no memory."""
        if config.fusion == "both":
            raise conflict(
                f"fusion=both needs a memory, and encoder={config.encoder} has none",
                {"encoder": "memory"},
                {"fusion": "query"},
            )

    @classmethod
    @override
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        return ["a lower --memory_size"]

    @property
    def fuses_candidates(self) -> bool:
        """Whether a candidate's vector depends on the query's relation (NKGE Eq. 8)."""
        return self.fusion == "both"

    @property
    def has_table(self) -> bool:
        """Whether the cells have embeddings of their own."""
        return not self.tie_memory

    def lists(self, graph: Graph) -> Memory:
        """Each entity's cells."""
        return graph.memory(self.memory, self.memory_size, self.matching)

    def words(self, graph: Graph) -> list[str] | None:
        """The words that the cells' ids stand for, unless they stand for entities."""
        return word_memory(graph, self.memory_size)[1] if self.memory == "words" else None

    def cells(
        self, memory: Memory, sources: Array, answers: Array, negatives: list[Array]
    ) -> tuple[Array, Array]:
        """The (n, ends, K) cell ids that n training queries read, and which cells are filled.

        The ends are the source and, if candidates are fused too, the answer and the (n, m)
        `negatives`.
        """
        ends, partners = [sources[:, None]], [answers[:, None]]
        if self.fuses_candidates:
            ends += [answers[:, None], *negatives]
            partners += [sources[:, None], *(jnp.full_like(x, -1) for x in negatives)]
        rows = jnp.concatenate(ends, 1)
        cells, filled = memory.ids[rows], memory.kinds[rows] > 0
        if self.hide_targets:
            filled &= ~(memory.sole[rows] & (cells == jnp.concatenate(partners, 1)[..., None]))
        return cells, filled

    def entities_in(self, cells: Array) -> list[Array]:
        """The entities whose own vectors some `cells` read."""
        return [] if self.has_table else [cells.ravel()]

    def rows_of(self, cells: Array, entities: RowSet, table_size: int) -> RowSet:
        """The rows that some `cells` read: of the memory's table, or else a step's `entities`."""
        return unique_rows(table_size, cells) if self.has_table else entities
