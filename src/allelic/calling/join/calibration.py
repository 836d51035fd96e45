"""What no gVCF can hold, and is fitted to the cohort: inbreeding, and new mutations."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from allelic.calling.calibration.survey import spread_out
from allelic.calling.calibration.variation import fit_inbreeding
from allelic.calling.checks.markers import MarkerSample, find_markers
from allelic.calling.inference import apply_priors
from allelic.calling.join.loci import load_loci
from allelic.calling.join.plan import fitted_windows
from allelic.calling.join.shard import Job, infer_stored
from allelic.calling.join.sources import Work
from allelic.calling.model.variation import VARIATION, Variations
from allelic.calling.priors.cohort import Population
from allelic.calling.priors.mutation_rate import Tally, fit_mutability, tally_mutations
from allelic.genetics.families import Families
from allelic.jit.compiled import Array
from allelic.reads.spans import Spans
from allelic.workers import Threads

_MOST_PARTS = 2  # of a window's loci, which bounds the work in a large or diverse cohort
_TIMES_FOR_MUTATIONS = 16  # as many windows, which is 14 Mb of a trio


def fit_cohort(job: Job, work: Work, threads: Threads) -> tuple[Variations, MarkerSample]:
    """The samples' variation, and the markers that were seen. Neither depends on the regions."""
    variation = job.variation.copy()
    windows = fitted_windows(work) if len(variation) > 1 else []
    parts = [part for window in threads.map(_look_at, job, windows) for part in window]
    if parts:
        for_descent = np.concatenate([ratios for ratios, _ in parts])
        fit_inbreeding(variation, Population(np.empty(0), for_descent))
        VARIATION.tidy(variation)
    return variation, sum((markers for _, markers in parts), MarkerSample())


def _look_at(job: Job, window: Spans) -> list[tuple[Array, MarkerSample]]:
    found = []
    for part in islice(load_loci(job.cohort, window, job.ploidy).parts, _MOST_PARTS):
        _, population = apply_priors(part.likelihoods, job.variation, job.design)
        if population:
            markers = find_markers(part.likelihoods, part.cells["depth"], window)
            found.append((population.for_descent, markers))
    return found


def with_mutability(job: Job, work: Work) -> Job:
    """Fit the rate of new mutations, if there is a trio to show it."""
    families = job.design.families
    if not (families and families.pedigree.sampled_trios()):
        return job
    windows = fitted_windows(work, times=_TIMES_FOR_MUTATIONS)
    tallies = chain.from_iterable(_tallies(job, families, each) for each in spread_out(windows))
    families = families._replace(mutability=fit_mutability(tallies))
    return replace(job, design=replace(job.design, families=families))


def _tallies(job: Job, families: Families, window: Spans) -> Iterator[Tally]:
    for part in islice(load_loci(job.cohort, window, job.ploidy).parts, _MOST_PARTS):
        yield tally_mutations(infer_stored(part, job), part.cells["depth"], job.variation, families)
