"""What the words and numbers of a table say, whatever its system."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from allelic.files.table_numbers import parse_number

_words = partial(re.compile, flags=re.IGNORECASE)

# These are for whole headings, as ``key`` gives them.
POPULATION = _words(
    r"pop|populations?|study|cohort|country|region|ethnicity|ethnicgroup|ancestry|site|location"
    r"|locality|breed|group"
)
SEX = _words("sex|gender")
SERIAL = _words(r"(s|sl|sr|serial|row)?(no|number)?|s/?n|index")
IDENTIFIER = _words(
    r"(donor|donation|sample|patient|subject|person|individual|unit|bag|lab)(id|no|number|code|name)?"
    r"|f?i?id|name|barcode"
)
NOT_PEOPLE = _words(
    r"(year|age|date|month|weight|height|lat|latitude|lon|longitude|ref|reference)(\(.*)?|[pqr]|df"
    r"|.*(expected|cumulative|pvalue|chisq|chi2|χ2|χ²|\bci\b|%ci).*"
)
SIZE = _words(r"n|(sample)?size|(n|no|number|total)?(of)?[a-z]*(tested|typed|studied|examined)")
PEOPLE = _words(r"|total|people|persons|individuals|subjects|donors|patients|cases|samples")

TOTAL = _words(r"\b(sub-?)?totals?\b|^(sum|all|overall|pooled|combined|both( sexes)?)\W*$")
# The antigens of a routine typing panel, whose tallies stand side by side in one table.
PANEL = re.compile(r"(anti-?)?(Rh)?(D|Cw|[CcEeKkMNSs]|(Kp|Js|Fy|Jk|Le|Lu|Xg|Di|Do|Co)[ab]|P1)")
BLANK = _words(r"[-–—]?")

_PERCENT = _words(r"(?<!\d)%( of .*)?|\b(per ?cent(age)?s?|pct|proportion|share|prevalence)\b")
_COUNT_WORD = r"(n|nos?|num|numbers?|counts?|freq|frequency|frequencies|obs|observed)\b\.?"
_COUNT = _words(rf"^{_COUNT_WORD}( of\b)?|\b{_COUNT_WORD}$")
_BRACKETS = _words(r"[(\[](n|no\.?)?[\s,]*[)\]]")
_STATED_SIZE = _words(r"[(\[]?\bn\s*=\s*(\d[\d, ]*)[)\]]?")
MEASURED = _words(rf"%|=|per ?cent|proportion|share|prevalence|\b{_COUNT_WORD}")
_NUMBER = r"[-+]?[\d.,'\u2019\s]*\d(?:[eE][-+]?\d+)?\s*%?"
_AMOUNT = _words(
    rf"({_NUMBER})\s*(?:[(\[]\s*(?:<{_NUMBER}|(?:n\s*=\s*)?({_NUMBER}))\s*[)\]])?\s*[*†‡]*"
)
_REACTION = _words(r"(?P<positive>[1-4]?\++|\+?[1-4]|yes|true|present)|-|0|o|no|false|absent")


class Heading(NamedTuple):
    label: str  # what is left when the words about its numbers are taken out
    percent: bool
    size: float  # as in "Men (n = 410)", or NaN


class Amount(NamedTuple):
    value: float
    is_percent: bool = False
    percent: float = math.nan  # the 21.3 of "410 (21.3%)"


def parse_heading(text: str, is_phenotype: Callable[[str], bool]) -> Heading:
    stated = _STATED_SIZE.search(text)
    spaced = text.replace("_", " ")
    label, percent = _PERCENT.subn("", _STATED_SIZE.sub("", spaced))
    label = _BRACKETS.sub("", label).strip()
    while _COUNT.search(label) and not is_phenotype(label):
        label = _COUNT.sub("", label, count=1).strip()
    size = float(re.sub(r"\D", "", stated[1])) if stated else math.nan
    return Heading(text if label == spaced else label.strip(" ,"), percent > 0, size)


def totals_among(cells: Sequence[str]) -> set[str]:
    """The cells that say "total". A long column that has none is passed over at a glance."""
    text = "\n".join(cells).lower()
    hinted = any(word in text for word in ("total", "sum", "all", "pooled", "combined", "both"))
    return set(filter(TOTAL.search, set(cells))) if hinted else set()


def is_amount(cell: str) -> bool:
    return _AMOUNT.fullmatch(cell) is not None


def parse_amount(cell: str, separator: str) -> Amount:
    """A count, a percentage, or both. What is none of these raises ``ValueError``."""
    if not (found := _AMOUNT.fullmatch(cell)):
        raise ValueError(f"{cell[:64]!r} is not a number")
    texts = [text.strip() for text in found.groups() if text]
    numbers = [parse_number(text, separator) for text in texts]
    if min(numbers) < 0:
        raise ValueError(f"{cell} is negative")
    if len(numbers) == 1:
        return Amount(numbers[0], "%" in cell)
    percent_first = "%" in texts[0] or not numbers[0].is_integer()
    return Amount(numbers[percent_first], False, numbers[not percent_first])


def reaction(cell: str) -> str:
    """The sign of a reagent's result, such as ``4+`` or ``0``, or nothing if it is not one."""
    found = _REACTION.fullmatch(cell)
    return "" if not found else "+" if found["positive"] else "-"
