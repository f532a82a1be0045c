"""What a table says about the heads and tails of its rows: their types and their names."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.labelled import LabelledTriples, concatenated, constant_column
from kgjax.data.options import ReadOptions
from kgjax.data.schema.headers import HEAD_WORDS, TAIL_WORDS, header_word, header_words
from kgjax.data.table import SAMPLE_ROWS, Table, all_match, any_true, sample_values
from kgjax.data.values import WHOLE, names_ids, split_words, word_set

# Best first.
TYPE_WORDS = (
    *("type", "types", "entitytype", "nodetype", "ntype"),
    *("labels", "kind", "category", "class"),
)
_TYPE_WORDS = (*TYPE_WORDS, "table")
# These hold types only where they tell apart entities that have the same id.
_MAYBE_TYPE_WORDS = ("label", "namespace", "group", "domain")
_NAME_WORDS = ("name", "label", "title")
_ID_ENDING = re.compile(r"(?<=.)(nodeid|id|index|idx|key|iri|uri|name)$")
# These words of a column's name say what part an entity plays, and not what it is.
_ROLE_WORDS = (
    HEAD_WORDS
    | TAIL_WORDS
    | word_set(
        """boss buyer caller callee child cited citing col column entity first followed followee
    follower following friend id idx ids index key left loser manager nach neighbor neighbour
    label name next node number origin other parent previous receiver recipient reference reports
    right row second seller sender spouse supervisor title token vertex von winner"""
    )
)


def type_in_name(name: str) -> str:
    """The type of entity that a column's name speaks of: `from_user_id` gives `user`."""
    return "_".join(word for word in split_words(name) if len(word) > 2 and word not in _ROLE_WORDS)


def id_space(name: str) -> str:
    """The type in a header of Neo4j's, such as `:START_ID(Tree)`; else ""."""
    found = re.search(r"(?i):(?:start_|end_)?id\((.+)\)$", name)
    return found[1] if found else ""


def describing_columns(table: Table, at: int) -> list[int]:
    """The columns that say more about the entity in another, as `tree_name` does of `tree_id`."""
    return _named_with(table, _stems(table, at), (*_TYPE_WORDS, *_NAME_WORDS, "description"), [at])


def add_types_and_names(
    triples: LabelledTriples, table: Table, chosen: list[int], options: ReadOptions
) -> None:
    """Put the types and the names of the heads and tails beside `triples`, where they are known."""
    types = options.end_types or [id_space(table.heading(at)) for at in (chosen[0], chosen[-1])]
    triples.has_id_spaces = any(types)
    type_columns = _column_pair(table, chosen, _TYPE_WORDS)
    if not type_columns:
        maybe = _column_pair(table, chosen, _MAYBE_TYPE_WORDS) or _neighbours(table, chosen)
        type_columns = maybe if _tell_apart(triples, table, maybe) else []
    if not any(types) and not type_columns:
        types = _implied_types(triples, table, chosen)

    extra = triples.extra
    if any(types):
        extra["head_type"], extra["tail_type"] = (
            constant_column(name, len(table)) for name in types
        )
    elif type_columns:
        extra["head_type"], extra["tail_type"] = (table.columns[at] for at in type_columns)
    name_columns = _column_pair(table, chosen, _NAME_WORDS)
    if name_columns and name_columns != type_columns:
        extra["head_name"], extra["tail_name"] = (table.columns[at] for at in name_columns)


def _column_pair(table: Table, chosen: list[int], suffixes: tuple[str, ...]) -> list[int]:
    """Columns for heads and for tails, or neither: a lone `source_type` may be a citation's."""
    own_stems = _stems(table, chosen[0]), _stems(table, chosen[-1])
    for stems in (own_stems, (HEAD_WORDS, TAIL_WORDS)):
        of_heads, of_tails = (_named_with(table, each, suffixes, chosen) for each in stems)
        if of_heads and of_tails:
            return [of_heads[0], of_tails[0]]
    return []


def _neighbours(table: Table, chosen: list[int]) -> list[int]:
    """With no header, the only two other columns, if they are just before or after the entities."""
    others = [at for at in range(len(table.columns)) if at not in chosen]
    sides = [[chosen[0] + step, chosen[-1] + step] for step in (-1, 1)]
    return others if others in sides and not table.header else []


def _tell_apart(triples: LabelledTriples, table: Table, columns: list[int]) -> bool:
    """Whether two columns of words, for heads and for tails, give some number several words."""
    if len(columns) != 2 or not all_match(sample_values(triples.heads), WHOLE):
        return False
    ids, labels = (
        concatenated([column[:SAMPLE_ROWS] for column in pair])
        for pair in ((triples.heads, triples.tails), [table.columns[at] for at in columns])
    )
    pairs = pa.table({"id": ids, "label": labels}).group_by(["id", "label"]).aggregate([])
    return all_match(labels, r"^\pL") and len(pairs) > pc.count_distinct(ids).as_py()


def _stems(table: Table, at: int) -> frozenset[str]:
    word = header_word(table.heading(at))
    return frozenset(filter(None, (word, _ID_ENDING.sub("", word), *re.findall(r"\d$", word))))


def _named_with(
    table: Table, stems: frozenset[str], suffixes: tuple[str, ...], taken: list[int]
) -> list[int]:
    wanted = {word for a in stems for b in suffixes for word in (a + b, b + a)}
    found = (at for at, word in enumerate(header_words(table.header)) if word in wanted)
    return [at for at in found if at not in taken and at not in table.nested]


def _implied_types(triples: LabelledTriples, table: Table, chosen: list[int]) -> list[str]:
    """The types of heads and tails that names such as `user_id` and `movie_id` imply, if any."""
    heads, tails = sample_values(triples.heads), sample_values(triples.tails)
    if not table.header or not (all_match(heads, WHOLE) or all_match(tails, WHOLE)):
        return []
    names = table.header[chosen[0]], table.header[chosen[-1]]
    first, second = map(type_in_name, names)
    if shared := [word for word in first.split("_") if word in second.split("_")]:
        first = second = "_".join(shared)
    # Heads and tails have many names in many languages, so these must be clearly ids.
    if len(chosen) == 2 or all(map(names_ids, names)):
        return [first or second, second or first]
    if first and second and first != second and any_true(pc.is_in(heads, tails)):
        triples.notes.append(
            f"{table.origin}: a number is the same entity under {names[0]!r} and {names[1]!r}. If "
            f"each column has its own ids, pass --end_types={first},{second}."
        )
    return []
