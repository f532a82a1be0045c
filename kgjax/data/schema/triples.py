"""The triples in a table, with a refusal or a note for each way they could be misread."""

import functools
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.core.text import FORMULA
from kgjax.data import limits
from kgjax.data.labelled import ROLES, LabelledTriples, counted, no_rows, repeated
from kgjax.data.names import stem_and_extension
from kgjax.data.readers.layout import RULE, ExpectedTable
from kgjax.data.readers.literals import without_literals
from kgjax.data.reading import FILE_NAME, Reading
from kgjax.data.schema import checks
from kgjax.data.schema.columns import choose_columns, other_content
from kgjax.data.schema.entity_columns import add_types_and_names
from kgjax.data.schema.false_rows import mark_false_rows
from kgjax.data.schema.headers import KGTK, header_words, is_header, is_neo4j_nodes, role_columns
from kgjax.data.table import Table, all_match, excerpt, first_true, matches
from kgjax.errors import KgjaxError

_OWN_OUTPUT = {"head", "head_name", "relation", "relation_name", "tail", "tail_name"}
# A label with the apostrophe that keeps a spreadsheet from running it.
_ESCAPED = f"^'({FORMULA})"


def expected_triples(reading: Reading) -> ExpectedTable:
    """What a text table of triples or edges looks like."""
    finder = functools.partial(is_header, reading)
    return ExpectedTable(
        len(reading.roles), finder, reading.roles, extra_columns=bool(reading.columns)
    )


def table_triples(table: Table, reading: Reading) -> LabelledTriples:
    """The labels in the wanted or recognised columns."""
    nodes = _take_nodes(table)
    if len(table):
        triples = _edges(table, reading)
    else:
        triples = no_rows(f"{table.origin}: {table.form}; no triples.")
        triples.notes += table.notes
    triples.entity_tables += nodes
    return triples


def _edges(table: Table, reading: Reading) -> LabelledTriples:
    chosen = choose_columns(table, reading)
    if table.is_text:
        _drop_rules(table, chosen)
    if table.header:
        _drop_repeated_headers(table, table.header, chosen)
        if table.is_text and reading.header is None and not reading.columns:
            checks.check_header(table, table.header)
    check_labels(table, chosen, reading.skip_bad_rows)
    is_open = not table.header and reading.header is None and len(table) > 0
    is_own_output = _OWN_OUTPUT.issubset(table.header or ())
    if table.is_text and is_own_output:
        for at in chosen:
            table.columns[at] = pc.replace_substring_regex(table.columns[at], _ESCAPED, r"\1")
    elif table.is_text:
        _unwrap(table, chosen)
        _undo_text_formulas(table, chosen)
        table.notes += checks.odd_rows(table, chosen) if reading.header is not False else []
    elif is_open and not reading.columns and is_header(reading, table.row(0), [], False):
        raise KgjaxError(
            f"{table.place(0)}: {excerpt(table.row(0))} looks like a header. Pass --header if it is "
            "one, or --header=false."
        )
    has_relation = len(chosen) == 3
    order_assumed = (
        has_relation and not reading.columns and not any(role_columns(table.header or []))
    )
    if order_assumed and len(table):
        table.notes += checks.check_order(table, chosen)
    if has_relation and len(table) and (content := other_content(table, chosen[1])):
        table.notes.append(
            f"{table.origin}: the relations are from column {table.name(chosen[1])}, which holds "
            f"{content}. If that is wrong, choose other --columns, or pass --edge_relation=NAME."
        )

    roles = "head, relation and tail" if has_relation else "head and tail"
    source = (
        f"{table.origin}: {table.form}, {'with a' if table.header else 'no'} header; "
        f"{counted(len(table), 'row')}; {roles} from columns {', '.join(map(table.name, chosen))}."
    )
    relations = table.columns[chosen[1]] if has_relation else _named_relation(table, reading)
    heads, tails = table.columns[chosen[0]], table.columns[chosen[-1]]
    triples = LabelledTriples(heads, relations, tails, [source], table.notes)
    if has_relation:
        triples.order, triples.order_assumed = tuple(chosen), order_assumed
    if table.is_text and is_open:
        _doubt_first_row(triples, table, chosen, is_chosen=bool(reading.columns))
    add_types_and_names(triples, table, chosen, reading)
    mark_false_rows(triples, table, chosen)
    if is_own_output or reading.end_types:
        return triples
    return without_literals(triples, table.origin, set(KGTK) <= set(header_words(table.header)))


def check_labels(table: Table, chosen: list[int], skip: bool) -> None:
    """Refuse, or else `skip`, the rows in which a label is missing or too long."""
    is_missing = [pc.equal(table.values(at), "") for at in chosen]
    if (row := first_true(is_bad := functools.reduce(pc.or_, is_missing))) is not None:
        roles = {1: ["key"], 2: ["head", "tail"], 3: ROLES}[len(chosen)]
        role = next(x for x, mask in zip(roles, is_missing, strict=True) if mask[row].as_py())
        hint = " (pandas reads NA as missing unless keep_default_na=False)"
        table.reject(
            is_bad, f"the {role} is missing{hint if table.form == 'DataFrame' else ''}", skip
        )
    is_long = functools.reduce(pc.or_, (limits.long_labels(table.columns[at]) for at in chosen))
    table.reject(is_long, limits.LONG_LABEL, skip)


def _named_relation(table: Table, reading: Reading) -> pa.ChunkedArray:
    name = stem_and_extension(Path(table.origin))[0]
    return repeated(str(reading.edge_relation).replace(FILE_NAME, name), len(table))


def _take_nodes(table: Table) -> list[Table]:
    """Neo4j's nodes, which have a file of their own or share one with the relationships."""
    if not is_neo4j_nodes(table.header):
        return []
    is_node = pc.not_equal(table.columns[header_words(table.header).index(":id")], "")
    heads, _, tails = role_columns(table.header or [])
    for at in heads if tails else ():
        is_node = pc.and_(is_node, pc.equal(table.columns[at], ""))
    if not (count := pc.sum(is_node).as_py()):
        return []
    nodes = table.copy()
    nodes.keep(is_node)
    table.keep(pc.invert(is_node))
    table.notes.append(
        f"{table.origin}: read {counted(count, 'row')} without a head, relation and tail as "
        "nodes, for their names and types."
    )
    return [nodes]


def _doubt_first_row(
    triples: LabelledTriples, table: Table, chosen: list[int], is_chosen: bool
) -> None:
    numbered = checks.numbered_header(table) if len(chosen) == 3 else ""
    doubt, is_likely = (numbered, True) if numbered else checks.unknown_header(table, chosen)
    # Columns that had to be chosen say nothing of the first row; the usual three confirm it.
    is_plain = len(table.columns) == 3 and chosen == [0, 1, 2]
    if is_likely and not (is_chosen and is_plain):
        triples.header_error = f"{doubt}; if it is a triple, --header=false."
        if numbered:
            triples.error = triples.header_error
    if doubt:
        triples.notes.append(f"{doubt}. It was read as a triple.")


def _drop_rules(table: Table, chosen: list[int]) -> None:
    """A rule across a table has a piece in each column."""
    if pc.any(pc.starts_with(table.columns[chosen[0]], "--")).as_py():
        is_rule = (matches(table.columns[at], RULE) for at in chosen)
        table.keep(pc.invert(functools.reduce(pc.and_, is_rule)))


def _undo_text_formulas(table: Table, chosen: list[int]) -> None:
    """The form ="007" keeps a spreadsheet from changing a label."""
    for at in chosen:
        if table.quotes and pc.any(pc.starts_with(table.columns[at], '="')).as_py():
            table.columns[at] = pc.replace_substring_regex(table.columns[at], '^="([^"]+)"$', r"\1")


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
    columns = [table.columns[at] for at in chosen]
    heads, tails = columns[0], columns[-1]
    if all_match(heads, r"^[(\[][^)\]]+$") and all_match(tails, r"^[^(\[]+[)\]][,;.]?$"):
        raise KgjaxError(
            f"{table.place(0)}: every row is in brackets, as in {excerpt(table.row(0))}. Remove them."
        )
    for quote in "\"'":
        if all(all_match(column, rf"^{quote}\S(.*\S)?{quote}$") for column in columns):
            for at in chosen:
                table.columns[at] = pc.utf8_slice_codeunits(table.columns[at], 1, -1)
            table.notes.append(f"{table.origin}: removed the {quote} round every label.")
