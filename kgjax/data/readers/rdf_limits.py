"""What the RDF parser does not check: nesting, which overflows its stack, and expansion."""

import collections
import contextlib
import json
import math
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
_CONTEXT = re.compile(r'"@context"\s*:\s*')
_SHORTEN = "Shorten its longest IRIs."
# Many times what the parser may read ahead of the statements that it has given.
_STRETCH = 16 * limits.MAX_ROW_BYTES


def prefix_meter(origin: str, syntax: str) -> limits.ExpansionMeter:
    """A meter for prefixes, which are written once and used often. JSON-LD is one stretch."""
    return limits.ExpansionMeter(origin, _SHORTEN, math.inf if syntax == "JSON-LD" else _STRETCH)


def check_rdf(text: bytes, origin: str, syntax: str) -> None:
    """Refuse text that the parser would crash on, or would read only in part."""
    if syntax == "JSON-LD":
        limits.check_depth(text, JSON_TOKENS, origin)
        _check_contexts(text.decode(), origin)
    elif syntax == "RDF/XML":
        _check_entities(text, origin)
        if limits.check_depth(text, _XML_TOKENS, origin):
            raise KgjaxError(f"{origin} ends before its XML does. Is it a whole file?")
    elif text.count(b"<<") > limits.MAX_DEPTH:
        limits.check_depth(text, _TURTLE_TOKENS, origin)


def _check_contexts(text: str, origin: str) -> None:
    """Refuse JSON-LD whose worst case expands too far, since the parser expands it all at once."""
    longest = end = 0
    with contextlib.suppress(ValueError):  # The parser says what is wrong.
        while found := _CONTEXT.search(text, end):
            _, end = json.JSONDecoder().raw_decode(text, found.end())
            longest = max(longest, *map(len, text[found.end() : end].split('"')[1::2]), 0)
    # Each value may make a statement of three IRIs.
    limits.check_expansion(3 * longest * text.count(","), len(text), origin, _SHORTEN)


def _check_entities(text: bytes, origin: str) -> None:
    """Refuse XML entities that are external or expand too far. They may define each other."""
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
