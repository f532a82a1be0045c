"""The triples in a table, with a refusal or a note for each way they could be misread."""

import copy
import functools
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.core.text import FORMULA
from kgjax.data import limits
from kgjax.data.labelled import ROLES, LabelledTriples, constant_column, counted, no_rows
from kgjax.data.names import stem_and_extension
from kgjax.data.options import FILE_NAME, ReadOptions
from kgjax.data.readers.layout import RULE, ExpectedTable
from kgjax.data.readers.rdf_terms import without_literals
from kgjax.data.schema import checks
from kgjax.data.schema.columns import choose_columns, other_content
from kgjax.data.schema.entity_columns import add_types_and_names
from kgjax.data.schema.false_rows import mark_false_rows
from kgjax.data.schema.headers import KGTK, header_words, is_header, is_neo4j_nodes, role_columns
from kgjax.data.table import (
    Table,
    all_match,
    any_of,
    any_true,
    count_true,
    excerpt,
    first_true,
    matches,
)
from kgjax.errors import KgjaxError

_OWN_OUTPUT = {"head", "head_name", "relation", "relation_name", "tail", "tail_name"}
# A label with the apostrophe that keeps a spreadsheet from running it.
_ESCAPED = f"^'({FORMULA})"


def expected_triples(options: ReadOptions) -> ExpectedTable:
    """What a text table of triples or edges looks like."""
    finder = functools.partial(is_header, options)
    return ExpectedTable(
        len(options.roles), finder, options.roles, extra_columns=bool(options.columns)
    )


def table_triples(table: Table, options: ReadOptions) -> LabelledTriples:
    """The labels in the wanted or recognised columns."""
    nodes = _take_nodes(table)
    if len(table):
        triples = _edges(table, options)
    else:
        triples = no_rows(f"{table.origin}: {table.form}; no triples.")
        triples.notes += table.notes
    triples.entity_tables += nodes
    return triples


def _edges(table: Table, options: ReadOptions) -> LabelledTriples:
    chosen = choose_columns(table, options)
    if table.is_text:
        _drop_rules(table, chosen)
    if table.is_text and table.header:
        _drop_repeated_headers(table, chosen)
        if options.header is None and not options.columns:
            checks.check_header(table)
    check_labels(table, chosen, options.skip_bad_rows)
    may_have_header = not table.header and options.header is None and len(table) > 0
    is_own_output = _OWN_OUTPUT.issubset(table.header)
    if table.is_text and is_own_output:
        for at in chosen:
            table.columns[at] = pc.replace_substring_regex(table.columns[at], _ESCAPED, r"\1")
    elif table.is_text:
        _unquote(table, chosen)
        _undo_text_formulas(table, chosen)
        if options.header is not False:
            checks.note_odd_rows(table, chosen)
    elif may_have_header and not options.columns and is_header(options, table.row(0), [], False):
        raise KgjaxError(
            f"{table.cite(0)} looks like a header. Pass --header if it is one, or --header=false."
        )
    has_relation = len(chosen) == 3
    order_assumed = has_relation and not options.columns and not any(role_columns(table.header))
    if order_assumed and len(table):
        checks.check_order(table, chosen)
    if has_relation and len(table) and (content := other_content(table, chosen[1])):
        table.notes.append(
            f"{table.origin}: the relations are from column {table.name(chosen[1])}, which holds "
            f"{content}. If that is wrong, choose other --columns, or pass --edge_relation=NAME."
        )

    roles = "head, relation and tail" if has_relation else "head and tail"
    names = ", ".join(map(table.name, chosen))
    source = f"{table.summary()}; {counted(len(table), 'row')}; {roles} from columns {names}."
    relations = table.columns[chosen[1]] if has_relation else _named_relation(table, options)
    heads, tails = table.columns[chosen[0]], table.columns[chosen[-1]]
    triples = LabelledTriples(heads, relations, tails, [source], table.notes)
    triples.is_reordered = has_relation and chosen != sorted(chosen)
    triples.is_order_assumed = order_assumed
    if table.is_text and may_have_header:
        checks.check_first_row(triples, table, chosen, is_chosen=bool(options.columns))
    add_types_and_names(triples, table, chosen, options)
    mark_false_rows(triples, table, chosen)
    if is_own_output or options.end_types:
        return triples
    return without_literals(triples, table.origin, set(KGTK) <= set(header_words(table.header)))


def check_labels(table: Table, chosen: list[int], skip: bool) -> None:
    """Refuse, or else `skip`, the rows in which a label is missing or too long."""
    is_missing = [pc.equal(table.values(at), "") for at in chosen]
    if (row := first_true(is_bad := any_of(is_missing))) is not None:
        roles = {1: ["key"], 2: ["head", "tail"], 3: ROLES}[len(chosen)]
        role = next(x for x, mask in zip(roles, is_missing, strict=True) if mask[row].as_py())
        problem = f"the {role} is missing"
        if table.form == "DataFrame":
            problem += " (pandas reads NA as missing unless keep_default_na=False)"
        table.reject(is_bad, problem, skip)
    is_long = any_of(limits.long_labels(table.columns[at]) for at in chosen)
    table.reject(is_long, limits.LONG_LABEL, skip)


def _named_relation(table: Table, options: ReadOptions) -> pa.ChunkedArray:
    name = stem_and_extension(Path(table.origin))[0]
    return constant_column(str(options.edge_relation).replace(FILE_NAME, name), len(table))


def _take_nodes(table: Table) -> list[Table]:
    """Neo4j's nodes, which have a file of their own or share one with the relationships."""
    if not is_neo4j_nodes(table.header):
        return []
    is_node = pc.not_equal(table.columns[header_words(table.header).index(":id")], "")
    heads, _, tails = role_columns(table.header)
    if tails:
        for at in heads:
            is_node = pc.and_(is_node, pc.equal(table.columns[at], ""))
    if not (count := count_true(is_node)):
        return []
    nodes = copy.replace(table, columns=list(table.columns), notes=[])
    nodes.keep(is_node)
    table.keep(pc.invert(is_node))
    table.notes.append(
        f"{table.origin}: read {counted(count, 'row')} without a head, relation and tail as "
        "nodes, for their names and types."
    )
    return [nodes]


def _drop_rules(table: Table, chosen: list[int]) -> None:
    """Drop the lines that are drawn across a table, which have a piece in each column."""
    if any_true(pc.starts_with(table.columns[chosen[0]], "--")):
        is_rule = (matches(table.columns[at], RULE) for at in chosen)
        table.keep(pc.invert(functools.reduce(pc.and_, is_rule)))


def _undo_text_formulas(table: Table, chosen: list[int]) -> None:
    """Read ="007" as 007: that form keeps a spreadsheet from changing a label."""
    for at in chosen:
        if table.quotes and any_true(pc.starts_with(table.columns[at], '="')):
            table.columns[at] = pc.replace_substring_regex(table.columns[at], '^="([^"]+)"$', r"\1")


def _drop_repeated_headers(table: Table, chosen: list[int]) -> None:
    """Drop the rows that repeat the header, as in files joined end to end."""
    same = functools.reduce(pc.and_, (pc.equal(table.columns[i], table.header[i]) for i in chosen))
    if (at := first_true(same)) is not None:
        repeats = counted(count_true(same), "repeat")
        table.notes.append(f"{table.place(at)}: skipped the header again ({repeats} in all).")
        table.keep(pc.invert(same))


def _unquote(table: Table, chosen: list[int]) -> None:
    """Remove the quotes that Neo4j's browser and Python's `print` put round every label."""
    if len(table) < 2:
        return
    columns = [table.columns[at] for at in chosen]
    heads, tails = columns[0], columns[-1]
    if all_match(heads, r"^[(\[][^)\]]+$") and all_match(tails, r"^[^(\[]+[)\]][,;.]?$"):
        raise KgjaxError(
            f"{table.place(0)}: every row is in brackets, as in {excerpt(table.row(0))}. "
            "Remove them."
        )
    for quote in "\"'":
        if all(all_match(column, rf"^{quote}\S(.*\S)?{quote}$") for column in columns):
            for at in chosen:
                table.columns[at] = pc.utf8_slice_codeunits(table.columns[at], 1, -1)
            table.notes.append(f"{table.origin}: removed the {quote} round every label.")
