"""Each query's shortlist, and the features that describe its candidates.

They depend on the query, the training graph, the text and the models' scores: on no answer.
"""

import functools
import queue
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from kgjax.evaluation.candidates import on_host
from kgjax.graph import graph as facts
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.queries import Queries
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.scorer import Scorer
from kgjax.paths.adjacency import Graph, edge_range, group_range, spread
from kgjax.paths.kernels import in_threads, kernel, whole
from kgjax.paths.rules import Rules
from kgjax.paths.walks import Walk, mark_answers, new_walk
from kgjax.ranker import comparison, reach
from kgjax.ranker.counts import Counts, graph_of
from kgjax.ranker.ease import Alike
from kgjax.ranker.reach import Reached, Tally, clear, listed, new_reached, new_tally
from kgjax.ranker.shortlist import best_of, merge


def _named(group: str, prefix: str, columns: Sequence[str]) -> list[tuple[str, str]]:
    return [(group, f"{prefix}_{column}") for column in columns]


# (group, name) of each feature of the graph, and then of each model.
GRAPH_FEATURES = [
    ("direct", "rule"),
    *_named("paths", "path", reach.PATH_COLUMNS),
    *_named("text", "path", reach.PATH_COLUMNS),
    *_named("rules", "peers", reach.FIXED_COLUMNS),
    *_named("text", "peers", reach.FIXED_COLUMNS),
    *_named("linear", "linear", reach.LINEAR_COLUMNS[:-1]),
    ("direct", "linear_pair"),
    *_named("rules", "answers", comparison.LIKENESS_COLUMNS),
    *_named("text", "answers", comparison.LIKENESS_COLUMNS),
    ("direct", "links"),
    *_named("neighbours", "neighbours", comparison.NEIGHBOUR_COLUMNS[1:]),
    *_named("text", "neighbours", comparison.NEIGHBOUR_COLUMNS),
    *_named("text", "words", comparison.WORD_COLUMNS),
    *_named("degrees", "candidate", comparison.DEGREE_COLUMNS),
    *_named("degrees", "source", ("degree", "answers")),
]
MODEL_FEATURES = [
    *_named("scores", "model", ("score", "answers", "rank")),
    *_named("similarity", "cosine", comparison.SIMILARITY_COLUMNS),
]
_LIKENESS, _NEIGHBOURS, _WORDS, _DEGREES, _SOURCE = (
    GRAPH_FEATURES.index(x)
    for x in [
        ("rules", "answers_best"),
        ("direct", "links"),
        ("text", "words_mention_0"),
        ("degrees", "candidate_degree"),
        ("degrees", "source_degree"),
    ]
)
_LIKENESS_WIDTH = len(comparison.LIKENESS_COLUMNS)
_NEIGHBOURS_WIDTH = len(comparison.NEIGHBOUR_COLUMNS)
_GRAPH_WIDTH, _MODEL_WIDTH = len(GRAPH_FEATURES), len(MODEL_FEATURES)
_QUERIES_AT_ONCE = 16
# The graph's features are on a log scale above 1 / this. All must fit in 16 bits.
_RESOLUTION, _LARGEST = 200, 1e4


def feature_groups(models: int) -> list[str]:
    """The group of each feature, with this many bases."""
    return [group for group, _ in GRAPH_FEATURES + models * MODEL_FEATURES]


def feature_names(models: int) -> list[str]:
    """The name of each feature, with this many bases."""
    return ["/".join(x) for x in GRAPH_FEATURES + models * MODEL_FEATURES]


class Base(NamedTuple):
    """What the re-ranker takes from a model: its scores, and its entities as unit vectors."""

    scorer: Scorer
    vectors: np.ndarray

    @classmethod
    def of(cls, model: EmbeddingScorer) -> Base:
        """An ensemble's cosine is the mean of its seeds'."""
        tables = [x.vectors.entity.vector for x in model.members]
        units = [x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-20) for x in tables]
        return cls(model, np.hstack(units, dtype=np.float32) / np.float32(len(units) ** 0.5))


class Shortlists(NamedTuple):
    """(n, k) candidates, padded with -1, and their (n, k, features) description."""

    candidates: np.ndarray
    features: np.ndarray


class _Workspace(NamedTuple):
    walk: Walk
    reached: Reached
    nodes: Tally
    groups: Tally
    everyone: np.ndarray
    lists: np.ndarray
    values: np.ndarray


@kernel
def _describe_by_model(
    graph: Graph,
    scores: np.ndarray,
    best: np.ndarray,
    source: int,
    relation: int,
    candidates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Scores relative to the `best` open one, since a model's scores may share any offset."""
    start, end = group_range(graph, source, relation)
    answers, known = spread(start, end, 256, source), 0.0
    for edge in answers:
        known += (scores[graph.members[edge]] - best[0]) / len(answers)
    for i, candidate in enumerate(candidates):
        above = 0
        for score in best:
            above += score > scores[candidate]
        out[i, 0], out[i, 1], out[i, 2] = scores[candidate] - best[0], known, np.log1p(above)


@kernel
def _describe(
    graph: Graph,
    rules: Rules,
    alike: tuple[Alike, Alike],
    space: _Workspace,
    queries: np.ndarray,
    fits: np.ndarray,
    scores: tuple[np.ndarray, ...],
    vectors: tuple[np.ndarray, ...],
    found: Shortlists,
) -> None:
    walk, reached, nodes, groups, everyone, lists, values = space
    for q in range(len(queries)):
        source, relation, out = queries[q, 0], queries[q, 1], found.features[q]
        mark_answers(graph, walk, source, relation, whole(1))
        reach.follow_paths(graph, rules, walk, reached, source, relation)
        for kind in range(2):
            reach.follow_peers(graph, reached, source, relation, kind == 1)
        reach.follow_weights(graph, alike[0], alike[1], reached, source, relation)
        for m in range(len(scores)):
            best_of(scores[m][q], everyone, walk.is_answer, lists[m], values[m])
        strong = reached.strength
        best_of(strong.sums, listed(strong), walk.is_answer, lists[-1], values[-1])
        linear = reached.table[:, reach.LINEAR]
        best_of(linear, listed(strong), walk.is_answer, lists[-2], values[-2])
        mark_answers(graph, walk, source, relation, whole(0))
        candidates = found.candidates[q][: merge(lists, walk.is_answer, found.candidates[q])]

        for i, candidate in enumerate(candidates):
            for column in range(reach.WIDTH):
                out[i, column] = reached.table[candidate, column]
        for entity in listed(strong):
            reached.table[entity] = 0
        clear(strong)
        for kind in range(2):
            part = out[:, _LIKENESS + kind * _LIKENESS_WIDTH :]
            comparison.like_answers(graph, groups, source, relation, kind == 1, candidates, part)
            part = out[:, _NEIGHBOURS + kind * _NEIGHBOURS_WIDTH :]
            comparison.shared_neighbours(graph, nodes, groups, source, kind == 1, candidates, part)
        comparison.shared_words(graph, nodes, source, candidates, out[:, _WORDS:])
        comparison.degrees(graph, fits[q], source, relation, candidates, out[:, _DEGREES:])
        start, end = edge_range(graph, source, False)
        out[:, _SOURCE] = end - start
        start, end = group_range(graph, source, relation)
        out[:, _SOURCE + 1] = end - start
        for m in range(len(scores)):
            part = out[:, _GRAPH_WIDTH + m * _MODEL_WIDTH :]
            _describe_by_model(graph, scores[m][q], values[m], source, relation, candidates, part)
            comparison.similarities(graph, vectors[m], source, relation, candidates, part[:, 3:])


class Evidence:
    """Describes queries by `counts` on the training graph of `data`, in shortlists of `size`."""

    def __init__(self, data: facts.Graph, counts: Counts, size: int) -> None:
        self.counts, self.size, self._data = counts, min(size, len(data.entities)), data
        self._spaces: queue.SimpleQueue[_Workspace] = queue.SimpleQueue()

    @functools.cached_property
    def graph(self) -> Graph:
        """The graph that is walked."""
        return graph_of(self._data, self.counts.text)

    @functools.cached_property
    def known(self) -> KnownAnswers:
        """The training answers, which no shortlist holds."""
        return self._data.answers

    @functools.cached_property
    def _alike(self) -> tuple[Alike, Alike]:
        return self.counts.alike, self.counts.alike.transposed()

    @functools.cached_property
    def _fits(self) -> scipy.sparse.csr_array:
        """Of the entities that take the column's step, the share that take the row's."""
        graph = self.graph
        real = graph.steps < graph.first_text_step
        takes = scipy.sparse.csr_array(
            (np.ones(real.sum(), np.float32), (graph.owners[real], graph.steps[real])),
            shape=(graph.entities, graph.first_text_step),
        )
        return (takes.T @ takes).multiply(1 / (takes.sum(0) + 1)[None]).tocsr()

    def chunks(
        self, bases: Sequence[Base], sources: np.ndarray, relations: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Shortlists]]:
        """The indices of some queries, the first base's padded scores, and their shortlists."""
        for indices, chunk in bases[0].scorer.chunks(Queries(sources, relations)):
            queries = np.stack([sources[indices], relations[indices]], 1).astype(np.int64)
            # An adviser answers in order, and in chunks of the same size.
            others = (next(x.scorer.chunks(Queries(*queries.T)))[1] for x in bases[1:])
            scores = [_read_only(on_host(x)) for x in (chunk, *others)]
            yield indices, scores[0], self._shortlists(queries, scores, [x.vectors for x in bases])

    def _shortlists(
        self, queries: np.ndarray, scores: list[np.ndarray], vectors: list[np.ndarray]
    ) -> Shortlists:
        found = Shortlists(
            np.full((len(queries), self.size), -1, np.int32),
            np.zeros((len(queries), self.size, len(feature_names(len(scores)))), np.float32),
        )
        shared = self.graph, self.counts.rules, self._alike
        fits = self._fits[self.graph.inverses[queries[:, 1]]].toarray().astype(np.float32)

        def describe(start: int) -> None:
            part, space = slice(start, start + _QUERIES_AT_ONCE), self._borrow(len(scores))
            models = tuple(x[part] for x in scores), tuple(vectors)
            into = Shortlists(*(x[part] for x in found))
            _describe(*shared, space, queries[part], fits[part], *models, into)
            self._spaces.put(space)
            counted = into.features[..., :_GRAPH_WIDTH]
            np.copysign(np.log1p(_RESOLUTION * np.abs(counted)), counted, out=counted)
            np.clip(into.features, -_LARGEST, _LARGEST, out=into.features)

        in_threads(describe, range(0, len(queries), _QUERIES_AT_ONCE))
        return found

    def _borrow(self, models: int) -> _Workspace:
        try:
            return self._spaces.get_nowait()
        except queue.Empty:
            graph, shape = self.graph, (models + 2, self.size)
            return _Workspace(
                new_walk(graph),
                new_reached(graph),
                new_tally(len(graph.signatures)),
                new_tally(len(graph.steps)),
                np.arange(graph.entities, dtype=np.int32),
                np.zeros(shape, np.int32),
                np.zeros(shape, np.float32),
            )


def _read_only(scores: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel again for arrays that differ in being writable."""
    view = scores.view()
    view.flags.writeable = False
    return view
