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

from allelic.formats.table_layout import SPACES, Row, split
from allelic.formats.table_writer import Dialect, format_rows
from allelic.formats.tables import MAX_LINE, Table, Text

if TYPE_CHECKING:
    import polars as pl

Ints = NDArray[np.int64]

BLOCK_BYTES = 4 << 20
SMALL_BYTES = 256 << 10  # Python reads this much sooner than Polars loads
BATCH_ROWS = 50_000


class Batch(NamedTuple):
    lines: Sequence[int]  # where each row stands in the source
    numbers: list[Ints]  # an array for each chosen column
    cells: Iterable[list[str]]  # may be read once
    text: bytes = b""  # the rows as UTF-8 lines, if no cell needs quotes
    separator: str = ""


def batches(table: Table, columns: Sequence[int]) -> Iterator[Batch]:
    """All the table's rows, in order."""
    content, done = table.content, table.header_line
    with table.reading():
        if isinstance(content, Text) and (file := _after_header(content, done)):
            while block := file.read(BLOCK_BYTES):
                block += (end := file.readline(MAX_LINE))
                if len(end) == MAX_LINE:
                    break
                if not end.endswith(b"\n"):  # the end of the file
                    block = block.rstrip(b"\r\n") + b"\n"
                if batch := _plain_batch(table, content.encoding, block, done + 1, columns):
                    yield batch
                    done += len(batch.lines)
                    continue
                if b'"' in block:  # a quoted cell may run on into the next block
                    break
                lines = io.StringIO(block.decode(content.encoding), newline=None).readlines()
                rows = table.filled(split(lines, table.separator, done + 1))
                yield from _row_batches(table, rows, columns)
                done += len(lines)
            else:
                return
    yield from _row_batches(table, table.rows_after(done), columns)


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
    return file if aligned and not text.encoding.startswith("utf_16") else None


def _plain_batch(
    table: Table, encoding: str, block: bytes, line: int, columns: Sequence[int]
) -> Batch | None:
    """The block as Polars reads it, if every line is a full row with plain integers."""
    if len(block) < SMALL_BYTES or not (text := _plain_text(block, encoding, table.separator)):
        return None
    import polars as pl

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
    numbers = [frame[name].to_numpy() for name in chosen]
    lines = range(line, line + len(frame))
    return Batch(lines, numbers, _cells(text, table.separator), text, table.separator)


def _plain_text(block: bytes, encoding: str, separator: str) -> bytes | None:
    """The block as UTF-8 without needless quotes, unless it has comments or padded cells."""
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
    return None if b" " in text and (opens_cell(b" ") or closes_cell(b" ")) else text


def _cells(text: bytes, separator: str) -> Iterator[list[str]]:
    for line in text.decode().removesuffix("\n").split("\n"):
        yield line.split(separator)


def _row_batches(table: Table, rows: Iterator[Row], columns: Sequence[int]) -> Iterator[Batch]:
    while some := list(islice(rows, BATCH_ROWS)):
        numbers = np.array([[table.count(row, c) for c in columns] for row in some], np.int64)
        yield Batch([row.line for row in some], list(numbers.T), [row.cells for row in some])
