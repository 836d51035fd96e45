"""A table's cells, sorted into each locus's distinct typings as they are written."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from allelic.errors import AllelicError, AllelicWarning, UsageError
from allelic.files.table_batches import BatchReader, text_columns
from allelic.files.tables import Table, open_table
from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.columns import Columns, find_columns, is_gl_string, is_header
from allelic.phenotypes.haplotypes.typings import is_blank, locus_key

_FIRST_ROWS = 200  # that show what a column holds


class Texts(NamedTuple):
    """One locus's distinct typings as they are written, and which each person has."""

    texts: list[str]
    of_person: Array
    column: int
    phased_with: Mapping[int, str]  # for some texts, a name for the loci that ~ joins them to


def read_cells(data: Any, by: str | None) -> tuple[Table, Columns, pl.DataFrame]:
    """The used columns go by their numbers, beside each row's ``line``."""
    return _read_file(data, by) if isinstance(data, str | os.PathLike) else _read_frame(data, by)


def _read_file(path: Any, by: str | None) -> tuple[Table, Columns, pl.DataFrame]:
    with open_table(path, is_header=is_header) as table:
        if any(map(is_gl_string, table.header)):  # a list of GL strings needs no header
            table = replace(
                table, header=[""] * len(table.header), header_line=table.header_line - 1
            )
        if sum(map(bool, table.sheets.values())) > 1:
            title = next(title for title, rows in table.sheets.items() if rows is table.content)
            message = f"{table.name} has several sheets, and only {title} is read"
            warnings.warn(message, AllelicWarning, stacklevel=2)
        columns = find_columns(table, [row.cells for row in islice(table.rows(), _FIRST_ROWS)], by)
        used = {str(column): column for column in columns.used()}
        parts = [
            _compact(text_columns(batch, used), columns).with_columns(line=np.asarray(batch.lines))
            for batch in BatchReader(table, [])
        ]
    return table, columns, pl.concat(parts) if parts else pl.DataFrame()


def _read_frame(frame: Any, by: str | None) -> tuple[Table, Columns, pl.DataFrame]:
    if not (isinstance(frame, Mapping) or hasattr(frame, "columns")):
        raise UsageError("give a path, a data frame, or a dictionary of columns")
    labels = list(frame if isinstance(frame, Mapping) else frame.columns)
    table = Table("the data", [str(label) for label in labels], 0, "\t", [], unit="row")
    if len({len(frame[label]) for label in labels}) != 1:
        raise AllelicError("the data's columns must be of one length")
    cells = pl.DataFrame({str(at): _as_text(frame[label]) for at, label in enumerate(labels)})
    columns = find_columns(table, list(map(list, cells.head(_FIRST_ROWS).rows())), by)
    return table, columns, _compact(cells, columns).with_row_index("line", 1)


def _as_text(values: Any) -> pl.Series:
    if not isinstance(values, pl.Series):
        values = pl.Series(
            ["" if value is None else str(value) for value in values], dtype=pl.String
        )
    return pl.Series(values).cast(pl.String).fill_null("").str.strip_chars()


def _compact(cells: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """A million rows of text would take more memory than the fit."""
    strings = pl.col([str(at) for at in columns.gl_strings])
    blocks = strings.str.replace(r"^hla#[^#]*#", "").str.split(
        "^"
    )  # less a GL String Code's prefix
    paired = pl.col([str(at) for pair in columns.loci.values() for at in pair])
    return cells.with_columns(paired.cast(pl.Categorical), blocks.cast(pl.List(pl.Categorical)))


def distinct_rows(cells: pl.DataFrame) -> tuple[list[tuple[str, ...]], Array]:
    """The distinct rows, as they first come, and which each row is."""
    distinct = cells.unique(maintain_order=True)
    numbered = cells.join(distinct.with_row_index("at"), on=cells.columns, maintain_order="left")
    return distinct.rows(), numbered["at"].to_numpy()


def written_loci(
    table: Table, columns: Columns, cells: pl.DataFrame
) -> Iterator[tuple[str, Texts]]:
    for name, pair in columns.loci.items():
        rows, of_person = distinct_rows(cells.select(map(str, pair)))
        # A column with gaps comes from pandas or a spreadsheet as decimals.
        texts = ["+".join(cell.removesuffix(".0") for cell in row) for row in rows]
        yield name, Texts(texts, of_person, pair[0], {})
    for column in columns.gl_strings:
        yield from _gl_loci(table, column, cells)


def _gl_loci(table: Table, column: int, cells: pl.DataFrame) -> Iterator[tuple[str, Texts]]:
    """A GL string's blocks, between its ^, may come in any order, and some may be left out."""
    blocks = cells.select(block=str(column)).with_row_index("person").explode("block")
    distinct, of_block = distinct_rows(blocks.select("block"))
    people = blocks["person"].to_numpy()
    names: dict[str, str] = {}
    joined: dict[int, str] = {}
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for number, (block,) in enumerate(distinct):
        try:
            by_locus = _by_locus(block)
            if len(by_locus) > 1:
                joined[number] = min(map(locus_key, by_locus))
            for name, text in by_locus.items():
                found[names.setdefault(locus_key(name), name)][number] = text
        except ValueError as error:
            line = cells["line"][int(people[np.argmax(of_block == number)])]
            raise table.error(line, column, str(error)) from None
    for name, texts in found.items():
        numbers, of_person = np.zeros(len(distinct), np.int32), np.zeros(len(cells), np.int32)
        numbers[list(texts)] = np.arange(len(texts)) + 1
        typed = np.flatnonzero(numbers[of_block])
        for person in people[typed][1:][np.diff(people[typed]) == 0][:1].tolist():
            raise table.error(cells["line"][person], column, f"{name} is given twice")
        of_person[people[typed]] = numbers[of_block[typed]]
        phased = {at: joined[number] for at, number in enumerate(texts, 1) if number in joined}
        yield name, Texts(["", *texts.values()], of_person, column, phased)


def _by_locus(block: str) -> dict[str, str]:
    """A block's typing for each of its loci, of which it has several if it holds a ~."""
    if all(map(is_blank, block.split("+"))):
        return {}
    loci = {locus_key(name): name.strip() for name in re.findall(r"([^*/+|~]+)\*", block)[::-1]}
    if not loci or (len(loci) > 1 and "~" not in block):
        raise ValueError(f"{block[:80]!r} is not one locus of a GL string, such as A*01+A*02")
    if len(loci) == 1:
        return dict.fromkeys(loci.values(), block)

    def at_locus(locus: str) -> str:
        def part(haplotype: re.Match[str]) -> str:
            copies = haplotype[0].split("~")
            return "~".join(copy for copy in copies if locus_key(copy.partition("*")[0]) == locus)

        return re.sub(r"[^+|]+", part, block)

    return {name: at_locus(locus) for locus, name in reversed(loci.items())}
