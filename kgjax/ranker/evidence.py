"""Each query's shortlist, and the features that describe its candidates.

They depend on the query, the graph, its text and the models' scores: on no held-out answer.
"""

import functools
import queue
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kgjax.evaluation.candidates import on_host
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.model.embedding import EmbeddingScorer
from kgjax.paths.adjacency import Adjacency, index_edges
from kgjax.paths.kernels import in_threads, int64, kernel
from kgjax.paths.rules import Rules, mine_rules
from kgjax.paths.text_links import NO_TEXT, TextLinks, link_text
from kgjax.paths.walks import Walk, mark_answers, new_walk
from kgjax.ranker import candidate_features, features, source_features
from kgjax.ranker.ease import EaseWeights, fit_ease
from kgjax.ranker.settings import Reranking
from kgjax.ranker.shortlist import Shortlist, interleave, keep_best
from kgjax.ranker.tally import Tally, clear, in_use, new_tally

_QUERIES_AT_ONCE = 16
# The graph's features are on a log scale above 1 / this. All must fit in 16 bits.
_RESOLUTION, _LARGEST = 200, 1e4


class DescribedChunk(NamedTuple):
    """Some of the queries that were asked, with their shortlists."""

    indices: np.ndarray  # (n,) among those asked
    scores: np.ndarray  # the first model's, padded as in a `Chunk`
    candidates: np.ndarray  # (n, k), padded with -1
    features: np.ndarray  # (n, k, features)


class _Workspace(NamedTuple):
    walk: Walk
    reached: source_features.Reached
    nodes: Tally
    groups: Tally
    everyone: np.ndarray
    lists: np.ndarray  # (models + 2, k) the best of each model, of EASE, and of the rules
    values: np.ndarray  # their scores


@kernel
def _describe(
    index: Adjacency,
    rules: Rules,
    ease: tuple[EaseWeights, ...],
    space: _Workspace,
    queries: np.ndarray,
    fits: np.ndarray,
    scores: tuple[np.ndarray, ...],
    vectors: tuple[np.ndarray, ...],
    candidates: np.ndarray,
    records: tuple[np.ndarray, ...],
) -> None:
    walk, reached, nodes, groups, everyone, lists, values = space
    table, strength = reached.table, reached.strength
    of_source, of_candidate, of_models = records
    for q in range(len(queries)):
        source, relation = queries[q, 0], queries[q, 1]
        mark_answers(index, walk, source, relation, int64(1))
        source_features.follow_paths(index, rules, walk, reached, source, relation)
        for text in (False, True):
            source_features.follow_peers(index, reached, source, relation, text)
        source_features.follow_ease(index, ease, reached, source, relation)
        for m in range(len(scores)):
            keep_best(scores[m][q], everyone, walk.is_answer, lists[m], values[m])
        keep_best(table["ease"]["sum"], in_use(strength), walk.is_answer, lists[-2], values[-2])
        keep_best(strength.sums, in_use(strength), walk.is_answer, lists[-1], values[-1])
        mark_answers(index, walk, source, relation, int64(0))
        count = interleave(lists, walk.is_answer, candidates[q])
        shortlist, out = Shortlist(source, relation, candidates[q][:count]), of_candidate[q]

        for i, candidate in enumerate(shortlist.candidates):
            of_source[q, i] = table[candidate]
        for entity in in_use(strength):
            table[entity] = table[-1]
        clear(strength)
        for text in (False, True):
            candidate_features.like_answers(index, groups, shortlist, text, out)
            candidate_features.shared_neighbours(index, nodes, groups, shortlist, text, out)
        candidate_features.shared_words(index, nodes, shortlist, out)
        candidate_features.degrees(index, fits[q], shortlist, out)
        for m in range(len(scores)):
            own = of_models[q, :, m]
            candidate_features.model_scores(index, scores[m][q], values[m], shortlist, own)
            candidate_features.cosines(index, vectors[m], shortlist, own)


def text_for(graph: Graph, settings: Reranking) -> TextLinks:
    """The graph's text links, unless `settings` leave text out."""
    return NO_TEXT if "text" in settings.hidden_groups else link_text(graph)


class GraphEvidence:
    """The rules and the linear model of a graph and its `text`, by which it describes queries.

    Both are worked out from the graph's triples, unless they are given as `counts`.
    """

    def __init__(
        self,
        graph: Graph,
        settings: Reranking,
        text: TextLinks,
        counts: tuple[Rules, EaseWeights] | None = None,
    ) -> None:
        self.graph, self.settings, self.text = graph, settings, text
        self.size = min(settings.shortlist, len(graph.entities))
        self.rules, self.ease = counts or (
            mine_rules(self.index, graph.triples, settings.path_length, settings.path_rules),
            fit_ease(self.index),
        )
        self._spaces: queue.SimpleQueue[_Workspace] = queue.SimpleQueue()

    @functools.cached_property
    def index(self) -> Adjacency:
        """The triples and the text links, laid out for walking."""
        return index_edges(self.graph, self.text)

    @functools.cached_property
    def _ease_both_ways(self) -> tuple[EaseWeights, EaseWeights]:
        return self.ease, self.ease.transposed()

    def describe(
        self, models: Sequence[EmbeddingScorer], queries: Queries, names: Sequence[str]
    ) -> Iterator[DescribedChunk]:
        """The queries' shortlists, with the features that have these `names`, in that order."""
        columns = features.feature_columns(names, len(models))
        vectors = tuple(model.unit_vectors for model in models)
        for indices, chunk in models[0].chunks(queries):
            pairs = np.stack([queries.sources[indices], queries.relations[indices]], 1, dtype="i8")
            # An auxiliary model answers in order, and in chunks of the same size.
            others = (next(model.chunks(Queries(*pairs.T)))[1] for model in models[1:])
            scores = [_read_only(on_host(x)) for x in (chunk, *others)]
            yield DescribedChunk(indices, scores[0], *self._lists(pairs, scores, vectors, columns))

    def _lists(
        self, pairs: np.ndarray, scores: list[np.ndarray], vectors: Any, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        candidates = np.full((len(pairs), self.size), -1, np.int32)
        out = np.empty((*candidates.shape, len(columns)), np.float32)
        index, ease = self.index, self._ease_both_ways
        fits = self.graph.roles.shares(pairs[:, 1])

        def describe(start: int) -> None:
            part, space = slice(start, start + _QUERIES_AT_ONCE), self._borrow(len(scores))
            shape = candidates[part].shape
            records = (
                np.zeros(shape, features.SOURCE_FEATURES),
                np.zeros(shape, features.CANDIDATE_FEATURES),
                np.zeros((*shape, len(scores)), features.MODEL_FEATURES),
            )
            inputs = pairs[part], fits[part], tuple(x[part] for x in scores), vectors
            _describe(index, self.rules, ease, space, *inputs, candidates[part], records)
            self._spaces.put(space)
            *of_graph, of_models = (x.view(np.float32).reshape(*shape, -1) for x in records)
            logs = [np.copysign(np.log1p(_RESOLUTION * np.abs(x)), x) for x in of_graph]
            chosen = np.concatenate([*logs, of_models], -1).take(columns, -1)
            np.clip(chosen, -_LARGEST, _LARGEST, out=out[part])

        in_threads(describe, range(0, len(pairs), _QUERIES_AT_ONCE))
        return candidates, out

    def _borrow(self, models: int) -> _Workspace:
        try:
            return self._spaces.get_nowait()
        except queue.Empty:
            index, shape = self.index, (models + 2, self.size)
            return _Workspace(
                new_walk(index),
                source_features.new_reached(index.entities),
                new_tally(len(index.signatures)),
                new_tally(len(index.steps)),
                np.arange(index.entities, dtype=np.int32),
                np.zeros(shape, np.int32),
                np.zeros(shape, np.float32),
            )


def _read_only(scores: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel again for arrays that differ in being writable."""
    view = scores.view()
    view.flags.writeable = False
    return view
