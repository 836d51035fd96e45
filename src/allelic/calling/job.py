"""``allelic.call``: aligned reads to variants."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from allelic.calling.calibration.em import Round, fit_models
from allelic.calling.inference import Settings
from allelic.calling.model import model_bounds
from allelic.calling.model_file import models_to_json, read_models
from allelic.calling.output.fields import definitions
from allelic.calling.output.statistics import Statistics
from allelic.calling.shard import Job, call_shard, make_shards
from allelic.errors import UsageError
from allelic.files import vcf
from allelic.files.inputs import ReadOptions, file_names, with_indexes
from allelic.files.output import StrPath, check_outputs, staged
from allelic.files.panel import Panel, read_panel
from allelic.genetics.ploidy import resolve_ploidy
from allelic.jit.compiled import Array
from allelic.reads.fates import check_some_read_was_used
from allelic.workers import Executor, Threads, map_on

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class Options(ReadOptions):
    """The keyword arguments of ``call``. Each is the command's option of the same name."""

    ploidy: int | StrPath = 2
    sex: StrPath | None = None
    groups: StrPath | None = None
    population_prior: bool = True
    gvcf: bool = False
    snvs_only: bool = False
    model: StrPath | None = None
    save_model: StrPath | None = None
    report: StrPath | None = None
    plots: StrPath | None = None
    executor: Executor | None = None
    command_line: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.sites is not None and (self.gvcf or self.snvs_only):
            raise UsageError("--sites decides the records, so it excludes --gvcf and --snvs-only")
        super().__post_init__()

    def inputs(self) -> list[StrPath]:
        named = self.regions_file, self.ploidy, self.sex, self.groups, self.sites, self.model
        return [self.reference, *(path for path in named if isinstance(path, str | os.PathLike))]


@dataclass(frozen=True)
class Summary:
    """What a run read, fitted and called."""

    samples: tuple[str, ...]
    models: Array  # a row of parameters for each sample
    rounds: tuple[Round, ...]  # of EM; none if the model was given
    statistics: Statistics


@dataclass(frozen=True)
class Run:
    """Open inputs and their models."""

    job: Job
    rounds: tuple[Round, ...]
    regions: Array | None
    panel: Panel | None
    threads: Threads


@overload
def call(reads: StrPath | Iterable[StrPath], *, output: StrPath, **options: Any) -> Summary: ...
@overload
def call(
    reads: StrPath | Iterable[StrPath], *, output: None = None, **options: Any
) -> "pl.DataFrame": ...
def call(
    reads: StrPath | Iterable[StrPath], *, output: StrPath | None = None, **options: Any
) -> "Summary | pl.DataFrame":
    """Call SNVs and indels in one or more BAM, CRAM or SAM files.

    With ``output``, write a VCF, bgzipped VCF or BCF there and return a ``Summary``. Without it,
    return a Polars frame with a row for each record and sample. ``reference`` is required; it and
    the other keywords are listed in ``allelic.calling.job.Options``.
    """
    names, chosen = file_names(reads), Options(**options)
    if output is None and chosen.gvcf:
        raise UsageError("a gVCF is a file format: give an output")
    check_outputs(
        [output, chosen.save_model, chosen.report], with_indexes([*names, *chosen.inputs()])
    )
    with start(names, chosen, output) as run:
        if output is not None:
            job = replace(run.job, compressed=vcf.is_compressed(output))
            header, longest = _header(job, chosen), int(job.alignments.reference.lengths.max())
            with vcf.vcf_writer(output, longest_contig=longest, bgzipped=True) as write:
                write(vcf.bgzip(header) if job.compressed else header)
                return _finish(replace(run, job=job), chosen, write)
        from allelic.calling.output.frame import records_frame

        parts: list[bytes] = []
        summary = _finish(run, chosen, parts.append)
        return records_frame(b"".join(parts), summary.samples)


@contextmanager
def start(names: Sequence[str], options: Options, output: StrPath | None = None) -> Iterator[Run]:
    """Open and check every input, then fit or load the models."""
    # Other machines must see any index or copy that is made, so it goes beside the output.
    shared = None if options.executor is None else Path(output or ".").absolute().parent
    with (
        tempfile.TemporaryDirectory(prefix=".allelic-", dir=shared) as scratch,
        Threads(options.threads) as threads,
    ):
        yield threads.run(lambda: _open(names, options, Path(scratch), threads))


def _open(names: Sequence[str], options: Options, scratch: Path, threads: Threads) -> Run:
    alignments, regions = options.open(names, scratch)
    reference, samples = alignments.reference, alignments.samples
    if options.gvcf and len(samples) > 1:
        raise UsageError(f"--gvcf takes one sample, and these reads have {len(samples):,}")
    panel = None if options.sites is None else read_panel(options.sites, reference, regions)
    settings = Settings(
        resolve_ploidy(options.ploidy, options.sex, reference, samples),
        _group_numbers(options.groups, samples),
        options.population_prior,
        options.min_base_quality,
        options.gvcf,
    )
    rounds = fit_models(alignments, settings).states if options.model is None else ()
    models = (
        read_models(options.model, samples, *model_bounds()) if options.model else rounds[-1].models
    )
    return Run(
        Job(alignments, models, settings, options.snvs_only), rounds, regions, panel, threads
    )


def _group_numbers(path: StrPath | None, samples: Sequence[str]) -> Array:
    if path is None:
        return np.zeros(len(samples), np.int64)
    from allelic.genetics.groups import read_groups

    return np.unique(list(read_groups(path, samples).values()), return_inverse=True)[1]


def _header(job: Job, options: Options) -> bytes:
    reference, samples = job.alignments.reference, job.alignments.samples
    return vcf.header(
        contigs=zip(reference.contigs, reference.lengths.tolist(), strict=True),
        definitions=definitions(cohort=len(samples) > 1, gvcf=options.gvcf),
        samples=samples,
        command=options.command_line,
    )


def _finish(run: Run, options: Options, write: Callable[[bytes], object]) -> Summary:
    """Call every shard and write its records, then the model and the report."""
    job, shards = run.job, make_shards(run.job, run.regions, run.panel)
    if options.executor is None:
        outputs = run.threads.map(call_shard, job, shards)
    else:
        outputs = map_on(options.executor, call_shard, job, shards)
    statistics = Statistics()
    for done, output in enumerate(outputs, 1):
        write(output.text)
        statistics = statistics.plus(output.statistics)
        if options.progress:
            options.progress(done, len(shards))
    if options.is_whole:
        check_some_read_was_used(statistics.fates)

    summary = Summary(job.alignments.samples, job.models, run.rounds, statistics)
    if options.save_model is not None:
        with staged(options.save_model) as draft:
            draft.write_text(models_to_json(job.models, summary.samples))
    if options.report is not None or options.plots is not None:
        from allelic.calling.report.page import call_report

        page = call_report(summary.samples, summary.models, summary.rounds, statistics)
        page.write(report=options.report, plots=options.plots)
    return summary
