"""The triples in a table, with a refusal or a note for each way they could be misread."""

import functools

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data import limits
from kgjax.data.columns import RELATION_WORDS, choose_columns, is_header
from kgjax.data.labelled import ROLES, LabelledTriples, counted
from kgjax.data.layout import Expected
from kgjax.data.table import Table, first_true, shown
from kgjax.errors import KgjaxError

# How many rows are enough to judge what a column holds, and how many are looked at.
_FEWEST_ROWS, _MOST_ROWS = 20, 50_000


def expected_triples(wanted: list[str] | None) -> Expected:
    """What a text table of triples looks like, given the user's choice of columns."""
    return Expected(3, functools.partial(is_header, wanted), ROLES, extra_columns=bool(wanted))


def table_triples(table: Table, wanted: list[str] | None) -> LabelledTriples:
    """The labels in the wanted or recognised columns."""
    if not len(table):
        empty = pa.chunked_array([], pa.large_string())
        return LabelledTriples(empty, empty, empty, f"{table.origin}: {table.form}; no triples.")
    chosen = choose_columns(table, wanted)
    if table.header:
        _drop_repeated_headers(table, table.header, chosen)
    for role, at in zip(ROLES, chosen, strict=True):
        _check_labels(table, role, table.columns[at])
    heads, relations, tails = (table.columns[at] for at in chosen)
    if not table.header and not wanted:
        _refuse_relation_last(table)
        _note_possible_header(table)
    if table.is_text:
        _note_odd_quoting(table, [heads, relations, tails])

    names = [repr(table.header[at]) if table.header else str(at + 1) for at in chosen]
    source = (
        f"{table.origin}: {table.form}, {'with a' if table.header else 'no'} header; "
        f"{counted(len(table), 'row')}; head, relation and tail from columns {', '.join(names)}."
    )
    return LabelledTriples(
        heads,
        relations,
        tails,
        source,
        table.notes,
        order=tuple(chosen),
        order_assumed=not table.header and not wanted,
    )


def _check_labels(table: Table, role: str, labels: pa.ChunkedArray) -> None:
    if (at := first_true(pc.equal(labels, ""))) is not None:
        hint = "" if table.is_text else " (pandas reads NA as missing unless keep_default_na=False)"
        raise KgjaxError(
            f"{table.place(at)}: the {role} is missing in {shown(table.row(at))}. Fill it in or "
            f"delete the row{hint}."
        )
    if (at := limits.first_long_label(labels)) is not None:
        raise limits.long_label(table.place(at))


def _drop_repeated_headers(table: Table, header: list[str], chosen: list[int]) -> None:
    """Files joined end to end repeat their header."""
    if table.is_text:
        same = functools.reduce(pc.and_, (pc.equal(table.columns[i], header[i]) for i in chosen))
        if (at := first_true(same)) is not None:
            repeats = counted(pc.sum(same).as_py(), "repeat")
            table.notes.append(f"{table.place(at)}: skipped the header again ({repeats} in all).")
            table.keep(pc.invert(same))


def _refuse_relation_last(table: Table) -> None:
    """Some tools write head, tail, relation: the middle column then repeats the first's labels."""
    first, middle, last = (pc.unique(column[:_MOST_ROWS]) for column in table.columns)

    def share_in_first(labels: pa.Array) -> float:
        return float(pc.mean(pc.is_in(labels, first)).as_py())

    if len(table) >= _FEWEST_ROWS and share_in_first(middle) > 0.25 and not share_in_first(last):
        raise KgjaxError(
            f"{table.origin} has no header, and its second column looks like entities: it begins "
            f"{shown(table.row(0))}. Pass --columns=1,3,2 if the relation is last, or "
            "--columns=1,2,3 if it is second."
        )


def _note_possible_header(table: Table) -> None:
    """A header in words we do not know, or sorted into the rows, has been read as a triple."""
    cells, relations = table.row(0), table.columns[1]
    if not table.is_text and is_header(None, cells, [], False):
        raise KgjaxError(f"{table.place(0)}: {shown(cells)} is a header. Leave it out.")
    if table.is_text and len(table) >= _FEWEST_ROWS:
        rest = (column[1:] for column in reversed(table.columns))
        if not any(pc.any(pc.is_in(column, pa.array(cells))).as_py() for column in rest):
            table.notes.append(
                f"{table.place(0)}: {shown(cells)} was read as a triple, though its labels occur "
                f"nowhere else. If it is a header, pass --columns={','.join(cells)}."
            )
    spellings = [form for word in RELATION_WORDS for form in (word, word.title(), word.upper())]
    at = first_true(pc.is_in(relations, pa.array(spellings)))
    if at and is_header(None, table.row(at), [], False):
        table.notes.append(
            f"{table.place(at)}: {shown(table.row(at))} was read as a triple. If it is a header, "
            "move it to the first line."
        )


def _note_odd_quoting(table: Table, columns: list[pa.ChunkedArray]) -> None:
    if table.form.endswith("tabs"):
        if pc.all(pc.match_substring_regex(columns[1][:_MOST_ROWS], '^".*"$')).as_py():
            table.notes.append(
                f"{table.origin}: between tabs, quotes are part of the labels. To be rid of them, "
                "save the file without quotes, or with commas."
            )
    elif table.spans_lines:
        breaks = functools.reduce(pc.or_, (pc.match_substring(c, "\n") for c in columns))
        if (at := first_true(breaks)) is not None:
            table.notes.append(
                f"{table.place(at)}: a quoted label runs over several lines. If it should not, "
                "mend its quotes."
            )
