"""Names and descriptions of entities and relations, from a table keyed by label."""

import dataclasses
import functools

from kgjax.data.columns import header_word
from kgjax.data.labelled import counted
from kgjax.data.layout import Expected
from kgjax.data.read import read_table
from kgjax.data.table import Table, shown

# Best first.
_KEYS = ("id", "identifier", "key", "iri", "uri", "node", "nodeid", "label")
_NAMES = ("name", "entityname", "relationname", "title", "label")
_DESCRIPTIONS = ("description", "desc", "definition", "gloss", "abstract", "comment", "text")


@dataclasses.dataclass
class Naming:
    """Text by label. It may cover labels that the graph lacks."""

    names: dict[str, str] = dataclasses.field(default_factory=dict)
    descriptions: dict[str, str] = dataclasses.field(default_factory=dict)
    sources: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)


def aligned(labels: list[str], texts: list[dict[str, str]]) -> list[str]:
    """Each label's text from the first of `texts` that has any, on one line; else ""."""
    merged = {label: text for each in reversed(texts) for label, text in each.items() if text}
    if not merged:
        return [""] * len(labels)
    return [" ".join(merged.get(label, "").split()) for label in labels]


def read_naming(source: object, kind: str, labels: list[str], encoding: str) -> Naming:
    """The text in an `entities` or `relations` table; `kind` is "entity" or "relation"."""
    known = set(labels)
    keys = (kind, f"{kind}id", *_KEYS)
    is_header = functools.partial(_is_header, keys, known)
    expected = Expected(2, is_header, (kind, "name", "description"), optional_fields=True)
    table = read_table(source, expected, encoding, f"the {kind} text")
    naming = Naming(notes=table.notes)
    key, name, description = _choose_columns(table, keys)
    if not len(table) or (name is None and description is None):
        naming.notes.append(
            f"{table.origin} gave no text: it needs the columns {kind}, name and description."
        )
        return naming

    rows: dict[str, int] = {}
    unmatched, repeated = [], []
    for row, label in enumerate(table.values(key).to_pylist()):
        if label not in known:
            unmatched.append(row)
        elif rows.setdefault(label, row) != row:
            repeated.append(row)
    for at, texts in ((name, naming.names), (description, naming.descriptions)):
        if at is not None:
            values = table.values(at).to_pylist()
            texts.update((label, values[row]) for label, row in rows.items())

    for left, why in ((unmatched, f"matching no {kind}"), (repeated, "repeating a label")):
        if left:
            naming.notes.append(
                f"Left out {counted(len(left), 'row')} of text {why}; the first is "
                f"{shown([table.row(left[0])[key]])} in {table.place(left[0])}."
            )
    names, descriptions = (sum(map(bool, t.values())) for t in (naming.names, naming.descriptions))
    naming.sources.append(
        f"{table.origin}: {table.form}, {'with a' if table.header else 'no'} header; "
        f"{counted(names, f'{kind} name')} and {counted(descriptions, 'description')}."
    )
    return naming


def _is_header(
    keys: tuple[str, ...], known: set[str], cells: list[str], below: list[list[str]], first: bool
) -> bool:
    words = [header_word(cell) for cell in cells]
    has_text = len(words) > 1 and any(word in _NAMES + _DESCRIPTIONS for word in words)
    is_label = cells[0] in known
    if all(word in keys + _NAMES + _DESCRIPTIONS for word in words):
        return has_text and (first or not is_label)
    # A sentence split at its spaces must not pass for a header, so this needs the first row.
    return first and has_text and (not is_label or words[1:3] == ["name", "description"])


def _choose_columns(table: Table, keys: tuple[str, ...]) -> tuple[int, int | None, int | None]:
    """The positions of the label, the name and the description."""
    words = [header_word(cell) for cell in table.header or ()]

    def find(choices: tuple[str, ...], taken: int | None = None) -> int | None:
        found = (at for word in choices for at in range(len(words)) if words[at] == word)
        return next((at for at in found if at != taken), None)

    # `label` is the key in "label, name" but the name in "qid, label".
    key = find(keys[:-1]) or 0
    name, description = find(_NAMES, key), find(_DESCRIPTIONS, key)
    if name is None and description is None and not (words and len(words) > 3):
        others: list[int | None] = [at for at in range(len(table.columns)) if at != key]
        name, description = [*others, None, None][:2]
    return key, name, description
