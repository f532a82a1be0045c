"""RDF in any of its syntaxes. Literals are no entities: they give text and attributes."""

import io
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyoxigraph as ox

from kgjax.data import limits
from kgjax.data.labelled import LabelledTriples, counted
from kgjax.data.readers.rdf_limits import check_rdf, prefix_meter
from kgjax.data.readers.rdf_terms import RDF, add_literals
from kgjax.data.table import bad_rows, first_true
from kgjax.errors import KgjaxError

# N-Quads and TriG add named graphs to the other two, and files are often named after the older.
_PARSERS = {
    "N-Triples": ox.RdfFormat.N_QUADS,
    "N-Quads": ox.RdfFormat.N_QUADS,
    "Turtle": ox.RdfFormat.TRIG,
    "TriG": ox.RdfFormat.TRIG,
    "RDF/XML": ox.RdfFormat.RDF_XML,
    "JSON-LD": ox.RdfFormat.JSON_LD,
}
_OWL = "http://www.w3.org/2002/07/owl#"
# The subject of one of these stands for a statement.
_REIFYING = (RDF + "reifies", RDF + "subject", _OWL + "annotatedSource", _OWL + "sourceIndividual")
# A relative prefix such as `<#>` needs a base. This one is taken off again.
_BASE = "kgjax:/base/"
_RELATIVE_PREFIX = re.compile(rb"(?:prefix|PREFIX)\s+\S{0,100}:\s*<[^:>]{0,1000}>")
_BATCH_CHARACTERS = 4 << 20


class _BatchedRows:
    """Rows of text, which are moved into Arrow in batches to spare memory."""

    def __init__(self, width: int) -> None:
        self.flat: list[str] = []
        self._chunks: list[list[pa.Array]] = [[] for _ in range(width)]

    def flush(self) -> list[pa.ChunkedArray]:
        for at, chunks in enumerate(self._chunks):
            chunks.append(pa.array(self.flat[at :: len(self._chunks)], pa.large_string()))
        self.flat.clear()
        return [pa.chunked_array(chunks) for chunks in self._chunks]


def rdf_triples(text: bytes, origin: str, syntax: str, skip_bad_rows: bool) -> LabelledTriples:
    """The statements between resources. A label is an IRI without its brackets, or `_:id`."""
    check_rdf(text, origin, syntax)
    if syntax == "RDF/XML":  # The text is UTF-8 by now, whatever it declares.
        text = re.sub(rb"\A\s*<\?xml[^>]*>", b"", text)
    is_turtle = _PARSERS[syntax] == ox.RdfFormat.TRIG
    base = _BASE if is_turtle and _RELATIVE_PREFIX.search(text) else None
    links, literals, nested, errors = _parse(text, origin, syntax, base)
    notes = []
    if errors:
        first = f"{origin}, line {min(errors)}: not valid {syntax} ({errors[min(errors)]})"
        notes.append(bad_rows(first, len(errors), skip_bad_rows))
    if base:
        links = list(map(_without_base, links))
        literals[:2] = map(_without_base, literals[:2])
    for labels in (*links, *literals[:2]):
        if (at := first_true(limits.long_labels(labels))) is not None:
            start = labels[at].as_py()[:60]
            raise KgjaxError(f"{origin}: {limits.LONG_LABEL}. It begins {start!r}. Shorten it.")

    triples = LabelledTriples(links[0], links[1], links[2], [], notes)
    reifiers = pc.unique(triples.heads.filter(pc.is_in(triples.relations, pa.array(_REIFYING))))
    reifiers = pa.concat_arrays([reifiers, pa.array(nested, pa.large_string())])
    if len(reifiers):
        is_about = pc.or_(pc.is_in(triples.heads, reifiers), pc.is_in(triples.tails, reifiers))
        triples = triples.where(pc.invert(is_about))
        statements = counted(len(pc.unique(reifiers)), "statement")
        notes.append(f"{origin}: left out what is said about {statements}.")
    triples.sources.append(
        f"{origin}: {syntax}; {counted(len(triples), 'statement')} between entities, and "
        f"{counted(len(literals[0]), 'statement')} with literals, which are no entities."
    )
    add_literals(triples, *literals)
    return triples


def _parse(
    text: bytes, origin: str, syntax: str, base: str | None
) -> tuple[list[pa.ChunkedArray], list[pa.ChunkedArray], list[str], dict[int, str]]:
    """Statements between resources; those with literals, and their languages; the nodes that stand
    for statements; and the error in each bad line."""
    # The parser gives `[]` a random id; number those in order, so that every run agrees.
    written = set(re.findall(rb"_:([0-9a-f]{16,32})", text))
    written |= set(re.findall(rb"nodeID\s*=\s*.([0-9a-f]{16,32})", text))
    anonymous: dict[str, str] = {}
    file_name = Path(origin).name

    def label(term: ox.NamedNode | ox.BlankNode) -> str:
        value = term.value
        if type(term) is ox.NamedNode:
            return value or "<>"
        if re.fullmatch("[0-9a-f]{16,32}", value) and value.encode() not in written:
            return anonymous.setdefault(value, f"_:{file_name}#{len(anonymous) + 1}")
        return "_:" + value

    links, literals = _BatchedRows(3), _BatchedRows(4)
    nested: list[str] = []
    errors: dict[int, str] = {}
    size = flushed = 0
    file, meter = io.BytesIO(text), prefix_meter(origin, syntax)
    # Lenient, because published dumps hold IRIs that are relative or not quite valid.
    statements = ox.parse(file, _PARSERS[syntax], base_iri=base, lenient=True)
    while True:
        try:
            for statement in statements:
                head, tail = statement.subject, statement.object
                relation = statement.predicate.value
                if isinstance(head, ox.Triple) or isinstance(tail, ox.Triple):
                    row = [label(head) if relation in _REIFYING else f"<<{len(nested)}>>"]
                    nested += row
                elif isinstance(tail, ox.Literal):
                    row = [label(head), relation, tail.value, tail.language or ""]
                    literals.flat += row
                else:
                    row = [label(head), relation or "<>", label(tail)]
                    links.flat += row
                if (size := size + len("".join(row))) > flushed + _BATCH_CHARACTERS:
                    meter.check(size, file.tell())
                    links.flush()
                    literals.flush()
                    flushed = size
            return links.flush(), literals.flush(), nested, errors
        except SyntaxError as error:
            reason = re.sub(r"^Parser error[^:]*: ", "", error.msg)[:200]
            # Only where each line is a statement can the parser find the next one.
            if _PARSERS[syntax] != ox.RdfFormat.N_QUADS or "Unexpected end of" in reason:
                raise _refusal(origin, syntax, error.lineno, reason) from None
            errors.setdefault(error.lineno or 0, reason)
        except MemoryError as error:
            if "buffer" not in str(error):
                raise
            raise limits.too_long(origin, "a literal or an IRI", limits.MAX_ROW_BYTES) from None


def _refusal(origin: str, syntax: str, line: int | None, reason: str) -> KgjaxError:
    if "remote context" in reason:
        return KgjaxError(
            f"{origin} gives its @context by address, and kgjax fetches nothing. Put the context "
            "itself in place of the address."
        )
    place = f"{origin}, line {line}" if line else origin
    return KgjaxError(f"{place}: not valid {syntax} ({reason}). Mend or delete the statement.")


def _without_base(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    labels = pc.replace_substring_regex(labels, f"^{_BASE}$", "<>")
    return pc.replace_substring_regex(labels, f"^{_BASE}|^kgjax:", "")
