"""From the parts of a triple that a user gives, to rows of results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers import facts, intervals, search
from kgjax.answers.best import Choice, as_triples, best_answers, check_share
from kgjax.answers.rows import OF_ANSWER, Rows, labelled, probability_columns
from kgjax.core.pairs import places
from kgjax.data.labelled import ROLES, LabelledTriples
from kgjax.errors import KgjaxError
from kgjax.evaluation.triple_scores import answer_scores, triple_scores
from kgjax.graph.vocabulary import Labels, Vocabulary

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_QUERY_MEANING = (
    "probability: the chance that this is the missing answer, given that the query has one."
)


def predict(
    model: Model,
    head: Any,
    relation: Any,
    tail: Any,
    choice: Choice,
    interval: str | None,
    assumption: search.Assumption,
) -> Rows:
    """`Model.predict`."""
    intervals.check(model, interval)
    if relation is not None and (head is None) != (tail is None):
        for name, value in vars(assumption).items():
            if value is not None:
                raise KgjaxError(f"A query's probabilities share out one answer: drop {name}.")
        return _answer(
            model, tail if head is None else head, relation, head is None, choice, interval
        )
    if choice.coverage is not None:
        raise KgjaxError("coverage needs a query: a relation, with either a head or a tail.")
    if relation is None and head is None and tail is None:
        raise KgjaxError("Give a head, a relation or a tail. suggest searches the whole graph.")
    ends = [x if x is None else model.graph.entities.id(x) for x in (head, tail)]
    kind = None if relation is None else model.graph.relations.id(relation)
    is_search = None in (*ends, kind)
    if is_search:
        found, note = _search(model, ends[0], kind, ends[1], choice)
        columns, notes = search.describe(model, found, assumption)
        notes.append(note)
    else:
        if assumption.missing is not None:
            raise KgjaxError("missing is for searches, and a triple takes base_rate: drop missing.")
        found = facts.judge(model, np.array([[ends[0], kind, ends[1]]]), searched=False)
        columns, notes = facts.at_base_rate(model, found, assumption.base_rate, searched=False)
    columns |= _triple_intervals(model, found.triples, interval)
    if choice.include_known or not is_search:
        columns["known"] = facts.splits_of(model, found.triples)
    entities, relations = model.untrained
    if any(entities[x] for x in ends if x is not None) or (kind is not None and relations[kind]):
        notes.append(search.UNTRAINED)
    return Rows(columns, [*notes, intervals.meaning(interval), _on_training(model, columns)])


def _search(
    model: Model, head: int | None, relation: int | None, tail: int | None, choice: Choice
) -> tuple[facts.Facts, str]:
    """The likeliest facts with one given part, or between two entities; and any note."""
    count, note = len(model.relations), ""
    if head is not None and tail is not None:
        return _links(model, head, tail, choice), note
    if relation is not None:
        queries, note = search.training_queries(model, relation)
        if choice.candidates is not None:
            queries = queries[queries[:, 1] < count]
    else:
        source, first = (tail, count) if head is None else (head, 0)
        queries = search.pairs(source, first + np.arange(count))
    return search.search(model, queries, choice), note


def _answer(
    model: Model,
    entities: Labels,
    relations: Labels,
    inverse: bool,
    choice: Choice,
    interval: str | None,
) -> Rows:
    sources, kinds = model.query_ids(entities, relations)
    queries = search.pairs(sources, kinds + inverse * len(model.relations))
    answers = best_answers(model, queries, choice)
    triples = as_triples(queries, answers, len(model.relations))
    is_batch = not (isinstance(entities, str) and isinstance(relations, str))
    columns: dict[str, Any] = {"query": answers.queries} if is_batch else {}
    columns |= {"rank": places(answers.queries) + 1, **labelled(model.data, triples)}
    columns["score"] = answers.scores
    if model.calibration is not None:
        columns |= probability_columns(OF_ANSWER, probability=answers.chances)
    if interval is not None:
        asked = np.column_stack([queries[answers.queries], answers.entities])
        columns |= intervals.columns(
            model, interval, triples, lambda chunks: answer_scores(chunks, asked)
        )
    if choice.include_known:
        columns["known"] = facts.splits_of(model, triples)
    notes = [model.uncalibrated or _QUERY_MEANING, intervals.meaning(interval)]
    if model.is_untrained(queries).any():
        notes.append(f"{search.UNTRAINED} Every answer to such a query is equally likely.")
    if choice.coverage is not None:
        limited = choice.seen_only or choice.candidates is not None
        notes.append(
            f"Sets like this hold the missing answer for {100 * choice.coverage:.4g}% of queries "
            f"like the held-out ones{', before the limit on candidates' * limited}."
        )
    return Rows(columns, [*notes, _on_training(model, columns)])


def _on_training(model: Model, columns: dict[str, Any]) -> str | None:
    if model.ranker is None or "train" not in list(columns.get("known", [])):
        return None
    return (
        "The re-ranker takes training facts as true and puts them first, so their scores do not "
        "say how plausible they are."
    )


def _links(model: Model, head: int, tail: int, choice: Choice) -> facts.Facts:
    """The likeliest relations between two entities."""
    count, listed = len(model.relations), choice.listed(model.graph.relations)
    triples = np.stack(np.broadcast_arrays(head, np.arange(count), tail), 1)
    allowed = np.ones(count, bool) if listed is None else listed
    if not choice.include_known:
        allowed &= facts.splits_of(model, triples) == ""
    if choice.seen_only:
        train = model.data.train
        for column, end in ((0, head), (2, tail)):
            allowed &= np.isin(triples[:, 1], train[train[:, column] == end, 1])
    return search.ranked(model, triples[allowed]).best(choice.count)


def _triple_intervals(model: Model, triples: np.ndarray, source: str | None) -> dict[str, Any]:
    if source is None:
        return {}
    count = len(model.relations)
    return intervals.columns(
        model, source, triples, lambda chunks: triple_scores(chunks, triples, count)
    )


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
    found = facts.judge(model, resolved[usable], searched=False)
    measured, meaning = facts.at_base_rate(model, found, base_rate, searched=False)
    notes = [*meaning, intervals.meaning(interval), *triples.notes]
    if model.is_untrained(found.triples).any():
        notes.append(f"{search.UNTRAINED} Such a triple's probability is the base rate.")
    measured |= _triple_intervals(model, found.triples, interval)
    measured["known"] = facts.splits_of(model, found.triples)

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
