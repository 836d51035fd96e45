"""Finds a table's separator and header among the titles and comments that people put above it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

SPACES = " "
SEPARATORS = ("\t", ";", ",", SPACES)
HeaderTest = Callable[[list[str]], bool]

_CELL_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # as a spreadsheet shows a failed formula


class Row(NamedTuple):
    """Cells without their surrounding spaces, and the line or sheet row where they stood."""

    line: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    header: list[str]
    header_line: int  # the rows start on the next line


def key(name: str) -> str:
    """A column name without case, spaces or punctuation: ``#Ref count`` is ``refcount``."""
    return re.sub(r"[\s_.#]|-(?=\w)", "", name.casefold())


def split(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Split lines into cells. Empty rows are kept, with no cells."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    # A stray quote in a comment must not swallow the rows below it.
    lines = (line.replace('"', "") if line.startswith("#") else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    for cells in reader:
        yield trimmed(line, cells)
        line = first_line + reader.line_num


def trimmed(line: int, cells: Iterable[str]) -> Row:
    row = Row(line, [cell.strip() for cell in cells])
    while row.cells and not row.cells[-1]:
        row.cells.pop()
    return row


def is_comment(row: Row) -> bool:
    return row.cells[0].startswith(("#", "```")) and not _CELL_ERROR.fullmatch(row.cells[0])


def find_layout(
    readings: dict[str, list[Row]], is_header: HeaderTest | None, names: Sequence[str] | None
) -> Layout | None:
    """Choose among ``readings``, the first rows as each separator splits them."""
    readings = {mark: [row for row in rows if row.cells] for mark, rows in readings.items()}
    if is_header:
        matches = [
            (is_comment(row), -row.line if is_comment(row) else row.line, order, mark, row)
            for order, (mark, rows) in enumerate(readings.items())
            for row in rows
            if is_header([key(cell) for cell in row.cells])
        ]
        if matches:  # the first plain line that passes, or else the last comment that does
            *_, mark, header = min(matches)
            return _layout(mark, header, readings[mark])
    guesses = {mark: row for mark, rows in readings.items() if (row := _first_full_row(rows))}
    if not guesses:
        return None
    # Spaces also split names and titles, so they are the last resort.
    mark = min(guesses, key=lambda m: (_width(readings[m]) < 2, m == SPACES, guesses[m].line))
    if names:
        widths = {len(row.cells) for row in readings.get(SPACES, []) if not is_comment(row)}
        if mark == "\t" and widths == {2}:  # pairs, typed with tabs here and spaces there
            mark = SPACES
        return Layout(mark, list(names), guesses[mark].line - 1)
    return _layout(mark, _header_at(guesses[mark], readings[mark]), readings[mark])


def _width(rows: list[Row]) -> int:
    """The usual number of cells in a row; in a tie, that of the later rows."""
    widths = Counter(len(row.cells) for row in reversed(rows) if not is_comment(row))
    return widths.most_common(1)[0][0] if widths else 0


def _has_number(row: Row) -> bool:
    return any(re.fullmatch(r"[-+]?[\d.,]*\d ?%?", cell) for cell in row.cells)


def _first_full_row(rows: list[Row]) -> Row | None:
    width = _width(rows)
    plain = [row for row in rows if not is_comment(row)]
    for row, below in zip(plain, [*plain[1:], None], strict=False):
        names_rows = len(row.cells) == width - 1 > 1 and below and _has_number(below)
        if names_rows or (len(row.cells) >= width and 2 * sum(map(bool, row.cells)) >= width):
            return row
    return None


def _header_at(first: Row, rows: list[Row]) -> Row:
    """The first full row, unless it is data under a header that is written as a comment."""
    above = rows[max(rows.index(first) - 1, 0)]
    commented = is_comment(above) and len(above.cells) == len(first.cells)
    return above if commented and _has_number(first) else first


def _layout(separator: str, header: Row, rows: list[Row]) -> Layout:
    names = list(header.cells)
    width = _width([row for row in rows if row.line > header.line])
    if names[0] == "#" and len(names) == width + 1:
        del names[0]
    elif width == len(names) + 1 and separator != "," and _are_row_names(header, rows):
        names.insert(0, "")
    return Layout(separator, names, header.line)


def _are_row_names(header: Row, rows: list[Row]) -> bool:
    """R leaves the column of row names out of the header, so every row has one cell more."""
    body = [row.cells for row in rows if row.line > header.line and not is_comment(row)]
    longer = all(len(cells) == len(header.cells) + 1 for cells in body)
    return longer and len({cells[0] for cells in body}) == len(body)
