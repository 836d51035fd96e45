"""The start of a run: its options, its open inputs and its model."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from allelic.calling.calibration.em import Round, fit_model
from allelic.calling.calibration.survey import with_mutability
from allelic.calling.checks.pedigree import check_pedigree
from allelic.calling.checks.sex import SexEstimate, estimate_sexes
from allelic.calling.inference import Design
from allelic.calling.model.saved import read_model
from allelic.calling.output.fields import fields_of_run
from allelic.calling.shard import Job
from allelic.errors import UsageError
from allelic.files.inputs import ReadOptions
from allelic.files.output import StrPath
from allelic.files.panel import Panel, read_panel
from allelic.files.primers import read_primers
from allelic.genetics.families import resolve_samples
from allelic.genetics.ploidy_rules import PloidyChoice
from allelic.genetics.ploidy_sexes import SexChoice
from allelic.jit.compiled import Array
from allelic.reads.spans import Spans
from allelic.workers import Executor, Threads

if TYPE_CHECKING:
    from allelic.genetics.groups import Groups

_DEEPER_IN_POOLS = 8  # which keeps 32,000x, where a pool's errors and not its reads set the limit


@dataclass(frozen=True, kw_only=True)
class Options(ReadOptions):
    """The keywords of ``call`` that say what to read, and how to call it."""

    ploidy: PloidyChoice
    sex: SexChoice | None
    groups: "Groups | None"
    population_prior: bool
    snvs_only: bool
    model: StrPath | None
    primers: StrPath | None = None
    pedigree: StrPath | None = None
    gvcf: bool = False
    is_tumour: bool = False
    executor: Executor | None = None

    def __post_init__(self) -> None:
        if self.sites is not None and (self.gvcf or self.snvs_only):
            raise UsageError("`sites` decides the records, so it excludes `gvcf` and `snvs_only`")
        super().__post_init__()

    def inputs(self) -> list[StrPath]:
        named = [self.regions_file, self.ploidy, self.sex, self.groups, self.sites, self.model]
        named += [self.primers, self.pedigree]
        return [self.reference, *(path for path in named if isinstance(path, str | os.PathLike))]


@dataclass(frozen=True)
class Run:
    job: Job
    rounds: tuple[Round, ...]
    regions: Spans | None
    panel: Panel | None
    threads: Threads
    given_sexes: Mapping[str, str]
    sexes: Sequence[SexEstimate]


@contextmanager
def start(names: Sequence[str], options: Options, output: StrPath | None = None) -> Iterator[Run]:
    """Open and check every input, then fit or load the model."""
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
        raise UsageError(f"`gvcf` takes one sample, and these reads have {len(samples):,}")
    panel = None if options.sites is None else read_panel(options.sites, reference, regions)
    sexes = estimate_sexes(alignments)
    # Either sex will do for a sample that has no reads on X or Y.
    seen = {
        sample: each.sex or "F"
        for sample, each in zip(samples, sexes, strict=True)
        if each.sex or not each.matters
    }
    ploidy, families, given_sexes = resolve_samples(
        options.ploidy, options.sex, options.pedigree, reference, samples, seen
    )
    design = Design(
        ploidy,
        group_numbers(options.groups, samples),
        options.population_prior,
        options.min_base_quality,
        options.gvcf,
        None if options.primers is None else read_primers(options.primers, reference),
        families,
    )
    if design.ploidy.pooled.all() or options.is_tumour:
        alignments = replace(alignments, depth_factor=_DEEPER_IN_POOLS)
    rounds: tuple[Round, ...] = ()
    if options.model is None:
        rounds = fit_model(alignments, design, is_tumour=options.is_tumour).states
    model = rounds[-1].model if options.model is None else read_model(options.model, alignments)
    if families and rounds:  # before the long work; the whole run's markers are tried after it
        check_pedigree(
            rounds[-1].markers.markers(reference.contigs, len(samples)), families.pedigree
        )
    alignments = alignments.with_profiles(model.profile_of_group)
    if families:
        design = replace(design, families=with_mutability(families, alignments, model, design))
    fields = fields_of_run(
        cohort=len(samples) > 1,
        gvcf=options.gvcf,
        panel=panel is not None,
        pool=bool(design.ploidy.pooled.any()),
        pedigree=families is not None,
    )
    job = Job(alignments, model, design, fields, options.snvs_only)
    return Run(job, rounds, regions, panel, threads, given_sexes, sexes)


def group_numbers(groups: "Groups | None", samples: Sequence[str]) -> Array:
    if groups is None:
        return np.zeros(len(samples), np.int64)
    from allelic.genetics.groups import read_groups

    return np.unique(list(read_groups(groups, samples).values()), return_inverse=True)[1]
