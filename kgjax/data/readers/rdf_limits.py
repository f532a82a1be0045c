"""What the RDF parser does not check: nesting, which overflows its stack, and XML's entities."""

import collections
import re

from kgjax.data import limits
from kgjax.data.readers.json_rows import JSON_TOKENS
from kgjax.errors import KgjaxError

_TURTLE_TOKENS = (
    rb"(?P<open><<)|(?P<close>>>)|<[^>]*+>?|#[^\r\n]*+|\\."
    rb'''|"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?|"(?:[^"\\]++|\\.)*+"?'''
    rb"""|'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?|'(?:[^'\\]++|\\.)*+'?"""
)
_XML_TOKENS = (
    rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|(?P<close></)"
    rb"""|<[^!?](?:[^>"']++|"[^"]*+"?|'[^']*+'?)*+(?:(?<=/)>|(?P<open>>|\Z))"""
)
_ENTITY = re.compile(rb"""<!ENTITY\s*+(?:%\s*)?([^\s<]++)\s++(?:"([^"]*+)"|'([^']*+)'|(\w))""")
_REFERENCE = re.compile(rb"&([^\s;&]++);")


def check_rdf(text: bytes, origin: str, syntax: str) -> None:
    """Refuse text that the parser would crash on, or would read only in part."""
    if syntax == "JSON-LD":
        limits.check_depth(text, JSON_TOKENS, origin)
    elif syntax == "RDF/XML":
        _check_entities(text, origin)
        if limits.check_depth(text, _XML_TOKENS, origin):
            raise KgjaxError(f"{origin} ends before its XML does. Is it a whole file?")
    elif text.count(b"<<") > limits.MAX_DEPTH:
        limits.check_depth(text, _TURTLE_TOKENS, origin)


def _check_entities(text: bytes, origin: str) -> None:
    """Ontologies shorten their IRIs with entities, which may be defined by each other."""
    sizes: dict[bytes, int] = {}

    def check(added: int) -> None:
        limits.check_expansion(added, len(text), origin, "Write its XML entities out in full.")

    def added_by(part: bytes) -> int:
        uses = collections.Counter(found[1] for found in _REFERENCE.finditer(part))
        return sum(count * sizes.get(name, 0) for name, count in uses.items())

    total = 0
    for name, double, single, keyword in _ENTITY.findall(text):
        if keyword:
            raise KgjaxError(
                f"{origin} takes the XML entity {name.decode()[:60]!r} from elsewhere, and kgjax "
                "reads no other file or address. Put its text in place of the address."
            )
        sizes[name] = max(sizes.get(name, 0), len(double + single) + added_by(double + single))
        check(total := total + sizes[name])
    if sizes:
        check(added_by(text))
