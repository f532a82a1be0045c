"""Which columns hold the head, the relation and the tail."""

import re
from collections.abc import Sequence

from kgjax.data.table import Table, shown
from kgjax.errors import KgjaxError

# Three column names or positions from 1: "a,b,c" or a sequence.
type Columns = str | Sequence[str | int] | None

_END_STEMS = (
    "head/tail subject/object subj/obj sub/obj source/target source/destination src/dst src/dest "
    "src/tgt src/trg from/to start/end lhs/rhs entity1/entity2 node1/node2 h/t s/o"
)
# Each word for a head, with its words for a tail.
_PAIRS = [
    (head + suffix, tail + suffix)
    for head, tail in (pair.split("/") for pair in _END_STEMS.split())
    for suffix in ("", "id", "name", "label", "node", "entity", "nodeid", "index", "iri", "uri")
    if len(head) > 1 or not suffix
]
_HEADS, _TAILS = map(frozenset, zip(*_PAIRS, strict=True))
RELATION_WORDS = frozenset(
    stem + suffix
    for stem in ("relation", "relationship", "predicate", "rel", "pred")
    for suffix in ("", "id", "name", "label", "type", "iri", "uri")
) | {"metaedge", "edgetype", "edgelabel", "linktype", ":type"}
# These may also be real relations, or columns about something else.
_WEAK_RELATION_WORDS = frozenset(
    ("type", "label", "edge", "link", "property", "interaction", "verb", "r", "p")
)
# Beside these, `head_name` and its like are other columns.
_EXACT = (("head", "relation", "tail"), ("subject", "predicate", "object"))
# What R, Excel, Spark and databases call columns that have no name, before their numbers.
_DEFAULT_STEMS = ("v", "x", "column", "col", "c", "field", "var")
_NUMBER = re.compile(r"[-+]?\d[-+.\de]*")


def header_word(cell: str) -> str:
    """A header's cell without case or punctuation: `Head ID` and `head_id` give `headid`."""
    if neo4j := re.fullmatch(r"[^:]*:(start_id|end_id)(\(.*\))?", cell.lower()):
        cell = neo4j[1]
    return (
        ":type"
        if re.fullmatch(r":type|type\(\w+\)", cell.lower())
        else re.sub(r"[\W_]", "", cell.lower())
    )


def parse_columns(columns: Columns) -> list[str] | None:
    """The three names or positions that the user gave."""
    if columns is None or (isinstance(columns, str) and not columns.strip()):
        return None
    items = columns.split(",") if isinstance(columns, str) else columns
    wanted = [str(item).strip() for item in items]
    if len(wanted) != 3 or not all(wanted):
        raise KgjaxError(
            f"--columns={','.join(wanted)} must give three columns, as HEAD,RELATION,TAIL: their "
            "names, or their positions from 1."
        )
    return wanted


def is_header(
    wanted: list[str] | None, cells: list[str], below: list[list[str]], first: bool
) -> bool:
    """Whether a row is a header. The `first` full row needs less evidence."""
    names = [name.lower() for name in wanted or () if not name.isdecimal()]
    if names and set(names) <= {cell.lower() for cell in cells} and len(cells) >= 3:
        return True
    found = _candidates(cells)
    words = [header_word(cells[at]) for role in found for at in role]
    # Letters and numbered words, such as `r` and `node1`, are common labels too.
    if all(found) and all(len(word) > 1 and not word[-1].isdigit() for word in words):
        return True
    if not first:
        return False
    if names:  # So that a misspelt name is answered with the real ones.
        return True
    likely = all(found) or sum(len(word) > 1 for word in words) > 1 or RELATION_WORDS & set(words)
    # A header's words do not come back as labels.
    recurs = any(row != cells and set(filter(None, row)) & set(cells) for row in below)
    numeric = [all(map(_NUMBER.fullmatch, column)) for column in zip(*below, strict=False)]
    if is_numbered(cells):  # Among numbers, it may be a triple.
        return not all(numeric) or "0" in (wanted or ())
    if not numeric:
        return False
    if len(cells) > 3 and not cells[0] and numeric[0]:  # Above the index of pandas or R.
        return True
    defaults = (_numbered(stem, start, len(cells)) for stem in _DEFAULT_STEMS for start in (0, 1))
    names_numbers = len(cells) > 3 and any(numeric) and not any(map(_NUMBER.fullmatch, cells))
    return bool(likely or names_numbers or list(map(header_word, cells)) in defaults) and not recurs


def is_numbered(cells: Sequence[str]) -> bool:
    """Whether these are 0, 1, 2 and so on, as pandas calls columns that have no names."""
    return list(cells) == _numbered("", 0, len(cells))


def _numbered(stem: str, start: int, count: int) -> list[str]:
    return [f"{stem}{start + i}" for i in range(count)]


def names_roles(header: list[str] | None) -> bool:
    """Whether a header says what any of its columns holds."""
    return any(_candidates(header or []))


def choose_columns(table: Table, wanted: list[str] | None) -> list[int]:
    """The positions, from 0, of the head, relation and tail."""
    width = len(table.columns)
    if wanted:
        # No position is 0, so beside a column of that name the other numbers are names too.
        by_name = "0" in wanted and "0" in (table.header or ())
        chosen = [_position(table, name, by_name) for name in wanted]
        if len(set(chosen)) < 3:
            raise KgjaxError(f"--columns={','.join(wanted)} must give three different columns.")
        return chosen
    if width < 3:
        raise KgjaxError(
            f"{table.origin} has too few columns for a head, a relation and a tail: "
            f"{_listing(table)}. If there is one kind of relation, add a column that names it."
        )
    found = _candidates(table.header or [])
    if all(len(role) == 1 for role in found):
        return [role[0] for role in found]
    # Three columns stand in the usual order unless a name says otherwise. A source and a target
    # with an unknown column between them may be a weighted edge list.
    has_index = bool(table.header and width == 4 and table.header[0] in ("", "Unnamed: 0"))
    usual = list(range(has_index, width))
    in_order = all(role in ([], [at]) for at, role in zip(usual, found, strict=False))
    if len(usual) == 3 and in_order and (found[1] or not (found[0] and found[2])):
        return usual

    free = (at for at in usual if not any(at in role for role in found))
    guess = [role[0] if role else next(free, 0) for role in found]
    names = [table.header[at] for at in guess] if table.header else []
    if not names or not all(re.fullmatch(r"[\w:.-]+", name) for name in names):
        names = [str(at + 1) for at in guess]
    example = f", such as --columns={','.join(names)}" if all(found) or len(usual) == 3 else ""
    raise KgjaxError(
        f"{table.origin}: cannot tell which columns hold the head, relation and tail. It has "
        f"{_listing(table)}. Pass --columns=HEAD,RELATION,TAIL with names or positions from 1"
        f"{example}."
    )


def _candidates(cells: list[str]) -> tuple[list[int], list[int], list[int]]:
    """For each role, the positions of the cells that name it best."""
    words = [header_word(cell) for cell in cells]

    def among(known: frozenset[str] | set[str]) -> list[int]:
        return [at for at, word in enumerate(words) if word in known]

    for exact in _EXACT:
        if set(exact) <= set(words):
            return among({exact[0]}), among({exact[1]}), among({exact[2]})
    heads, tails = among(_HEADS), among(_TAILS)
    # Beside `subject` and `object`, a lone `source` is something else.
    if len(heads) + len(tails) > 2 and (
        pairs := [(head, tail) for head, tail in _PAIRS if head in words and tail in words]
    ):
        heads, tails = (among(set(side)) for side in zip(*pairs, strict=True))
    return heads, among(RELATION_WORDS) or among(_WEAK_RELATION_WORDS), tails


def _position(table: Table, name: str, by_name: bool) -> int:
    header = table.header or []
    if not by_name and name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return int(name) - 1
    exact = [at for at, cell in enumerate(header) if cell == name]
    matches = exact or [at for at, cell in enumerate(header) if cell.lower() == name.lower()]
    if len(matches) != 1:
        raise KgjaxError(
            f"{table.origin} has {'more than one' if matches else 'no'} column {name!r}. It has "
            f"{_listing(table)}. Give --columns three names or positions from 1."
        )
    return matches[0]


def _listing(table: Table) -> str:
    if table.header:
        return f"the columns {shown(table.header)}"
    return f"{len(table.columns)} unnamed columns, beginning {shown(table.row(0))}"
