"""A table as columns of text, under a header of one row or of several."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain, dropwhile, islice, pairwise

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.table_layout import SPACES, Row, is_comment, key, split
from allelic.files.tables import Table, Text, open_table
from allelic.phenotypes.tables.header import find_header, spread

_TOP = 200  # rows, among which the header stands


@dataclass(frozen=True)
class Sheet:
    name: str
    levels: list[list[str]]  # the header's rows
    columns: list[Sequence[str]]
    lines: Sequence[int]  # none for counts that were not in a file
    title: str = ""  # in a workbook
    separator: str = "\t"
    faults: dict[int, str] = field(default_factory=dict)  # by line: rows wider than the header
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def headings(self) -> list[str]:
        return [" ".join(filter(None, parts)) for parts in zip(*self.levels, strict=True)]

    def heading(self, column: int) -> str:
        return self.headings[column] or f"column {column + 1}"

    def unique_heading(self, column: int) -> str:
        heading = self.headings[column]
        return f"column {column + 1}" if heading in ("", *self.headings[:column]) else heading

    def cells(self, column: int, rows: Sequence[int]) -> Sequence[str]:
        cells = self.columns[column]
        return cells if len(rows) == len(cells) else [cells[row] for row in rows]

    def named(self, name: str) -> list[int]:
        """The columns that the user means by this name."""
        for compared in (str, key):
            rows = (self.headings, *self.levels, map(self.heading, range(len(self.columns))))
            found = {
                i for row in rows for i, text in enumerate(row) if compared(text) == compared(name)
            }
            if found:
                return sorted(found)
        return []

    def choose(self, name: str) -> list[int]:
        if found := self.named(name):
            return found
        raise AllelicError(f"{self.name} has no column {name!r}: {', '.join(self.headings[:30])}")

    def where(self, row: int, column: int | None = None) -> str:
        """A cell's place, as the start of a message."""
        line = f"{self.unit} {self.lines[row]}" if self.lines else self.columns[0][row]
        under = "" if column is None else f"under {self.heading(column)}, "
        return ", ".join(filter(None, [self.name, line])) + ": " * bool(self.name or line) + under

    def take(self, rows: Sequence[int]) -> "Sheet":
        columns = [self.cells(at, rows) for at in range(len(self.columns))]
        return replace(
            self, columns=columns, lines=self.lines and [self.lines[row] for row in rows]
        )


def filled_down(cells: Sequence[str]) -> Sequence[str]:
    """The column with its blanks filled, if it writes each name once, over a block of rows."""
    if all(cells) or not cells[0] or any(a == b for a, b in pairwise(filter(None, cells))):
        return cells
    return list(accumulate(cells[1:], lambda above, cell: cell or above, initial=cells[0]))


def read_sheets(path: StrPath, is_phenotype: Callable[[str], bool]) -> list[Sheet]:
    """Each sheet of a workbook that has cells, or the one table of a text file."""
    with open_table(path) as table, table.reading():
        if not isinstance(text := table.content, Text):
            return [
                _sheet(
                    replace(table, name=f"{table.name}, sheet {title}"), rows, is_phenotype, title
                )
                for title, rows in table.sheets.items()
                if any(row.cells for row in rows)
            ]
        top = [line.strip() for line in islice(text.lines(), _TOP) if line.strip()]
        if table.separator == SPACES and 2 * sum(map(is_phenotype, top)) > len(top):
            table = replace(table, separator="\t")  # "A pos" is one cell
        return [_sheet(table, split(text.lines(), table.separator), is_phenotype)]


def _sheet(
    table: Table, rows: Iterable[Row], is_phenotype: Callable[[str], bool], title: str = ""
) -> Sheet:
    rows = (row for row in rows if row.cells)
    rows = dropwhile(lambda row: is_comment(row) and row.line < table.header_line, rows)
    top = list(islice(rows, _TOP))
    filled = [[at for at, cell in enumerate(row.cells) if cell] for row in top]
    if margin := min((at[0] for at in filled if len(at) > 1), default=min(filled)[0]):
        rows = (Row(line, c if any(c[:margin]) else c[margin:]) for line, c in chain(top, rows))
        top = list(islice(rows, _TOP))
    first, start = find_header(top, is_phenotype)
    written = [row.cells for row in top[first:start]]
    header = written or [[""] * len(top[first].cells)]
    if header == [table.header[1:]] or header == [["#", *table.header]]:  # as R and GATK write it
        header = [table.header]
    header = spread(header, is_phenotype)
    table, width = replace(table, header=header[-1]), len(header[-1])

    flat: list[str] = []
    lines, faults = [], {}
    for row in chain(top[start:], rows):
        line, cells = row
        if cells in written:  # tables that were joined end to end repeat their header
            continue
        if len(cells) > width and not is_comment(row):
            faults[line] = str(table.error(line, None, f"{len(cells)} cells under {width} columns"))
            cells = cells[:width]
        elif len(cells) < width or "\n" in cells[-1] or cells[0][:1] in ("#", "`"):
            cells = next(table.filled([row]), Row(line, [])).cells  # none, for a comment
        lines += [line] if cells else []
        flat += cells
    columns: list[Sequence[str]] = [flat[index::width] for index in range(width)]
    return Sheet(table.name, header, columns, lines, title, table.separator, faults)
