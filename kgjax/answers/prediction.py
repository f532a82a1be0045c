"""From the parts of a triple that a user gives, to rows of results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers import intervals, search
from kgjax.answers.best import Selection, best_answers, check_share
from kgjax.answers.known import UNTRAINED, splits_of, untrained
from kgjax.answers.rows import OF_ANSWER, Rows, labelled, probability_columns
from kgjax.answers.scored_triples import ScoredTriples, answer_scores, judge, with_base_rate
from kgjax.core.pairs import places
from kgjax.data.labelled import ROLES, LabelledTriples
from kgjax.errors import KgjaxError
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.graph.vocabulary import Labels, Vocabulary

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_QUERY_MEANING = (
    "probability: the chance that this is the missing answer, given that the query has one."
)


def queries_of(graph: Graph, entities: Labels, relations: Labels, *, heads: bool) -> Queries:
    """Queries for `heads` or for tails, from labels or names. A single one serves every query."""
    sources, ids = graph.entities.ids(entities), graph.relations.ids(relations)
    if len(sources) != len(ids) and 1 not in (len(sources), len(ids)):
        raise KgjaxError(f"There are {len(sources)} entities but {len(ids)} relations.")
    return Queries(*np.broadcast_arrays(sources, graph.inverse(ids) if heads else ids))


def predict(
    model: Model,
    head: Any,
    relation: Any,
    tail: Any,
    selection: Selection,
    interval: str | None,
    assumption: search.Assumption,
) -> Rows:
    """`Model.predict`."""
    intervals.check(model, interval)
    if relation is not None and (head is None) != (tail is None):
        for name, value in vars(assumption).items():
            if value is not None:
                raise KgjaxError(f"A query's probabilities share out one answer: drop {name}.")
        sources = tail if head is None else head
        queries = queries_of(model.graph, sources, relation, heads=head is None)
        is_batch = not (isinstance(sources, str) and isinstance(relation, str))
        return _answer(model, selection.limit(model.graph, queries), is_batch, selection, interval)
    if selection.coverage is not None:
        raise KgjaxError("coverage needs a query: a relation, with either a head or a tail.")
    if relation is None and head is None and tail is None:
        raise KgjaxError("Give a head, a relation or a tail. suggest searches the whole graph.")
    head, tail = (x if x is None else model.graph.entities.id(x) for x in (head, tail))
    relation = None if relation is None else model.graph.relations.id(relation)
    is_search = None in (head, relation, tail)
    if is_search:
        found, note = _search(model, head, relation, tail, selection)
        columns, notes = search.columns_of(model, found, assumption)
        notes.append(note)
    else:
        if assumption.missing is not None:
            raise KgjaxError("missing is for searches, and a triple takes base_rate: drop missing.")
        found = judge(model, np.array([[head, relation, tail]]), model.calibration)
        columns, notes = with_base_rate(model, found, assumption.base_rate)
    columns |= intervals.columns(model, interval, found.triples)
    if selection.include_known or not is_search:
        columns["known"] = splits_of(model.data, found.triples)
    entities, relations = untrained(model)
    parts = (entities, head), (relations, relation), (entities, tail)
    if any(is_untrained[x] for is_untrained, x in parts if x is not None):
        notes.append(UNTRAINED)
    return Rows(columns, [*notes, intervals.meaning(interval), _on_training(model, columns)])


def _search(
    model: Model, head: int | None, relation: int | None, tail: int | None, selection: Selection
) -> tuple[ScoredTriples, str]:
    """The likeliest facts with one given part, or between two entities; and any note."""
    graph, note = model.graph, ""
    if head is not None and tail is not None:
        return _links(model, head, tail, selection), note
    if relation is not None:
        queries, note = search.training_queries(graph, relation)
        if selection.candidates is not None:
            queries = queries.take(queries.relations == relation)
    else:
        every = np.arange(len(graph.relations))
        source, relations = (tail, graph.inverse(every)) if head is None else (head, every)
        queries = Queries(np.full_like(relations, source), relations)
    proposed = search.propose(model, selection.limit(graph, queries), selection)
    return search.ranked(model, proposed).best(selection.count), note


def _answer(
    model: Model, queries: Queries, is_batch: bool, selection: Selection, interval: str | None
) -> Rows:
    answers = best_answers(model, queries, selection)
    asked = queries.take(answers.indices)
    triples = model.graph.triples_of(asked, answers.entities)
    columns: dict[str, Any] = {"query": answers.indices} if is_batch else {}
    columns |= {"rank": places(answers.indices) + 1, **labelled(model.graph, triples)}
    columns["score"] = answers.scores
    if model.calibration is not None:
        columns |= probability_columns(OF_ANSWER, probability=answers.probabilities)
    columns |= intervals.columns(
        model, interval, triples, lambda scorer, _: answer_scores(scorer, asked, answers.entities)
    )
    if selection.include_known:
        columns["known"] = splits_of(model.data, triples)
    notes = [model.uncalibrated or _QUERY_MEANING, intervals.meaning(interval)]
    if untrained(model).in_queries(queries).any():
        notes.append(f"{UNTRAINED} Every answer to such a query is equally likely.")
    if selection.coverage is not None:
        limit = "" if queries.allowed is None else ", before the limit on candidates"
        notes.append(
            f"Sets like this hold the missing answer for {100 * selection.coverage:.4g}% of "
            f"queries like the held-out ones{limit}."
        )
    return Rows(columns, [*notes, _on_training(model, columns)])


def _on_training(model: Model, columns: dict[str, Any]) -> str | None:
    if model.ranker is None or "train" not in list(columns.get("known", [])):
        return None
    return (
        "The re-ranker takes training facts as true and puts them first, so their scores do not "
        "say how plausible they are."
    )


def _links(model: Model, head: int, tail: int, selection: Selection) -> ScoredTriples:
    """The likeliest relations between two entities."""
    count, listed = len(model.relations), selection.listed(model.graph.relations)
    triples = np.stack(np.broadcast_arrays(head, np.arange(count), tail), 1)
    allowed = np.ones(count, bool) if listed is None else listed
    if not selection.include_known:
        allowed &= splits_of(model.data, triples) == ""
    if selection.seen_only:
        allowed &= model.graph.roles.counts(model.graph.queries(triples)[0]).reshape(2, -1).all(0)
    return search.ranked(model, triples[allowed]).best(selection.count)


def score_triples(
    model: Model, triples: LabelledTriples, interval: str | None, base_rate: float | None
) -> Rows:
    """`Model.score_triples`."""
    intervals.check(model, interval)
    check_share("base_rate", base_rate)
    given = [column.to_pylist() for column in (triples.heads, triples.relations, triples.tails)]
    vocabularies = model.graph.entities, model.graph.relations, model.graph.entities
    ids, problems = zip(*map(_resolve, vocabularies, given, strict=True), strict=True)
    resolved = np.stack(ids, 1)
    usable = resolved.min(1) >= 0
    found = judge(model, resolved[usable], model.calibration)
    measured, meaning = with_base_rate(model, found, base_rate)
    notes = [*meaning, intervals.meaning(interval), *triples.notes]
    if untrained(model).in_triples(found.triples).any():
        notes.append(f"{UNTRAINED} Such a triple's probability is the base rate.")
    measured |= intervals.columns(model, interval, found.triples)
    measured["known"] = splits_of(model.data, found.triples)

    columns: dict[str, Any] = {}
    for role, vocabulary, texts, own in zip(ROLES, vocabularies, given, ids, strict=True):
        pairs = list(zip(own.tolist(), texts, strict=True))
        columns[role] = [text if i < 0 else vocabulary.labels[i] for i, text in pairs]
        columns[f"{role}_name"] = ["" if i < 0 else vocabulary.names[i] for i, _ in pairs]
    for name in [name for name in measured if name not in columns]:
        columns[name] = np.full(len(usable), "" if name == "known" else None, object)
        columns[name][usable] = measured[name]
    columns["problem"] = ["; ".join(filter(None, row)) for row in zip(*problems, strict=True)]
    if not usable.all():
        notes.append(f"Not scored: {(~usable).sum():,} of {len(usable):,} rows. See `problem`.")
    return Rows(columns, [*notes, _on_training(model, columns)])


def _resolve(vocabulary: Vocabulary, texts: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Each text's id or -1, and its problem or ""."""
    ids, problems = {}, {}
    for text in set(texts):
        found = vocabulary.matches(text)
        ids[text] = found[0] if len(found) == 1 else -1
        if len(found) != 1:
            problems[text] = f"{'ambiguous' if found else 'unknown'} {vocabulary.kind} {text!r}"
    return np.array([ids[x] for x in texts], np.int32), [problems.get(x, "") for x in texts]
