"""Numbers and dates as people and spreadsheets write them, and names that announce them."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from kgjax.data.table import all_match, any_true, matches


def word_set(text: str) -> frozenset[str]:
    """The words between the spaces of `text`."""
    return frozenset(text.split())


NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_TIME = r"([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?)?( ?(Z|UTC|[-+]\d\d:?\d\d))?"
DATE = rf"^-?\d{{4}}-(0\d|1[0-2])(-[0-3]\d)?{_TIME}$"
MISSING = r"(?i)^(|na|n/a|#n/a|nan|null|none|unknown|\?|-|\\N)$"
# Zeros at the start are part of a code.
CODE = r"^0\d"
WHOLE = r"^[-+]?\d+(\.0+)?$"
YEAR = r"^(1[5-9]|20)\d\d(\.0)?$"
# A spreadsheet writes these in its user's language.
TRUE_WORDS = "true|yes|wahr|ja|vrai|oui|verdadero|s[ií]|verdadeiro|sim|vero|waar|истина|да|是"
FALSE_WORDS = "false|no|falsch|nein|faux|non|falso|não|onwaar|nee|ложь|нет|否"
FLAG = f"(?i)^({TRUE_WORDS}|{FALSE_WORDS})$"
_ARXIV = r"^\d\d(0[1-9]|1[0-2])\.\d{4,5}$"
_MONTH = r"(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?)"
_OTHER_DATE = (
    rf"^(\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d{{4}}[/.]\d\d?[/.]\d\d?|\d{{4}}-##-##|"
    rf"\d{{4}}-\d\d-##|\d\d?[ -]{_MONTH}[ -]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_TIME}$"
)
_DIGITS = r"[-+\x{2212}]?\d+([.,'\x{A0}\x{202F} ]\d{3})*([.,]\d+)?"
_UNITS = "%|°[CF]?|[kcmµn]?m[²³2]?|[kmµ]?g|m?[lL]|ms|min|ft|mi|lbs?|km/h|mph|[kMG]?W|[kMGT]B|[$€£¥]"
_QUANTITY = rf"^([$€£¥] ?{_DIGITS}|{_DIGITS}[ \x{{A0}}]?({_UNITS}))$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(T\d{3})+(P\d+)?$|^[-+]?\d+(P\d+)?$"
# Each way to write numbers: the mark between thousands, and the decimal point.
_NUMBER_STYLES = ((",", "."), (".", ","), (r"'\x{A0}\x{202F} ", ".,"))
_DATE_STYLES = (
    *(order.replace("/", mark) for order in ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d") for mark in "/.-"),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"),
)
_ID_WORDS = word_set("id ids identifier key code xref ref version zip postcode isbn icd ec")
_MEASURES = word_set(
    """age altitude amount area born budget capacity cost count date depth diameter died
    distance duration elevation founded height income latitude length longitude mass
    milliseconds minutes population price quantity rating revenue runtime salary score seconds
    size speed temperature time total value volume weight width year years
    cm eur kg km mm ms usd"""
)
# A few stray words, such as "about 30", do not make entities of all the numbers.
_LEAST_SHARE = 0.9


def split_words(name: str) -> list[str]:
    """The words of a column's or a relation's name: `birthYear` gives birth and year."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def names_ids(name: str) -> bool:
    """Whether a name says that its values are ids, as `AlbumId` and `zip_code` do."""
    return not _ID_WORDS.isdisjoint(split_words(name)[-1:])


def names_measure(name: str) -> bool:
    """Whether a name says that its values are measured or counted, as `height_cm` does."""
    return not _MEASURES.isdisjoint(split_words(name))


def is_value(labels: pa.Array) -> pa.Array:
    """Whether each label is spelled as a number, a quantity or a date."""
    number = pc.and_not(matches(labels, f"{NUMBER}|^{_DIGITS}$"), matches(labels, CODE))
    return pc.or_(number, matches(labels, f"{DATE}|{_OTHER_DATE}|{_QUANTITY}"))


def value_kind(labels: pa.Array | pa.ChunkedArray, least_share: float = _LEAST_SHARE) -> str:
    """`whole` numbers, which may be ids; other `measures`, dates included; or else `text`."""
    given = labels.filter(pc.invert(matches(labels, MISSING)))
    values = given.filter(is_value(given))
    if not len(values) or len(values) < least_share * len(given):
        return "text"
    return "whole" if all_match(values, WHOLE) else "measures"


def are_codes(labels: pa.Array) -> bool:
    """Whether numbers with a point are ids: of arXiv, or spelled as 3.10 is beside 3.9."""
    if not all_match(labels, r"^\d+(\.\d+)?$"):
        return False
    # No program pads only some numbers with zeros. A typist may, but measurements seldom repeat.
    places = pc.utf8_length(pc.replace_substring_regex(labels, r"^\d+\.?", ""))
    is_uneven = pc.count_distinct(places.filter(pc.greater(places, 0))).as_py() > 1
    is_padded = any_true(matches(labels, r"\.\d+0$"))
    is_shared = pc.count_distinct(labels.cast(pa.float64())).as_py() <= 0.75 * len(labels)
    return bool(is_uneven and is_padded and is_shared) or all_match(labels, _ARXIV)


def parse_values(values: pa.Array) -> tuple[str, pa.Array]:
    """One attribute's kind, `number`, `date` or `text`, and its values in standard spelling.

    Values that can be read in two ways, such as 1,234 or 01/02/2024, stay as they are, as text.
    """
    if all_match(values, DATE):
        return "date", values
    if all_match(values, _OTHER_DATE):
        kind, readings = "date", [_as_dates(values, style) for style in _DATE_STYLES]
    elif any_true(matches(values, CODE)):
        return "text", values
    elif all_match(values, NUMBER):
        return "number", values
    else:
        kind, readings = "number", [_as_numbers(values, *style) for style in _NUMBER_STYLES]
    found = [reading for reading in readings if reading is not None]
    if found and all(reading.equals(found[0]) for reading in found):
        return kind, found[0]
    return "text", values


def _as_numbers(values: pa.Array, thousands: str, point: str) -> pa.Array | None:
    if " " in thousands and not any_true(matches(values, f"[{thousands}]")):
        return None
    if not all_match(values, _GROUPED.replace("T", f"[{thousands}]").replace("P", f"[{point}]")):
        return None
    return pc.replace_substring(pc.replace_substring_regex(values, f"[{thousands}]", ""), ",", ".")


def _as_dates(values: pa.Array, style: str) -> pa.Array | None:
    if not all_match(values, r"\d{4}"):  # The century of a short year is unknown.
        return None
    dates = pc.strptime(values, style, "s", error_is_null=True)
    return None if dates.null_count else dates.cast(pa.date32()).cast(pa.large_string())
