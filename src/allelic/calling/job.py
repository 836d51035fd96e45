"""``allelic.call``: aligned reads to variants."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack, overload

import numpy as np

from allelic.calling.calibration.em import Round
from allelic.calling.checks.markers import MarkerSample
from allelic.calling.checks.pedigree import check_pedigree
from allelic.calling.checks.samples import Checks, check_samples
from allelic.calling.model.saved import to_json
from allelic.calling.model.whole import Model
from allelic.calling.output.destination import Destination
from allelic.calling.output.filters import filter_definitions
from allelic.calling.output.gvcf import gvcf_definitions
from allelic.calling.output.phase_sets import has_long_reads
from allelic.calling.output.statistics import Statistics
from allelic.calling.run import Options, Run, start
from allelic.calling.shard import call_shard, make_shards, with_joined_sets
from allelic.errors import UsageError
from allelic.files.fasta import Sequences, fasta_paths, fasta_writer
from allelic.files.inputs import Progress, file_names, with_indexes
from allelic.files.output import StrPath, check_outputs, staged
from allelic.files.records import Records
from allelic.files.regions import Regions
from allelic.genetics.ploidy_rules import PloidyChoice
from allelic.genetics.ploidy_sexes import SexChoice
from allelic.reads.fates import check_some_read_was_used
from allelic.reads.spans import contig_of
from allelic.workers import Executor, map_shards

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
    checks: Checks

    def __repr__(self) -> str:
        whose = self.samples[0] if len(self.samples) == 1 else f"{len(self.samples):,} samples"
        counts = self.statistics
        return (
            f"<CallSummary of {whose}: {counts.records:,} records, {counts.snvs:,} SNVs, "
            f"{counts.indels:,} indels>"
        )


class _Extras(NamedTuple):
    """Where to write what a run gives besides its records."""

    consensus: StrPath | None
    save_model: StrPath | None
    json: StrPath | None
    report: StrPath | None
    plots: StrPath | None


class _Keywords(TypedDict, total=False):
    """For type checkers, which know the result by whether there is an ``output``."""

    regions: Regions | None
    regions_file: StrPath | None
    sites: StrPath | None
    primers: StrPath | None
    consensus: StrPath | None
    gvcf: bool
    snvs_only: bool
    min_mapq: int
    min_base_quality: int
    ploidy: PloidyChoice
    sex: SexChoice | None
    pedigree: StrPath | None
    groups: "Groups | None"
    population_prior: bool
    model: StrPath | None
    save_model: StrPath | None
    json: StrPath | None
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
    primers: StrPath | None = None,
    consensus: StrPath | None = None,
    gvcf: bool = False,
    snvs_only: bool = False,
    min_mapq: int = 0,
    min_base_quality: int = 0,
    ploidy: PloidyChoice = 2,
    sex: SexChoice | None = None,
    pedigree: StrPath | None = None,
    groups: "Groups | None" = None,
    population_prior: bool = True,
    model: StrPath | None = None,
    save_model: StrPath | None = None,
    json: StrPath | None = None,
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
        primers: A BED file of amplicon primers, whose bases then count for nothing.
        consensus: Where to write each sample's sequence as FASTA.
        gvcf: Add reference blocks.
        snvs_only: Leave indels out of the output.
        min_mapq: Drop reads of lower MAPQ.
        min_base_quality: Skip bases of lower quality.
        ploidy: A number, ``"pool"``, a human build, a table of rules, or a mapping of samples or
            contigs.
        sex: ``"M"``, ``"F"``, a table or PED file, or a mapping of samples. Without it, the
            depth of X and Y tells.
        pedigree: A PED file, by which relatives are genotyped together.
        groups: Each sample's population, as a table or a mapping.
        population_prior: Whether a cohort's samples lean on each other.
        model: A saved model, to apply in place of fitting one.
        save_model: Where to write the model.
        json: Where to write the summary, with the checks on each sample.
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
        primers=primers,
        gvcf=gvcf,
        snvs_only=snvs_only,
        min_mapq=min_mapq,
        min_base_quality=min_base_quality,
        ploidy=ploidy,
        sex=sex,
        pedigree=pedigree,
        groups=groups,
        population_prior=population_prior,
        model=model,
        threads=threads,
        executor=executor,
        progress=progress,
    )
    if output is None and gvcf:
        raise UsageError("a gVCF is a file format: give an `output`")
    if consensus is not None and (sites is not None or snvs_only):
        raise UsageError("`consensus` needs every variant, so it excludes `sites` and `snvs_only`")
    names, extras = file_names(reads), _Extras(consensus, save_model, json, report, plots)
    outputs, inputs = [output, save_model, json, report], with_indexes([*names, *options.inputs()])
    check_outputs(outputs, inputs)
    with start(names, options, output) as run:
        if consensus is not None:
            check_outputs([*outputs, *fasta_paths(consensus, run.job.alignments.samples)], inputs)
        job = run.job
        in_gvcf = gvcf_definitions(job.model) if gvcf else []
        destination = Destination(
            output,
            job.alignments.reference,
            job.fields,
            job.alignments.samples,
            command_line,
            [*filter_definitions(), *(run.panel.symbols if run.panel else in_gvcf)],
        )
        with destination.writer() as write:
            summary = _finish(run, destination.render, write, options=options, extras=extras)
    return destination.frame() if output is None else summary


def _finish(
    run: Run,
    render: Callable[[Records], Any],
    write: Callable[[Any], object],
    *,
    options: Options,
    extras: _Extras,
) -> CallSummary:
    """Call every shard and write its records, then the other outputs."""
    reported = extras.report is not None or extras.plots is not None
    job = replace(run.job, render=render, consensus=extras.consensus is not None, track=reported)
    job = replace(job, leaves_sets_open=has_long_reads(job.model))
    shards, samples = make_shards(job, run.regions, run.panel), job.alignments.samples
    workers = options.executor or run.threads
    outputs = map_shards(call_shard, job, shards, on=workers, progress=options.progress)
    outputs = with_joined_sets(job, outputs) if job.leaves_sets_open else outputs
    statistics, track = Statistics(), None
    with _consensus_writer(run, extras.consensus) as sequences:
        for output in outputs:
            write(output.rendered)
            statistics = statistics.plus(output.statistics)
            track = track.plus(output.track) if track and output.track else output.track
            if sequences:
                sequences.add(output.consensus)
        if options.is_whole:
            check_some_read_was_used(statistics.fates)
        checks = _check(run, statistics)

    if extras.save_model is not None:
        with staged(extras.save_model) as draft:
            draft.write_text(to_json(job.model, job.alignments))
    if extras.json is not None:
        from allelic.calling.report.document import summary_json

        with staged(extras.json) as draft:
            draft.write_text(summary_json(job.model, statistics, checks))
    if reported:
        from allelic.calling.report.page import call_report

        page = call_report(job, run.rounds, statistics, track, checks)
        page.write(report=extras.report, plots=extras.plots)
    return CallSummary(samples, job.model, run.rounds, statistics, checks)


def _check(run: Run, statistics: Statistics) -> Checks:
    """The model's sample adds markers from all over the genome to those of a small region."""
    job, sampled = run.job, run.rounds[-1].markers if run.rounds else MarkerSample()
    samples, families = job.alignments.samples, job.design.families
    markers = (statistics.markers + sampled).markers(job.alignments.reference.contigs, len(samples))
    if families:
        check_pedigree(markers, families.pedigree)
    return check_samples(samples, markers, job.model, job.design, run.sexes, run.given_sexes)


def _consensus_writer(run: Run, path: StrPath | None) -> AbstractContextManager[Sequences | None]:
    if path is None:
        return nullcontext()
    reference = run.job.alignments.reference
    contigs = np.arange(len(reference.contigs))
    if run.regions is not None:
        first, last = (contig_of(run.regions - [0, 1])).T
        contigs = contigs[last.searchsorted(contigs) < first.searchsorted(contigs, "right")]
    return fasta_writer(path, run.job.alignments.samples, reference, contigs.tolist())
