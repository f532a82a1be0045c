"""The kernel that shortlists the candidates of some queries, and fills in their features."""

from typing import NamedTuple

import numpy as np

from kgjax.paths.adjacency import Adjacency
from kgjax.paths.kernels import int64, kernel
from kgjax.paths.rules import Rules
from kgjax.paths.walks import Walk, mark_answers, new_walk
from kgjax.ranker import candidate_features, source_features
from kgjax.ranker.ease import EaseWeights
from kgjax.ranker.guess import describe_guess, guess, keep_best_guesses
from kgjax.ranker.nearness import Nearness, new_nearness
from kgjax.ranker.priors import Prior
from kgjax.ranker.shortlist import Shortlist, interleave, keep_best
from kgjax.ranker.tally import Tally, clear, in_use, new_tally

# A shortlist draws on each model's best, and then on those of EASE, the rules and the first guess.
OWN_LISTS = 3


class Workspace(NamedTuple):
    """One thread's."""

    walk: Walk
    reached: source_features.Reached
    near: Nearness
    nodes: Tally
    groups: Tally
    everyone: np.ndarray


def new_workspace(index: Adjacency) -> Workspace:
    """An empty workspace."""
    return Workspace(
        new_walk(index),
        source_features.new_reached(index.entities),
        new_nearness(index.entities),
        new_tally(len(index.signatures)),
        new_tally(len(index.steps)),
        np.arange(index.entities, dtype=np.int32),
    )


@kernel
def list_best(
    index: Adjacency,
    space: Workspace,
    relation: int,
    sources: np.ndarray,
    scores: np.ndarray,
    lists: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fills a row of `lists` with a model's best open candidates for each source."""
    for q, source in enumerate(sources):
        mark_answers(index, space.walk, source, relation, int64(1))
        keep_best(scores[q], space.everyone, space.walk.is_answer, lists[q], values[q])
        mark_answers(index, space.walk, source, relation, int64(0))


@kernel
def describe_by_graph(
    index: Adjacency,
    rules: Rules,
    ease: tuple[EaseWeights, ...],
    prior: Prior,
    space: Workspace,
    relation: int,
    sources: np.ndarray,
    lists: np.ndarray,
    values: np.ndarray,
    drawn_on: int,
    guesses: np.ndarray,
    candidates: np.ndarray,
    records: tuple[np.ndarray, ...],
) -> None:
    """Fills the last `OWN_LISTS` of `lists` and their `values`, the `guesses`, the `candidates`
    from the first `drawn_on` lists, and their `records`. Each has a row for each source."""
    walk, reached, near, nodes, groups, _ = space
    table, strength = reached.table, reached.strength
    of_source, of_candidate, of_guess = records
    has_text = index.has_text
    for q, source in enumerate(sources):
        mark_answers(index, walk, source, relation, int64(1))
        source_features.follow_paths(index, rules, walk, reached, source, relation)
        for text in range(1 + has_text):
            source_features.follow_peers(index, reached, source, relation, text == 1)
        source_features.follow_ease(index, ease, reached, source, relation)
        guess(index, prior, near, source, relation, guesses[q])
        found, is_answer = in_use(strength), walk.is_answer
        keep_best(table["ease"]["sum"], found, is_answer, lists[q, -3], values[q, -3])
        keep_best(strength.sums, found, is_answer, lists[q, -2], values[q, -2])
        keep_best_guesses(prior, near, guesses[q], is_answer, lists[q, -1], values[q, -1])
        mark_answers(index, walk, source, relation, int64(0))
        count = interleave(lists[q, :drawn_on], is_answer, candidates[q])
        shortlist, out = Shortlist(source, relation, candidates[q][:count]), of_candidate[q]

        for i, candidate in enumerate(shortlist.candidates):
            of_source[q, i] = table[candidate]
        for entity in found:
            table[entity] = table[-1]
        clear(strength)
        for text in range(1 + has_text):
            candidate_features.like_answers(index, groups, shortlist, text == 1, out)
            candidate_features.shared_neighbours(index, nodes, groups, shortlist, text == 1, out)
        candidate_features.shared_words(index, nodes, shortlist, out)
        candidate_features.degrees(index, prior.shares, shortlist, out)
        describe_guess(index, prior, near, guesses[q], values[q, -1], shortlist, of_guess[q])


@kernel
def describe_by_model(
    index: Adjacency,
    scores: np.ndarray,
    best: np.ndarray,
    vectors: np.ndarray,
    relation: int,
    sources: np.ndarray,
    candidates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fills the records `out` from a model's scores, its `best` open ones, and its unit vectors."""
    for q, source in enumerate(sources):
        count = 0
        for candidate in candidates[q]:
            count += candidate >= 0
        shortlist = Shortlist(source, relation, candidates[q][:count])
        candidate_features.model_scores(index, scores[q], best[q], shortlist, out[q])
        candidate_features.cosines(index, vectors, shortlist, out[q])
