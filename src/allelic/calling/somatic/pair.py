"""The run of a pair: its samples, the scan of all its shards, and the verdict on their alleles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from allelic.calling.priors.tumour import NORMAL, TUMOUR
from allelic.calling.run import Options, Run
from allelic.calling.shard import make_shards
from allelic.calling.somatic.alleles import Shown
from allelic.calling.somatic.shard import Scan, scan_shard
from allelic.calling.somatic.swap import looks_swapped
from allelic.calling.somatic.verdict import Verdict, check_same_person, judge
from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath
from allelic.reads.alignments import Alignments
from allelic.reads.fates import check_some_read_was_used
from allelic.reads.records import Fates
from allelic.reads.spans import Spans
from allelic.workers import map_shards

_ROLES = "tumour", "normal"
_ENOUGH_MARKERS = 1000  # to refuse two different people, without waiting for the whole genome


Files = StrPath | Iterable[StrPath]


@dataclass(frozen=True, kw_only=True)
class PairOptions(Options):
    """Each sample's own variants and errors are fitted as if it were a diploid that stood alone."""

    tumour: list[str]
    normal: list[str]
    known: StrPath | None = None
    contamination: float | None = None
    ploidy: int = 2
    sex: None = None
    groups: None = None
    population_prior: bool = False
    snvs_only: bool = False
    model: None = None
    is_tumour: bool = True

    def __post_init__(self) -> None:
        if not self.tumour:
            raise AllelicError("no alignment file was given for the tumour")
        if self.contamination is not None and not 0 <= self.contamination < 1:
            raise UsageError("`contamination` is a share, from 0 to under 1")
        super().__post_init__()

    @property
    def files(self) -> list[str]:
        return self.tumour + self.normal

    def inputs(self) -> list[StrPath]:
        return super().inputs() + ([self.known] if self.known else [])

    def open(self, names: Sequence[str], scratch: Path) -> tuple[Alignments, Spans | None]:
        """A file's role says whose reads it holds, since both may carry the patient's name."""
        alignments, regions = super().open(names, scratch)
        if self.known is not None:
            from allelic.calling.somatic.known import check_population

            check_population(self.known, alignments.reference)
        roles = [TUMOUR if group.file < len(self.tumour) else NORMAL for group in alignments.groups]
        samples = [_name(alignments, roles, role) for role in sorted(set(roles))]
        paired = replace(
            alignments,
            samples=tuple(samples) if len(set(samples)) == len(samples) else _ROLES,
            groups=tuple(
                g._replace(sample=r) for g, r in zip(alignments.groups, roles, strict=True)
            ),
        )
        return paired.with_profiles(np.array(roles)), regions


def _name(alignments: Alignments, roles: Sequence[int], role: int) -> str:
    groups = [group for group, own in zip(alignments.groups, roles, strict=True) if own == role]
    for file in {group.file for group in groups}:
        names = sorted({alignments.samples[group.sample] for group in groups if group.file == file})
        if len(names) > 1:
            raise AllelicError(
                f"{alignments.sources[file].file.name} holds the samples {names[0]} and "
                f"{names[1]}, and the {_ROLES[role]} is one; split it, as with samtools split"
            )
    return alignments.samples[groups[0].sample]


class Outcome(NamedTuple):
    shown: Shown
    verdict: Verdict
    fates: Fates
    looks_swapped: bool


def run_pair(run: Run, options: PairOptions) -> Outcome:
    job, shards = run.job, make_shards(run.job, run.regions, None)
    workers = options.executor or run.threads
    scans, markers = [Scan.empty()], 0
    for scan in map_shards(scan_shard, job, shards, on=workers, progress=options.progress):
        scans.append(scan)
        if markers < _ENOUGH_MARKERS <= markers + len(scan.markers):
            check_same_person(np.concatenate([each.markers for each in scans]), job.model)
        markers += len(scan.markers)
    whole = Scan.of_all(scans)
    del scans
    if options.is_whole:
        check_some_read_was_used(whole.fates)
    rows = whole.shown.rows
    if options.known is not None and len(rows):
        from allelic.calling.somatic.known import population_frequencies

        rows["frequency"] = population_frequencies(
            options.known, whole.shown, job.alignments.reference
        )
    verdict = run.threads.run(
        lambda: judge(rows, whole.markers, whole.territory, job.model, options.contamination)
    )
    return Outcome(whole.shown, verdict, whole.fates, looks_swapped(whole.odd_ones))
