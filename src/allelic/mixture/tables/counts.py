"""Allele-count tables, in our own layout or another tool's, from a file or from memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.files.table_batches import BATCH_ROWS, Batch, BatchReader, Ints, text_columns
from allelic.files.tables import Table, key, open_table

if TYPE_CHECKING:
    import polars as pl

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
SAMPLE_NAMES = ("sample", "sampleName", "sampleID", "Tumor_Sample_Barcode")
LOCUS_NAMES = (
    ("chr", "chrom", "chromosome", "contig", "seqnames"),
    ("position", "pos", "Start_Position"),
    ("refBase", "refAllele", "ref", "REF_NUCLEOTIDE", "Reference_Allele"),
    ("NRefBase", "altAllele", "altBase", "alt", "ALT_NUCLEOTIDE", "Nref", "Tumor_Seq_Allele2"),
)


Roles = dict[str, int]  # the columns of ref, alt and depth


class Counts(NamedTuple):
    """One sample's rows in a batch, and their checked counts."""

    sample: str  # empty if the table names none
    rows: Ints | slice
    ref_count: Ints
    alt_count: Ints
    depth: Ints

    @property
    def first_row(self) -> int:
        return 0 if isinstance(self.rows, slice) else int(self.rows[0])


@dataclass(frozen=True)
class CountTable:
    """A table that can be read more than once, as batches with each sample's counts.

    Samples stand side by side, each with ``columns`` of its own, or are stacked, and then
    ``labels`` gives the sample of each row.
    """

    table: Table
    columns: dict[str, Roles]
    batches: Iterable[Batch]
    labels: Callable[[Batch], "pl.DataFrame"] | None

    def __iter__(self) -> Iterator[tuple[Batch, list[Counts]]]:
        first_lines: dict[str, int] = {}
        for batch in self.batches:
            numbers = iter(batch.numbers)
            samples = [
                Counts(name, slice(None), *self._checked(batch, roles, numbers))
                for name, roles in self.columns.items()
            ]
            if self.labels:
                samples = list(_unstacked(samples[0], self.labels(batch)))
                first_lines = {s.sample: batch.lines[s.first_row] for s in samples} | first_lines
                if "" in first_lines and len(first_lines) > 1:
                    raise self.table.error(first_lines[""], _sample_column(self.table), "is empty")
            yield batch, samples

    def titles(self, sample: str) -> tuple[str, ...]:
        roles = self.columns["" if self.labels else sample]
        return tuple(self.table.header[column] for column in roles.values())

    def _checked(
        self, batch: Batch, roles: Roles, numbers: Iterator[Ints]
    ) -> tuple[Ints, Ints, Ints]:
        counts = {role: next(numbers) for role in roles}

        def refuse(role: str, wrong: Any, problem: str) -> None:
            if wrong.any():
                row = int(wrong.argmax())
                message = f"{counts[role][row]} {problem}"
                raise self.table.error(batch.lines[row], roles[role], message)

        for role, values in counts.items():
            refuse(role, values < 0, "is negative, which a count cannot be")
            refuse(role, values > MAX_DEPTH, f"is above the limit of {MAX_DEPTH:,} reads")
        if "depth" not in counts:
            return counts["ref"], counts["alt"], counts["ref"] + counts["alt"]
        depth = counts["depth"]
        for role in counts:
            refuse(role, counts[role] > depth, "is above the row's depth")
        ref_count = counts["ref"] if "ref" in counts else depth - counts["alt"]
        alt_count = counts["alt"] if "alt" in counts else depth - ref_count
        return ref_count, alt_count, depth


def _unstacked(counts: Counts, labels: "pl.DataFrame") -> Iterator[Counts]:
    groups = labels.with_row_index().group_by("sample", maintain_order=True).all()
    for name, index in zip(groups["sample"], groups["index"], strict=True):
        rows = index.to_numpy().astype(np.int64)
        yield Counts(name, rows, *(values[rows] for values in counts[2:]))


@contextmanager
def open_counts(path: StrPath, named: Mapping[str, str]) -> Iterator[CountTable]:
    """Open a file. ``named`` gives the column names of ref, alt or depth, where they are odd."""
    names = [{key(name) for name in names} for names in _names(named).values()]

    def is_header(keys: list[str]) -> bool:
        return sum(not some.isdisjoint(keys) for some in names) >= 2

    with open_table(path, is_header=is_header) as table:
        columns, sample = _samples_columns(table, named), _sample_column(table)
        batches = BatchReader(table, [at for roles in columns.values() for at in roles.values()])
        labels = None
        if sample is not None and "" in columns:
            labels = partial(text_columns, columns={"sample": sample})
        yield CountTable(table, columns, batches, labels)


def counts_in_memory(frame: Any, named: Mapping[str, str]) -> CountTable:
    """A pandas or Polars data frame, or a mapping from column names to arrays."""
    labels = list(frame if isinstance(frame, Mapping) else frame.columns)
    table = Table("the data", [str(label) for label in labels], 0, "\t", [], unit="row")
    arrays = [frame[label] for label in labels]
    if len({len(array) for array in arrays}) > 1:
        raise AllelicError("the data's columns must be of one length")

    columns, sample = _samples_columns(table, named), _sample_column(table)
    chosen = [at for roles in columns.values() for at in roles.values()]
    numbers = [_whole_numbers(table, column, arrays[column]) for column in chosen]
    batches = [Batch(range(1, len(arrays[0]) + 1), numbers, _Cells(arrays))]
    if sample is None or "" not in columns:
        return CountTable(table, columns, batches, None)
    import polars as pl

    names = pl.DataFrame({"sample": _texts(arrays[sample])}, {"sample": pl.String})
    return CountTable(table, columns, batches, lambda _: names)


@dataclass(frozen=True)
class _Cells:
    """Columns in memory as rows of text, made whenever they are read."""

    arrays: list[Any]

    def __iter__(self) -> Iterator[list[str]]:
        for start in range(0, len(self.arrays[0]), BATCH_ROWS):
            part = [_texts(array[start : start + BATCH_ROWS]) for array in self.arrays]
            yield from map(list, zip(*part, strict=True))


def _sample_column(table: Table) -> int | None:
    return table.find(*SAMPLE_NAMES)


def _samples_columns(table: Table, named: Mapping[str, str]) -> dict[str, Roles]:
    """The columns of each sample that has its own, as FACETS' File1 and File2 do."""
    columns = _count_columns(table, named)
    if named or columns.get("ref") != table.find("File1R") or table.find("File2R") is None:
        return {"": columns}
    names = takewhile(
        lambda name: table.find(f"{name}R") is not None, map("File{}".format, count(1))
    )
    return {name: _count_columns(table, {"ref": f"{name}R", "alt": f"{name}A"}) for name in names}


def _names(named: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The names to look for. Two that are given say all, so no third is guessed."""
    given: dict[str, tuple[str, ...]] = {role: (name,) for role, name in named.items()}
    return given if len(given) >= 2 else COUNT_NAMES | given


def _is_maf(table: Table) -> bool:
    """If so, n_ref_count is the normal's reference reads, and no spelling of NrefCount."""
    return {"n_ref_count", "t_ref_count"} <= {name.lower() for name in table.header}


def _count_columns(table: Table, named: Mapping[str, str]) -> Roles:
    names = _names(named)
    if "alt" not in named and "alt" in names and _is_maf(table):
        names = names | {"alt": COUNT_NAMES["alt"][1:]}
    found = {role: table.find(*some) for role, some in names.items()}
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
