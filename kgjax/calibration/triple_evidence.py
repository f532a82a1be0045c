"""How a triple stands in its two queries and in the graph: the inputs of its probability."""

from typing import NamedTuple

import numpy as np

from kgjax.calibration.queries import QueryCalibration
from kgjax.evaluation.candidates import Candidates, sweep
from kgjax.graph.answers import Grouped, contains
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.model.scorer import Scorer

_LEAST_LOG_PROBABILITY = -25.0
_LEAST_AFFINITY, _LEAST_LINKED_SHARE = 1e-3, 1e-2
_MOST_PEERS = 32


class _OfAnswer(NamedTuple):
    """The evidence on one end of each triple, as the answer to a query."""

    log_probability: np.ndarray  # These four are among the answers that the graph does not give.
    probability: np.ndarray
    log_rank: np.ndarray
    reciprocal_rank: np.ndarray
    log_other_answers: np.ndarray  # to the query, in the graph
    is_only_answer: np.ndarray
    log_room: np.ndarray  # for one more answer
    log_linked_share: np.ndarray  # of the other answers, to this one
    log_degree: np.ndarray
    log_affinity: np.ndarray  # for its role


# Stored calibrations have a weight for each, in this order. The last two say whether another
# triple joins the two entities, and whether the reverse triple does.
COLUMNS = (
    "score",
    *(f"{end}_{name}" for end in ("tail", "head") for name in _OfAnswer._fields),
    *("is_linked", "has_reverse"),
)


def column(evidence: np.ndarray, name: str) -> np.ndarray:
    """One of the `COLUMNS`."""
    return evidence[:, COLUMNS.index(name)]


def gather_evidence(
    scorer: Scorer, triples: np.ndarray, calibration: QueryCalibration
) -> np.ndarray:
    """(n, `COLUMNS`) for one or more triples, beside the facts of the scorer's graph."""
    graph, roles = scorer.graph, scorer.graph.roles
    queries, answers = graph.queries(triples)
    grouped = Grouped(queries)

    def read(among: Candidates) -> tuple[np.ndarray, ...]:
        rows, asked = grouped.members(among.indices)
        own = among.scores[rows, answers[asked]]
        is_known = np.isinf(among.open_scores[rows, answers[asked]])
        others = len(graph.entities) - among.counts[rows] - is_known
        above = among.leading(rows, lambda scores: scores > own)
        return asked, own, is_known, others, above, calibration.log_probabilities(among, rows, own)

    _, own, is_known, others, above, logs = sweep(scorer, grouped.distinct, graph.answers, read)
    logs = np.maximum(logs, _LEAST_LOG_PROBABILITY)
    of_answers = _OfAnswer(
        log_probability=logs,
        probability=np.exp(logs),
        log_rank=np.log1p(above),
        reciprocal_rank=1 / (1 + above),
        log_other_answers=np.log1p(others),
        is_only_answer=others == 0,
        log_room=np.log(roles.room(queries.relations, others)),
        log_linked_share=np.log(_linked_shares(graph, queries, answers) + _LEAST_LINKED_SHARE),
        log_degree=np.log1p(roles.degrees[answers]),
        log_affinity=np.log(roles.affinities(answers, queries.relations) + _LEAST_AFFINITY),
    )
    heads, _, tails = triples.T
    is_linked = (roles.links.count(heads, tails) > is_known[: len(triples)]) & (heads != tails)
    has_reverse = contains(graph.triples, triples[:, ::-1]) & (heads != tails)
    both_ends = np.split(np.column_stack(of_answers), 2)
    return np.column_stack([own.reshape(2, -1).mean(0), *both_ends, is_linked, has_reverse])


def ranks_of(evidence: np.ndarray) -> np.ndarray:
    """(2, n): the ranks of the triples' tails, and of their heads."""
    return np.rint([1 / column(evidence, f"{end}_reciprocal_rank") for end in ("tail", "head")])


def _linked_shares(graph: Graph, queries: Queries, answers: np.ndarray) -> np.ndarray:
    """The share of each query's known answers, or of an even sample, that are linked to its own."""
    known = graph.answers
    starts, ends = known.ranges(queries.sources, queries.relations)
    counts = np.minimum(ends - starts, _MOST_PEERS)
    shares = np.zeros(len(answers))
    for place in range(counts.max()):
        some = np.flatnonzero(counts > place)
        peers = known.answers[starts[some] + place * (ends[some] - starts[some]) // counts[some]]
        shares[some] += (graph.roles.links.count(answers[some], peers) > 0) / counts[some]
    return shares
