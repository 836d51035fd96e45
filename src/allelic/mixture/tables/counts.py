"""Allele-count tables, in our own layout or another tool's, from a file or from memory."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.files.table_batches import BATCH_ROWS, Batch, BatchReader, Ints
from allelic.files.tables import Table, key, open_table

MAX_DEPTH = 100_000_000

# In each, the first name is ours. The rest are those of GATK, TitanCNA, FACETS and MAF files.
COUNT_NAMES = {
    "ref": ("refCount", "refCounts", "refReads", "refDepth", "t_ref_count", "File1R"),
    "alt": (
        *("NrefCount", "altCount", "altCounts", "nonRefCount", "varCounts", "altReads"),
        *("altDepth", "t_alt_count", "File1A"),
    ),
    "depth": ("depth", "totalCount", "totalDepth", "DP", "t_depth"),
}
LOCUS_NAMES = (
    ("chr", "chrom", "chromosome", "contig", "seqnames"),
    ("position", "pos", "Start_Position"),
    ("refBase", "refAllele", "ref", "REF_NUCLEOTIDE", "Reference_Allele"),
    ("NRefBase", "altAllele", "altBase", "alt", "ALT_NUCLEOTIDE", "Nref", "Tumor_Seq_Allele2"),
)


class Counts(NamedTuple):
    """Some rows of a table, and their checked counts."""

    batch: Batch
    ref_count: Ints
    alt_count: Ints
    depth: Ints


@dataclass(frozen=True)
class CountTable:
    """A table that can be read more than once. ``columns`` maps ref, alt and depth to indexes."""

    table: Table
    columns: dict[str, int]
    batches: Iterable[Batch]

    def __iter__(self) -> Iterator[Counts]:
        return map(self._checked, self.batches)

    def _checked(self, batch: Batch) -> Counts:
        counts = dict(zip(self.columns, batch.numbers, strict=True))

        def refuse(role: str, wrong: Any, problem: str) -> None:
            if wrong.any():
                row = int(wrong.argmax())
                message = f"{counts[role][row]} {problem}"
                raise self.table.error(batch.lines[row], self.columns[role], message)

        for role, values in counts.items():
            refuse(role, values < 0, "is negative, which a count cannot be")
            refuse(role, values > MAX_DEPTH, f"is above the limit of {MAX_DEPTH:,} reads")
        if "depth" not in counts:
            return Counts(batch, counts["ref"], counts["alt"], counts["ref"] + counts["alt"])
        depth = counts["depth"]
        for role in counts:
            refuse(role, counts[role] > depth, "is above the row's depth")
        ref_count = counts["ref"] if "ref" in counts else depth - counts["alt"]
        alt_count = counts["alt"] if "alt" in counts else depth - ref_count
        return Counts(batch, ref_count, alt_count, depth)


@contextmanager
def open_counts(path: StrPath, named: Mapping[str, str]) -> Iterator[CountTable]:
    """Open a file. ``named`` gives the column names of ref, alt or depth, where they are odd."""
    names = [{key(name) for name in names} for names in _names(named).values()]

    def is_header(keys: list[str]) -> bool:
        return sum(not some.isdisjoint(keys) for some in names) >= 2

    with open_table(path, is_header=is_header) as table:
        columns = _count_columns(table, named)
        yield CountTable(table, columns, BatchReader(table, list(columns.values())))


def counts_in_memory(frame: Any, named: Mapping[str, str]) -> CountTable:
    """A pandas or Polars data frame, or a mapping from column names to arrays."""
    labels = list(frame if isinstance(frame, Mapping) else frame.columns)
    table = Table("the data", [str(label) for label in labels], 0, "\t", [], unit="row")
    arrays = [frame[label] for label in labels]
    if len({len(array) for array in arrays}) > 1:
        raise AllelicError("the data's columns must be of one length")

    def cells() -> Iterator[list[str]]:
        for start in range(0, len(arrays[0]), BATCH_ROWS):
            part = [_texts(array[start : start + BATCH_ROWS]) for array in arrays]
            yield from map(list, zip(*part, strict=True))

    columns = _count_columns(table, named)
    numbers = [_whole_numbers(table, column, arrays[column]) for column in columns.values()]
    return CountTable(table, columns, [Batch(range(1, len(arrays[0]) + 1), numbers, cells())])


def _names(named: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The names to look for. Two that are given say all, so no third is guessed."""
    given: dict[str, tuple[str, ...]] = {role: (name,) for role, name in named.items()}
    return given if len(given) >= 2 else COUNT_NAMES | given


def _count_columns(table: Table, named: Mapping[str, str]) -> dict[str, int]:
    found = {role: table.find(*names) for role, names in _names(named).items()}
    columns = {role: column for role, column in found.items() if column is not None}
    present = f"its columns are {', '.join(table.header)[:200]}"
    for role in named.keys() - columns.keys():
        raise AllelicError(f"{table.name} has no column {named[role]}; {present}")
    if len(columns) < 2:
        raise AllelicError(
            f"{table.name} needs two of the columns refCount, NrefCount and depth; {present}. "
            "Name others with `ref_column`, `alt_column` or `depth_column`"
        )
    if len(named) == 1 and table.find("File2R") is not None:
        raise UsageError(
            f"{table.name} holds several samples: give both `ref_column` and `alt_column`"
        )
    return columns


def _texts(values: Any) -> list[str]:
    items = values.to_list() if hasattr(values, "to_list") else list(values)
    return ["" if item is None else str(item) for item in items]


def _whole_numbers(table: Table, column: int, values: Any) -> Ints:
    array = np.asarray(values)
    if array.ndim != 1:
        raise AllelicError(f"column {table.header[column]} must have one dimension")
    if array.dtype.kind == "i":
        return array.astype(np.int64)
    try:
        array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise AllelicError(f"column {table.header[column]} must hold counts: {error}") from error
    if (wrong := (array != array.round()) | (np.abs(array) > 2**53)).any():
        row = int(wrong.argmax())
        raise table.error(row + 1, column, f"{array[row]} is not a count")
    return array.astype(np.int64)
