"""``allelic.count``: aligned reads to a table of allele counts."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from allelic.counting.pileup import COUNT
from allelic.counting.rows import CountWriter, counts_frame
from allelic.counting.shard import Job, Shard, count_shard, make_shards
from allelic.errors import UsageError
from allelic.files.inputs import Progress, ReadOptions, file_names, with_indexes
from allelic.files.output import StrPath, check_outputs
from allelic.files.panel import holds_variants, read_panel
from allelic.files.regions import Regions, file_spans
from allelic.files.table_writer import dialect_of, open_output
from allelic.files.vcf import is_vcf
from allelic.jit.compiled import Array
from allelic.reads.fates import check_some_read_was_used, describe_in_keywords
from allelic.reads.records import Fate, Fates
from allelic.reads.spans import EVERYWHERE, intersection
from allelic.workers import Threads

if TYPE_CHECKING:
    import polars as pl


MIN_MAPQ = 1  # a read with MAPQ 0 could as well lie elsewhere
MIN_BASE_QUALITY = 13  # the default of samtools mpileup


@dataclass(frozen=True, repr=False)
class CountSummary:
    """What a run of ``count`` read and wrote."""

    samples: tuple[str, ...]
    rows: int
    fates: Fates

    def __repr__(self) -> str:
        whose = self.samples[0] if len(self.samples) == 1 else f"{len(self.samples):,} samples"
        reads = describe_in_keywords(self.fates)
        return f"<CountSummary of {whose}: {self.rows:,} rows; reads {reads}>"


@overload
def count(
    reads: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: StrPath,
    regions: Regions | None = ...,
    regions_file: StrPath | None = ...,
    sites: StrPath | None = ...,
    all_sites: bool = ...,
    min_mapq: int = ...,
    min_base_quality: int = ...,
    threads: int | None = ...,
    progress: Progress | None = ...,
) -> CountSummary: ...
@overload
def count(
    reads: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: None = ...,
    regions: Regions | None = ...,
    regions_file: StrPath | None = ...,
    sites: StrPath | None = ...,
    all_sites: bool = ...,
    min_mapq: int = ...,
    min_base_quality: int = ...,
    threads: int | None = ...,
    progress: Progress | None = ...,
) -> "pl.DataFrame": ...
def count(
    reads: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: StrPath | None = None,
    regions: Regions | None = None,
    regions_file: StrPath | None = None,
    sites: StrPath | None = None,
    all_sites: bool = False,
    min_mapq: int = MIN_MAPQ,
    min_base_quality: int = MIN_BASE_QUALITY,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "CountSummary | pl.DataFrame":
    """Count reference and other bases in one or more BAM, CRAM or SAM files.

    Args:
        reads: The files, sorted by position.
        reference: The FASTA that they were aligned to.
        output: Write the table there and return a summary. Without it, return a Polars frame.
        regions: Such as ``"chr1:1000-2000"`` or ``[("chr1", 1000, 2000)]``. Both count from 1 and
            include the end.
        regions_file: More regions, in a BED file, a table or a VCF.
        sites: A VCF or BED file whose positions get a row each, with or without reads.
        all_sites: Give a row to every covered base, not only to those where some read differs.
        min_mapq: Drop reads of lower MAPQ.
        min_base_quality: Skip bases of lower quality.
        threads: By default, the cores that this process may use.
        progress: Called with the shards done and their total.
    """
    if sites is not None and all_sites:
        raise UsageError("`sites` decides the rows, so it excludes `all_sites`")
    options = ReadOptions(
        reference=reference,
        regions=regions,
        regions_file=regions_file,
        sites=sites,
        min_mapq=min_mapq,
        min_base_quality=min_base_quality,
        threads=threads,
        progress=progress,
    )
    return _count(file_names(reads), output, options, all_sites)


def _count(
    names: Sequence[str], output: StrPath | None, chosen: ReadOptions, all_sites: bool
) -> "CountSummary | pl.DataFrame":
    if output is not None and is_vcf(output):
        raise UsageError(f"cannot write {output}: counts are a table; for a VCF use allelic call")
    dialect = dialect_of(output or "")
    named = filter(None, (chosen.reference, chosen.regions_file, chosen.sites))
    check_outputs([output], with_indexes([*names, *named]))
    with (
        tempfile.TemporaryDirectory(prefix=".allelic-") as scratch,
        Threads(chosen.threads) as threads,
    ):
        job, shards = threads.run(lambda: _open(names, chosen, all_sites, Path(scratch)))
        contigs, samples = job.alignments.reference.contigs, job.alignments.samples
        fates = np.zeros(len(Fate), np.int64)
        if output is None:
            parts = _accounted(threads.map(count_shard, job, shards), len(shards), chosen, fates)
            rows = np.concatenate([np.empty(0, COUNT), *parts], dtype=COUNT)
            return counts_frame(rows, contigs, samples)

        writer, written = CountWriter.of(contigs, samples, dialect), 0

        def count_as_text(job: Job, shard: Shard) -> tuple[tuple[bytes, int], Array]:
            counted = count_shard(job, shard)
            return (writer.text(counted.rows), len(counted.rows)), counted.fates

        with open_output(output) as file:
            file.write(writer.header)
            texts = threads.map(count_as_text, job, shards)
            for text, length in _accounted(texts, len(shards), chosen, fates):
                file.write(text)
                written += length
        return CountSummary(samples, written, fates)


def _open(
    names: Sequence[str], options: ReadOptions, all_sites: bool, scratch: Path
) -> tuple[Job, list[Shard]]:
    alignments, regions = options.open(names, scratch)
    reference, panel = alignments.reference, None
    wanted = EVERYWHERE if regions is None else regions
    if options.sites is not None:
        if holds_variants(options.sites):
            panel = read_panel(options.sites, reference, regions)
        given = panel.spans() if panel else file_spans(options.sites, reference, usually_bed=True)
        wanted = intersection(wanted, given)
    job = Job(alignments, options.min_base_quality, options.sites is not None, all_sites)
    return job, make_shards(job, wanted, panel)


def _accounted(
    results: Iterable[tuple[Any, Array]], total: int, options: ReadOptions, fates: Fates
) -> Iterator[Any]:
    """Pass on each shard's result, while adding its reads to ``fates`` and reporting progress."""
    for done, (result, shard_fates) in enumerate(results, 1):
        yield result
        fates += shard_fates
        if options.progress:
            options.progress(done, total)
    if options.is_whole:
        check_some_read_was_used(fates)
