"""N-Triples and Turtle. Literals are no entities; labels, comments and abstracts become text."""

import re
from pathlib import Path

import pyarrow as pa
import pyoxigraph as ox

from kgjax.data import limits
from kgjax.data.labelled import LabelledTriples, counted
from kgjax.errors import KgjaxError

_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
# Best first.
_NAMES = (
    _RDFS + "label",
    _SKOS + "prefLabel",
    "http://schema.org/name",
    "https://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
    "http://purl.org/dc/terms/title",
    "http://purl.org/dc/elements/1.1/title",
)
_DESCRIPTIONS = (
    _RDFS + "comment",
    "http://dbpedia.org/ontology/abstract",
    "http://purl.org/dc/terms/abstract",
    _SKOS + "definition",
    "http://purl.obolibrary.org/obo/IAO_0000115",
    "http://schema.org/description",
    "https://schema.org/description",
    "http://purl.org/dc/terms/description",
    "http://purl.org/dc/elements/1.1/description",
)
_BATCH = 300_000


def rdf_triples(text: bytes, origin: str, is_turtle: bool) -> LabelledTriples:
    """The statements between resources. A label is an IRI without its brackets, or `_:id`."""
    syntax = ox.RdfFormat.TURTLE if is_turtle else ox.RdfFormat.N_TRIPLES
    # The parser gives `[]` a random id; number those in order, so that every run agrees.
    written = set(re.findall(rb"_:([0-9a-f]{16,32})", text))
    anonymous: dict[str, str] = {}

    def label(term: ox.NamedNode | ox.BlankNode) -> str:
        value = term.value
        if isinstance(term, ox.NamedNode):
            return value or "<>"
        if re.fullmatch("[0-9a-f]{16,32}", value) and value.encode() not in written:
            return anonymous.setdefault(value, f"_:{Path(origin).name}#{len(anonymous) + 1}")
        return "_:" + value

    names: dict[str, tuple[int, int, str]] = {}
    descriptions: dict[str, tuple[int, int, str]] = {}
    text_fields = {
        predicate: (best, rank)
        for best, predicates in ((names, _NAMES), (descriptions, _DESCRIPTIONS))
        for rank, predicate in enumerate(predicates)
    }
    batch: list[str] = []
    batches, literals, nested = [], 0, 0
    try:
        # Lenient, because published dumps hold IRIs that are relative or not quite valid.
        for statement in ox.parse(text, syntax, lenient=True):
            head, relation, tail = statement.subject, statement.predicate.value, statement.object
            if isinstance(head, ox.Triple) or isinstance(tail, ox.Triple):
                nested += 1
            elif isinstance(tail, ox.Literal):
                literals += 1
                if relation in text_fields:
                    best, rank = text_fields[relation]
                    offer = (_language_rank(tail.language), rank, tail.value)
                    best[label(head)] = min(offer, best.get(label(head), offer))
            else:
                batch += (label(head), relation or "<>", label(tail))
                if len(batch) >= _BATCH:
                    batches.append(_columns(batch))
                    batch = []
    except SyntaxError as error:
        reason = error.msg.partition(": ")[2] or error.msg
        raise KgjaxError(
            f"{origin}, line {error.lineno}: not valid {syntax.name} ({reason[:200]}). Mend or "
            "delete the statement."
        ) from None
    heads, relations, tails = map(pa.chunked_array, zip(*batches, _columns(batch), strict=True))
    if any(limits.first_long_label(labels) is not None for labels in (heads, relations, tails)):
        raise limits.long_label(origin)

    source = (
        f"{origin}: {syntax.name}; {counted(len(heads), 'statement')} between entities, and "
        f"{counted(literals, 'statement')} with literals, which are no entities."
    )
    notes = [f"{origin}: left out {counted(nested, 'statement')} about statements."] * bool(nested)
    return LabelledTriples(
        heads,
        relations,
        tails,
        source,
        notes,
        names={key: offer[-1] for key, offer in names.items()},
        descriptions={key: offer[-1] for key, offer in descriptions.items()},
    )


def _columns(flat: list[str]) -> list[pa.Array]:
    return [pa.array(flat[i::3], pa.large_string()) for i in range(3)]


def _language_rank(language: str | None) -> int:
    """English, then text with no language, then the rest."""
    if not language:
        return 1
    return 0 if language.lower().partition("-")[0] == "en" else 2
