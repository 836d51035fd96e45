"""Contamination in a large cohort, where a sample's part of the reads is too small to show it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from allelic.calling.calibration.survey import survey
from allelic.calling.checks.contamination import estimate_contamination
from allelic.calling.checks.markers import MarkerSample, find_markers
from allelic.calling.inference import Design
from allelic.calling.model.whole import Model
from allelic.genetics.ploidy import Ploidy
from allelic.reads.alignments import Alignments
from allelic.reads.spans import EVERYWHERE

BASES_ALONE = 4_000_000  # at 30x they hold 50 homozygous SNVs, which show a contamination of 5%
# A shallower sample has no sure homozygotes, and in a deeper one those bases cover too few.
_LEAST_DEPTH, _MOST_DEPTH = 8, 200


def fit_contamination_alone(model: Model, alignments: Alignments, design: Design) -> None:
    """Give each sample a larger look, with only the others whose reads share its files."""
    depths, is_diploid = model.libraries["depth"], (design.ploidy.copies == 2).any(axis=0)
    can_show = is_diploid & (depths >= _LEAST_DEPTH) & (depths <= _MOST_DEPTH)
    for samples in _linked_by_files(alignments):
        if can_show[samples].any():
            shares = _contaminations(*_only(samples, model, alignments, design))
            model.libraries["contamination"][samples] = shares


def _linked_by_files(alignments: Alignments) -> list[list[int]]:
    """The smallest sets of samples that have their files to themselves."""
    leaders = np.arange(len(alignments.samples))
    first_in: dict[int, int] = {}
    for group in alignments.groups:
        first = first_in.setdefault(group.file, group.sample)
        if leaders[first] != leaders[group.sample]:
            leaders[leaders == leaders[group.sample]] = leaders[first]
    sets = defaultdict(list)
    for sample, leader in enumerate(leaders.tolist()):
        sets[leader].append(sample)
    return list(sets.values())


def _only(
    samples: list[int], cohort: Model, everyone: Alignments, design: Design
) -> tuple[Model, Alignments, Design]:
    """The run, were these its only samples."""
    places = {sample: place for place, sample in enumerate(samples)}
    is_own = np.isin(cohort.sample_of_profile, samples)
    groups = {at: group for at, group in enumerate(everyone.groups) if group.sample in places}
    files = sorted({group.file for group in groups.values()})
    model = Model(
        cohort.profiles[is_own],
        cohort.libraries[samples],
        cohort.variation[samples],
        np.searchsorted(samples, cohort.sample_of_profile[is_own]),
        is_own.cumsum()[cohort.profile_of_group[list(groups)]] - 1,
    )
    alignments = replace(
        everyone,
        sources=tuple(everyone.sources[file] for file in files),
        samples=tuple(everyone.samples[sample] for sample in samples),
        groups=tuple(
            group._replace(file=files.index(group.file), sample=places[group.sample])
            for group in groups.values()
        ),
    ).with_profiles(model.profile_of_group)
    starts, copies, pooled = design.ploidy.starts, design.ploidy.copies, design.ploidy.pooled
    ploidy = Ploidy(starts, copies.take(samples, axis=1), pooled.take(samples, axis=1))
    return model, alignments, replace(design, ploidy=ploidy, groups=np.zeros(len(samples), int))


def _contaminations(model: Model, alignments: Alignments, design: Design) -> list[float]:
    markers, samples = MarkerSample(), len(alignments.samples)
    for _, each in survey(alignments, model, design, BASES_ALONE * samples):
        markers += find_markers(each.likelihoods, each.evidence.sizes, EVERYWHERE, each.evidence)
    chosen = markers.markers(alignments.reference.contigs, samples)
    return [each.share for each in estimate_contamination(chosen, model)]
