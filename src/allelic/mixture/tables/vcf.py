"""Writes the SNVs of a count table as a sorted VCF."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from allelic.errors import AllelicError, AllelicWarning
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
from allelic.files.text import MISSING
from allelic.files.vcf import header, vcf_writer
from allelic.mixture import Histogram, Model
from allelic.mixture.steps import Floats
from allelic.mixture.tables.counts import LOCUS_NAMES, CountTable

_GT = Field(FORMAT, "GT", 1, GENOTYPE, "Genotype")
# Each field of whole numbers, and the columns that hold its values.
_OF_RECORDS = {POS: "pos", QUAL: "qual", Field(INFO, "DP", 1, "Integer", "Read depth"): "total_dp"}
_OF_SAMPLES = {
    _GT: ["first_allele", "second_allele"],
    Field(FORMAT, "AD", "R", "Integer", "Reads of each allele"): ["ref_count", "alt_count"],
    Field(FORMAT, "DP", 1, "Integer", "Read depth"): ["dp"],
    Field(FORMAT, "GQ", 1, "Integer", "Phred-scaled chance that the genotype is wrong"): ["gq"],
    Field(FORMAT, "PL", "G", "Integer", "Phred-scaled genotype likelihoods"): ["aa", "ab", "bb"],
}
_VCF_FIELDS = [*FIXED_FIELDS, *(field for field in _OF_RECORDS | _OF_SAMPLES if field.section)]
_FIELDS = ("chr", "pos", "ref", "alt")
_NO_CELLS = pl.DataFrame(
    schema={**dict.fromkeys(_FIELDS, pl.String), "pos": pl.Int64, "dp": pl.Int32, "line": pl.Int64}
)
_IS_INDEL = (pl.col("ref") == "-") | (pl.col("alt") == "-")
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
    path: StrPath,
    counts: CountTable,
    models: Mapping[str, Model],
    threshold: float,
    names: Mapping[str, str],
) -> None:
    """``names`` gives the samples to write, and the name that each has in the VCF."""
    chosen = {sample: models[sample] for sample in names}
    cells = pl.concat([_NO_CELLS, *_cells(counts, chosen, threshold)], how="diagonal_relaxed")
    cells = _without_indels(counts.table, cells)
    contigs = cells["chr"].unique(maintain_order=True).to_list()
    cells = cells.sort(pl.col("chr").cast(pl.Enum(contigs)), "pos", maintain_order=True)
    if len(names) == 1 or cells.is_empty():
        records = cells = cells.with_columns(total_dp="dp").with_row_index("record")
    else:
        records, cells = _merged(cells, _cells(counts, chosen, threshold, cells["pos"]))
    with vcf_writer(path, longest_contig=int(cells["pos"].to_numpy().max(initial=0))) as write:
        without_lengths = [(name, None) for name in contigs]
        write(header(contigs=without_lengths, fields=_VCF_FIELDS, samples=list(names.values())))
        for some in records.iter_slices(max(BATCH_ROWS // len(names), 1)):
            start, end = cells["record"].search_sorted(some["record"][0] + np.array([0, len(some)]))
            write(record_text(_records(some, cells[start:end], len(names))))


def _without_indels(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    """A MAF's - lacks the base before it, which a VCF needs."""
    if lines := cells.filter(_IS_INDEL)["line"].unique().sort().to_list():
        warnings.warn(
            "the VCF leaves out the called insertions and deletions that are written with -: "
            f"{len(lines):,}, the first at {table.unit} {lines[0]}. A table as output holds them",
            AllelicWarning,
            stacklevel=4,
        )
    return cells.filter(~_IS_INDEL) if lines else cells


def _merged(snvs: pl.DataFrame, rest: Iterable[pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A record for each allele, and its cells: the SNVs, and the ``rest`` that are at its locus."""
    snvs = snvs.with_columns(repeat=pl.int_range(pl.len()).over(*_FIELDS, "sample"))
    allele = [*_FIELDS, "repeat"]
    records = (
        snvs.group_by(allele, maintain_order=True).agg(pl.max("qual")).with_row_index("record")
    )
    others = pl.concat(rest).join(records, _FIELDS[:3], suffix="_called", maintain_order="left")
    # A row counts only its own commonest allele.
    is_counted = (pl.col("alt") == pl.col("alt_called")) | (pl.col("alt_count") == 0)
    others = others.with_columns(alt_count=pl.when(is_counted).then("alt_count").otherwise(MISSING))
    parts = [snvs.join(records.drop("qual"), allele), others.sort(is_counted.not_())]
    cells = pl.concat(parts, how="diagonal_relaxed").unique(["record", "sample"], keep="first")
    cells = cells.sort("record", "sample")
    depths = cells.group_by("record", maintain_order=True).agg(pl.sum("dp"))["dp"]
    return records.with_columns(total_dp=depths), cells


def _records(records: pl.DataFrame, cells: pl.DataFrame, samples: int) -> Records:
    present = np.zeros((len(records), samples), np.int32)
    present[cells["record"].to_numpy() - records["record"][0], cells["sample"].to_numpy()] = 1
    columns = {
        field: Column(cells[names].to_numpy().ravel(), present * len(names))
        for field, names in _OF_SAMPLES.items()
    }
    alleles = np.full((*present.shape, 2), MISSING)
    alleles[present > 0] = columns[_GT].values.reshape(-1, 2)
    columns[_GT] = Column(alleles.ravel(), np.full_like(present, 2))
    columns |= {field: Column.of(records[name].to_numpy()) for field, name in _OF_RECORDS.items()}
    texts = records.select("chr", "ref", "alt", filter=pl.lit("PASS"))
    for field, values in zip((CHROM, REF, ALT, FILTER), texts, strict=True):
        text = np.frombuffer(values.str.join().item().encode(), np.uint8)
        columns[field] = Column(text, values.str.len_bytes().to_numpy()[:, np.newaxis])
    return Records(_VCF_FIELDS, columns, samples)


def _cells(
    counts: CountTable, models: Mapping[str, Model], threshold: float, at: pl.Series | None = None
) -> Iterator[pl.DataFrame]:
    """The fields of each sample's SNVs or, given positions to look ``at``, of its other rows."""
    table, number = counts.table, {sample: index for index, sample in enumerate(models)}
    columns = dict(zip(_FIELDS, _locus_columns(table), strict=True))
    for batch, samples in counts:
        texts, all_rows = text_columns(batch, columns), np.arange(len(batch.lines))
        for sample, rows, ref_count, alt_count, depth in (s for s in samples if s.sample in models):
            pairs, pair_of_row = Histogram.indexed(ref_count, depth)
            is_snv, qualities = _qualities(models[sample], pairs, threshold)
            own = np.flatnonzero(is_snv[pair_of_row] == (at is None))
            rows = all_rows[rows][own]
            lines = _lines(batch.lines, rows)
            loci = _loci(table, columns, texts[rows], lines, are_snvs=at is None)
            depths = {"ref_count": ref_count, "alt_count": alt_count, "dp": depth}
            cells = loci.with_columns(
                *qualities[pair_of_row[own]],
                *(pl.Series(name, values[own], pl.Int32) for name, values in depths.items()),
                sample=pl.lit(number[sample], pl.Int32),
                line=lines,
            )
            yield cells if at is None else cells.filter(pl.col("pos").is_in(at.implode()))


def _lines(lines: Sequence[int], rows: Ints) -> Ints:
    return lines.start + rows if isinstance(lines, range) else np.take(lines, rows)


def _qualities(
    model: Model, pairs: Histogram, threshold: float
) -> tuple[NDArray[np.bool_], pl.DataFrame]:
    """Whether each pair of counts is an SNV, and its genotype and qualities."""
    is_snv = model.call(pairs.ref_count, pairs.depth, threshold=threshold).is_snv
    log_likelihoods = model.log_likelihoods(pairs.ref_count, pairs.depth)
    with np.errstate(divide="ignore"):
        aa, ab, bb = (log_likelihoods + np.log(model.pi)).T
    variant = np.logaddexp(ab, bb)
    total = np.logaddexp(aa, variant)
    wrong = np.where(is_snv, np.logaddexp(aa, np.minimum(ab, bb)), variant)
    scaled = log_likelihoods.T - log_likelihoods.max(axis=1)
    is_known = is_snv | (aa > variant) & (pairs.depth > 0)

    def allele(is_alt: NDArray[np.bool_]) -> NDArray[np.int8]:
        return np.where(is_known, is_alt << 1, MISSING).astype(np.int8)

    def phred(log_probability: Floats, highest: int = _HIGHEST_PHRED) -> pl.Series:
        return pl.Series((_PHRED * log_probability).clip(0, highest).round().astype(np.int16))

    return is_snv, pl.DataFrame(
        {
            "first_allele": allele(is_snv & (bb > ab)),
            "second_allele": allele(is_snv),
            "qual": phred(aa - total),
            "gq": phred(wrong - total, _HIGHEST_GQ),
            **dict(zip(("aa", "ab", "bb"), map(phred, scaled), strict=True)),
        }
    )


def _loci(
    table: Table, columns: Mapping[str, int], cells: pl.DataFrame, lines: Ints, *, are_snvs: bool
) -> pl.DataFrame:
    """The contig, position and alleles in these cells. Those of SNVs are checked."""
    positions = cells["pos"].cast(pl.Int64, strict=False)
    if positions.has_nulls():  # such as 1,234,567
        width = len(table.header)
        as_rows = (
            Row(line, [cell] * width) for line, cell in zip(lines, cells["pos"], strict=True)
        )
        positions = pl.Series([table.count(row, columns["pos"]) for row in as_rows])
    loci = cells.with_columns(pl.col("ref", "alt").str.to_uppercase(), pos=positions)
    checks = [
        ("chr", pl.col("chr") != "", "is no contig name"),
        ("pos", pl.col("pos").is_between(1, _LAST_POSITION), "is no position that a VCF can hold"),
        ("ref", pl.col("ref").str.contains("^([ACGTN]+|-)$"), _NO_ALLELE),
        ("alt", pl.col("alt").str.contains("^([ACGT]+|-)$"), _NO_ALLELE),
        ("alt", pl.col("alt") != pl.col("ref"), "is the reference allele"),
    ]
    for field, is_right, problem in checks if are_snvs else ():
        for index in loci.select(is_right.not_().arg_true().head(1)).to_series():
            raise table.error(lines[index], columns[field], f"{cells[index, field]!r} {problem}")
    return loci
