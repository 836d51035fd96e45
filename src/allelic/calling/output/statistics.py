"""Counts over the records, for the closing summary and the report."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL
from allelic.calling.inference import Inference
from allelic.calling.model import TRANSVERSION
from allelic.calling.output.sites import Sites
from allelic.compiled import Array
from allelic.reads.records import DELETE, Fate
from allelic.reads.scan import SUBSTITUTE

FRACTION_BINS, DEPTH_STEP = 40, 1.08  # depths are binned by powers of the step
_DEPTH_BINS = 200


def _counts(size: int) -> Array:
    return np.zeros(size, np.int64)


class Statistics(NamedTuple):
    fates: Array = _counts(len(Fate))
    records: int = 0
    transitions: int = 0
    transversions: int = 0
    heterozygotes: int = 0
    homozygotes: int = 0
    indel_sizes: Array = _counts(2 * LONGEST_INDEL + 1)  # from the longest deletion up
    depths: Array = _counts(_DEPTH_BINS)  # per sample
    heterozygous_fractions: Array = _counts(FRACTION_BINS + 1)  # of the reads that are not REF
    homozygous_fractions: Array = _counts(FRACTION_BINS + 1)

    def plus(self, other: "Statistics") -> "Statistics":
        return Statistics(*(own + more for own, more in zip(self, other, strict=True)))

    @property
    def snvs(self) -> int:
        return self.transitions + self.transversions

    @property
    def indels(self) -> int:
        return int(self.indel_sizes.sum())


def summarise(
    inference: Inference, sites: Sites, digests: Array, shown: Array, samples: int
) -> Statistics:
    """Count the ``shown`` sites. A site's kind is that of its first alternative allele."""
    carried = shown[(digests["heterozygotes"] + digests["homozygotes"])[shown] > 0]
    rows, digests = sites.rows.take(carried), digests.take(carried)
    highest_bit = np.log2(sites.masks[rows["first_allele"] + 1].clip(1)).astype(int)
    alleles = inference.candidates.alleles.take(
        inference.loci["first_allele"][rows["locus"]] + highest_bit
    )
    is_snv = alleles["kind"] == SUBSTITUTE
    transversions = int((alleles["context"][is_snv] == TRANSVERSION).sum())
    sizes = np.where(alleles["kind"] == DELETE, -1, 1) * alleles["length"]
    depths = np.log(np.maximum(digests["depth"] / samples, 1)) / np.log(DEPTH_STEP)
    reads = np.maximum(digests["reference_reads"] + digests["other_reads"], 1)
    fractions = np.rint(FRACTION_BINS * digests["other_reads"] / reads).astype(int)
    return Statistics(
        records=len(shown),
        transitions=int(is_snv.sum()) - transversions,
        transversions=transversions,
        heterozygotes=int(digests["heterozygotes"].sum()),
        homozygotes=int(digests["homozygotes"].sum()),
        indel_sizes=np.bincount(sizes[~is_snv] + LONGEST_INDEL, minlength=2 * LONGEST_INDEL + 1),
        depths=np.bincount(
            np.rint(depths).astype(int).clip(max=_DEPTH_BINS - 1), minlength=_DEPTH_BINS
        ),
        heterozygous_fractions=np.bincount(
            fractions[digests["homozygotes"] == 0], minlength=FRACTION_BINS + 1
        ),
        homozygous_fractions=np.bincount(
            fractions[digests["heterozygotes"] == 0], minlength=FRACTION_BINS + 1
        ),
    )
