"""A table as columns of text, and what their headings usually mean."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields

from allelic.errors import AllelicError
from allelic.files.tables import Row, Table, key

SIZES = ("n", "total", "sum", "size", "samplesize", "tested", "ntested", "numbertested", "totaln")
POPULATIONS = (
    *("population", "pop", "populations", "study", "cohort", "country", "region", "ethnicity"),
    *("ethnicgroup", "ancestry", "site", "location", "locality", "breed", "group"),
)
MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "nd", "nt", "?", ".", "unknown", "untyped"))

_NUMBER = re.compile(r"[-+]?[\d.,' ]*\d([eE][-+]?\d+)?\s*%?")
_PERCENT = re.compile(r"%|\b(percent(age)?|pct)\b", re.IGNORECASE)
_DECORATION = re.compile(r"^(count|n|freq)\s+|\s+\(?(counts?|n|freq)\)?$", re.IGNORECASE)


@dataclass
class Columns:
    table: Table
    cells: list[Sequence[str]]  # a column each
    lines: Sequence[int]
    faults: dict[int, str]  # by row, for rows that do not fit the header

    @property
    def header(self) -> list[str]:
        return self.table.header

    def where(self, row: int) -> str:
        return str(self.table.error(self.lines[row], None, ""))

    def named(self, names: Iterable[str], among: Iterable[int]) -> list[int]:
        """The columns that have one of these names, in the names' order."""
        keys = {index: key(self.header[index]) for index in among}
        return [index for name in names for index in keys if keys[index] == key(name)]

    def choose(self, name: str) -> int:
        """The column that the user named."""
        index = self.header.index(name) if name in self.header else self.table.find(name)
        if index is None:
            raise AllelicError(
                f"{self.table.name} has no column {name!r}: {', '.join(self.header)}"
            )
        return index

    def is_numeric(self, index: int) -> bool:
        """Whether most of the column's first cells are numbers."""
        sample = [cell for cell in self.cells[index][:200] if cell.lower() not in MISSING]
        return 2 * sum(map(is_number, sample)) > len(sample)


@dataclass(frozen=True)
class _Forgiving(Table):
    """A table whose malformed rows are noted, so that the rows after them are not lost."""

    faults: dict[int, str] = field(default_factory=dict)

    def filled(self, rows: Iterable[Row]) -> Iterator[Row]:
        width = len(self.header)
        for row in rows:
            plain = len(row.cells) == width and "\n" not in row.cells[-1]
            if plain and row.cells[0][:1] != "#" and row.cells != self.header:
                yield row
                continue
            try:
                yield from super().filled([row])
            except AllelicError as error:
                if any("\n" in cell for cell in row.cells):  # a stray quote has swallowed rows
                    raise
                self.faults[row.line] = str(error)
                yield Row(row.line, (row.cells + [""] * width)[:width])


def read_columns(table: Table) -> Columns:
    forgiving = _Forgiving(*(getattr(table, each.name) for each in fields(table)))
    lines: list[int] = []
    flat: list[str] = []
    for line, cells in forgiving.rows():
        lines.append(line)
        flat += cells
    width, faults = len(table.header), forgiving.faults
    by_row = {row: faults[line] for row, line in enumerate(lines) if line in faults}
    return Columns(table, [flat[index::width] for index in range(width)], lines, by_row)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_percent(heading: str) -> bool:
    return _PERCENT.search(heading.replace("_", " ")) is not None


def undecorated(heading: str) -> str:
    """A heading such as ``A (%)`` or ``n_A`` without what it says of its units."""
    bare = re.sub(r"\(\s*\)|\[\s*\]", "", _PERCENT.sub("", heading.replace("_", " "))).strip()
    return _DECORATION.sub("", bare)
