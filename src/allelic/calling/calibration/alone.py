"""Contamination in a large cohort, where a sample's part of the reads is too small to show it."""

from dataclasses import replace

import numpy as np

from allelic.calling.checks.contamination import estimate_contamination
from allelic.calling.checks.markers import find_markers
from allelic.calling.discovery.candidates import find_candidates
from allelic.calling.inference import Design, infer, prepare
from allelic.calling.model.whole import Model
from allelic.genetics.ploidy import Ploidy
from allelic.reads.alignments import Alignments
from allelic.reads.sample import sample_batch
from allelic.reads.spans import EVERYWHERE

BASES_ALONE = 4_000_000  # at 30x they hold 50 homozygous SNVs, which show a contamination of 5%
# A shallower sample has no sure homozygotes, and in a deeper one those bases cover too few.
_LEAST_DEPTH, _MOST_DEPTH = 8, 200


def fit_contamination_alone(model: Model, alignments: Alignments, design: Design) -> None:
    """Give each sample that has files to itself a larger look, one at a time."""
    owners: dict[int, set[int]] = {}
    for group in alignments.groups:
        owners.setdefault(group.file, set()).add(group.sample)
    sharing = {sample for each in owners.values() if len(each) > 1 for sample in each}
    depths, is_diploid = model.libraries["depth"], (design.ploidy.copies == 2).any(axis=0)
    chosen = np.flatnonzero(is_diploid & (depths >= _LEAST_DEPTH) & (depths <= _MOST_DEPTH))
    for sample in sorted(set(chosen.tolist()) - sharing):
        model.libraries["contamination"][sample] = _contamination(sample, model, alignments, design)


def _contamination(sample: int, cohort: Model, everyone: Alignments, design: Design) -> float:
    is_own = cohort.sample_of_profile == sample
    groups = [number for number, group in enumerate(everyone.groups) if group.sample == sample]
    files = sorted({everyone.groups[number].file for number in groups})
    model = Model(
        cohort.profiles[is_own],
        cohort.libraries[[sample]],
        cohort.variation[[sample]],
        np.zeros(is_own.sum(), np.int64),
        is_own.cumsum()[cohort.profile_of_group[groups]] - 1,
    )
    own = (everyone.groups[number] for number in groups)
    alignments = replace(
        everyone,
        sources=tuple(everyone.sources[file] for file in files),
        samples=(everyone.samples[sample],),
        groups=tuple(group._replace(file=files.index(group.file), sample=0) for group in own),
    ).with_profiles(model.profile_of_group)
    starts, copies, pooled = design.ploidy.starts, design.ploidy.copies, design.ploidy.pooled
    ploidy = Ploidy(starts, copies[:, [sample]], pooled[:, [sample]])
    design = replace(design, ploidy=ploidy, groups=np.zeros(1, np.int64))

    batch = sample_batch(alignments, BASES_ALONE // len(files))
    found = prepare(batch, design)
    candidates = find_candidates(batch, found, model, ploidy.highest)
    inference = infer(batch, found, candidates, EVERYWHERE, model, design)
    evidence = inference.evidence
    markers = find_markers(inference.likelihoods, evidence.sizes, EVERYWHERE, evidence)
    return estimate_contamination(markers.markers(everyone.reference.contigs, 1), model)[0].share
