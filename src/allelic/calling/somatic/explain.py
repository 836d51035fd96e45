"""``allelic.explain_somatic``: why one site of a tumour was or was not called."""

from collections.abc import Iterator

import numpy as np

from allelic.calling.explanation import explain_position, locate
from allelic.calling.priors.tumour import Cause
from allelic.calling.report.explanation import support_lines
from allelic.calling.run import start
from allelic.calling.somatic.pair import Files, Outcome, PairOptions, run_pair
from allelic.calling.somatic.records import VERDICTS, has_record, verdicts_of
from allelic.errors import UsageError
from allelic.files.inputs import file_names
from allelic.files.output import StrPath
from allelic.files.regions import Regions
from allelic.reads.fates import describe_reads
from allelic.reads.spans import POSITION_MASK, contains

_CAUSES = {
    Cause.SOMATIC: "a mutation of the tumour",
    Cause.SHARED: "an artefact or a mosaic allele that both samples have",
    Cause.OF_TUMOUR_LIBRARY: "an artefact of the tumour's library",
    Cause.OF_NORMAL_LIBRARY: "an artefact of the normal's library",
    Cause.INHERITED: "an inherited allele",
    Cause.CONTAMINANT: "another person's allele",
    Cause.ARTEFACT: "an artefact of strand, read ends or mapping",
    Cause.ERRORS: "errors, at their usual rate or at a hot spot",
}
_WORTH_NAMING = 1e-6


def explain_somatic(
    tumour: Files,
    site: str | tuple[str, int],
    *,
    reference: StrPath,
    normal: Files | None = None,
    regions: Regions | None = None,
    regions_file: StrPath | None = None,
    primers: StrPath | None = None,
    known: StrPath | None = None,
    contamination: float | None = None,
    min_mapq: int = 0,
    min_base_quality: int = 0,
    threads: int | None = None,
) -> str:
    """The reads at a site, such as ``"chr1:1000"``, and the chance of each cause of its alleles.

    The prior is fitted to all the regions, so this takes as long as ``somatic`` does.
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
    )
    with start(options.files, options) as run:
        alignments = run.job.alignments
        name, key = locate(site, alignments.reference)
        if run.regions is not None and not contains(run.regions, np.array([key])).all():
            raise UsageError(f"{name} lies outside the regions")
        reads = run.threads.run(lambda: explain_position(run.job, key))
        outcome = run_pair(run, options)
    lines = [*_alleles(name, key, outcome), "", f"reads  {describe_reads(reads.fates)}"]
    for sample, view in zip(alignments.samples, reads.samples, strict=False):
        lines += [
            "",
            f"{sample}: {view.fragments:,} fragments",
            *support_lines(reads.haplotypes, view),
        ]
    return "\n".join(lines)


def _alleles(name: str, key: int, outcome: Outcome) -> Iterator[str]:
    (rows, labels), posteriors = outcome.shown, outcome.verdict.posteriors
    verdicts, is_written = verdicts_of(rows, posteriors), has_record(rows, posteriors)
    here = np.flatnonzero((rows["key"] <= key) & (key < rows["key"] + rows["reach"]))
    for row in here:
        _, ref, alt = labels.take(np.array([row])).text.tobytes().decode().split("\t")
        place = (rows["key"][row] & POSITION_MASK) + 1
        record = "" if is_written[row] else ", with no record"
        yield f"{name}: {place} {ref}>{alt} is {VERDICTS[verdicts[row]]}{record}"
        for cause in (-posteriors[:, row]).argsort():
            if posteriors[cause, row] > _WORTH_NAMING or cause == Cause.SOMATIC:
                yield f"  {posteriors[cause, row]:9.3g}  {_CAUSES[Cause(cause)]}"
    if len(here) == 0:
        yield f"{name}: not called: any allele here is plainly inherited, or errors explain it"
