"""The triples in a table, with a refusal or a note for each way they could be misread."""

import functools

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data import doubts, limits
from kgjax.data.columns import choose_columns, is_header, names_roles
from kgjax.data.labelled import ROLES, LabelledTriples, counted
from kgjax.data.layout import Expected
from kgjax.data.table import Table, all_match, first_true, shown
from kgjax.errors import KgjaxError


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
        _check_labels(table, role, table.values(at))
    if table.is_text:
        _unwrap(table, chosen)
        table.notes += doubts.odd_rows(table, chosen)
    elif not table.header and not wanted and is_header(None, table.row(0), [], False):
        raise KgjaxError(f"{table.place(0)}: {shown(table.row(0))} is a header. Leave it out.")
    order_assumed = not wanted and not names_roles(table.header)
    if order_assumed:
        table.notes += doubts.check_order(table, chosen)

    names = map(table.name, chosen)
    source = (
        f"{table.origin}: {table.form}, {'with a' if table.header else 'no'} header; "
        f"{counted(len(table), 'row')}; head, relation and tail from columns {', '.join(names)}."
    )
    heads, relations, tails = (table.columns[at] for at in chosen)
    triples = LabelledTriples(
        heads, relations, tails, source, table.notes, tuple(chosen), order_assumed
    )
    if table.is_text and not table.header:
        _doubt_first_row(triples, table, chosen, is_chosen=bool(wanted))
    if doubt := doubts.false_rows(table, chosen):
        if not wanted:
            positions = ",".join(str(at + 1) for at in chosen)
            triples.refusal = f"{doubt}, or pass --columns={positions} to keep them."
        else:
            triples.notes.append(f"{doubt} before training.")
    return triples


def _doubt_first_row(
    triples: LabelledTriples, table: Table, chosen: list[int], is_chosen: bool
) -> None:
    numbered = doubts.numbered_header(table, chosen)
    doubt, is_likely = (numbered, True) if numbered else doubts.unknown_header(table, chosen)
    # Columns that had to be chosen say nothing of the first row; the usual three confirm it.
    is_plain = len(table.columns) == 3 and chosen == [0, 1, 2]
    if is_likely and not (is_chosen and is_plain):
        remedy = "--columns=1,2,3" if is_plain else "put a header above it"
        triples.header_doubt = f"{doubt}; if it is a triple, {remedy}."
        if numbered:
            triples.refusal = triples.header_doubt
    triples.notes += [f"{doubt}. It was read as a triple."] * bool(doubt)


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


def _unwrap(table: Table, chosen: list[int]) -> None:
    """Neo4j's browser and Python's `print` put quotes of their own round every label."""
    if len(table) < 2:
        return
    heads, _, tails = columns = [table.columns[at] for at in chosen]
    if all_match(heads, r"^[(\[][^)\]]+$") and all_match(tails, r"^[^(\[]+[)\]][,;.]?$"):
        raise KgjaxError(
            f"{table.place(0)}: every row is in brackets, as in {shown(table.row(0))}. Remove them."
        )
    for quote in "\"'":
        if all(all_match(column, rf"^{quote}\S(.*\S)?{quote}$") for column in columns):
            for at in chosen:
                table.columns[at] = pc.utf8_slice_codeunits(table.columns[at], 1, -1)
            table.notes.append(f"{table.origin}: removed the {quote} round every label.")
