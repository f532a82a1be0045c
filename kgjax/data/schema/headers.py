"""Whether a row is a header, and what its words say."""

import re
from collections.abc import Callable

from kgjax.data.options import ReadOptions
from kgjax.data.table import is_numbered
from kgjax.data.values import names_ids, word_set

_HEAD_TAIL_STEMS = (
    "head/tail subject/object subj/obj sub/obj source/target source/destination src/dst src/dest "
    "src/tgt src/trg from/to start/end lhs/rhs entity1/entity2 node1/node2 h/t s/o"
)
# Each word for a head, with its words for a tail.
_PAIRS = [
    (head + suffix, tail + suffix)
    for head, tail in (pair.split("/") for pair in _HEAD_TAIL_STEMS.split())
    for suffix in ("", "id", "name", "label", "node", "entity", "nodeid", "index", "iri", "uri")
    if len(head) > 1 or not suffix
]
HEAD_WORDS, TAIL_WORDS = map(frozenset, zip(*_PAIRS, strict=True))
RELATION_WORDS = frozenset(
    stem + suffix
    for stem in ("relation", "relationship", "predicate", "rel", "pred")
    for suffix in ("", "id", "name", "label", "type", "iri", "uri")
) | {"metaedge", "etype", "edgetype", "edgelabel", "linktype", ":type"}
# These may also be real relations, or columns about something else.
_WEAK_RELATION_WORDS = frozenset(
    ("type", "label", "edge", "link", "property", "interaction", "verb", "r", "p")
)
# What the two columns of an edge list are often called.
_KINDS = word_set(
    """actor album artist author book category child city company compound country customer
    disease drug employee entity film followee follower friend gene group item manager member
    movie name node paper parent pathway person phenotype product protein symptom tag target
    user"""
)
KGTK = ("node1", "label", "node2")
# Beside these, `head_name` and its like are other columns.
_EXACT = ["head/relation/tail", "subject/predicate/object"]
# These words say nothing alone, but are a header together.
_PHRASES = sorted(
    word_set(
        """entity/attribute/value entity/property/value item/property/value subjekt/prädikat/objekt
    sujet/prédicat/objet sujeto/predicado/objeto sujeito/predicado/objeto soggetto/predicato/oggetto
    субъект/предикат/объект 头实体/关系/尾实体 实体1/关系/实体2 主语/谓语/宾语 主語/述語/目的語"""
    )
)
# What R, Excel, Spark and databases call columns that have no name, before their numbers.
_DEFAULT_STEMS = ("v", "x", "column", "col", "c", "field", "var")
_NUMBER = re.compile(r"[-+]?\d[-+.\de]*")
_NUMBER_OR_IRI = re.compile(rf"{_NUMBER.pattern}|<?\w+://.*")
# RecBole and Neo4j write a column's data type after its name.
_DATA_TYPE = re.compile(r"(?<=\w):(token|float|string|int|long|double|boolean|date)(_seq|\[\])?$")
# Neo4j's own columns, in its import files and in APOC's exports.
_NEO4J = {
    "startid": re.compile(r"[^:]*:start_id(\(.*\))?"),
    "endid": re.compile(r"[^:]*:end_id(\(.*\))?"),
    ":id": re.compile(r"[^:]*:id(\(.*\))?|_id"),
    ":label": re.compile(r":label|_labels"),
    ":type": re.compile(r":type|_type|type\(\w+\)"),
}


def header_word(cell: str) -> str:
    """A header's cell without case or punctuation: `Head ID` and `head_id` give `headid`."""
    cell = cell.lower()
    if ":" in cell or "_" in cell or "(" in cell:
        for word, pattern in _NEO4J.items():
            if pattern.fullmatch(cell):
                return word
    return re.sub(r"[\W_]", "", _DATA_TYPE.sub("", cell))


def header_words(header: list[str]) -> list[str]:
    """`header_word` of each cell."""
    return [header_word(cell) for cell in header]


def is_header(options: ReadOptions, cells: list[str], below: list[list[str]], first: bool) -> bool:
    """Whether a row is the header of triples or edges. The `first` full row needs less evidence."""
    names = [name.lower() for name in options.columns or () if not name.isdecimal()]
    if (
        names
        and set(names) <= {cell.lower() for cell in cells}
        and len(cells) >= len(options.roles)
    ):
        return True
    found = role_columns(cells)
    words = [header_word(cells[at]) for role in found for at in role]
    is_whole = bool(found[0] and found[2] and (found[1] or options.edge_relation))
    # Letters and numbered words, such as `r` and `node1`, are common labels too.
    if is_whole and all(len(word) > 1 and not word[-1].isdigit() for word in words):
        return True
    if not first:
        return False
    every = header_words(cells)
    # With names, so that a misspelt one is answered with the real ones.
    if names or is_neo4j_nodes(cells) or set(KGTK) <= set(every):
        return True
    likely = is_whole or sum(len(word) > 1 for word in words) > 1 or bool(RELATION_WORDS & {*words})
    # A header's words do not come back as labels.
    recurs = any(row != cells and set(filter(None, row)) & set(cells) for row in below)
    numeric = [all(map(_NUMBER.fullmatch, column)) for column in zip(*below, strict=False)]
    if is_numbered(cells):  # Among numbers, it may be a triple.
        return not all(numeric) or "0" in (options.columns or ())
    if not numeric:
        return False
    if not cells[0] and numeric[0] and (len(cells) > 3 or not recurs):
        return True  # Above the index of pandas or R.
    numbers = range(len(cells)), range(1, len(cells) + 1)
    defaults = ([f"{stem}{x}" for x in each] for stem in _DEFAULT_STEMS for each in numbers)
    # Of three columns, the last may hold a word in one triple and numbers in the rest.
    if len(cells) > 3 or options.edge_relation:
        columns = zip(*below, strict=False)
        has_ids = any(all(map(_NUMBER_OR_IRI.fullmatch, column)) for column in columns)
        likely = likely or (has_ids and not any(map(_NUMBER_OR_IRI.fullmatch, cells)))
    if options.edge_relation:
        likely = likely or all(
            word.removesuffix("s") in _KINDS or (cell.isidentifier() and names_ids(cell))
            for cell, word in zip(cells[:2], every, strict=False)
        )
    return bool(likely or every in defaults) and not recurs


def is_neo4j_nodes(header: list[str]) -> bool:
    """Whether a header has Neo4j's column for the ids of nodes."""
    is_export = {":id", ":label"} <= set(header_words(header))
    ids = [cell for cell in header if re.fullmatch(r"\w*:ID(\(.*\))?", cell)]
    return is_export or len(ids) == 1


def role_columns(
    cells: list[str], may_be_relation: Callable[[int], bool] = lambda at: True
) -> tuple[list[int], list[int], list[int]]:
    """For the head, the relation and the tail, the positions of the cells that name it best."""
    words = header_words(cells)

    def among(known: frozenset[str] | set[str]) -> list[int]:
        return [at for at, word in enumerate(words) if word in known]

    heads, tails = among(HEAD_WORDS), among(TAIL_WORDS)
    for phrase in _EXACT if heads and tails else _PHRASES:
        head, relation, tail = phrase.split("/")
        if head in words and relation in words and tail in words:
            return among({head}), among({relation}), among({tail})
    # Beside `subject` and `object`, a lone `source` is something else.
    if len(heads) + len(tails) > 2 and (
        pairs := [(head, tail) for head, tail in _PAIRS if head in words and tail in words]
    ):
        heads, tails = (among(set(side)) for side in zip(*pairs, strict=True))
    for known in (RELATION_WORDS, _WEAK_RELATION_WORDS, {"kind"}):
        if relations := list(filter(may_be_relation, among(known))):
            break
    return heads, relations, tails
