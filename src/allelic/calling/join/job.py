"""``allelic.join``: gVCFs to a cohort's variants."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from allelic.calling.checks.kinship import Relatives, find_relatives
from allelic.calling.checks.markers import Markers, MarkerSample
from allelic.calling.checks.pedigree import check_pedigree
from allelic.calling.checks.samples import family_notes
from allelic.calling.discovery.alleles import LONGEST_INDEL
from allelic.calling.inference import Design
from allelic.calling.join.calibration import fit_cohort, with_mutability
from allelic.calling.join.plan import plan_shards
from allelic.calling.join.shard import Job, Output, join_shard
from allelic.calling.join.sources import open_cohort
from allelic.calling.model.variation import Variations
from allelic.calling.output.destination import Destination
from allelic.calling.output.fields import fields_of_run
from allelic.calling.output.filters import filter_definitions
from allelic.calling.output.statistics import Statistics
from allelic.calling.report.document import join_json
from allelic.calling.run import group_numbers
from allelic.errors import AllelicWarning
from allelic.files.inputs import Progress, file_names, with_indexes
from allelic.files.output import StrPath, check_outputs, staged
from allelic.files.regions import Regions, region_spans
from allelic.genetics.families import resolve_samples
from allelic.genetics.ploidy_rules import PloidyChoice
from allelic.genetics.ploidy_sexes import SexChoice
from allelic.reads.reference import Reference
from allelic.workers import Executor, Threads, map_shards

if TYPE_CHECKING:
    import polars as pl

    from allelic.genetics.groups import Groups


@dataclass(frozen=True, repr=False)
class JoinSummary:
    """What a run of ``join`` fitted and called."""

    samples: tuple[str, ...]
    variation: Variations  # each sample's rates from its gVCF, and its inbreeding in this cohort
    statistics: Statistics
    relatives: tuple[Relatives, ...]  # duplicates and close relatives, closest first
    notes: tuple[str, ...]  # a sentence on each such pair that no pedigree explains, and the like

    def __repr__(self) -> str:
        counts = self.statistics
        return (
            f"<JoinSummary of {len(self.samples):,} samples: {counts.records:,} records, "
            f"{counts.snvs:,} SNVs, {counts.indels:,} indels>"
        )


class _Keywords(TypedDict, total=False):
    """For type checkers, which know the result by whether there is an ``output``."""

    regions: Regions | None
    regions_file: StrPath | None
    json: StrPath | None
    snvs_only: bool
    ploidy: PloidyChoice | None
    sex: SexChoice | None
    pedigree: StrPath | None
    groups: "Groups | None"
    population_prior: bool
    threads: int | None
    executor: Executor | None
    progress: Progress | None
    command_line: Sequence[str]


@overload
def join(
    gvcfs: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: StrPath,
    **options: Unpack[_Keywords],
) -> JoinSummary: ...
@overload
def join(
    gvcfs: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: None = None,
    **options: Unpack[_Keywords],
) -> "pl.DataFrame": ...
def join(
    gvcfs: StrPath | Iterable[StrPath],
    *,
    reference: StrPath,
    output: StrPath | None = None,
    regions: Regions | None = None,
    regions_file: StrPath | None = None,
    json: StrPath | None = None,
    snvs_only: bool = False,
    ploidy: PloidyChoice | None = None,
    sex: SexChoice | None = None,
    pedigree: StrPath | None = None,
    groups: "Groups | None" = None,
    population_prior: bool = True,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    command_line: Sequence[str] = (),
) -> "JoinSummary | pl.DataFrame":
    """Genotype a cohort from its samples' gVCFs, with no reads.

    Args:
        gvcfs: One for each sample, as ``call`` writes them with ``gvcf=True``.
        reference: The FASTA that they were called against.
        output: Write a VCF, bgzipped VCF or BCF there and return a summary. Without it, return a
            Polars frame with a row for each record and sample.
        json: Where to write the counts of each sample, and the relatives.
        ploidy: By default, that of each gVCF's records. Another must divide it.

    The other keywords are those of ``call``.
    """
    names = file_names(gvcfs)
    tables = regions_file, ploidy, sex, pedigree, groups
    paths = [each for each in tables if isinstance(each, str | os.PathLike)]
    check_outputs([output, json], [*with_indexes([*names, reference]), *paths])
    # Other machines must see the indexes and copies that are made, so they go beside the output.
    shared = None if executor is None else Path(output or ".").absolute().parent
    with (
        tempfile.TemporaryDirectory(prefix=".allelic-", dir=shared) as scratch,
        Threads(threads) as pool,
    ):
        fasta = Reference.open(os.fspath(reference), Path(scratch))
        whole = regions is None and regions_file is None
        cohort, work = open_cohort(names, fasta, Path(scratch), pool, whole=whole)
        samples, spans = cohort.samples, region_spans(cohort.reference, regions, regions_file)
        copies, families, _ = resolve_samples(
            2 if ploidy is None else ploidy,
            sex,
            pedigree,
            cohort.reference,
            samples,
            cohort.sexes(),
        )
        design = Design(copies, group_numbers(groups, samples), population_prior, families=families)
        fields = fields_of_run(
            cohort=len(samples) > 1, gvcf=False, panel=False, pool=False, pedigree=bool(families)
        )
        filters = list(filter_definitions())
        destination = Destination(output, cohort.reference, fields, samples, command_line, filters)
        given = None if ploidy is None and pedigree is None else copies
        job = Job(cohort, cohort.variation, design, given, fields, snvs_only, destination.render)
        variation, markers = fit_cohort(job, work, pool)
        job, shards = replace(job, variation=variation), plan_shards(work, spans, len(samples))
        _check(job, markers)  # before the long work; the whole run's markers are tried after it
        job = with_mutability(job, work)
        outputs = map_shards(join_shard, job, shards, on=executor or pool, progress=progress)
        with destination.writer() as write:
            statistics = _write(outputs, write)
            _check(job, statistics.markers + markers)
    relatives = find_relatives(_on_autosomes(job, statistics.markers), samples)
    notes = tuple(family_notes(relatives, samples, job.design.families))
    if json is not None:
        with staged(json) as draft:
            draft.write_text(join_json(samples, variation, statistics, relatives, notes))
    if output is None:
        return destination.frame()
    return JoinSummary(samples, variation, statistics, tuple(relatives), notes)


def _write(outputs: Iterable[Output], write: Callable[[Any], object]) -> Statistics:
    statistics, unusable = Statistics(), 0
    for output in outputs:
        for rendered in output.rendered:
            write(rendered)
        statistics, unusable = statistics.plus(output.statistics), unusable + output.unusable
    if unusable:
        warnings.warn(
            f"{unusable:,} of the samples' alleles are left out, and their carriers get no call "
            f"there, since they are symbolic, hold an N, or change over {LONGEST_INDEL} bases",
            AllelicWarning,
            stacklevel=3,
        )
    return statistics


def _on_autosomes(job: Job, markers: MarkerSample) -> Markers:
    return markers.markers(job.cohort.reference.contigs, len(job.cohort.samples))


def _check(job: Job, markers: MarkerSample) -> None:
    if job.design.families:
        check_pedigree(_on_autosomes(job, markers), job.design.families.pedigree)
