"""Path rules: sequences of steps that predict a relation, with their counted confidences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kgjax.core.pairs import places
from kgjax.graph.queries import as_queries
from kgjax.paths.adjacency import Adjacency
from kgjax.paths.discovery import discover
from kgjax.paths.kernels import in_threads, int64, kernel
from kgjax.paths.walks import Walk, begin, extend, gather_ends, mark_answers, new_walk

# A rule is taken to have reached this many more pairs, all wrong, so that 2 of 2 is not certainty.
PSEUDO_COUNT = 5
# A rule with a fixed entity reads at most this many of the source's edges, and peers on each.
MOST_EDGES, MOST_PEERS = 48, 96
_LEAST_CONFIDENCE = 1e-3
# A rule's ends, its answers, and the probabilities of a random walk's coming to each of those.
TOTALS = np.dtype([(name, float) for name in ("reached", "support", "walked", "arrived")])


class Effort(NamedTuple):
    """How hard to look for rules. All relations share the numbers of triples and of sources."""

    triples: int  # to discover rules from
    walks: int  # from each end of those
    sources: tuple[int, int]  # to screen the rules on, and then to count the best from
    work: float  # the entities that all of a relation's rules reach from a source, on average
    support: int  # the least that a rule needs


THOROUGH = Effort(10_000, 128, (6000, 40_000), np.inf, 2)
QUICK = Effort(6000, 64, (3000, 15_000), 600, 1)


class Rules(NamedTuple):
    """Each relation's and inverse's rules, as a tree of steps in depth-first order.

    Counts run over the sources that have a training answer, or an even sample of them. A rule
    with no support is there only to lead to longer ones.
    """

    starts: np.ndarray  # (2 x relations + 1,)
    paths: np.ndarray  # (rules, longest) steps, padded with -1
    lengths: np.ndarray  # (rules,)
    has_text: np.ndarray  # (rules,) some step is a text link
    reached: np.ndarray  # (rules,) the pairs of a source and an entity that the path joins
    support: np.ndarray  # (rules,) those that the relation joins too
    accuracy: np.ndarray  # (rules,) how often a random walk along the path ends at an answer

    @property
    def confidence(self) -> np.ndarray:
        """The share of the pairs reached that the relation joins, with `PSEUDO_COUNT`."""
        return np.asarray(self.support / (self.reached + PSEUDO_COUNT))


def _as_tree(index: Adjacency, rows: np.ndarray) -> Rules:
    """Uncounted rules for rows of a relation and its padded steps, and for all their beginnings."""
    width = rows.shape[1]
    beginnings = [np.where(np.arange(width) <= n, rows, -1) for n in range(1, width)]
    rows = np.concatenate(beginnings).astype(np.int32)
    rows = rows[np.lexsort(rows.T[::-1])]
    rows = rows[np.diff(rows, axis=0, prepend=-2).any(1)]
    paths = np.ascontiguousarray(rows[:, 1:])
    return Rules(
        np.searchsorted(rows[:, 0], np.arange(index.first_text_step + 1)),
        paths,
        (paths >= 0).sum(1, dtype=np.int32),
        paths.max(1) >= index.first_text_step,
        np.zeros(len(rows), np.int64),
        np.zeros(len(rows), np.int64),
        np.zeros(len(rows), np.float32),
    )


@kernel
def advance(index: Adjacency, rules: Rules, walk: Walk, rule: int, last: int) -> int:
    """Follows the first rule from `rule` on that has any path, and returns it; or else `last`."""
    while rule < last:
        level = rules.lengths[rule]
        if extend(index, walk, level, rules.paths[rule, level - 1]):
            break
        rule += 1
        while rule < last and rules.lengths[rule] > level:
            rule += 1
    return rule


@kernel
def count_from(
    index: Adjacency,
    rules: Rules,
    walk: Walk,
    relation: int,
    sources: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Adds what the paths from `sources` find to the `TOTALS` of each of the relation's rules."""
    last = rules.starts[relation + 1]
    for source in sources:
        begin(walk, source)
        mark_answers(index, walk, source, relation, int64(1))
        rule = advance(index, rules, walk, rules.starts[relation], last)
        while rule < last:
            ends, answers = gather_ends(walk, int64(rules.lengths[rule]))
            totals[rule].reached += ends
            totals[rule].support += answers
            for i in range(ends):
                totals[rule].walked += walk.probability_of[i]
                totals[rule].arrived += walk.probability_of[i] * walk.is_answer[walk.ends[i]]
            rule = advance(index, rules, walk, rule + 1, last)
        mark_answers(index, walk, source, relation, int64(0))


def _samples(triples: np.ndarray, total: int) -> Iterator[np.ndarray]:
    """Some triples of each relation: about `total` in all, shared by the roots of their sizes."""
    triples = triples[np.random.default_rng(0).permutation(len(triples))]
    triples = triples[np.argsort(triples[:, 1], kind="stable")]
    _, starts, sizes = np.unique(triples[:, 1], return_index=True, return_counts=True)
    shares = np.maximum(total * np.sqrt(sizes) / np.sqrt(sizes).sum(), total // 500).astype(int)
    for start, size in zip(starts, np.minimum(sizes, shares), strict=True):
        yield triples[start : start + size]


def _counted(
    index: Adjacency, rules: Rules, train: np.ndarray, sources: int, least: int
) -> tuple[Rules, np.ndarray]:
    """`rules` with their counts on the indexed triples `train`, from about this many `sources`;
    and the work of each, which is how many entities it reaches from a source."""
    totals, asked = np.zeros(len(rules.paths), TOTALS), np.ones(len(rules.starts))

    def of_relation(queries: np.ndarray) -> None:
        if rules.starts[queries[0, 1]] == rules.starts[queries[0, 1] + 1]:
            return
        sources = np.unique(queries[:, 0]).astype(np.int64)
        asked[queries[0, 1]] = len(sources)
        count_from(index, rules, new_walk(index), int(queries[0, 1]), sources, totals)

    queries = as_queries(train, index.first_text_step // 2)
    in_threads(of_relation, _samples(queries, sources))
    support = totals["support"]
    # A relation predicts itself perfectly, and says nothing of what is missing.
    support[(rules.lengths == 1) & (rules.paths[:, 0] == _relations(rules))] = 0
    counted = rules._replace(
        reached=totals["reached"].astype(np.int64),
        support=np.where(support < least, 0, support).astype(np.int64),
        accuracy=(totals["arrived"] / (totals["walked"] + 1)).astype(np.float32),
    )
    return counted, totals["reached"] / asked[_relations(rules)]


def _relations(rules: Rules) -> np.ndarray:
    return np.repeat(np.arange(len(rules.starts) - 1), np.diff(rules.starts))


def _strongest(rules: Rules, work: np.ndarray, most: int, most_work: float) -> Rules:
    """Each relation's rules of highest support x confidence: at most so many, and so much work."""
    relations = _relations(rules)
    order = np.lexsort((-rules.support * rules.confidence, relations))
    before = np.cumsum(work[order]) - work[order]
    kept = order[
        (places(relations) < most) & (before - before[rules.starts[relations]] < most_work)
    ]
    kept = np.sort(kept[rules.confidence[kept] >= _LEAST_CONFIDENCE])
    is_needed, is_kept = np.zeros((2, len(relations)), bool)
    is_needed[kept] = is_kept[kept] = True
    for length in range(1, rules.paths.shape[1]):
        level = np.flatnonzero(rules.lengths == length)
        is_needed[level[np.searchsorted(level, kept[rules.lengths[kept] > length]) - 1]] = True
    columns = rules._replace(support=rules.support * is_kept)[1:]
    starts = np.searchsorted(relations[is_needed], np.arange(len(rules.starts)))
    return Rules(starts, *(x[is_needed] for x in columns))


def mine_rules(
    index: Adjacency,
    train: np.ndarray,
    longest: int,
    most: int,
    only: ArrayLike | None = None,
    effort: Effort = THOROUGH,
) -> Rules:
    """Finds and counts up to `most` rules of up to `longest` steps, for each relation and its
    inverse, or `only` for some relations."""

    def rows_of(triples: np.ndarray) -> np.ndarray:
        relation = triples[0, 1]
        found = discover(index, triples, longest, effort.walks, 2 * most, 2 * effort.work)
        relations = np.repeat([relation, index.inverses[relation]], list(map(len, found)))
        return np.column_stack([relations, np.concatenate(found)])

    samples = [x for x in _samples(train, effort.triples) if only is None or np.isin(x[0, 1], only)]
    rows = np.vstack([np.zeros((0, 1 + longest), int), *in_threads(rows_of, samples)])
    rules = _as_tree(index, rows)
    for sources in effort.sources:
        rules = _strongest(
            *_counted(index, rules, train, sources, effort.support), most, effort.work
        )
    return rules


def revised(old: Rules, new: Rules, relations: np.ndarray) -> Rules:
    """The `new` rules of some `relations`, and the `old` ones of the others.

    Those may be of a graph with fewer relations, which numbers steps differently.
    """
    before, now = (len(x.starts) // 2 for x in (old, new))

    def renumbered(steps: np.ndarray) -> np.ndarray:
        return steps + (now - before) * np.digitize(steps, [before, 2 * before]).astype(steps.dtype)

    owners = np.concatenate([renumbered(_relations(old)), _relations(new)])
    is_kept = ~np.isin(owners % now, relations) | (np.arange(len(owners)) >= len(old.paths))
    order = np.flatnonzero(is_kept)[np.argsort(owners[is_kept], kind="stable")]
    columns = zip(old._replace(paths=renumbered(old.paths))[1:], new[1:], strict=True)
    starts = np.searchsorted(owners[order], np.arange(len(new.starts)))
    return Rules(starts, *(np.concatenate(x)[order] for x in columns))
