"""Finds the rows of a header: there may be none, or several with merged headings."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from allelic.files.table_layout import Row
from allelic.phenotypes.labels import MISSING, plain
from allelic.phenotypes.tables.words import BLANK, TOTAL, is_amount, reaction

_NAME_AND_RHD = re.compile(
    r"(?i)(.+?)[\s_,]+(rh.*(?:[-+]|[-+]ve|pos\w*|neg\w*))"
)  # two rows in one


def find_header(top: list[Row], is_phenotype: Callable[[str], bool]) -> tuple[int, int]:
    """Where among the first rows the header starts, and where the body does. Above are titles."""
    rows = [row.cells for row in top]
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    if width == 1:  # only an empty line tells a list's title from its heading
        above = next((at for at, cells in enumerate(rows) if is_phenotype(cells[0])), 0)
        gaps = [
            at for at, (a, b) in enumerate(pairwise(top[: above + 1]), 1) if b.line > a.line + 1
        ]
        first = max([at for at in gaps if at < above], default=0)
    else:
        first = next((at for at, cells in enumerate(rows) if _is_full(cells, width)), 0)
    if _is_data(rows[first], rows[first + 1 : first + 4], is_phenotype):
        return first, first
    start = first + 1
    while start + 1 < len(rows) and _is_subheader(*rows[start - 1 : start + 2]):
        start += 1
    while first and _has_unnamed(rows[first]) and _is_merged_over(*rows[first - 1 : first + 1]):
        first -= 1
    return first, start


def spread(header: list[list[str]], is_phenotype: Callable[[str], bool]) -> list[list[str]]:
    """The header's rows at one width, with each merged heading written over all of its columns."""
    if len(header) == 1:
        parts = [_NAME_AND_RHD.fullmatch(heading) for heading in header[0]]
        if sum(bool(own and not is_phenotype(own[1])) for own in parts) > 1:
            lower = [own[2] if own else text for own, text in zip(parts, header[0], strict=True)]
            return [[own[1] if own else "" for own in parts], lower]
    width = max(map(len, header))
    levels = [cells + [""] * (width - len(cells)) for cells in header]
    for lower, upper in pairwise(reversed(levels)):
        for at in range(1, width):
            grand_total = TOTAL.search(lower[at]) and lower.count(lower[at]) == 1
            if not upper[at] and lower[at] and lower[at - 1] and not grand_total:
                upper[at] = upper[at - 1]
    return levels


def _is_full(cells: list[str], width: int) -> bool:
    lacks_one = len(cells) == width - 1 > 1 and all(cells) and not any(map(is_amount, cells))
    return lacks_one or (len(cells) >= width and 2 * sum(map(bool, cells)) >= width)


def _is_data(cells: list[str], below: list[list[str]], is_phenotype: Callable[[str], bool]) -> bool:
    """Whether the row starts a column of phenotypes, where a heading would name that column."""
    counted = all(map(is_amount, cells[1:]))
    return not _has_unnamed(cells) and any(
        is_phenotype(cell) and is_phenotype(under) and not is_amount(under)
        for row in below
        for cell, under in zip(cells, row, strict=False)
        if counted or not reaction(plain(under))
    )


def _has_unnamed(cells: list[str]) -> bool:
    return "" in cells or len(set(cells)) < len(cells)


def _is_merged_over(above: list[str], cells: list[str]) -> bool:
    """A title has no gaps, and does not name a first column."""
    return "" in above or (len(above) > 1 and not cells[0])


def _is_subheader(above: list[str], cells: list[str], below: list[str]) -> bool:
    merged = _has_unnamed(above[1:]) or len(above) < len(cells)
    if any(is_amount(cell) and cell != "0" for cell in cells):  # such as years
        return merged and bool(above[0] and below[0]) and not cells[0]
    return (merged or not cells[0]) and any(
        is_amount(under.rstrip("+")) and not is_amount(cell.rstrip("+"))
        for cell, under in zip(cells[1:], below[1:], strict=False)
        if not (MISSING.fullmatch(cell) or BLANK.fullmatch(cell))
    )
