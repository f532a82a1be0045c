"""Each query's shortlist, and the features that describe its candidates.

They depend on the query, the graph, its text and the models' scores: on no held-out answer.
"""

import functools
import itertools
import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from kgjax.evaluation.candidates import on_host
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.model.embedding import EmbeddingScorer
from kgjax.paths.adjacency import Adjacency, index_edges
from kgjax.paths.kernels import threads
from kgjax.paths.rules import Rules
from kgjax.paths.text_links import NO_TEXT, TextLinks, link_text
from kgjax.ranker import describing, features
from kgjax.ranker.counts import Counts, count, recount
from kgjax.ranker.ease import EaseWeights
from kgjax.ranker.priors import Priors
from kgjax.ranker.settings import Reranking

_QUERIES_AT_ONCE = 32
# With no embedding model, a chunk has up to this many queries and this many scores.
_MOST_QUERIES, _FEW_QUERIES, _MOST_SCORES = 256, 4, 2**22
# Counts and confidences are on a log scale above 1 / this. All features must fit in 16 bits.
_RESOLUTION, _LARGEST = 200, 1e4


class DescribedChunk(NamedTuple):
    """Some of the queries that were asked, with their shortlists."""

    indices: np.ndarray  # (n,) among those asked
    scores: np.ndarray  # the first model's or else the first guess, padded as in a `Chunk`
    candidates: np.ndarray  # (n, k), padded with -1
    features: np.ndarray  # (n, k, features)


type _Tables = tuple[tuple[EaseWeights, EaseWeights], Priors]
type _Started = tuple[list[Future[None]], DescribedChunk]


def text_for(graph: Graph, settings: Reranking) -> TextLinks:
    """The graph's text links, unless `settings` leave text out."""
    return NO_TEXT if settings.is_instant or "text" in settings.hidden_groups else link_text(graph)


class GraphEvidence:
    """A graph, its `text` and its `counts`, by which it describes queries.

    Attributes:
      lists_guesses: whether shortlists draw on the first guess. Those of format 1 do not.
    """

    def __init__(
        self,
        graph: Graph,
        settings: Reranking,
        text: TextLinks,
        counts: Counts | None = None,
        lists_guesses: bool = True,
    ) -> None:
        self.graph, self.settings, self.text = graph, settings, text
        self.size, self.lists_guesses = settings.shortlist, lists_guesses
        self.counts = counts or count(graph, self.index, settings)
        self._spaces: queue.SimpleQueue[describing.Workspace] = queue.SimpleQueue()

    @functools.cached_property
    def index(self) -> Adjacency:
        """The triples and the text links, laid out for walking."""
        return index_edges(self.graph, self.text)

    @property
    def rules(self) -> Rules:
        """Those of the counts."""
        return self.counts.rules

    @functools.cached_property
    def _tables(self) -> _Tables:
        ease = self.counts.ease
        return (ease, ease.transposed()), Priors(self.graph, self.index, self.rules)

    def on(self, graph: Graph) -> GraphEvidence:
        """The evidence of another graph, with any of these counts that still hold for it."""
        text = text_for(graph, self.settings)
        other = GraphEvidence(graph, self.settings, text, self.counts, self.lists_guesses)
        other.counts = recount(self.counts, self.graph, graph, other.index, self.settings)
        return other

    def describe(
        self, models: Sequence[EmbeddingScorer], queries: Queries, names: Sequence[str]
    ) -> Iterator[DescribedChunk]:
        """The queries' shortlists, with the features that have these `names`, in that order."""
        columns = features.feature_columns(names, len(models))
        order = np.argsort(queries.relations, kind="stable")
        asked = Queries(*(np.asarray(x, np.int64)[order] for x in queries[:2]))
        vectors = [model.unit_vectors for model in models]

        def start(indices: np.ndarray, rows: int, scores: list[np.ndarray]) -> _Started:
            guesses = np.zeros((rows, len(self.graph.entities)), np.float32)
            candidates = np.full((len(indices), self.size), -1, np.int32)
            out = np.empty((*candidates.shape, len(columns)), np.float32)
            some = asked.take(indices)
            fill = functools.partial(self._fill, self._tables, vectors, columns)
            work = [
                pool.submit(
                    fill, some.take(x), [y[x] for y in scores], guesses[x], candidates[x], out[x]
                )
                for x in _parts(some.relations)
            ]
            return work, DescribedChunk(order[indices], [*scores, guesses][0], candidates, out)

        with threads() as pool:
            started = itertools.starmap(start, self._scored(models, asked))
            # The cores are at work on the next chunk while the caller has this one.
            for (work, chunk), _ in itertools.pairwise(itertools.chain(started, [None])):  # type: ignore[misc]
                for part in work:
                    part.result()
                yield chunk

    def _scored(
        self, models: Sequence[EmbeddingScorer], queries: Queries
    ) -> Iterator[tuple[np.ndarray, int, list[np.ndarray]]]:
        """Chunks of queries: their indices, their padded number, and each model's scores."""
        if not models:
            everyone = np.arange(len(queries.sources))
            size = int(np.clip(_MOST_SCORES // self.index.entities, _FEW_QUERIES, _MOST_QUERIES))
            size = _FEW_QUERIES if len(everyone) <= _FEW_QUERIES else size
            yield from ((everyone[x : x + size], size, []) for x in everyone[::size])
            return
        for indices, chunk in models[0].chunks(queries):
            # An auxiliary model answers in order, and in chunks of the same size.
            others = (next(model.chunks(queries.take(indices)))[1] for model in models[1:])
            yield indices, len(chunk), [_read_only(on_host(x)) for x in (chunk, *others)]

    def _fill(
        self,
        tables: _Tables,
        vectors: list[np.ndarray],
        columns: np.ndarray,
        queries: Queries,
        scores: list[np.ndarray],
        guesses: np.ndarray,
        candidates: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """For a few queries of one relation: their `guesses`, `candidates` and features."""
        index, space, (ease, priors) = self.index, self._borrow(), tables
        asked = int(queries.relations[0]), queries.sources
        prior, shape = priors.of(asked[0]), candidates.shape
        lists = np.zeros((shape[0], len(scores) + describing.OWN_LISTS, self.size), np.int32)
        values, drawn_on = np.zeros(lists.shape, "f4"), lists.shape[1] - (not self.lists_guesses)
        for m, own in enumerate(scores):
            describing.list_best(index, space, *asked, own, lists[:, m], values[:, m])
        kinds = features.SOURCE_FEATURES, features.CANDIDATE_FEATURES, features.GUESS_FEATURES
        records = tuple(np.zeros(shape, x) for x in kinds)
        outputs: Any = lists, values, drawn_on, guesses, candidates, records
        describing.describe_by_graph(index, self.rules, ease, prior, space, *asked, *outputs)
        self._spaces.put(space)
        of_models = np.zeros((*shape, len(scores)), features.MODEL_FEATURES)
        for m, own in enumerate(scores):
            model = own, values[:, m], vectors[m]
            describing.describe_by_model(index, *model, *asked, candidates, of_models[..., m])

        flat = [x.view(np.float32).reshape(*shape, -1) for x in (*records, of_models)]
        flat[2][..., -len(prior.summary) :] = prior.summary
        chosen = np.concatenate(flat, -1).take(columns, -1)
        logs = np.copysign(np.log1p(_RESOLUTION * np.abs(chosen)), chosen)
        is_count = columns < flat[0].shape[-1] + flat[1].shape[-1]
        np.clip(np.where(is_count, logs, chosen), -_LARGEST, _LARGEST, out=out)

    def _borrow(self) -> describing.Workspace:
        try:
            return self._spaces.get_nowait()
        except queue.Empty:
            return describing.new_workspace(self.index)


def _parts(relations: np.ndarray) -> list[slice]:
    """Short runs of queries with one relation."""
    is_start = np.diff(relations, prepend=-1) != 0
    is_start[::_QUERIES_AT_ONCE] = True
    starts = np.flatnonzero(is_start).tolist()
    return [slice(*x) for x in itertools.pairwise([*starts, len(relations)])]


def _read_only(scores: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel again for arrays that differ in being writable."""
    view = scores.view()
    view.flags.writeable = False
    return view
