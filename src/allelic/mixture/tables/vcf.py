"""Writes the SNVs of a count table as a sorted VCF."""

import numpy as np
import polars as pl

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.files.record_text import record_text
from allelic.files.records import (
    ALT,
    CHROM,
    FILTER,
    FIXED_FIELDS,
    FORMAT,
    GENOTYPE,
    INFO,
    POS,
    QUAL,
    REF,
    Column,
    Field,
    Records,
)
from allelic.files.table_batches import BATCH_ROWS, Ints, text_columns
from allelic.files.tables import Row, Table
from allelic.files.vcf import header, vcf_writer
from allelic.mixture import Histogram, Model
from allelic.mixture.steps import Floats
from allelic.mixture.tables.counts import LOCUS_NAMES, Counts, CountTable

_INFO_DP = Field(INFO, "DP", 1, "Integer", "Read depth")
_GT = Field(FORMAT, "GT", 1, GENOTYPE, "Genotype")
# Each field of whole numbers, and the columns that hold its values.
_NUMBERS = {
    POS: ["pos"],
    QUAL: ["qual"],
    _INFO_DP: ["dp"],
    _GT: ["first_allele", "second_allele"],
    Field(FORMAT, "AD", "R", "Integer", "Reads of each allele"): ["ref_count", "alt_count"],
    Field(FORMAT, "DP", 1, "Integer", "Read depth"): ["dp"],
    Field(FORMAT, "GQ", 1, "Integer", "Phred-scaled chance that the genotype is wrong"): ["gq"],
    Field(FORMAT, "PL", "G", "Integer", "Phred-scaled genotype likelihoods"): ["aa", "ab", "bb"],
}
_VCF_FIELDS = [*FIXED_FIELDS, *(field for field in _NUMBERS if field.section)]
_FIELDS = ("chr", "pos", "ref", "alt")
_NO_ALLELE = "is not a real allele, which a VCF needs; write a table instead"
_PHRED = -10 / np.log(10)
_HIGHEST_PHRED, _HIGHEST_GQ, _LAST_POSITION = 9999, 99, 2**31 - 1


def _locus_columns(table: Table) -> list[int]:
    """The columns of the contig, the position and the two alleles."""
    columns = []
    for names in LOCUS_NAMES:
        if (column := table.find(*names)) is None:
            raise AllelicError(f"a VCF needs the column {names[0]}, which {table.name} lacks")
        columns.append(column)
    return columns


def write_vcf(
    path: StrPath, counts: CountTable, model: Model, threshold: float, sample: str
) -> None:
    parts = [_snvs(counts.table, some, model, threshold) for some in counts]
    snvs = pl.concat(parts or [pl.DataFrame(schema={"chr": pl.String, "pos": pl.Int64})])
    contigs = snvs["chr"].unique(maintain_order=True).to_list()
    by_place = pl.arg_sort_by(pl.col("chr").cast(pl.Enum(contigs)), "pos", maintain_order=True)
    order = snvs.select(by_place).to_series()
    with vcf_writer(path, longest_contig=int(snvs["pos"].to_numpy().max(initial=0))) as write:
        without_lengths = [(name, None) for name in contigs]
        write(header(contigs=without_lengths, fields=_VCF_FIELDS, samples=[sample]))
        for start in range(0, len(snvs), BATCH_ROWS):
            write(record_text(_records(snvs[order[start : start + BATCH_ROWS]])))


def _records(snvs: pl.DataFrame) -> Records:
    columns = {
        field: Column(snvs[names].to_numpy().ravel(), np.full((len(snvs), 1), len(names)))
        for field, names in _NUMBERS.items()
    }
    texts = {CHROM: snvs["chr"], REF: snvs["ref"], ALT: snvs["alt"]}
    columns |= {field: Column.of_texts(cells.to_list()) for field, cells in texts.items()}
    columns[FILTER] = Column.of_texts(["PASS"] * len(snvs))
    return Records(_VCF_FIELDS, columns, samples=1)


def _snvs(table: Table, counts: Counts, model: Model, threshold: float) -> pl.DataFrame:
    """The fields of a record for each of these rows that is an SNV."""
    pairs, pair_of_row = Histogram.indexed(counts.ref_count, counts.depth)
    is_snv = model.call(pairs.ref_count, pairs.depth, threshold=threshold).is_snv
    rows = np.flatnonzero(is_snv[pair_of_row])
    qualities = _qualities(model, model.log_likelihoods(pairs.ref_count, pairs.depth))
    depths = {"ref_count": counts.ref_count, "alt_count": counts.alt_count, "dp": counts.depth}
    return pl.concat(
        [
            _loci(table, counts, rows),
            pl.DataFrame({name: values[rows].astype(np.int32) for name, values in depths.items()}),
            qualities[pair_of_row[rows]],
        ],
        how="horizontal",
    )


def _qualities(model: Model, log_likelihoods: Floats) -> pl.DataFrame:
    with np.errstate(divide="ignore"):
        aa, ab, bb = (log_likelihoods + np.log(model.pi)).T
    total = np.logaddexp(aa, np.logaddexp(ab, bb))
    wrong = np.logaddexp(aa, np.minimum(ab, bb))
    scaled = log_likelihoods.T - log_likelihoods.max(axis=1)

    def phred(log_probability: Floats, highest: int = _HIGHEST_PHRED) -> pl.Series:
        return pl.Series((_PHRED * log_probability).clip(0, highest).round().astype(np.int16))

    return pl.DataFrame(
        {
            "first_allele": (bb > ab).astype(np.int8) << 1,
            "second_allele": np.full(len(bb), 1 << 1, np.int8),
            "qual": phred(aa - total),
            "gq": phred(wrong - total, _HIGHEST_GQ),
            **dict(zip(("aa", "ab", "bb"), map(phred, scaled), strict=True)),
        }
    )


def _loci(table: Table, counts: Counts, rows: Ints) -> pl.DataFrame:
    """The checked contig, position and alleles of these rows."""
    columns = dict(zip(_FIELDS, _locus_columns(table), strict=True))
    cells = text_columns(counts.batch, columns)[rows]

    def line(index: int) -> int:
        return counts.batch.lines[int(rows[index])]

    positions = cells["pos"].cast(pl.Int64, strict=False)
    if positions.has_nulls():  # such as 1,234,567
        as_rows = (Row(line(i), [cell] * len(table.header)) for i, cell in enumerate(cells["pos"]))
        positions = pl.Series([table.count(row, columns["pos"]) for row in as_rows])
    loci = cells.with_columns(pl.col("ref", "alt").str.to_uppercase(), pos=positions)
    checks = [
        ("chr", pl.col("chr") != "", "is no contig name"),
        ("pos", pl.col("pos").is_between(1, _LAST_POSITION), "is no position that a VCF can hold"),
        ("ref", pl.col("ref").str.contains("^[ACGTN]+$"), _NO_ALLELE),
        ("alt", pl.col("alt").str.contains("^[ACGT]+$"), _NO_ALLELE),
        ("alt", pl.col("alt") != pl.col("ref"), "is the reference allele"),
    ]
    for field, is_right, problem in checks:
        for index in loci.select(is_right.not_().arg_true().head(1)).to_series():
            raise table.error(line(index), columns[field], f"{cells[index, field]!r} {problem}")
    return loci
