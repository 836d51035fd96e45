"""Counts over the records, for the closing summary and the report."""

import operator
from typing import NamedTuple

import numpy as np

from allelic.calling.checks.markers import MarkerSample
from allelic.calling.discovery.alleles import LONGEST_INDEL, TRANSVERSION
from allelic.calling.genotypes import Hypotheses
from allelic.calling.output.fields import Shown
from allelic.calling.output.filters import FLAGS
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.records import DELETE, Fate, Fates
from allelic.reads.scan import SUBSTITUTE
from allelic.reads.spans import Spans, contains

FRACTION_BINS = 40
CARRIED = "snvs", "indels", "heterozygous"  # what is counted for each sample
DEPTH_EDGES = np.unique(np.geomspace(1, 1e7, 400).astype(int))
_WELL_COVERED = (
    8,
    100,
)  # depths at which a site tells its zygosity, and beyond which it weighs no more


def _counts(size: int) -> Array:
    return np.zeros(size, np.int64)


class Zygosity(NamedTuple):
    """By sample, sums over well-covered SNVs, which show whether its ploidy is the one given."""

    haploid: Array  # variants
    mixed: Array
    minor_share: Array  # of the reads, at those that are mixed
    diploid: Array  # variants
    heterozygous: Array
    minorities: Array  # alleles with real support, but too little for a diploid
    scatter: Array  # of the heterozygotes' reads about a half, beyond a binomial's
    pairs: Array  # of their reads


class Statistics(NamedTuple):
    fates: Fates = _counts(len(Fate))
    records: int = 0
    filtered: Array = _counts(len(FLAGS))  # the records that have each filter
    transitions: int = 0
    transversions: int = 0
    indel_sizes: Array = _counts(2 * LONGEST_INDEL + 1)  # from the longest deletion up
    depths: Array = _counts(len(DEPTH_EDGES))  # of the samples that carry each site
    heterozygous_fractions: Array = _counts(FRACTION_BINS + 1)  # of the reads that are not REF
    homozygous_fractions: Array = _counts(FRACTION_BINS + 1)
    pool_coverage: Array = np.zeros((2, 1))  # by sample, the bases read and the bases under them
    zygosity: Array = np.zeros((len(Zygosity._fields), 1))
    carried: Array = np.zeros((1, len(CARRIED)), np.int64)
    markers: MarkerSample = MarkerSample()

    def plus(self, other: "Statistics") -> "Statistics":
        return Statistics(*map(operator.add, self, other))

    def carried_by(self, samples: int) -> Array:
        """(samples, CARRIED)"""
        return np.broadcast_to(self.carried, (samples, len(CARRIED)))

    @property
    def heterozygotes(self) -> int:
        return int(self.heterozygous_fractions.sum())

    @property
    def homozygotes(self) -> int:
        return int(self.homozygous_fractions.sum())

    @property
    def snvs(self) -> int:
        return self.transitions + self.transversions

    @property
    def indels(self) -> int:
        return int(self.indel_sizes.sum())

    def __repr__(self) -> str:
        return f"Statistics(records={self.records}, snvs={self.snvs}, indels={self.indels})"


def summarise(hypotheses: Hypotheses, shown: Shown, chosen: Array) -> Statistics:
    """Count the ``chosen`` sites that a sample carries. A site's kind is its first ALT allele's."""
    verdicts = shown.verdicts[chosen]
    chosen = chosen[(shown.views["carrier"][chosen] | (shown.objections[chosen] > 0)).any(axis=1)]
    rows, views = shown.sites.rows.take(chosen), shown.views.take(chosen, axis=0)
    highest_bit = np.log2(shown.sites.masks[rows["first_allele"] + 1].clip(1)).astype(int)
    alleles = hypotheses.alleles.take(hypotheses.loci["first_allele"][rows["locus"]] + highest_bit)
    is_snv, carrier = alleles["kind"] == SUBSTITUTE, views["carrier"]
    snvs, indels = (alleles[carrier.any(axis=1) & each] for each in (is_snv, ~is_snv))
    transversions = int((snvs["context"] == TRANSVERSION).sum())
    sizes = np.where(indels["kind"] == DELETE, -1, 1) * indels["length"]

    reads, fractions = shown.non_reference(chosen)
    heterozygous, bins = views["heterozygous"], FRACTION_BINS * fractions
    depths = DEPTH_EDGES[1:].searchsorted(views["depth"][carrier], "right")
    telling = (is_snv & (rows["alleles"] - (rows["other"] > 0) == 2))[:, None]
    objections = shown.objections[chosen]
    return Statistics(
        filtered=np.array([np.count_nonzero(verdicts & flag) for flag in FLAGS.values()]),
        transitions=len(snvs) - transversions,
        transversions=transversions,
        indel_sizes=_histogram(sizes + LONGEST_INDEL, 2 * LONGEST_INDEL + 1),
        depths=_histogram(depths, len(DEPTH_EDGES)),
        heterozygous_fractions=_histogram(bins[heterozygous], FRACTION_BINS + 1),
        homozygous_fractions=_histogram(bins[carrier & ~heterozygous], FRACTION_BINS + 1),
        zygosity=_zygosity(views, objections, reads * telling, fractions),
        carried=np.column_stack(
            [each.sum(axis=0) for each in (carrier[is_snv], carrier[~is_snv], heterozygous)]
        ),
    )


def pool_coverage(batch: Batch, coverage: Array, owned: Spans, ploidy: Ploidy) -> Array:
    grains = batch.keys_of(np.arange(0, len(batch.reference), GRAIN))
    coverage = coverage * (ploidy.pooled_at(grains).T & contains(owned, grains))
    return np.array([coverage.sum(axis=1, dtype=float), GRAIN * np.count_nonzero(coverage, axis=1)])


def _zygosity(views: Array, objections: Array, reads: Array, fractions: Array) -> Array:
    least, most = _WELL_COVERED
    haploid, diploid = ((reads >= least) & (views["ploidy"] == copies) for copies in (1, 2))
    mixed, heterozygous = haploid & (objections == FLAGS["Mixed"]), diploid & views["heterozygous"]
    pairs = heterozygous * np.minimum(reads, most) ** 2
    correlation = ((2 * fractions - 1) ** 2 * reads - 1) / (reads - 1).clip(1)
    by_site = Zygosity(
        haploid=haploid & views["carrier"],
        mixed=mixed,
        minor_share=mixed * np.minimum(fractions, 1 - fractions),
        diploid=diploid & views["carrier"],
        heterozygous=heterozygous,
        minorities=diploid & (objections == FLAGS["Minority"]),
        scatter=pairs * correlation,
        pairs=pairs,
    )
    return np.array([each.sum(axis=0) for each in by_site], float)


def _histogram(values: Array, bins: int) -> Array:
    return np.bincount(np.rint(values).astype(int).clip(max=bins - 1), minlength=bins)
