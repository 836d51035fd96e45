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
from allelic.files.inputs import ReadOptions, file_names, with_indexes
from allelic.files.output import StrPath, check_outputs
from allelic.files.panel import holds_variants, read_panel
from allelic.files.regions import file_spans
from allelic.files.table_writer import dialect_of, open_output
from allelic.files.vcf import is_vcf
from allelic.jit.compiled import Array
from allelic.reads.fates import check_some_read_was_used
from allelic.reads.records import Fate
from allelic.reads.spans import EVERYWHERE, intersection
from allelic.workers import Threads

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class Options(ReadOptions):
    """The keyword arguments of ``count``. Each is the command's option of the same name."""

    min_mapq: int = 1
    min_base_quality: int = 13
    all_sites: bool = False

    def __post_init__(self) -> None:
        if self.sites is not None and self.all_sites:
            raise UsageError("--sites decides the rows, so it excludes --all")
        super().__post_init__()


@dataclass(frozen=True)
class Summary:
    """What a run read and wrote."""

    samples: tuple[str, ...]
    rows: int
    fates: Array  # the number of reads that met each Fate


@overload
def count(reads: StrPath | Iterable[StrPath], *, output: StrPath, **options: Any) -> Summary: ...
@overload
def count(
    reads: StrPath | Iterable[StrPath], *, output: None = None, **options: Any
) -> "pl.DataFrame": ...
def count(
    reads: StrPath | Iterable[StrPath], *, output: StrPath | None = None, **options: Any
) -> "Summary | pl.DataFrame":
    """Count reference and other bases in one or more BAM, CRAM or SAM files.

    With ``output``, write a table there and return a ``Summary``. Without it, return the table as
    a Polars frame. ``reference`` is required; it and the other keywords are listed in
    ``allelic.counting.job.Options``.
    """
    names, chosen = file_names(reads), Options(**options)
    if output is not None and is_vcf(output):
        raise UsageError(f"cannot write {output}: counts are a table; for a VCF use allelic call")
    dialect = dialect_of(output or "")
    named = filter(None, (chosen.reference, chosen.regions_file, chosen.sites))
    check_outputs([output], with_indexes([*names, *named]))
    with (
        tempfile.TemporaryDirectory(prefix=".allelic-") as scratch,
        Threads(chosen.threads) as threads,
    ):
        job, shards = threads.run(lambda: _open(names, chosen, Path(scratch)))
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
        return Summary(samples, written, fates)


def _open(names: Sequence[str], options: Options, scratch: Path) -> tuple[Job, list[Shard]]:
    alignments, regions = options.open(names, scratch)
    reference, panel = alignments.reference, None
    wanted = EVERYWHERE if regions is None else regions
    if options.sites is not None:
        if holds_variants(options.sites):
            panel = read_panel(options.sites, reference, regions)
        given = panel.spans() if panel else file_spans(options.sites, reference)
        wanted = intersection(wanted, given)
    job = Job(alignments, options.min_base_quality, options.sites is not None, options.all_sites)
    return job, make_shards(job, wanted, panel)


def _accounted(
    results: Iterable[tuple[Any, Array]], total: int, options: Options, fates: Array
) -> Iterator[Any]:
    """Pass on each shard's result, while adding its reads to ``fates`` and reporting progress."""
    for done, (result, shard_fates) in enumerate(results, 1):
        yield result
        fates += shard_fates
        if options.progress:
            options.progress(done, total)
    if options.is_whole:
        check_some_read_was_used(fates)
