"""COUNT rows as the text of a count table, or as a data frame.

A kernel writes the text: with Polars' writer, ``count --all`` takes a fifth longer.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from allelic.counting.pileup import Counts
from allelic.files.table_writer import Dialect, format_rows
from allelic.files.text import NEWLINE, constant, put_number, put_text
from allelic.jit.compiled import Array, helper, kernel
from allelic.reads.records import BASES
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK

if TYPE_CHECKING:
    import polars as pl

_COLUMNS = "chr", "position", "refBase", "refCount", "NRefBase", "NrefCount", "depth"
_LETTERS = constant(BASES)
_WIDEST_ROW = 52  # four numbers of ten digits, two bases and the separators; no names


class Cells(NamedTuple):
    """Names as a table must spell them: number ``i`` is ``text[starts[i] : starts[i + 1]]``."""

    text: Array
    starts: Array

    @classmethod
    def of(cls, cells: Sequence[bytes]) -> "Cells":
        text = np.frombuffer(bytearray().join(cells), np.uint8)
        return cls(text, np.cumsum([0, *map(len, cells)]))


class CountWriter(NamedTuple):
    header: bytes
    contigs: Cells
    samples: Cells  # each with the separator before it; empty if there is one sample
    separator: int

    @classmethod
    def of(cls, contigs: Sequence[str], samples: Sequence[str], dialect: Dialect) -> "CountWriter":
        several = len(samples) > 1
        names = [format_rows([["", name]], dialect)[:-1] for name in samples]
        return cls(
            format_rows([[*_COLUMNS, "sample"] if several else _COLUMNS], dialect),
            Cells.of(format_rows(zip(contigs), dialect).splitlines()),
            Cells.of(names if several else [b""]),
            ord(dialect.separator),
        )

    def text(self, rows: Counts) -> bytes:
        names = np.diff(self.contigs.starts).max() + np.diff(self.samples.starts).max()
        out = np.empty(len(rows) * (_WIDEST_ROW + names), np.uint8)
        return out[: _write(rows, self.contigs, self.samples, self.separator, out)].tobytes()


def counts_frame(rows: Counts, contigs: Sequence[str], samples: Sequence[str]) -> "pl.DataFrame":
    import polars as pl

    def named(names: Sequence[str], numbers: Array) -> pl.Series:
        return pl.Series(list(names), dtype=pl.String).gather(numbers.astype(np.uint32))

    columns = [
        named(contigs, rows["key"] >> CONTIG_SHIFT),
        (rows["key"] & POSITION_MASK) + 1,
        named(BASES, rows["ref"]),
        rows["ref_count"].astype(np.int64),
        named(BASES, rows["alt"]),
        rows["alt_count"].astype(np.int64),
        rows["depth"].astype(np.int64),
    ]
    frame = pl.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))
    return frame.with_columns(sample=named(samples, rows["sample"])) if len(samples) > 1 else frame


@helper
def _put_cell(out: Array, at: int, cells: Cells, number: int) -> int:
    return put_text(out, at, cells.text[cells.starts[number] : cells.starts[number + 1]])


@helper
def _put_allele(out: Array, at: int, separator: int, base: int, count: int) -> int:
    out[at], out[at + 1] = separator, _LETTERS[base]
    return put_number(out, at + 2, separator, count, 0)


@kernel
def _write(rows: Counts, contigs: Cells, samples: Cells, separator: int, out: Array) -> int:
    at = 0
    for index in range(len(rows)):
        row = rows[index]
        at = _put_cell(out, at, contigs, row.key >> CONTIG_SHIFT)
        at = put_number(out, at, separator, (row.key & POSITION_MASK) + 1, 0)
        at = _put_allele(out, at, separator, row.ref, row.ref_count)
        at = _put_allele(out, at, separator, row.alt, row.alt_count)
        at = put_number(out, at, separator, row.depth, 0)
        at = _put_cell(out, at, samples, row.sample)
        out[at] = NEWLINE
        at += 1
    return at
