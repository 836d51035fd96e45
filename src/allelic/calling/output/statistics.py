"""Counts over the records, for the closing summary and the report."""

import operator
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL
from allelic.calling.inference import Inference
from allelic.calling.model import TRANSVERSION
from allelic.calling.output.marginals import Marginals
from allelic.calling.output.sites import Sites
from allelic.jit.compiled import Array
from allelic.reads.records import DELETE, Fate
from allelic.reads.scan import SUBSTITUTE

FRACTION_BINS = 40
DEPTH_EDGES = np.unique(np.geomspace(1, 1e7, 400).astype(int))


def _counts(size: int) -> Array:
    return np.zeros(size, np.int64)


class Statistics(NamedTuple):
    fates: Array = _counts(len(Fate))
    records: int = 0
    transitions: int = 0
    transversions: int = 0
    indel_sizes: Array = _counts(2 * LONGEST_INDEL + 1)  # from the longest deletion up
    depths: Array = _counts(len(DEPTH_EDGES))  # of the samples that carry each site
    heterozygous_fractions: Array = _counts(FRACTION_BINS + 1)  # of the reads that are not REF
    homozygous_fractions: Array = _counts(FRACTION_BINS + 1)

    def plus(self, other: "Statistics") -> "Statistics":
        return Statistics(*map(operator.add, self, other))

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


def summarise(inference: Inference, sites: Sites, marginals: Marginals, shown: Array) -> Statistics:
    """Count the ``shown`` sites that a sample carries. A site's kind is its first ALT allele's."""
    carried = shown[marginals.views["carrier"][shown].any(axis=1)]
    rows, views = sites.rows.take(carried), marginals.views.take(carried, axis=0)
    highest_bit = np.log2(sites.masks[rows["first_allele"] + 1].clip(1)).astype(int)
    first_allele = inference.loci["first_allele"][rows["locus"]]
    alleles = inference.candidates.alleles.take(first_allele + highest_bit)
    is_snv = alleles["kind"] == SUBSTITUTE
    transversions = int((alleles["context"][is_snv] == TRANSVERSION).sum())
    sizes = np.where(alleles["kind"] == DELETE, -1, 1) * alleles["length"]

    site, sample = np.nonzero(views["carrier"])
    heterozygous, count = views["heterozygous"][site, sample], rows["alleles"][site]
    start = marginals.first_allele[carried][site] * views.shape[1] + sample * count
    reads = np.r_[0, marginals.depths.ravel().cumsum()[1::2]]
    fractions = (reads[start + count] - reads[start + 1]) / (
        reads[start + count] - reads[start]
    ).clip(1)
    depths = DEPTH_EDGES[1:].searchsorted(views["depth"][site, sample], "right")
    return Statistics(
        transitions=int(is_snv.sum()) - transversions,
        transversions=transversions,
        indel_sizes=_histogram(sizes[~is_snv] + LONGEST_INDEL, 2 * LONGEST_INDEL + 1),
        depths=_histogram(depths, len(DEPTH_EDGES)),
        heterozygous_fractions=_histogram(
            FRACTION_BINS * fractions[heterozygous], FRACTION_BINS + 1
        ),
        homozygous_fractions=_histogram(
            FRACTION_BINS * fractions[~heterozygous], FRACTION_BINS + 1
        ),
    )


def _histogram(values: Array, bins: int) -> Array:
    return np.bincount(np.rint(values).astype(int).clip(max=bins - 1), minlength=bins)
