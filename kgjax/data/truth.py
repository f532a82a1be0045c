"""Rows that a table marks as negated, false or of weight 0. They are not facts."""

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.headers import header_word
from kgjax.data.labelled import LabelledTriples, counted
from kgjax.data.table import Table, all_match, filled, matches
from kgjax.data.values import MISSING, NUMBER, WHOLE, word_set

WEIGHT_WORDS = word_set(
    "weight weights edgeweight w confidence conf probability prob score strength count"
)
_NEGATION_WORDS = word_set("negated negation negative neg not false wrong incorrect refuted")
_TRUTH_WORDS = word_set("truth truthvalue true correct holds fact exists")
# These may as well hold something else, so they count only if they hold nothing but marks.
_LOOSE_WORDS = word_set("label labels class y target value valid positive gold groundtruth")
# These hold a word, such as NOT in the Gene Ontology's annotations.
_QUALIFIER_WORDS = word_set("qualifier qualifiers modifier status assertion polarity")

_TRUE = r"(?i)^(\+?1([.,]0+)?|true|t|yes|y|pos(itive)?|wahr|vrai)$"
_FALSE = r"(?i)^((0|[-\x{2212}]1)([.,]0+)?|false|f|no|n|neg(ative)?|falsch|faux)$"
_PLAIN_MARK = r"(?i)^([-+]?[01](\.0+)?|true|false|yes|no)$"
_ZERO = r"^[-+]?(0+([.,]0*)?|\.0+)([eE][-+]?\d+)?( ?%)?$"
_NOT = r"(?i)(^|\|)(not|negated|refuted|false)($|\|)"


def is_mark(table: Table, at: int) -> bool:
    """Whether a column says which rows are true, and holds nothing else."""
    values = filled(table.columns[at])
    if not table.header:  # With no name to go by, it must have both kinds of mark.
        kinds = (pc.any(matches(values, kind)).as_py() for kind in (_TRUE, _FALSE))
        return all_match(values, _PLAIN_MARK) and all(kinds)
    is_named = _word(table.header[at]) in _TRUTH_WORDS | _LOOSE_WORDS | _NEGATION_WORDS
    return is_named and all_match(values, f"{_TRUE}|{_FALSE}|{MISSING}")


def mark_false_rows(triples: LabelledTriples, table: Table, chosen: list[int]) -> None:
    """Say in the column `false_because` which rows of `table` are not facts, and why."""
    for at, column in enumerate(table.columns):
        if at in chosen or at in table.nested:
            continue
        is_false, why = _false_rows(table, at, is_edge_list=len(chosen) == 2)
        if is_false is not None and pc.any(is_false).as_py():
            reason = pa.scalar(f"{why} in column {table.name(at)}", pa.large_string())
            others = triples.column("false_because")
            triples.beside["false_because"] = pc.if_else(is_false, reason, others)
        elif not table.header and at == 3 and _may_be_weights(column):
            triples.notes.append(
                f"{table.origin}: column 4 is 0 in "
                f"{counted(pc.sum(matches(column, _ZERO)).as_py(), 'row')}, read as facts. If it "
                "holds weights, add the header head, relation, tail, weight."
            )


def _false_rows(table: Table, at: int, is_edge_list: bool) -> tuple[pa.ChunkedArray | None, str]:
    column, word = table.columns[at], _word(table.header[at]) if table.header else None
    if word in _NEGATION_WORDS and (is_mark(table, at) or word in ("negated", "negation", "not")):
        return pc.invert(matches(column, f"{_FALSE}|{MISSING}")), "negated"
    if word in _TRUTH_WORDS or is_mark(table, at):
        return matches(column, _FALSE), "marked as false"
    if word in _QUALIFIER_WORDS:
        return matches(column, _NOT), "negated"
    # After three columns, whole numbers with no name are as often steps of time.
    is_next = word is None and at == 3 - is_edge_list and all_match(filled(column), NUMBER)
    if word in WEIGHT_WORDS or (is_next and (is_edge_list or not all_match(filled(column), WHOLE))):
        is_zero = matches(column, _ZERO)
        # A column of nothing but zeros was never filled in.
        return None if pc.all(is_zero).as_py() else is_zero, "of weight 0"
    return None, ""


def _may_be_weights(column: pa.ChunkedArray) -> bool:
    values = filled(column)
    return len(values) > 1 and all_match(values, WHOLE) and pc.any(matches(values, _ZERO)).as_py()


def _word(cell: str) -> str:
    return header_word(cell).removeprefix("is")
