"""``allelic.explain_somatic``: why one site of a tumour was or was not called."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np

from allelic.calling.discovery.loci import REACH
from allelic.calling.explanation import explain_position
from allelic.calling.priors.tumour import Cause
from allelic.calling.report.explanation import support_lines
from allelic.calling.run import start
from allelic.calling.somatic.pair import Files, Outcome, PairKeywords, pair_options, run_pair
from allelic.calling.somatic.records import VERDICTS, has_record, verdicts_of
from allelic.errors import UsageError
from allelic.files.output import StrPath
from allelic.files.regions import region_spans
from allelic.reads.fates import describe_reads
from allelic.reads.spans import POSITION_MASK, contains

_CAUSES = {
    Cause.SOMATIC: "a mutation of the tumour",
    Cause.SHARED: "an artefact or a mosaic allele that both samples have",
    Cause.OF_TUMOUR_LIBRARY: "an artefact of the tumour's library",
    Cause.OF_NORMAL_LIBRARY: "an artefact of the normal's library",
    Cause.INHERITED: "an inherited allele",
    Cause.CONTAMINANT: "another person's allele",
    Cause.ERRORS: "errors, or an artefact that the reads give away",
}
_WORTH_NAMING = 1e-6


def explain_somatic(
    tumour: Files,
    site: str | tuple[str, int],
    *,
    reference: StrPath,
    **keywords: Unpack[PairKeywords],
) -> str:
    """The reads at a site, such as ``"chr1:1000"``, and the chance of each cause of its alleles.

    The prior is fitted to all the regions, so this takes as long as ``somatic`` does.
    """
    name = site if isinstance(site, str) else "{}:{}".format(*site)
    names, options = pair_options(tumour, reference, **keywords)
    with start(names, options) as run:
        alignments = run.job.alignments
        wanted = site if isinstance(site, str) else [(*site, site[1])]
        span = region_spans(alignments.reference, wanted, None)
        if span is None or span[-1, 1] - span[0, 0] != 1:
            raise UsageError(f"only one position can be explained, such as chr1:1000, not {name}")
        key = int(span[0, 0])
        if run.regions is not None and not contains(run.regions, span[:, 0]).all():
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
    verdicts, is_written, count = verdicts_of(rows, posteriors), has_record(rows, posteriors), 0
    for row in np.flatnonzero((key - REACH < rows["key"]) & (rows["key"] <= key)):
        _, ref, alt = labels.take(np.array([row])).text.tobytes().decode().split("\t")
        if key < rows["key"][row] + len(ref):
            place, count = (rows["key"][row] & POSITION_MASK) + 1, count + 1
            record = "" if is_written[row] else ", with no record"
            yield f"{name}: {place} {ref}>{alt} is {VERDICTS[verdicts[row]]}{record}"
            for cause in (-posteriors[:, row]).argsort():
                if posteriors[cause, row] > _WORTH_NAMING or cause == Cause.SOMATIC:
                    yield f"  {posteriors[cause, row]:9.3g}  {_CAUSES[Cause(cause)]}"
    if not count:
        yield f"{name}: not called: any allele here is plainly inherited, or errors explain it"
