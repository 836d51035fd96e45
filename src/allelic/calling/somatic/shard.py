"""Scanning one shard of a pair. Its alleles are judged later, under a prior fitted to all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import Candidates, find_candidates
from allelic.calling.discovery.loci import MARGIN
from allelic.calling.inference import gather_evidence, prepare
from allelic.calling.likelihood.cells import weigh_genotypes
from allelic.calling.likelihood.pools import weigh_haplotypes
from allelic.calling.model.artefacts import ANY_READS, CLEAN, TOUCHED, Libraries
from allelic.calling.output.low_complexity import low_complexity_loci
from allelic.calling.priors.sample import each_alone
from allelic.calling.priors.tumour import NORMAL, TUMOUR, is_plainly_inherited
from allelic.calling.shard import Job, Shard
from allelic.calling.somatic.alleles import SHOWN, Shown, shown_alleles
from allelic.calling.somatic.swap import count_odd_ones
from allelic.calling.somatic.territory import Territory, callable_grains, territory_of
from allelic.files.lines import Lines
from allelic.jit.compiled import Array, row_type
from allelic.reads.batch import GRAIN, load_batch
from allelic.reads.records import Fate, Fates
from allelic.reads.spans import contains, intersection

_ANY_FRACTION = 1 << 20  # a ploidy so high that a candidate is judged at the fraction that it shows
_LEAST_READS = 2
_SURE = 0.99  # of the normal's genotype, for the SNV to serve as a marker
_STRAY_SHARE = 0.01  # above that of errors
_LEAST_MARKER_READS = 4  # without a normal

# An SNV that the person inherited, with the tumour's reads of the reference and of the allele.
MARKER = row_type(key="i8", reads=("i4", 2), copies="u1")


class Scan(NamedTuple):
    shown: Shown
    markers: Array
    territory: Territory
    fates: Fates
    odd_ones: Array  # by sample; see count_odd_ones

    @classmethod
    def empty(cls) -> "Scan":
        shown = Shown(np.empty(0, SHOWN), Lines.with_room(0, 0))
        fates, odd_ones = np.zeros(len(Fate), np.int64), np.zeros(2, np.int64)
        return cls(shown, np.empty(0, MARKER), Territory.empty(), fates, odd_ones)

    @classmethod
    def of_all(cls, scans: Sequence["Scan"]) -> "Scan":
        shown, markers, territories, fates, odd_ones = zip(*scans, strict=True)
        rows, labels = zip(*shown, strict=True)
        whole = Shown(np.concatenate(rows), Lines.joined(labels))
        return cls(
            whole.take(whole.rows["key"].argsort(kind="stable")),
            np.concatenate(markers),
            Territory._make(sum(each) for each in zip(*territories, strict=True)),
            np.sum(fates, axis=0),
            np.sum(odd_ones, axis=0),
        )


def scan_shard(job: Job, shard: Shard) -> Scan:
    model, design, has_normal = job.model, job.design, len(job.model.libraries) > NORMAL
    batch = load_batch(job.alignments, shard.blocks, margin=MARGIN, counted=shard.counted)
    found = prepare(batch, design)
    candidates = _repeated(find_candidates(batch, found, model, _ANY_FRACTION))
    observations, hypotheses, evidence = gather_evidence(
        batch, found, candidates, shard.blocks, model, design
    )
    sizes = evidence.sizes.copy()
    sizes[:, TUMOUR] = 0
    likelihoods, _ = weigh_genotypes(hypotheses, evidence._replace(sizes=sizes), model.libraries)
    calls = each_alone(likelihoods, model.variation).calls[:, -1]
    shares = weigh_haplotypes(hypotheses, evidence, _without_minorities(model.libraries))
    genotypes = calls["best"] * likelihoods.informative[:, -1]
    shown = shown_alleles(
        batch, candidates, hypotheses, evidence, shares, genotypes, model.variation[-1:]
    )
    rows = shown.rows
    in_pile = low_complexity_loci(batch, hypotheses.loci, observations)
    rows["low_complexity"] = in_pile[rows["locus"]]
    rows["is_callable"] = callable_grains(candidates.coverage)[
        batch.positions_of(rows["key"]) // GRAIN
    ]

    order = np.flatnonzero(contains(shard.shown, rows["key"]))
    order = order[rows["key"][order].argsort(kind="stable")]
    if has_normal:
        is_marker = (rows["normal_copies"] > 0) & (calls["confidence"][rows["locus"]] > _SURE)
        # Where a homozygous normal has REF reads, so would the tumour without any contamination.
        is_stray = rows["reads"][:, NORMAL, 0] > _STRAY_SHARE * rows["depth"][:, NORMAL]
        is_marker &= (rows["normal_copies"] == 1) | ~is_stray
    else:
        is_marker = rows["reads"][:, TUMOUR].min(axis=1) >= _LEAST_MARKER_READS
    markers = _markers(rows[order[(is_marker & rows["is_plain"])[order]]])
    territory = territory_of(batch, candidates.coverage, intersection(shard.counted, shard.shown))
    doubtful = order[~is_plainly_inherited(rows)[order]]
    odd_ones = count_odd_ones(rows["reads"][order[rows["is_plain"][order]]])
    return Scan(shown.take(doubtful), markers, territory, batch.fates, odd_ones)


def _repeated(candidates: Candidates) -> Candidates:
    """One read never makes a mutation, and its allele would only widen the loci around it."""
    alleles = candidates.alleles
    return candidates._replace(alleles=alleles.compress(alleles["reads"] >= _LEAST_READS))


def _without_minorities(libraries: Libraries) -> Libraries:
    """A minority of any reads is just what a subclone gives, so the prior has to judge it."""
    libraries, is_minority = libraries.copy(), TOUCHED == ANY_READS
    is_minority[CLEAN] = False
    libraries["artefact_rate"][..., is_minority] = 0
    return libraries


def _markers(rows: Array) -> Array:
    markers = np.empty(len(rows), MARKER)
    markers["key"], markers["reads"] = rows["key"], rows["reads"][:, TUMOUR]
    markers["copies"] = rows["normal_copies"].clip(1)
    return markers
