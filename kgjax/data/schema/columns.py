"""Which columns hold the head, the relation and the tail."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.options import ReadOptions
from kgjax.data.schema.entity_columns import describing_columns
from kgjax.data.schema.false_rows import holds_truth_values, names_weight
from kgjax.data.schema.headers import RELATION_WORDS, header_word, header_words, role_columns
from kgjax.data.table import SAMPLE_ROWS, Table, all_match, excerpt, sample_values
from kgjax.data.values import FLAG, NUMBER, YEAR, names_measure, value_kind
from kgjax.errors import KgjaxError

_DIRECTIONS = r"(?i)^((un|bi)?directed|mutual|mixed)$"
_ROW_NUMBERS = ("", "unnamed0", "id", "index", "edgeid")
_MOST_JUDGED = 30
EDGE_LIST = "If it is an edge list with one kind of relation, pass --edge_relation=NAME"


class NoRelationError(KgjaxError):
    """A table has a head and a tail, and no column that could hold a relation."""

    def __init__(self, message: str, has_two_columns: bool) -> None:
        super().__init__(message)
        self.has_two_columns = has_two_columns


def choose_columns(table: Table, options: ReadOptions) -> list[int]:
    """The positions, from 0, of the head, relation and tail, or of an edge list's head and tail."""
    if wanted := options.columns:
        # No position is 0, so beside a column of that name the other numbers are names too.
        by_name = "0" in wanted and "0" in (table.header)
        chosen = [column_position(table, name, "--columns", by_name) for name in wanted]
        if len(set(chosen)) < len(chosen):
            raise KgjaxError(f"--columns={','.join(wanted)} must give different columns.")
        return chosen
    if len(table.columns) < 2:
        raise KgjaxError(
            f"{table.origin} has only one column: {excerpt(table.header or table.row(0))}. Pass "
            "--separator with what divides the head, the relation and the tail."
        )
    found = role_columns(table.header, lambda at: not other_content(table, at))
    is_named = all(len(role) == 1 for role in found)
    if not options.edge_relation:
        return [role[0] for role in found] if is_named else _unnamed_roles(table, found)
    # Among several files, some may name their relations.
    if is_named and header_words(table.header)[found[1][0]] in RELATION_WORDS:
        return [role[0] for role in found]
    if pair := _head_and_tail(table, found):
        return pair
    raise KgjaxError(
        f"{table.origin}: cannot tell which columns hold the head and tail. It has "
        f"{_listing(table)}. Pass --columns=HEAD,TAIL with names or positions from 1."
    )


def other_content(table: Table, at: int) -> str:
    """What a column holds if that cannot be a relation, such as "years"; else ""."""
    name = table.heading(at)
    word, values = header_word(name), _sample(table, at)
    if all_match(values, _DIRECTIONS) or word in ("directed", "isdirected"):
        return "directions"
    if word in RELATION_WORDS:
        return ""
    if not len(values):
        return "nothing"
    if word and (holds_truth_values(table, at) or all_match(values, FLAG)):
        return "marks of true and false"
    if all_match(values, YEAR):
        return "years"
    is_named = names_weight(name) or word == "timestamp" or names_measure(name)
    if value_kind(values) == "measures" or (is_named and all_match(values, NUMBER)):
        return "weights, measurements or dates"
    return ""


def column_position(table: Table, name: str, flag: str, by_name: bool = False) -> int:
    """The position, from 0, of a column that `flag` gives by name or by position from 1."""
    header = table.header
    if not by_name and name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(table.columns):
        return int(name) - 1
    exact = [at for at, cell in enumerate(header) if cell == name]
    matches = exact or [at for at, cell in enumerate(header) if cell.lower() == name.lower()]
    if len(matches) != 1:
        raise KgjaxError(
            f"{table.origin} has {'more than one' if matches else 'no'} column {name!r}. It has "
            f"{_listing(table)}. Give {flag} names, or positions from 1."
        )
    return matches[0]


def _unnamed_roles(table: Table, found: tuple[list[int], ...]) -> list[int]:
    """The columns in the usual order, unless their names or contents say otherwise."""
    width = len(table.columns)
    has_index = bool(table.header and width in (3, 4) and table.header[0] in ("", "Unnamed: 0"))
    has_truth_values = not table.header and width == 4 and holds_truth_values(table, 3)
    usual = list(range(1 if has_index else 0, 3 if has_truth_values else width))
    in_order = all(role in ([], [at]) for at, role in zip(usual, found, strict=False))
    # A source and a target with an unknown column between them may be a weighted edge list.
    is_usual = len(usual) == 3 and in_order and (found[1] or not (found[0] and found[2]))
    # Beside a named relation, or among other entities, tails may well be numbers or dates.
    # So they may after a lone word: no edge list has only one target.
    has_tails = is_usual and (
        found[1]
        or len(sample_values(table.columns[usual[1]])) == 1
        or not _is_weights(table, usual[2])
    )
    if has_tails and not other_content(table, usual[1]):
        return usual
    raise _unclear_columns(table, found, usual)


def _head_and_tail(table: Table, found: tuple[list[int], ...]) -> list[int] | None:
    """The head and tail of an edge list, if no other columns could be them."""
    if len(found[0]) == len(found[2]) == 1:
        return found[0] + found[2]
    plain = list(range(len(table.columns)))
    if len(plain) > 2:
        plain = [at for at in plain if not _numbers_rows(table, at)]
        about = {x for at in plain[:_MOST_JUDGED] for x in describing_columns(table, at)}
        plain = [at for at in plain if at not in about]
    if len(plain) > _MOST_JUDGED:
        return None
    if len(plain) > 2:
        plain = [at for at in plain if not other_content(table, at)]
    if len(plain) >= 2 and all(_is_numbers(table, at) for at in plain[2:]):
        return plain[:2]
    return None


def _numbers_rows(table: Table, at: int) -> bool:
    return bool(table.header) and header_word(table.header[at]) in _ROW_NUMBERS


def _sample(table: Table, at: int) -> pa.Array:
    """A column's `sample_values`, without a first row that may be a header in unknown words."""
    if not table.header and len(table) > 2:
        middle = table.columns[1][:SAMPLE_ROWS]
        if pc.index(middle[1:], middle[0]).as_py() < 0:  # A header's cell does not come back.
            return sample_values(table.columns[at][1:])
    return sample_values(table.columns[at])


def _is_weights(table: Table, at: int) -> bool:
    """Whether a column holds `other_content`, with not one label among its numbers."""
    values = _sample(table, at)
    is_mixed = _is_numbers(table, at) and value_kind(values, least_share=1) == "text"
    return bool(other_content(table, at)) and not is_mixed


def _is_numbers(table: Table, at: int) -> bool:
    return value_kind(_sample(table, at)) != "text"


def _unclear_columns(table: Table, found: tuple[list[int], ...], usual: list[int]) -> KgjaxError:
    """The error for unclear columns. It never offers weights or years as the relation."""
    pair = _head_and_tail(table, found)
    taken = [x for at in pair or () for x in (at, *describing_columns(table, at))]
    free = [
        at
        for at in usual[:_MOST_JUDGED]
        if at not in taken and not _numbers_rows(table, at) and not other_content(table, at)
    ]
    unpivot = "If each row describes one entity, pass --unpivot=KEY_COLUMN."
    if pair and not (relations := found[1] or [at for at in free if not _is_numbers(table, at)]):
        held = "".join(
            f" Column {table.name(at)} holds {content}."
            for at in usual[:10]
            if at not in taken and (content := other_content(table, at))
        )
        other = " If they are triples, pass --columns=HEAD,RELATION,TAIL." if len(usual) > 2 else ""
        return NoRelationError(
            f"{table.origin} has no column for the relation: it has {_listing(table)}.{held} "
            f"{EDGE_LIST}.{other}" + (f" {unpivot}" if len(usual) > 3 else ""),
            has_two_columns=len(usual) == 2,
        )
    guess = []
    if pair:
        guess = [pair[0], relations[0], pair[1]]
    elif len(usual) == 3 and any(found):
        rest = (at for at in usual if not any(at in role for role in found))
        guess = [role[0] if role else next(rest, 0) for role in found]
    names = [table.header[at] for at in guess] if table.header else []
    if not all(re.fullmatch(r"[\w:.-]+", name) for name in names):
        names = [str(at + 1) for at in guess]
    example = f", such as --columns={','.join(names)}" if names and guess[1] in free else ""
    return KgjaxError(
        f"{table.origin}: cannot tell which columns hold the head, relation and tail. It has "
        f"{_listing(table)}. Pass --columns=HEAD,RELATION,TAIL with names or positions from 1"
        f"{example}. {EDGE_LIST}. {unpivot}"
    )


def _listing(table: Table) -> str:
    if table.header:
        return f"the columns {excerpt(table.header)}"
    return f"{len(table.columns)} unnamed columns, beginning {excerpt(table.row(0))}"
