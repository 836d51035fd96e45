"""Streams a table of any size in batches, with chosen columns parsed as whole numbers.

A large block of text whose lines are all plain rows goes to Polars and is never split in Python.
Any other block is read by ``Table.rows``'s rules, which alone judge what is odd or wrong.
"""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from allelic.files.table_layout import SPACES, Row, split
from allelic.files.table_writer import Dialect, format_rows
from allelic.files.tables import MAX_LINE, Table, Text

if TYPE_CHECKING:
    import polars as pl

Ints = NDArray[np.int64]

BLOCK_BYTES = 4 << 20
SMALL_BYTES = 256 << 10  # Python reads this much sooner than Polars loads
REMEMBERED_BYTES = 128 << 20
BATCH_ROWS = 50_000
_BLANKS = [blank.encode() for blank in " \t\f\xa0"]


class Batch(NamedTuple):
    lines: Sequence[int]  # where each row stands in the source
    numbers: list[Ints]  # an array for each chosen column
    cells: Iterable[list[str]]  # may be read once
    text: bytes = b""  # the rows as UTF-8 lines, if no cell needs quotes
    separator: str = ""


class BatchReader:
    """Yields all a table's rows, in order, as often as it is iterated."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self._table, self._columns = table, columns
        self._remembered: dict[int, list[NDArray[np.integer]]] = {}  # by a block's first line
        self._room = REMEMBERED_BYTES

    def __iter__(self) -> Iterator[Batch]:
        table, content, done = self._table, self._table.content, self._table.header_line
        with table.reading():
            if isinstance(content, Text) and (file := _after_header(content, done)):
                for block in _blocks(file):
                    if batch := self._plain_batch(block, content.encoding, done + 1):
                        yield batch
                        done += len(batch.lines)
                    elif b'"' in block or not block.endswith(b"\n"):
                        break  # the last row may run on into the next block
                    else:
                        text = io.StringIO(block.decode(content.encoding), newline=None)
                        lines = text.readlines()
                        rows = table.filled(split(lines, table.separator, done + 1))
                        yield from self._row_batches(rows)
                        done += len(lines)
                else:
                    return
        yield from self._row_batches(table.rows_after(done))

    def _plain_batch(self, block: bytes, encoding: str, line: int) -> Batch | None:
        separator = self._table.separator
        if len(block) < SMALL_BYTES or not (text := _plain_text(block, encoding, separator)):
            return None
        if line in self._remembered:
            numbers = [values.astype(np.int64) for values in self._remembered[line]]
        elif (parsed := _plain_numbers(text, self._table, self._columns)) is not None:
            self._remember(line, numbers := parsed)
        else:
            return None
        lines = range(line, line + (len(numbers[0]) if numbers else text.count(b"\n")))
        return Batch(lines, numbers, _cells(text, separator), text, separator)

    def _remember(self, line: int, numbers: list[Ints]) -> None:
        """Parsing is the dearest part of a pass, and most counts fit in a byte."""
        if self._room > 0 and all(values.min() >= 0 for values in numbers):
            compact = [values.astype(np.min_scalar_type(values.max())) for values in numbers]
            self._remembered[line] = compact
            self._room -= sum(values.nbytes for values in compact)

    def _row_batches(self, rows: Iterator[Row]) -> Iterator[Batch]:
        count = self._table.count
        while some := list(islice(rows, BATCH_ROWS)):
            numbers = np.array([[count(row, c) for c in self._columns] for row in some], np.int64)
            yield Batch([row.line for row in some], list(numbers.T), [row.cells for row in some])


def text_columns(batch: Batch, columns: Mapping[str, int]) -> "pl.DataFrame":
    """Some of a batch's columns as text, under new names."""
    import polars as pl

    if not batch.text:
        rows = [[cells[column] for column in columns.values()] for cells in batch.cells]
        return pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    scan = pl.scan_csv(
        batch.text, has_header=False, separator=batch.separator, quote_char=None, infer_schema=False
    )
    return scan.select(**{name: pl.nth(at).fill_null("") for name, at in columns.items()}).collect()


def write_extended(
    file: IO[bytes], batch: Batch, dialect: Dialect, extras: list[list[str]], choice: Ints
) -> None:
    """Write each row followed by its ``choice`` of the ``extras``, which need no quotes."""
    separator = dialect.separator
    if not _passes_through(batch, dialect):
        rows = (cells + extras[k] for cells, k in zip(batch.cells, choice.tolist(), strict=True))
        file.write(format_rows(rows, dialect))
        return
    import polars as pl

    text = batch.text
    if batch.separator != separator:
        text = text.replace(batch.separator.encode(), separator.encode())
    endings = pl.Series("extra", [separator.join(extra) for extra in extras]).gather(choice)
    # Polars would hide a closed pipe or a full disk behind an error of its own.
    written = io.BytesIO()
    pl.read_lines(text).hstack([endings]).write_csv(
        written, separator=separator, include_header=False, quote_style="never"
    )
    file.write(written.getbuffer())


def _passes_through(batch: Batch, dialect: Dialect) -> bool:
    """Whether the batch's text can be written with no cell quoted or defused."""
    text = batch.text
    if not text or (batch.separator != dialect.separator and dialect.separator.encode() in text):
        return False
    if not any(sign in text for sign in dialect.formula_signs):
        return True
    import polars as pl

    cells = pl.read_lines(text).to_series().str.split(batch.separator).explode()
    return not cells.str.contains(dialect.formula).any()


def _after_header(text: Text, header_line: int) -> IO[bytes] | None:
    """The file's bytes from its first row on, if a newline byte marks the end of each line."""
    file = text.bytes()
    head = b"".join(file.readline(MAX_LINE) for _ in range(header_line))
    aligned = head.count(b"\n") == len(head.splitlines()) == header_line > 0
    return file if aligned and not text.encoding.lower().startswith("utf-16") else None


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Blocks that end in a newline, unless a line is too long."""
    while block := file.read(BLOCK_BYTES):
        end = file.readline(MAX_LINE)
        is_last = len(end) < MAX_LINE and not end.endswith(b"\n")
        yield (block + end).rstrip(b"\r\n") + b"\n" if is_last else block + end


def _plain_numbers(text: bytes, table: Table, columns: Sequence[int]) -> list[Ints] | None:
    """The chosen columns, if every line is a full row with plain integers in them."""
    import polars as pl

    if not columns:  # then no failure to parse will give away an empty row or a repeated header
        odd = (
            b"\n%s\n" % table.separator.join(row).encode()
            for row in (table.header, [""] * len(table.header))
        )
        if any(row in b"\n" + text for row in odd):
            return None
    names = [str(column) for column in range(len(table.header))]
    chosen = [names[column] for column in columns]
    scan = pl.scan_csv(
        text,
        has_header=False,
        separator=table.separator,
        quote_char=None,
        schema={name: pl.Int64 if name in chosen else pl.String for name in names},
    )
    try:
        frame = scan.select(*{*chosen, names[-1]}).collect()
        if frame[names[-1]].has_nulls():  # then only a full parse shows that no row is too long
            frame = scan.collect()
    except pl.exceptions.PolarsError:
        return None
    separators = np.count_nonzero(np.frombuffer(text, np.uint8) == ord(table.separator))
    if separators != len(frame) * (len(names) - 1) or any(frame[c].has_nulls() for c in chosen):
        return None
    return [frame[name].to_numpy() for name in chosen]


def _plain_text(block: bytes, encoding: str, separator: str) -> bytes | None:
    """The block as UTF-8 without needless quotes, unless it has comments or padded cells."""
    if not block.endswith(b"\n"):
        return None
    text = block if block.isascii() else block.decode(encoding).encode()
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n")
    mark = separator.encode()

    def opens_cell(sign: bytes) -> int:
        return text.startswith(sign) + text.count(b"\n" + sign) + text.count(mark + sign)

    def closes_cell(sign: bytes) -> int:
        return text.count(sign + b"\n") + text.count(sign + mark)

    if b'"' in text:
        if not text.count(b'"') == 2 * opens_cell(b'"') == 2 * closes_cell(b'"'):
            return None
        between_quotes = b"".join(text.split(b'"')[1::2])
        if mark in between_quotes or b"\n" in between_quotes:
            return None
        text = text.replace(b'"', b"")
    if b"\r" in text or (separator == SPACES and b"\t" in text):
        return None
    if b"#" in text and (text.startswith(b"#") or b"\n#" in text):
        return None
    blanks = [blank for blank in _BLANKS if blank[:1] in text and (blank != mark or mark == b" ")]
    return None if any(opens_cell(blank) or closes_cell(blank) for blank in blanks) else text


def _cells(text: bytes, separator: str) -> Iterator[list[str]]:
    for line in text.decode().removesuffix("\n").split("\n"):
        yield line.split(separator)
