"""The one reader of tables, for files as people save them.

    with open_table("groups.xlsx", is_header=lambda keys: "sample" in keys) as table:
        sample = table.find("sample", "id")
        for row in table.rows():
            ...

``table_batches`` streams a large table through Polars, and ``table_writer`` writes tables.
"""

import csv
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar, cast

import chardet

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.table_layout import (
    SEPARATORS,
    HeaderTest,
    Row,
    find_layout,
    is_comment,
    key,
    split,
    trimmed,
)
from allelic.files.table_numbers import parse_count, parse_number

__all__ = ["Frame", "Row", "Table", "key", "open_table"]

Number = TypeVar("Number", int, float)

MAX_LINE = 1 << 20
_SAMPLE_LINES = 200
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_GZIP, _WORKBOOKS = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAM_HEADER = re.compile(r"@(HD|SQ|RG|PG|CO)\t")  # GATK puts one above its tables


class Frame(Protocol):
    """A pandas or Polars data frame."""

    @property
    def columns(self) -> Any: ...


@dataclass(frozen=True)
class Text:
    """A text file, perhaps gzipped, that can be read more than once."""

    file: IO[bytes]
    encoding: str

    def bytes(self) -> IO[bytes]:
        return _inflated(self.file)

    def lines(self) -> Iterator[str]:
        text = io.TextIOWrapper(self.bytes(), self.encoding)
        try:
            while line := text.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise csv.Error(f"a line is longer than the limit of {MAX_LINE:,} characters")
                yield line.lstrip("\ufeff")
        finally:
            if not text.closed:
                text.detach()


@dataclass(frozen=True)
class Table:
    """An open table: ``header`` holds its column names as they were written."""

    name: str
    header: list[str]
    header_line: int
    separator: str
    content: Text | list[Row]
    unit: str = "line"
    sheets: dict[str, list[Row]] = field(default_factory=dict)  # all of a workbook's, by title

    def find(self, *names: str) -> int | None:
        """The index of the column that has the first of these names, compared by ``key``."""
        keys = [key(name) for name in self.header]
        for name in map(key, names):
            if keys.count(name) > 1:
                raise self.error(self.header_line, keys.index(name), "two columns have this name")
            if name in keys:
                return keys.index(name)
        return None

    def rows(self) -> Iterator[Row]:
        """Every row, as wide as the header. Empty rows and ``#`` comments are left out."""
        return self.rows_after(self.header_line)

    def rows_after(self, line: int) -> Iterator[Row]:
        with self.reading():
            if isinstance(self.content, Text):
                lines = islice(self.content.lines(), line, None)
                yield from self.filled(split(lines, self.separator, line + 1))
            else:
                yield from self.filled(row for row in self.content if row.line > line)

    def filled(self, rows: Iterable[Row]) -> Iterator[Row]:
        width = len(self.header)
        for row in rows:
            if len(row.cells) == width and re.fullmatch(r"#\d+", row.cells[0]):
                problem = f"{row.cells[0]} may be a name or a comment; remove the # or the line"
                raise self.error(row.line, None, problem)
            # Tables that were joined end to end repeat their header.
            if not row.cells or is_comment(row) or row.cells == self.header:
                continue
            if self.swallows_rows(row):
                raise self.error(row.line, None, "a quote is not closed")
            if len(row.cells) > width:
                raise self.error(row.line, None, f"{len(row.cells)} cells under {width} columns")
            yield Row(row.line, row.cells + [""] * (width - len(row.cells)))

    def swallows_rows(self, row: Row) -> bool:
        """Whether a row's last cell runs on over lines that look like rows themselves."""
        width, (_, *below) = len(self.header), "".join(row.cells[-1:]).split("\n")
        if below and len(row.cells) < width:
            return self.separator in row.cells[-1]
        return any(line.count(self.separator) == width - 1 for line in below)

    def number(self, row: Row, column: int) -> float:
        """A cell such as ``12``, ``3,074,579``, ``0,5`` or ``34.1%``, which gives 34.1."""
        return self._parsed(parse_number, row, column)

    def count(self, row: Row, column: int) -> int:
        """A cell that holds a whole number, such as ``12``, ``12.0`` or ``1,200``."""
        cell = row.cells[column]
        if cell.isdecimal() and len(cell) < 16:
            return int(cell)
        return self._parsed(parse_count, row, column)

    def _parsed(self, parse: Callable[[str, str], Number], row: Row, column: int) -> Number:
        try:
            return parse(row.cells[column], self.separator)
        except ValueError as error:
            raise self.error(row.line, column, str(error)) from None

    def error(self, line: int, column: int | None, problem: str) -> AllelicError:
        """An error that names the file, the line and the column."""
        where = "" if column is None else f", column {self.header[column] or column + 1}"
        return AllelicError(f"{self.name}, {self.unit} {line}{where}: {problem}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        with _explained(self.name):
            yield


@contextmanager
def open_table(
    path: StrPath, *, is_header: HeaderTest | None = None, names: Sequence[str] | None = None
) -> Iterator[Table]:
    """Open delimited text, gzipped or not, or a workbook. ``-`` is standard input.

    The header is the first row whose cells, each passed through ``key``, satisfy ``is_header``.
    Failing that it is the first row that is as wide as the rest; or, if ``names`` are given, the
    table has no header and these name its columns.
    """
    name = "standard input" if path == "-" else os.fspath(path)
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        if path == "-" or not file.seekable():
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, spool)
            file = spool
        with _explained(name):
            table = _recognise(name, file, is_header, names)
        yield table


def _recognise(
    name: str, file: IO[bytes], is_header: HeaderTest | None, names: Sequence[str] | None
) -> Table:
    start = _inflated(file).read(MAX_LINE)
    content: Text | list[Row]
    sheets: dict[str, list[Row]] = {}
    if start.startswith(_WORKBOOKS):
        sheets = _sheets(name, _inflated(file).read())
        content = _first_sheet(sheets, is_header)
        readings = {"\t": content[:_SAMPLE_LINES]}
    elif encoding := chardet.detect(start, max_bytes=MAX_LINE, include_encodings=_ENCODINGS)[
        "encoding"
    ]:
        content = Text(file, encoding)
        readings = _readings(content)
    else:
        raise AllelicError(f"{name} is not a table: give delimited text or an Excel workbook")
    if not (layout := find_layout(readings, is_header, names)):
        raise AllelicError(f"{name} is empty")
    return Table(name, layout.header, layout.header_line, layout.separator, content, sheets=sheets)


def _readings(text: Text) -> dict[str, list[Row]]:
    """The first rows as each separator splits them, however many comments stand above."""
    sample: list[tuple[int, str]] = []
    for number, line in enumerate(text.lines(), 1):
        if line.startswith("#") and len(sample) > _SAMPLE_LINES // 2 and sample[-1][1][0] == "#":
            sample.pop()
        if line.strip() and not _SAM_HEADER.match(line) and not line.startswith("sep="):
            sample.append((number, line))
        if len(sample) == _SAMPLE_LINES:
            break
    return {
        mark: [
            Row(sample[row.line - 1][0], row.cells)
            for row in split((line for _, line in sample), mark)
        ]
        for mark in SEPARATORS
    }


def _sheets(name: str, workbook: bytes) -> dict[str, list[Row]]:
    import fastexcel

    sheets = {}
    try:
        reader = fastexcel.read_excel(workbook)
        for title in reader.sheet_names:
            sheet = reader.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            cells = sheet.to_polars().fill_null("").iter_rows()
            sheets[title] = [trimmed(line, row) for line, row in enumerate(cells, 1)]
    except fastexcel.FastExcelError as error:
        raise AllelicError(f"{name} is a damaged workbook, or another kind of archive") from error
    return sheets


def _first_sheet(sheets: dict[str, list[Row]], is_header: HeaderTest | None) -> list[Row]:
    """The rows of the first sheet that has the header, or else of the first that has cells."""
    for rows in sheets.values():
        top = rows[:_SAMPLE_LINES]
        if is_header and any(is_header([key(cell) for cell in row.cells]) for row in top):
            return rows
    return next(filter(None, sheets.values()), [])


def _inflated(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    zipped = file.read(len(_GZIP)) == _GZIP
    file.seek(0)
    return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if zipped else file


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise AllelicError(f"{name} is truncated or damaged: {error}") from error
    except UnicodeError as error:
        raise AllelicError(f"{name} mixes text encodings; save it as UTF-8") from error
    except csv.Error as error:
        raise AllelicError(f"{name} is not a table, or has an unclosed quote: {error}") from error
