"""Scores of given answers, and how a triple stands among the rivals in its two queries."""

import numpy as np

from kgjax.calibration.query_calibration import QueryCalibration
from kgjax.evaluation.candidates import Block, in_query_order, on_host, sweep
from kgjax.graph.answers import Grouped, KnownAnswers, contains
from kgjax.graph.queries import Queries, as_queries
from kgjax.graph.roles import Roles
from kgjax.model.scorer import NonFiniteScores, Scorer

_LEAST_LOG_CHANCE = -25.0
_LEAST_AFFINITY = 1e-3
_LEAST_KINSHIP = 1e-2
_MOST_PEERS = 32
# Columns of the evidence, for the tail's query and for the head's.
_LOG_CHANCE, _RECIPROCAL_RANK, _LOG_ROOM = [1, 11], [4, 14], [7, 17]
# Weights that give the mean log chance that a query lacks an answer, and that it is this one.
PROMISE = np.isin(np.arange(23), _LOG_CHANCE + _LOG_ROOM) / 2


def answer_scores(scorer: Scorer, queries: np.ndarray) -> np.ndarray:
    """The score of each of (n, 3) sources, relations and answers."""
    grouped, scores = Grouped(queries), np.empty(len(queries), np.float32)
    for indices, chunk in scorer.chunks(Queries(grouped.distinct[:, 0], grouped.distinct[:, 1])):
        rows, asked = grouped.members(indices)
        scores[asked] = on_host(chunk)[rows, queries[asked, 2]]
    if not np.isfinite(scores).all():
        raise NonFiniteScores
    return scores


def triple_scores(scorer: Scorer, triples: np.ndarray, num_relations: int) -> np.ndarray:
    """A stand-alone triple scores the mean of its two directions."""
    both = answer_scores(scorer, as_queries(triples, num_relations))
    return np.asarray(both.reshape(2, -1).mean(0))


def gather_evidence(
    scorer: Scorer,
    triples: np.ndarray,
    graph: Roles,
    calibration: QueryCalibration,
) -> np.ndarray:
    """(n, features) for one or more triples.

    The first is the triple's score. Each direction adds the answer's chance and rank among the
    candidates that `graph` does not give, each on two scales; the query's other answers in
    `graph`, the room that they leave for one more, and how many of them are linked to this one;
    and the answer's degree and affinity for its role. The last two say whether another triple
    joins the two entities, and whether the reverse triple does.
    """
    num_entities, num_relations = graph.num_entities, graph.num_relations
    queries = as_queries(triples, num_relations)
    grouped, known = Grouped(queries), KnownAnswers(graph.triples, num_relations, triples)

    def read(block: Block) -> tuple[np.ndarray, ...]:
        rows, asked = grouped.members(block.indices)
        own = block.scores[rows, queries[asked, 2]]
        is_known = np.isinf(block.open_scores[rows, queries[asked, 2]])
        others = num_entities - block.counts[rows] - is_known
        above = block.leading(rows, lambda scores: scores > own)
        chance = np.maximum(calibration.chances(block.profile).log(rows, own), _LEAST_LOG_CHANCE)
        standing = chance, np.exp(chance), np.log1p(above), 1 / (1 + above)
        return asked, own, is_known, others, np.stack(standing, 1)

    parts = sweep(scorer, grouped.distinct, known, num_entities, read)
    _, own, is_known, others, standing = in_query_order(parts)
    _, roles, answers = queries.T
    directed = np.column_stack(
        [
            standing,
            np.log1p(others),
            others == 0,
            np.log(graph.room(roles, others)),
            np.log(_kinship(queries, known, graph) + _LEAST_KINSHIP),
            np.log1p(graph.degrees[answers]),
            np.log(graph.affinities(answers, roles) + _LEAST_AFFINITY),
        ]
    )
    heads, _, tails = triples.T
    linked = graph.links.count(heads, tails) > is_known[: len(triples)]
    reverse = contains(graph.triples, triples[:, ::-1])
    pair = [x & (heads != tails) for x in (linked, reverse)]
    return np.column_stack([own.reshape(2, -1).mean(0), *np.split(directed, 2), *pair])


def ranks_of(evidence: np.ndarray) -> np.ndarray:
    """(n, 2): the ranks of each triple's tail and head in their queries."""
    return np.asarray(np.rint(1 / evidence[:, _RECIPROCAL_RANK]))


def _kinship(queries: np.ndarray, known: KnownAnswers, graph: Roles) -> np.ndarray:
    """The share of each query's known answers, or of an even sample, that are linked to its own."""
    starts, ends = known.ranges(queries[:, 0], queries[:, 1])
    counts = np.minimum(ends - starts, _MOST_PEERS)
    shares = np.zeros(len(queries))
    for place in range(counts.max()):
        some = np.flatnonzero(counts > place)
        peers = known.answers[starts[some] + place * (ends[some] - starts[some]) // counts[some]]
        shares[some] += (graph.links.count(queries[some, 2], peers) > 0) / counts[some]
    return shares
