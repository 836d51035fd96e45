"""Numbers as people and spreadsheets write them. What cannot be read raises ``ValueError``."""

import re

_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?")
# Each thousands mark, and what may follow the first group of digits when it is in use.
_GROUPINGS = (
    (r"[\s'\u2019]", r"([\s'\u2019]\d{3})+([.,]\d+)?"),
    (r",", r"(,\d{3})+(\.\d+)?"),
    (r"\.", r"(\.\d{3})+(\.\d{3}|,\d+)"),
)
_LONGEST = 64


def parse_number(cell: str, separator: str) -> float:
    """Semicolons between cells hint at a decimal comma, so there ``1,234`` is ambiguous."""
    if not cell:
        raise ValueError("is empty")
    text = cell.replace("−", "-")
    if text.endswith("%"):
        text = text[:-1].strip()
    elif separator == ";" and _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise _ambiguous(cell)
    else:
        for mark, rest in _GROUPINGS:
            if re.fullmatch(r"[-+]?[1-9]\d{0,2}" + rest, text):
                text = re.sub(mark, "", text)
                break
    if len(text) > _LONGEST or not _PLAIN.fullmatch(text):
        raise ValueError(f"{cell[:_LONGEST]!r} is not a number")
    return float(text.replace(",", "."))


def parse_count(cell: str, separator: str) -> int:
    if "." in cell and _THOUSANDS_OR_DECIMALS.fullmatch(cell):
        raise _ambiguous(cell)
    number = parse_number(cell, separator)
    if cell.endswith("%") or not number.is_integer() or abs(number) > 2**53:
        raise ValueError(f"{cell!r} is not a count")
    return int(number)


def _ambiguous(cell: str) -> ValueError:
    return ValueError(f"{cell!r} may be thousands or decimals; save the column as plain digits")
