"""Rows that a table marks as negated, false or of weight 0. They are not facts."""

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.labelled import LabelledTriples, counted
from kgjax.data.schema.headers import header_word
from kgjax.data.table import Table, all_match, any_true, count_true, excerpt, matches, sample_values
from kgjax.data.values import (
    FALSE_WORDS,
    FLAG,
    MISSING,
    TRUE_WORDS,
    split_words,
    value_kind,
    word_set,
)
from kgjax.errors import KgjaxError

# `link_weight` is the weight of a row, but `molecular_weight` and `head_weight` are not.
_FILLERS = word_set(
    """edge link relation rel predicate triple statement fact is flag score value level ground
    total normalized normalised"""
)
# These may stand beside fillers, as in `negation_flag` and `confidence_score`.
_WEIGHT_WORDS = word_set(
    "weight weights edgeweight confidence probability combinedscore gewicht poids peso вес 权重"
)
_NEGATION_WORDS = word_set("negated negation negiert verneint nié négation negado negación 否定")
_TRUTH_WORDS = word_set("truth truthvalue groundtruth")
# Their columns hold a word, such as NOT in the Gene Ontology's annotations.
_QUALIFIER_WORDS = word_set(
    "qualifier qualifiers modifier status assertion verdict polarity certainty factuality"
)
# These count only as a whole name: a `p_value` of 0 is no weight.
_WEIGHT_NAMES = word_set("w conf prob score strength count")
_NEGATION_NAMES = word_set("negative neg not false wrong incorrect refuted rejected")
_TRUTH_NAMES = word_set("true correct holds fact exists")
# These may as well hold something else, so they count only if they hold nothing but marks.
_LOOSE_NAMES = word_set("label labels class y target value valid positive gold verdict")

_YES = rf"(?i)^(\+?1([.,]0+)?|t|y|x|{TRUE_WORDS})$"
_NO = rf"(?i)^((0|[-\x{{2212}}]1)([.,]0+)?|f|n|{FALSE_WORDS})$"
# These say what the row is, so they mean the same under `truth` and under `negated`.
_AFFIRMED = r"(?i)^(pos(itive)?|affirmed|correct|valid|supports)$"
_DENIED = r"(?i)^(neg(ative|ated)?|not|incorrect|wrong|invalid|refute[sd])$"
_TRUE, _FALSE = f"{_YES}|{_AFFIRMED}", f"{_NO}|{_DENIED}"
_TRUTH_VALUE = f"{_TRUE}|{_FALSE}|{MISSING}"
_ZERO = r"^[-+]?(0+([.,]0*)?|\.0+)([eE][-+]?\d+)?( ?%)?$"
_NOT = r"(?i)(^|\|)(not|negated|refuted|rejected|false|incorrect|absent)($|\|)"
_PLAIN_FALSE = r"(?i)^(-1(\.0+)?|false|no)$"
_PLAIN_TRUTH_VALUE = rf"{_PLAIN_FALSE}|^(\+?[01](\.0+)?|true|yes)$"


def names_weight(name: str) -> bool:
    """Whether a column's name says that it holds the weights of edges."""
    return _is_named(name, _WEIGHT_WORDS, _WEIGHT_NAMES)


def holds_truth_values(table: Table, at: int) -> bool:
    """Whether a column says which rows are true, and holds nothing else."""
    values = sample_values(table.columns[at])
    if not table.header:  # With no name to go by, a column of only 0 or only 1 says nothing.
        has_true, has_false, is_plain = (
            any_true(matches(values, kind)) for kind in (_TRUE, _FALSE, _PLAIN_FALSE)
        )
        return (
            all_match(values, _PLAIN_TRUTH_VALUE)
            and has_false
            and (has_true or (is_plain and at == 3))
        )
    names = _NEGATION_NAMES | _TRUTH_NAMES | _LOOSE_NAMES
    is_named = _is_named(table.header[at], _NEGATION_WORDS | _TRUTH_WORDS, names)
    return is_named and all_match(values, _TRUTH_VALUE)


def mark_false_rows(triples: LabelledTriples, table: Table, chosen: list[int]) -> None:
    """Say in the column `false_because` which rows of `table` are not facts, and why."""
    for at in range(len(table.columns)):
        if at in chosen or at in table.nested:
            continue
        is_false, why = _false_rows(table, at, is_edge_list=len(chosen) == 2)
        if is_false is None:
            _note_unclear_column(triples, table, at)
        elif any_true(is_false):
            reason = pa.scalar(f"{why} in column {table.name(at)}", pa.large_string())
            others = triples.column("false_because")
            triples.extra["false_because"] = pc.if_else(is_false, reason, others)


def _false_rows(table: Table, at: int, is_edge_list: bool) -> tuple[pa.ChunkedArray | None, str]:
    column, name = table.columns[at], table.heading(at)
    marks = holds_truth_values(table, at)
    if _is_named(name, _NEGATION_WORDS | _TRUTH_WORDS):
        _check_truth_values(table, at)
    if marks and _is_named(name, _NEGATION_WORDS, _NEGATION_NAMES):
        return matches(column, f"{_YES}|{_DENIED}"), "negated"
    if marks or _is_named(name, _TRUTH_WORDS, _TRUTH_NAMES):
        return matches(column, _FALSE), "marked as false"
    if header_word(name) == "rank":  # Wikidata's mark of a statement that is known to be wrong.
        return matches(column, "(?i)deprecated"), "deprecated"
    if _is_named(name, _QUALIFIER_WORDS) and any_true(is_negated := matches(column, _NOT)):
        return is_negated, "negated"
    # After three columns, whole numbers with no name are as often steps of time.
    is_next = not table.header and at == (2 if is_edge_list else 3)
    kinds = ("measures", "whole") if is_edge_list else ("measures",)
    if names_weight(name) or (is_next and value_kind(sample_values(column)) in kinds):
        is_zero = matches(column, _ZERO)
        # A column of nothing but zeros was never filled in.
        return None if pc.all(is_zero).as_py() else is_zero, "of weight 0"
    return None, ""


def _check_truth_values(table: Table, at: int) -> None:
    """Refuse a value that is neither true nor false, since it must not be guessed."""
    marks = pc.unique(table.columns[at])
    if len(unknown := marks.filter(pc.invert(matches(marks, _TRUTH_VALUE)))):
        raise KgjaxError(
            f"{table.origin}: column {table.name(at)} says which rows are facts, but holds "
            f"{excerpt(unknown[:5].to_pylist())}. Write true or false there, or rename the column "
            "to make every row a fact."
        )


def _note_unclear_column(triples: LabelledTriples, table: Table, at: int) -> None:
    """Note a column that may mark false rows, though nothing says that it does."""
    column, values = table.columns[at], sample_values(table.columns[at])
    if len(values) < 2:
        return
    if table.header and all_match(values, f"{FLAG}|{_AFFIRMED}|{_DENIED}"):
        triples.notes.append(
            f"{table.origin}: rows are facts whatever column {table.name(at)} says. If it says "
            "which are true, name it `truth`."
        )
    elif not table.header and at == 3 and all_match(values, r"^\d{1,18}$"):
        if not (zeros := count_true(matches(column, _ZERO))):
            return
        message = (
            f"{table.origin}: column 4 is 0 in {counted(zeros, 'row')}. Such a row is no fact if "
            "that is its weight. Add a header that says what it is: head, relation, tail, and "
            "then weight or time."
        )
        # Steps of time and numbers of rows come in order.
        steps = values.cast(pa.int64()).to_pylist()
        if steps == sorted(steps) and pc.all(matches(column[:zeros], _ZERO)).as_py():
            triples.notes.append(f"{message} It was taken for time.")
        else:
            triples.ambiguity = message


def _is_named(name: str, words: frozenset[str], names: frozenset[str] = frozenset()) -> bool:
    """Whether a column's name is one of `words`, perhaps with fillers, or one of `names`."""
    own = set(split_words(name))
    is_whole = header_word(name).removeprefix("is") in words | names
    return is_whole or bool(own & words and own <= words | _FILLERS)
