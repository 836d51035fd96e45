"""What besides the genotype shapes the reads of a locus, and a sample's rates of each."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.loci import KINDS
from allelic.calling.model.parameters import Parameter, Parameters
from allelic.calling.model.variation import TYPICAL
from allelic.jit.compiled import Array, Row, helper

Library = Row
Libraries = Array

# Which reads an artefact touches.
ANY_READS, FORWARD_READS, REVERSE_READS, ENDING_READS, PARALOGOUS_READS = range(5)
SHARE_TOUCHED = 1.0, 0.5, 0.5, 0.1, 1.0  # about, of all the reads over a locus


class Explanation(NamedTuple):
    name: str
    filter: str  # what a record says when this explains its allele
    reads: int
    share: float  # of those reads, in a diploid
    # How often it brings an allele, against how often a TYPICAL genome has that allele: at SNVs,
    # indels, and indels in repeats. These are priors, which EM replaces.
    rates: tuple[float, float, float]
    to_known: float  # stands for the allele's rate where it brings none that is new, such as REF
    ambiguous: float = 0.0  # the rate that is added where the reads have MAPQ 0
    least_other_strand: int = 0  # the reads that it needs on the other strand, to show itself
    most_ploidy: int = 1 << 30


# The shares are a grid, about a factor of two apart. The rates were tuned.
# fmt: off
EXPLANATIONS = (
    Explanation("genotype alone", "Errors", ANY_READS, 0.0, (1, 1, 1), 1),
    Explanation("a trace in any reads", "Minority", ANY_READS, 0.06, (0.1, 0.1, 0.15), 0.02),
    Explanation("a minority of any reads", "Minority", ANY_READS, 0.16, (0.003, 0.02, 0.06), 0.02),
    Explanation("a second strain", "Minority", ANY_READS, 0.38, (0.02, 0.02, 0.02), 0.3,
                most_ploidy=1),
    Explanation("errors on the forward strand", "Strand", FORWARD_READS, 0.2,
                (0.003, 0.005, 0.005), 0.005),
    Explanation("errors on the reverse strand", "Strand", REVERSE_READS, 0.2,
                (0.003, 0.005, 0.005), 0.005),
    Explanation("a motif that the forward strand misreads", "Strand", FORWARD_READS, 0.75,
                (5e-4, 5e-4, 5e-4), 3e-4, least_other_strand=3),
    Explanation("a motif that the reverse strand misreads", "Strand", REVERSE_READS, 0.75,
                (5e-4, 5e-4, 5e-4), 3e-4, least_other_strand=3),
    Explanation("errors near read ends", "ReadEnds", ENDING_READS, 0.5, (0.01, 0.01, 0.01), 0.3),
    Explanation("a few paralogous reads", "Mismapped", PARALOGOUS_READS, 0.22,
                (0.008, 0.04, 0.04), 0.1, ambiguous=50),
    Explanation("a paralog", "Mismapped", PARALOGOUS_READS, 0.5,
                (0.01, 0.02, 0.02), 0.1, ambiguous=50),
    Explanation("several paralogs", "Mismapped", PARALOGOUS_READS, 0.75,
                (1e-4, 1e-4, 1e-4), 0.0, ambiguous=5),
)
# fmt: on
CLEAN, TRACE = 0, 1
# Which alleles errors bring, and which paralogs do. A paralog has diverged as a genome does. Errors
# are as many in all, but they do not favour CpG.
SPECTRA = TYPICAL.repeat(2)
SPECTRA["snv_rate"][0] = 2.6e-4, 7.2e-4, 7.2e-4, 7.2e-4
# The same table by column, as kernels can read it.
TOUCHED, SHARES, TO_KNOWN, AMBIGUOUS, LEAST_OTHER_STRAND, MOST_PLOIDY = (
    np.array([getattr(explanation, column) for explanation in EXPLANATIONS])
    for column in ("reads", "share", "to_known", "ambiguous", "least_other_strand", "most_ploidy")
)


class Trait(NamedTuple):
    """Something that tells paralogous reads from an allele's own, measured in bins; tuned."""

    edges: tuple[float, ...]
    of_paralogs: tuple[float, ...]
    of_variants: tuple[float, ...]  # a prior, which EM replaces


MISMATCHES, ODDNESS, LOW_MAPQ, EXCESS_DEPTH = range(4)
TRAITS = {
    MISMATCHES: Trait(  # per 100 bases, above the other reads
        edges=(0.5, 1.2, 2.0, 3.0, 4.5),
        of_paralogs=(0.12, 0.12, 0.16, 0.20, 0.20, 0.20),
        of_variants=(0.72, 0.17, 0.07, 0.028, 0.009, 0.003),
    ),
    ODDNESS: Trait(  # the share that is clipped or unpaired, above the other reads
        edges=(0.1, 0.2, 0.35, 0.5, 0.7),
        of_paralogs=(0.25, 0.10, 0.15, 0.15, 0.15, 0.20),
        of_variants=(0.82, 0.10, 0.055, 0.016, 0.006, 0.003),
    ),
    LOW_MAPQ: Trait(  # the mean, below 60
        edges=(3.0, 10.0, 20.0, 30.0, 42.0),
        of_paralogs=(0.25, 0.08, 0.07, 0.10, 0.28, 0.22),
        of_variants=(0.85, 0.08, 0.04, 0.018, 0.008, 0.004),
    ),
    EXCESS_DEPTH: Trait(  # times the depth on either side
        edges=(1.1, 1.25, 1.4, 1.6, 1.85),
        of_paralogs=(0.012, 0.02, 0.07, 0.25, 0.32, 0.328),
        of_variants=(0.79, 0.145, 0.047, 0.012, 0.004, 0.002),
    ),
}
TRAIT_EDGES, PARALOG_TRAITS, _VARIANT_TRAITS = map(np.array, zip(*TRAITS.values(), strict=True))

LIBRARY = Parameters(
    depth=Parameter(30, 0.001, 1e9),
    read_length=Parameter(150, 20, 1e9),
    # ALT reads per REF read in a heterozygote, by kind of locus. Aligners favour the reference.
    allele_balance=Parameter((0.97, 0.9, 0.9), 0.5, 1.05),
    overdispersion=Parameter(0.002, 1e-3, 0.05),  # the correlation between two reads of a locus
    # The standard deviation of the log of a site's errors about those of its kind, in a pool or a
    # tumour. Stutter differs about threefold between repeats of one length.
    error_spread=Parameter((0.7, 0.8, 1.1), 0.3, 3),
    contamination=Parameter(1e-9, 1e-9, 0.5),  # the share of reads from another individual
    artefact_rate=Parameter(np.array([each.rates for each in EXPLANATIONS]).T, 1e-9, 1e4),
    traits=Parameter([_VARIANT_TRAITS] * len(KINDS), 1e-3, 1),  # of true variants
)
LEAST_CONTAMINATION = 0.005  # less changes no genotype, and is as likely to be misplaced reads
_FEW_FRAGMENTS = 10  # up to here correlation changes next to nothing, and ignoring it saves time


@helper
def temper(library: Library, fragments: int) -> float:
    """Reads of one locus are correlated, so their evidence saturates: Kish's design effect."""
    return float(1 / (1 + library.overdispersion * max(fragments - _FEW_FRAGMENTS, 0)))
