"""``allelic.somatic``: a tumour's reads, and its normal's, to its mutations."""

import json as json_format
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, TypedDict, Unpack, overload

import numpy as np

from allelic.calling.output.destination import Destination
from allelic.calling.priors.tumour import NORMAL
from allelic.calling.run import start
from allelic.calling.somatic.pair import Files, PairOptions, run_pair
from allelic.calling.somatic.records import FIELDS, definitions_of, has_record, tabulate
from allelic.calling.somatic.summary import SWAPPED, SomaticSummary, summarise
from allelic.errors import AllelicWarning
from allelic.files.inputs import Progress, file_names, with_indexes
from allelic.files.output import StrPath, check_outputs, staged
from allelic.files.regions import Regions
from allelic.workers import Executor

if TYPE_CHECKING:
    import polars as pl


class _Keywords(TypedDict, total=False):
    """For type checkers, which know the result by whether there is an ``output``."""

    normal: Files | None
    regions: Regions | None
    regions_file: StrPath | None
    primers: StrPath | None
    known: StrPath | None
    contamination: float | None
    min_mapq: int
    min_base_quality: int
    threads: int | None
    executor: Executor | None
    progress: Progress | None
    json: StrPath | None
    report: StrPath | None
    plots: StrPath | None
    command_line: Sequence[str]


@overload
def somatic(
    tumour: Files, *, reference: StrPath, output: StrPath, **options: Unpack[_Keywords]
) -> SomaticSummary: ...
@overload
def somatic(
    tumour: Files, *, reference: StrPath, output: None = None, **options: Unpack[_Keywords]
) -> "pl.DataFrame": ...
def somatic(
    tumour: Files,
    *,
    reference: StrPath,
    normal: Files | None = None,
    output: StrPath | None = None,
    regions: Regions | None = None,
    regions_file: StrPath | None = None,
    primers: StrPath | None = None,
    known: StrPath | None = None,
    contamination: float | None = None,
    min_mapq: int = 0,
    min_base_quality: int = 0,
    json: StrPath | None = None,
    report: StrPath | None = None,
    plots: StrPath | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    command_line: Sequence[str] = (),
) -> "SomaticSummary | pl.DataFrame":
    """Call the mutations of a tumour. The keywords that are not listed here are those of ``call``.

    Args:
        tumour: Its BAM, CRAM or SAM files, sorted by position.
        normal: Those of the same person's normal tissue.
        output: Write a VCF, bgzipped VCF or BCF there and return a summary. Without it, return a
            Polars frame with a row for each record and sample.
        known: A VCF or BCF of a population's alleles, with their frequencies in INFO/AF.
        contamination: The tumour's share of another person's DNA, in place of fitting it.
        json: Where to write the summary, with purity, tumour in the normal and contamination.
    """
    options = PairOptions(
        tumour=file_names(tumour),
        normal=file_names(normal or []),
        reference=reference,
        regions=regions,
        regions_file=regions_file,
        primers=primers,
        known=known,
        contamination=contamination,
        min_mapq=min_mapq,
        min_base_quality=min_base_quality,
        threads=threads,
        executor=executor,
        progress=progress,
    )
    check_outputs([output, json, report], with_indexes([*options.files, *options.inputs()]))
    with start(options.files, options, output) as run:
        outcome, alignments = run_pair(run, options), run.job.alignments
    summary = summarise(alignments.samples, run.job.model, outcome)
    if len(summary.samples) > NORMAL and not summary.libraries[NORMAL]["depth"]:
        warnings.warn("the normal has no reads where the tumour has", AllelicWarning, stacklevel=2)
    if summary.looks_swapped:
        warnings.warn(SWAPPED, AllelicWarning, stacklevel=2)

    chosen = np.flatnonzero(has_record(outcome.shown.rows, outcome.verdict.posteriors))
    shown, posteriors = outcome.shown.take(chosen), outcome.verdict.posteriors[:, chosen]
    records = tabulate(shown, posteriors, len(summary.samples), alignments.reference.contigs)
    definitions = definitions_of(summary.samples)
    destination = Destination(
        output, alignments.reference, FIELDS, summary.samples, command_line, definitions
    )
    with destination.writer() as write:
        write(destination.render(records))
    if json is not None:
        with staged(json) as draft:
            draft.write_text(json_format.dumps(asdict(summary), indent=1) + "\n")
    if report is not None or plots is not None:
        from allelic.calling.somatic.report import somatic_report

        somatic_report(summary, outcome, alignments.reference.lengths).write(
            report=report, plots=plots
        )
    return destination.frame() if output is None else summary
