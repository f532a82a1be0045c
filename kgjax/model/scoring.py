"""Scores of queries against all entities, with the entities split by rows across the devices."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from kgjax.config import Config
from kgjax.core import devices
from kgjax.core.arrays import gather_rows, pad_rows, round_up
from kgjax.core.devices import BATCH, in_32_bits
from kgjax.encoders.base import Cells
from kgjax.graph.neighbours import Memory
from kgjax.model.encoding import Vectors
from kgjax.model.network import Network, Sizes, Weights, flax_variables, memory_table

# (sources, relations) -> chunks: the indices of some queries, and their scores in the leading
# rows and columns of an array that may be padded along both axes.
type ScoreChunks = Callable[[np.ndarray, np.ndarray], Iterator[tuple[np.ndarray, Array]]]

_MOST_SCORES = 2**28
_MOST_QUERIES, _MOST_ON_AN_ACCELERATOR = 256, 1024
_FEW_QUERIES = 4
# When queries go by relation, most relations have few.
_MOST_OF_A_RELATION = 32
_SPECS = {"by_row": P(BATCH), "whole": P()}


class Scorer:
    """Compiles once, for any number of members: sets of weights that share their settings."""

    def __init__(
        self, config: Config, sizes: Sizes, memory: Memory | None, mesh: Mesh | None = None
    ) -> None:
        self._network = Network(config, sizes.relations, vectors_given=True)
        self._memory = memory
        self._mesh = mesh or devices.make_mesh()
        self._by_relation = config.fusion == "both"
        most = _MOST_QUERIES if devices.on_cpu() else _MOST_ON_AN_ACCELERATOR
        most = _MOST_OF_A_RELATION if self._by_relation else most
        self.chunk = int(np.clip(_MOST_SCORES // sizes.entities, _FEW_QUERIES, most))

        def compiled(function: Callable[..., Any], in_specs: Any, out_specs: Any) -> Any:
            precise = jax.default_matmul_precision("highest")(function)
            return jax.jit(
                jax.shard_map(
                    precise,
                    mesh=self._mesh,
                    in_specs=in_specs,
                    out_specs=out_specs,
                    check_vma=False,
                )
            )

        self._scores = compiled(self._local_scores, (_SPECS, P(BATCH), P()), P(None, BATCH))
        self._fused = compiled(self._local_candidates, (_SPECS, P()), P(BATCH))
        self._mean = jax.jit(lambda members: sum(members) / len(members))

    def load(self, weights: Weights, vectors: Vectors) -> dict[str, Any]:
        """One member, placed on the devices."""
        entity = {name: x for name, x in weights["entity"].items() if name in ("gate", "bias")}
        by_row = {**entity, "vector": vectors["entity"]["vector"]}
        if self._memory is not None:
            by_row["memory"] = memory_table(weights, by_row["vector"])
            by_row |= {"cells": self._memory.ids, "kinds": self._memory.kinds.astype(np.int32)}
        count = self._mesh.shape[BATCH]
        member = {
            "by_row": {name: pad_rows(x, round_up(len(x), count)) for name, x in by_row.items()},
            "whole": {"relations": vectors["relation"]["vector"], "flax": flax_variables(weights)},
        }
        return dict(devices.place(member, self._mesh, _SPECS))

    def chunks(
        self, members: Sequence[dict[str, Any]], sources: np.ndarray, relations: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Array]]:
        """The members' mean scores; bound to its members, this is a `ScoreChunks`."""
        size = _FEW_QUERIES if len(sources) <= _FEW_QUERIES else self.chunk
        queries = np.stack([sources, relations], 1).astype(np.int32)
        groups = relations if self._by_relation else np.zeros_like(relations)
        for group in np.unique(groups):
            candidates = [self._candidates(member, group) for member in members]
            in_group = np.flatnonzero(groups == group)
            for start in range(0, len(in_group), size):
                indices = in_group[start : start + size]
                yield indices, self._chunk(members, candidates, pad_rows(queries[indices], size))

    @in_32_bits
    def _chunk(self, members: Sequence[Any], candidates: Sequence[Any], queries: Any) -> Any:
        scores = [self._scores(*own, queries) for own in zip(members, candidates, strict=True)]
        return scores[0] if len(scores) == 1 else self._mean(scores)

    @in_32_bits
    def _candidates(self, member: dict[str, Any], relation: int) -> Any:
        if self._by_relation:
            return self._fused(member, np.int32(relation))
        return member["by_row"]["vector"]

    def _local_scores(self, member: dict[str, Any], candidates: Array, queries: Array) -> Array:
        tables, network = member["by_row"], self._network.bind(member["whole"]["flax"])
        relations = member["whole"]["relations"][queries[:, 1]]

        def of_sources(name: str) -> Array:
            return gather_rows(tables[name], queries[:, 0], BATCH)

        cells = None
        if self._memory is not None:
            vectors = gather_rows(tables["memory"], of_sources("cells"), BATCH)
            cells = Cells(vectors, of_sources("kinds") > 0, of_sources("gate"))
        fused = network.fuse(of_sources("vector"), relations, cells, None)
        return network.scores(network.query(fused, relations, None), candidates, tables.get("bias"))

    def _local_candidates(self, member: dict[str, Any], relation: Array) -> Array:
        """NKGE Eq. 8: this device's entities, each fused with its memory under one relation."""
        tables, whole = member["by_row"], member["whole"]
        memory = jax.lax.all_gather(tables["memory"], BATCH, tiled=True)

        def fuse(row: dict[str, Array]) -> Array:
            cells = Cells(memory[row["cells"]][None], row["kinds"][None] > 0, row["gate"][None])
            network = self._network.bind(whole["flax"])
            return network.fuse(
                row["vector"][None], whole["relations"][relation][None], cells, None
            )[0]

        rows = {name: tables[name] for name in ("vector", "gate", "cells", "kinds")}
        size = devices.chunk_elements() // (tables["cells"].shape[1] * memory.shape[1])
        return jax.lax.map(fuse, rows, batch_size=max(1, size))
