"""``allelic.call``: aligned reads to variants."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from allelic.calling.calibration.em import Round
from allelic.calling.model.saved import to_json
from allelic.calling.model.whole import Model
from allelic.calling.output.filters import filter_definitions
from allelic.calling.output.gvcf import NON_REF_DEFINITION
from allelic.calling.output.statistics import Statistics
from allelic.calling.run import Options, Run, start
from allelic.calling.shard import call_shard, make_shards
from allelic.errors import UsageError
from allelic.files import vcf
from allelic.files.inputs import Progress, file_names, with_indexes
from allelic.files.output import StrPath, check_outputs, staged
from allelic.files.record_text import record_text
from allelic.files.records import Records, concatenate
from allelic.files.regions import Regions
from allelic.genetics.ploidy_rules import PloidyChoice
from allelic.genetics.ploidy_sexes import SexChoice
from allelic.reads.fates import check_some_read_was_used
from allelic.workers import Executor, map_on

if TYPE_CHECKING:
    import polars as pl

    from allelic.genetics.groups import Groups


@dataclass(frozen=True, repr=False)
class CallSummary:
    """What a run of ``call`` read, fitted and called."""

    samples: tuple[str, ...]
    model: Model
    rounds: tuple[Round, ...]  # of EM; none if the model was given
    statistics: Statistics

    def __repr__(self) -> str:
        whose = self.samples[0] if len(self.samples) == 1 else f"{len(self.samples):,} samples"
        counts = self.statistics
        return (
            f"<CallSummary of {whose}: {counts.records:,} records, {counts.snvs:,} SNVs, "
            f"{counts.indels:,} indels>"
        )


class _Keywords(TypedDict, total=False):
    """For type checkers, which know the result by whether there is an ``output``."""

    regions: Regions | None
    regions_file: StrPath | None
    sites: StrPath | None
    gvcf: bool
    snvs_only: bool
    min_mapq: int
    min_base_quality: int
    ploidy: PloidyChoice
    sex: SexChoice | None
    groups: "Groups | None"
    population_prior: bool
    model: StrPath | None
    save_model: StrPath | None
    report: StrPath | None
    plots: StrPath | None
    threads: int | None
    executor: Executor | None
    progress: Progress | None
    command_line: Sequence[str]


@overload
def call(
    reads: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: StrPath,
    **options: Unpack[_Keywords],
) -> CallSummary: ...
@overload
def call(
    reads: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: None = None,
    **options: Unpack[_Keywords],
) -> "pl.DataFrame": ...
def call(
    reads: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: StrPath | None = None,
    regions: Regions | None = None,
    regions_file: StrPath | None = None,
    sites: StrPath | None = None,
    gvcf: bool = False,
    snvs_only: bool = False,
    min_mapq: int = 0,
    min_base_quality: int = 0,
    ploidy: PloidyChoice = 2,
    sex: SexChoice | None = None,
    groups: "Groups | None" = None,
    population_prior: bool = True,
    model: StrPath | None = None,
    save_model: StrPath | None = None,
    report: StrPath | None = None,
    plots: StrPath | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    command_line: Sequence[str] = (),
) -> "CallSummary | pl.DataFrame":
    """Call SNVs and indels in one or more BAM, CRAM or SAM files.

    Args:
        reads: The files, sorted by position.
        reference: The FASTA that they were aligned to.
        output: Write a VCF, bgzipped VCF or BCF there and return a summary. Without it, return a
            Polars frame with a row for each record and sample.
        regions: Such as ``"chr1:1000-2000"`` or ``[("chr1", 1000, 2000)]``. Both count from 1 and
            include the end.
        regions_file: More regions, in a BED file, a table or a VCF.
        sites: A VCF or BCF whose sites are genotyped, and no others.
        gvcf: Add reference blocks.
        snvs_only: Leave indels out of the output.
        min_mapq: Drop reads of lower MAPQ.
        min_base_quality: Skip bases of lower quality.
        ploidy: A number, a human build, a table of rules, or a mapping of samples or contigs.
        sex: ``"M"``, ``"F"``, a table or PED file, or a mapping of samples.
        groups: Each sample's population, as a table or a mapping.
        population_prior: Whether a cohort's samples lean on each other.
        model: A saved model, to apply in place of fitting one.
        save_model: Where to write the model.
        report: Where to write an HTML report.
        plots: A folder for the report's figures.
        threads: By default, the cores that this process may use.
        executor: A Dask client or any ``concurrent.futures`` executor, to run on.
        progress: Called with the shards done and their total.
        command_line: The words to record in the VCF's header.
    """
    options = Options(
        reference=reference,
        regions=regions,
        regions_file=regions_file,
        sites=sites,
        gvcf=gvcf,
        snvs_only=snvs_only,
        min_mapq=min_mapq,
        min_base_quality=min_base_quality,
        ploidy=ploidy,
        sex=sex,
        groups=groups,
        population_prior=population_prior,
        model=model,
        threads=threads,
        executor=executor,
        progress=progress,
    )
    if output is None and gvcf:
        raise UsageError("a gVCF is a file format: give an `output`")
    names = file_names(reads)
    check_outputs([output, save_model, report], with_indexes([*names, *options.inputs()]))
    finish = partial(_finish, options=options, save_model=save_model, report=report, plots=plots)
    with start(names, options, output) as run:
        if output is None:
            from allelic.calling.output.frame import records_frame

            parts = [Records(run.job.fields, {}, len(run.job.alignments.samples))]
            summary = finish(run, _unchanged, parts.append)
            return records_frame(concatenate(parts), summary.samples)
        is_compressed, header = vcf.is_compressed(output), _header(run, command_line)
        longest = int(run.job.alignments.reference.lengths.max())
        with vcf.vcf_writer(output, longest_contig=longest, bgzipped=True) as write:
            write(vcf.bgzip(header) if is_compressed else header)
            return finish(run, _bgzipped if is_compressed else record_text, write)


def _unchanged(records: Records) -> Records:
    return records


def _bgzipped(records: Records) -> bytes:
    return vcf.bgzip(record_text(records))


def _header(run: Run, command_line: Sequence[str]) -> bytes:
    reference = run.job.alignments.reference
    symbols = run.panel.symbols if run.panel else [NON_REF_DEFINITION] * run.job.design.gvcf
    return vcf.header(
        contigs=zip(reference.contigs, reference.lengths.tolist(), strict=True),
        fields=run.job.fields,
        definitions=[*filter_definitions(), *symbols],
        samples=run.job.alignments.samples,
        command=command_line,
    )


def _finish(
    run: Run,
    render: Callable[[Records], Any],
    write: Callable[[Any], object],
    *,
    options: Options,
    save_model: StrPath | None,
    report: StrPath | None,
    plots: StrPath | None,
) -> CallSummary:
    """Call every shard and write its records, then the model and the report."""
    job, shards = replace(run.job, render=render), make_shards(run.job, run.regions, run.panel)
    if options.executor is None:
        outputs = run.threads.map(call_shard, job, shards)
    else:
        outputs = map_on(options.executor, call_shard, job, shards)
    statistics = Statistics()
    for done, output in enumerate(outputs, 1):
        write(output.rendered)
        statistics = statistics.plus(output.statistics)
        if options.progress:
            options.progress(done, len(shards))
    if options.is_whole:
        check_some_read_was_used(statistics.fates)

    summary = CallSummary(job.alignments.samples, job.model, run.rounds, statistics)
    if save_model is not None:
        with staged(save_model) as draft:
            draft.write_text(to_json(job.model, job.alignments))
    if report is not None or plots is not None:
        from allelic.calling.report.page import call_report

        page = call_report(summary.samples, summary.model, summary.rounds, statistics)
        page.write(report=report, plots=plots)
    return summary
