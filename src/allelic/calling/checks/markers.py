"""Markers: a bounded sample of a run's plain SNVs, on which its samples are checked.

Those whose keys have the lowest hashes are kept, so any split of the genome gives the same ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import masks_of
from allelic.calling.discovery.loci import SNV
from allelic.calling.evidence.fragments import Evidence, likelihoods_of
from allelic.calling.genotypes import Hypotheses, Likelihoods
from allelic.genetics.ploidy_builds import is_autosome
from allelic.jit.compiled import Array, kernel
from allelic.reads.spans import Keys, Spans, contains, contig_of

_LEAST_READS = 3  # of an allele that a sample may not have; fewer are seldom discovered
_SURE = 0.002  # a fragment counts if the other allele is so unlikely: about Q22, or MAPQ 27
MOST_READS = 80  # of one site, whose own biases outweigh chance in any more
# Ten times what a check needs, since most of a large cohort's variants are rare; within 100 MB.
_MOST_MARKERS, _FEWEST_MARKERS, _MOST_CELLS = 20_000, 2_000, 5_000_000
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing spreads neighbouring keys evenly


class Markers(NamedTuple):
    keys: Keys
    likelihoods: Array  # (markers, samples, 3) all 1 where a sample is not diploid
    depths: Array  # (markers, samples) up to MOST_READS
    reads: Array  # (markers, samples, 2) the fragments that are surely REF, and surely ALT

    @classmethod
    def none(cls, samples: int) -> "Markers":
        cells = np.empty((0, samples), np.uint8)
        return cls(np.empty(0, int), np.empty((0, samples, 3)), cells, np.empty((0, samples, 2)))

    def take(self, chosen: Array) -> "Markers":
        return Markers(*(column[chosen] for column in self))


@dataclass(frozen=True)
class MarkerSample:
    """Markers that add up over the shards of a run."""

    parts: tuple[Markers, ...] = ()

    def __add__(self, other: "MarkerSample") -> "MarkerSample":
        both = MarkerSample(self.parts + other.parts)
        is_full = both.parts and sum(len(part.keys) for part in both.parts) > 2 * both._room
        return MarkerSample((both._lowest(),)) if is_full else both

    @property
    def _room(self) -> int:
        most = _MOST_CELLS // self.parts[0].reads.shape[1]
        return int(min(max(most, _FEWEST_MARKERS), _MOST_MARKERS))

    def markers(self, contigs: tuple[str, ...], samples: int) -> Markers:
        """Those on autosomes."""
        if not self.parts:
            return Markers.none(samples)
        markers = self._lowest()
        numbers, of_key = np.unique(contig_of(markers.keys), return_inverse=True)
        return markers.take(np.array([is_autosome(contigs[n]) for n in numbers], bool)[of_key])

    def _lowest(self) -> Markers:
        """In the order of their hashes. Of two with one key, the earlier is kept."""
        every = Markers(*map(np.concatenate, zip(*self.parts, strict=True)))
        _, order = np.unique(every.keys.astype(np.uint64) * _GOLDEN, return_index=True)
        return every.take(order[: self._room])


def find_markers(
    likelihoods: Likelihoods, depths: Array, spans: Spans, evidence: Evidence | None = None
) -> MarkerSample:
    """The loci in the spans that are one SNV. ``depths`` are (loci, samples).

    Without ``evidence`` they have no reads, which only contamination needs.
    """
    hypotheses, loci = likelihoods.of, likelihoods.of.loci
    is_plain = (loci["kind"] == SNV) & (loci["alleles"] == 1) & contains(spans, loci["key"])
    chosen = np.flatnonzero(is_plain & (np.diff(hypotheses.haplotypes.first) > 1))
    is_diploid = (hypotheses.ploidy[chosen] == 2)[..., None]
    genotypes = (hypotheses.first[chosen][..., None] + np.arange(3)) * is_diploid
    logs = likelihoods.logs[genotypes] * is_diploid
    reads = np.zeros((*logs.shape[:2], 2), np.uint8)
    if evidence is not None:
        _count_reads(hypotheses, evidence, chosen, reads)
    values = np.exp(logs - logs.max(axis=2, keepdims=True)).astype(np.float16)
    varies = ((values[..., 0] < 1) | (reads[..., 1] >= _LEAST_READS)).any(axis=1)
    depths = depths[chosen].clip(max=MOST_READS).astype(np.uint8)
    markers = Markers(loci["key"][chosen], values, depths, reads)
    return MarkerSample((markers.take(varies),))


@kernel
def _count_reads(hypotheses: Hypotheses, evidence: Evidence, chosen: Array, out: Array) -> None:
    for marker, number in enumerate(chosen):
        haplotypes = len(masks_of(hypotheses.haplotypes, number))
        for sample in range(out.shape[1]):
            if hypotheses.ploidy[number, sample] == 2:
                table = likelihoods_of(evidence, number, sample, haplotypes)
                fragments = evidence.sizes[number, sample]
                for index in range(min(fragments, MOST_READS)):
                    at = max(index, index * fragments // MOST_READS) * haplotypes
                    out[marker, sample, 0] += table[at + 1] < _SURE
                    out[marker, sample, 1] += table[at] < _SURE
