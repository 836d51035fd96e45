"""Writes tables: comma-separated for ``.csv``, else tab-separated, and gzipped for ``.gz``.

A cell that a spreadsheet would run as a formula gets a leading apostrophe.
"""

import csv
import gzip
import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from allelic.errors import UsageError
from allelic.files.output import StrPath, staged

if TYPE_CHECKING:
    import polars as pl


class Dialect(NamedTuple):
    separator: str
    formula: str  # a pattern, for both Python and Polars, of the cells to defuse
    formula_signs: bytes  # each such cell has one of these


# Pipelines read TSV, so there an allele such as +AG, which can call nothing, stays as it is.
TSV = Dialect("\t", r"^\s*(=.|[-+@].*[(|!])", b"=(|!")
CSV = Dialect(",", r"^\s*([=@].|[-+].*[^-+\d.,eE%\s]|[-+][eE]|[-+].*[\d.%\s][-+])", b"=@+-")


def dialect_of(path: StrPath) -> Dialect:
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".ods"):
        raise UsageError(f"cannot write {path}: name a .csv file, which spreadsheets open")
    return CSV if suffix == ".csv" else TSV


@contextmanager
def open_output(path: StrPath) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, gzipped for ``.gz``. ``-`` is standard output."""
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    with staged(path) as draft, draft.open("wb") as file:
        if str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as zipped:
                yield cast(IO[bytes], zipped)
        else:
            yield file


def format_rows(rows: Iterable[Sequence[object]], dialect: Dialect) -> bytes:
    """Rows as UTF-8 lines. ``None`` is an empty cell, and numbers are written in full."""
    formula = re.compile(dialect.formula, re.DOTALL)
    text = io.StringIO()
    csv.writer(text, delimiter=dialect.separator, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and formula.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue().encode()


def format_frame(frame: "pl.DataFrame", dialect: Dialect) -> bytes:
    """The same for a frame's rows."""
    import polars as pl

    # Polars would hide a closed pipe or a full disk behind an error of its own.
    text = io.BytesIO()
    defused = frame.with_columns(pl.col(pl.String).str.replace(f"(?s)({dialect.formula})", "'$1"))
    defused.write_csv(text, separator=dialect.separator, include_header=False)
    return text.getvalue()


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table that fits in memory."""
    dialect = dialect_of(path)
    with open_output(path) as file:
        file.write(format_rows([header, *rows], dialect))
