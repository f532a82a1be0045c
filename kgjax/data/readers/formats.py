"""Which format a file has, and what to do with one that kgjax does not read."""

import re

from kgjax.errors import KgjaxError

_START_BYTES = 100_000
_RDF_EXTENSIONS = {
    **dict.fromkeys((".nt", ".ntriples"), "N-Triples"),
    **dict.fromkeys((".nq", ".nquads"), "N-Quads"),
    **dict.fromkeys((".ttl", ".turtle", ".n3"), "Turtle"),
    ".trig": "TriG",
}
_COMMENTS = rb"(?:\s|#[^\r\n]*+)*+"
_NODE = rb"(?:<[^<>\s]+>|_:\S+)"
_LITERAL = rb'"(?:[^"\\\r\n]|\\.)*+"(?:@[\w-]+|\^\^<[^<>\s]+>)?'
_STATEMENT = rb"%s[ \t]+<[^<>\s]+>[ \t]+(?:%s|%s)" % (_NODE, _NODE, _LITERAL)
_END = rb"[ \t]*\.[ \t]*(?:[\r\n#]|\Z)"
_XML_PROLOGUE = rb"\s*(?:<\?[^>]*+>\s*|<!--.*?-->\s*|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>\s*)*+"
_JSON = rb'\s*(?:\{\s*"[^"\r\n]*"\s*:|\[\s*\{\s*"|\[\s*\[\s*["\d\[]|\[\s*"[^"\r\n]*"\s*,\s*["\d])'
_RDF_DIRECTIVE = rb"(?:@prefix\s+\S*:\s*<|@base\s+<|(?i:prefix\s+\S*:\s*<\S+>|base\s+<\S+>\s*\n))"

_NETWORKX = "In Python, pass networkx.{}(path) to kgjax.load_dataset"
_ROBOT = "Convert it to Turtle with ROBOT: robot convert --input FILE --output graph.ttl"
_PANDAS = "Convert it with pandas: pandas.{}.to_csv('facts.csv', index=False)"
_OWN_TOOL = "Open it with the tool that wrote it, and save the triples as CSV or Parquet"
# Formats that are not read: a pattern for the start of the file, its name, and the remedy.
_BINARY = (
    (rb"PK\x03\x04.{26}mimetype", "an OpenDocument file", "Save it as .xlsx or CSV"),
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Excel workbook", "Save it as plain .xlsx or CSV"),
    (rb"PK\x03\x04.{26}[^\0]{0,200}\.(?:npy|pkl)", "a NumPy or PyTorch archive", _OWN_TOOL),
    (rb"PK[\x03\x05]", "a ZIP archive", "Unpack it, and pass the folder or a file in it"),
    (rb".{257}ustar[\0 ]", "a tar archive", "Unpack it, and pass the folder or a file in it"),
    (rb"\xfd7zXZ", "compressed with xz", "Unpack it: xz --decompress FILE"),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7-Zip or RAR archive", "Unpack it"),
    (rb"BZh\d1AY&SY", "compressed with bzip2", "End its name with .bz2"),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", "End its name with .zst"),
    (rb"SQLite format 3", "an SQLite database", _PANDAS.format("read_sql(query, connection)")),
    (rb"ARROW1|FEA1", "a Feather (Arrow) file", _PANDAS.format("read_feather(path)")),
    (rb"\x80[\x02-\x05]", "a Python pickle", _OWN_TOOL),
    (rb"\x93NUMPY", "a NumPy array", "In Python, pass numpy.load(path) to kgjax.load_dataset"),
    (rb"\x89HDF", "an HDF5 file", _OWN_TOOL),
    (rb"\$HDT", "RDF in HDT", "Convert it to N-Triples: hdt2rdf FILE graph.nt"),
    (rb"%PDF-", "a PDF document", "Copy its table into a spreadsheet, and save that as CSV"),
)
_TEXT = (
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch it with `git lfs pull`"),
    (rb"format-version: *\d|(?:[^\n]*\n){0,200}?\[Term\]\s+id:", "an OBO ontology", _ROBOT),
    (_COMMENTS + rb"(?:Prefix|Ontology)\s*\(", "OWL in functional syntax", _ROBOT),
    (_COMMENTS + rb"(?:Prefix: +\S*:|Ontology:) +<", "OWL in Manchester syntax", _ROBOT),
    (_XML_PROLOGUE + rb"<Ontology\b", "OWL/XML", _ROBOT),
    (_XML_PROLOGUE + rb"<graphml\b", "GraphML", _NETWORKX.format("read_graphml")),
    (_XML_PROLOGUE + rb"<gexf\b", "GEXF", _NETWORKX.format("read_gexf")),
    (_XML_PROLOGUE + rb"<sparql\b", "a SPARQL result in XML", "Ask the endpoint for TSV"),
    (rb"(?i)\s*(?:<!doctype html|<html\b)", "an HTML page", "Download the raw file that it shows"),
    (rb'\s*\{\s*"head"\s*:\s*\{', "a SPARQL result in JSON", "Ask the endpoint for TSV"),
    (
        rb'\s*\{\s*"type"\s*:\s*"node"\s*,\s*"id"',
        "Neo4j's export as JSON",
        "Export the graph with apoc.export.csv.all",
    ),
    (
        rb"\S+ \S+ \{(?:\}\s|'\w+': )",
        "a NetworkX edge list with data",
        "In Python, pass networkx.read_edgelist(path, create_using=networkx.DiGraph) to "
        "kgjax.load_dataset",
    ),
    (rb"(?:(?:Creator|Version) [^\n]*\s*)*\s*graph\s*\[", "GML", _NETWORKX.format("read_gml")),
    (rb"(?i)(?:[%*]n?[^\n]*\n)?\*vertices\s+\d", "Pajek", _NETWORKX.format("read_pajek")),
    (
        rb'\s*(?:strict\s+)?(?:di)?graph\s*(?:\w+|"[^"\n]*")?\s*\{',
        "Graphviz DOT",
        _NETWORKX.format("nx_pydot.read_dot"),
    ),
    (
        rb"%%MatrixMarket",
        "a Matrix Market file",
        "Delete the lines above its first entry, and pass --edge_relation=NAME",
    ),
    (
        rb"(?:\s|//[^\n]*+)*+(?:CREATE|MERGE)\s*\(\w*\s*[:{)]|:begin\s",
        "a Cypher script",
        "Run it in Neo4j, and export the graph with apoc.export.csv.all",
    ),
    (
        rb"(?:\s|--[^\n]*+)*+(?:CREATE TABLE|INSERT INTO|BEGIN TRANSACTION|PRAGMA) ?\S",
        "an SQL script",
        "Run it in its database, and export the table as CSV",
    ),
    (
        rb"!gaf-version",
        "a GO annotation file (GAF)",
        "Delete the lines that begin with !, and pass --columns=2,4,5",
    ),
)


def binary_format(raw: bytes, extension: str, origin: str) -> str | None:
    """`Parquet` or `Excel`, or None for what may be text."""
    if extension == ".parquet" or raw[:4] == raw[-4:] == b"PAR1":
        return "Parquet"
    if raw.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in raw:
        return "Excel"
    _refuse_known(_BINARY, raw[:1000], origin)
    return None


def text_format(text: bytes, extension: str, origin: str) -> str | None:
    """`JSON`, the name of a syntax of RDF, or None for a table. Contents outweigh the extension."""
    start = text[:_START_BYTES]
    _refuse_known(_TEXT, start, origin)
    if extension in (".yaml", ".yml"):
        raise KgjaxError(f"{origin} is YAML. Convert it to JSON, with a record for each triple.")
    is_json = extension.startswith((".json", ".ndjson")) and re.search(rb"(?m)^[ \t]*[\[{]", start)
    if is_json or re.match(_JSON, start):
        return "JSON-LD" if re.search(rb'"@(?:context|graph|id)"\s*:', text) else "JSON"
    if re.match(rb"\s*(?:<\?xml|<!DOCTYPE|<!--|<[\w:]+\s+xmlns)", start):
        if b"22-rdf-syntax-ns#" in start:
            return "RDF/XML"
        raise KgjaxError(f"{origin} is XML, but not RDF/XML. {_PANDAS.format('read_xml(path)')}.")
    if extension in _RDF_EXTENSIONS:
        return _RDF_EXTENSIONS[extension]
    if re.match(_COMMENTS + _STATEMENT + rb"[ \t]+" + _NODE + _END, start):
        return "N-Quads"
    if re.match(_COMMENTS + rb"(?:%s|%s%s)" % (_RDF_DIRECTIVE, _STATEMENT, _END), start):
        return "Turtle"
    return None


def check_sif(text: bytes, origin: str) -> None:
    """Refuse Cytoscape's SIF if a row lists several tails, of which --columns would read one."""
    mark, split = (rb"\t", " -F'\\t'") if b"\t" in text else (b" ", "")
    if re.search(rb"(?m)^(?:[^%s\r\n]++%s++){3}\S" % (mark, mark), text):
        raise KgjaxError(
            f"{origin} is Cytoscape's SIF with several tails in a row. Give each a row of its own: "
            f"awk{split} -v OFS='\\t' '{{for (i = 3; i <= NF; i++) print $1, $2, $i}}' FILE > "
            "facts.tsv. If the further fields are no tails, pass --columns=1,2,3."
        )


def _refuse_known(formats: tuple[tuple[bytes, str, str], ...], start: bytes, origin: str) -> None:
    for pattern, name, remedy in formats:
        if re.match(pattern, start, re.DOTALL):
            raise KgjaxError(f"{origin} is {name}, which kgjax does not read. {remedy}.")
