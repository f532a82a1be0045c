"""Literals and blank nodes, in RDF and in tables that spell it.

Literals give names, descriptions and attributes.
"""

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.labelled import LabelledTriples, attribute_rows, counted
from kgjax.data.table import all_match, any_true, matches
from kgjax.data.values import DATE, NUMBER

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
TYPE_RELATIONS = (RDF + "type", f"<{RDF}type>", "rdf:type")
# Best first.
_NAMES = (
    _RDFS + "label",
    _SKOS + "prefLabel",
    "http://schema.org/name",
    "https://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
    "http://purl.org/dc/terms/title",
    "http://purl.org/dc/elements/1.1/title",
    "rdfs:label",
    "label",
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
    "rdfs:comment",
    "description",
)
_IRI = r"^(<[^<>\s]+://[^<>\s]+>|\w+://\S+|<?urn:\S+|_:\S+)$"
_RESOURCE = r"^(<[^<>]+>|[\pL_][\w.+-]*:\S+)$"
_TAGGED = r"""(?s)^["'].*["'](@[a-zA-Z]+(-\w+)*|\^\^\S+)$"""
_KGTK_LITERAL = rf'^(".*"|\^-?\d{{4}}.*|@-?\d.*/.*|True|False)$|{NUMBER}|{DATE}'
_LITERAL = r"""(?s)^(?:["'](?P<quoted>.*)["'](?:@(?P<language>[\w-]+)|\^\^\S+)?|\^?(?P<bare>.*))$"""


def add_literals(
    triples: LabelledTriples,
    heads: pa.ChunkedArray,
    relations: pa.ChunkedArray,
    values: pa.ChunkedArray,
    languages: pa.ChunkedArray,
) -> None:
    """Keep each entity's best name and description, and the values that have no language."""
    iris = pc.utf8_trim(relations, "<>")
    for texts, predicates in ((triples.names, _NAMES), (triples.descriptions, _DESCRIPTIONS)):
        offers = {
            # English, then text with no language, then the rest.
            "is_foreign": pc.invert(matches(languages, "(?i)^en(-|$)")),
            "has_language": pc.not_equal(languages, ""),
            "rank": pc.index_in(iris, pa.array(predicates)),
            "text": values,
        }
        found = pa.table(offers | {"entity": heads}).drop_null()
        found = found.sort_by([(name, "descending") for name in offers])  # The last one wins.
        texts.update(zip(found["entity"].to_pylist(), found["text"].to_pylist(), strict=True))
    is_text = pc.or_(pc.is_in(iris, pa.array(_NAMES + _DESCRIPTIONS)), pc.not_equal(languages, ""))
    triples.attributes.append(attribute_rows(heads, relations, values).filter(pc.invert(is_text)))


def without_literals(triples: LabelledTriples, origin: str, is_kgtk: bool) -> LabelledTriples:
    """The rows of a table whose tails are entities, as in the result of a SPARQL query."""
    tails = triples.tails
    is_literal = pc.or_(pc.starts_with(tails, '"'), pc.starts_with(tails, "'"))
    if any_true(is_literal):  # The pattern is many times slower.
        is_literal = matches(tails, _TAGGED)
    if is_kgtk and not all_match(triples.heads, NUMBER):
        is_literal = pc.or_(is_literal, matches(tails, _KGTK_LITERAL))
    elif all_match(triples.heads, _IRI) and all_match(triples.relations, _RESOURCE):
        is_literal = pc.invert(matches(tails, _RESOURCE))
    if not any_true(is_literal):
        return triples
    literals, triples = triples.where(is_literal), triples.where(pc.invert(is_literal))
    if "false_because" in literals.extra:
        literals = literals.where(pc.equal(literals.extra["false_because"], ""))
    quoted, languages, bare = pc.extract_regex(literals.tails, _LITERAL).flatten()
    unescaped = pc.replace_substring_regex(quoted, r"""\\(["'\\])""", r"\1")
    values = pc.if_else(pc.equal(bare, ""), unescaped, bare)
    add_literals(triples, literals.heads, literals.relations, values, languages)
    triples.notes.append(
        f"{origin}: the tail is a literal, and so no entity, in {counted(len(literals), 'row')}. "
        "If every tail is an entity, pass --end_types=entity,entity."
    )
    return triples


def prefix_blank_nodes(triples: LabelledTriples, prefix: str) -> None:
    """Put `prefix` in place of `_:`, since `_:b0` is a different node in each file."""

    def own(labels: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.replace_substring_regex(labels, "^_:", prefix.replace("\\", "\\\\"))

    if any(any_true(pc.starts_with(x, "_:")) for x in (triples.heads, triples.tails)):
        triples.heads, triples.tails = own(triples.heads), own(triples.tails)
        triples.attributes = [
            rows.set_column(0, "entity", own(rows["entity"])) for rows in triples.attributes
        ]
        for texts in (triples.names, triples.descriptions):
            blank = [label for label in texts if label.startswith("_:")]
            texts.update({prefix + label[2:]: texts.pop(label) for label in blank})
