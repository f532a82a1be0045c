"""A user's text in its canonical spelling, and escaped for a terminal or a spreadsheet."""

import re
import unicodedata
from typing import Any

# Control characters, line separators, overrides of the text direction, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# How text starts that a spreadsheet would run. Apostrophes count, so that the escape can be undone.
FORMULA = r"'*\s*[-=+@]"


def canonical(text: str) -> str:
    """The one spelling (NFC) of all that Unicode counts as this text: `ô`, or `o` and an accent."""
    return unicodedata.normalize("NFC", text)


def printable(text: str, keep: str = "") -> str:
    """`text` with an escape for whatever would steer a terminal, but for the characters `keep`."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def csv_cell(value: Any) -> Any:
    """A value as kgjax writes it in CSV, before any quotes."""
    if not isinstance(value, str):
        return value
    text = printable(value, keep="\n\t")
    return "'" + text if re.match(FORMULA, text) else text
