"""One sample's GT, likelihoods or probabilities, as VCF defines them."""

import math

import numpy as np

from allelic.genetics.genotypes import (
    MAX_PLOIDY,
    Floats,
    Ints,
    first_genotype,
    genotype_count,
    genotype_index,
    next_genotype,
)
from allelic.jit.compiled import Array, Row, helper

_WORST_PHRED = 2000  # so that no product of a likelihood and a prior underflows
_FROM_PHRED = 10 ** (-np.arange(_WORST_PHRED + 1) / 10)


@helper
def is_missing(values: Array) -> bool:
    return len(values) == 0 or math.isnan(values[0])


@helper
def stated_ploidy(called: Array) -> int:
    """The ploidy that a GT shows, or 0 for a lone dot."""
    return 0 if len(called) == 1 and _allele(called[0]) < 0 else len(called)


@helper
def implied_ploidy(alleles: int, genotypes: int) -> int:
    """The ploidy that has this many genotypes, or 0."""
    for ploidy in range(1, MAX_PLOIDY + 2):
        if genotype_count(alleles, ploidy) == genotypes:
            return ploidy
    return 0


@helper
def sort_called(called: Array, cell: Row, genotype: Ints) -> int:
    """Write the called alleles in order and return their number, or -1 if one does not exist."""
    ploidy = 0
    for code in called:
        allele = _allele(code)
        if 0 < cell.unspecified <= allele:
            allele = allele - 1 if allele > cell.unspecified else -1
        if allele < 0 or (cell.alleles == 1 and allele > 0):  # its ALT was trimmed away
            continue
        if allele >= cell.alleles:
            return -1
        _insert(allele, genotype, ploidy)
        ploidy += 1
    return ploidy


@helper
def without_unspecified(values: Array, ploidy: int, cell: Row, scratch: Ints, out: Array) -> None:
    """Keep the values of the genotypes that have no <NON_REF>.

    Merging gVCFs gives a sample alleles that it was never tested for. To it, they are <NON_REF>.
    bcftools leaves their genotypes missing, or fills them all with the homozygous <NON_REF>'s.
    """
    genotype, listed, is_tested = scratch[0], scratch[1], scratch[2]
    filler = values[genotype_count(cell.unspecified + 1, ploidy) - 1]
    for allele in range(cell.alleles + 1):
        is_tested[allele] = allele == 0
    first_genotype(genotype, ploidy)
    for value in values:
        for copy in range(ploidy):
            is_tested[genotype[copy]] |= value != filler and not math.isnan(value)
        next_genotype(genotype, ploidy)
    first_genotype(genotype, ploidy)
    for index in range(len(out)):
        for copy in range(ploidy):
            allele = genotype[copy] + (genotype[copy] >= cell.unspecified)
            _insert(allele if is_tested[allele] else cell.unspecified, listed, copy)
        out[index] = values[genotype_index(listed, ploidy)]
        next_genotype(genotype, ploidy)


@helper
def from_local(values: Array, local: Array, alleles: int, scratch: Ints, out: Array) -> int:
    """Write an LPL as a PL that lacks other alleles' genotypes. Returns its length, or 0 if bad.

    ``local`` is the sample's LAA, which numbers the ALT alleles that the LPL is for.
    """
    genotype, listed, ploidy = scratch[0], scratch[1], implied_ploidy(len(local) + 1, len(values))
    for allele in local:
        if not 0 < allele < alleles:
            return 0
    if not 0 < ploidy <= MAX_PLOIDY or genotype_count(alleles, ploidy) > len(out):
        return 0
    for index in range(genotype_count(alleles, ploidy)):
        out[index] = math.nan
    first_genotype(genotype, ploidy)
    for value in values:
        for copy in range(ploidy):
            _insert(int(local[genotype[copy] - 1]) if genotype[copy] else 0, listed, copy)
        out[genotype_index(listed, ploidy)] = value
        next_genotype(genotype, ploidy)
    return genotype_count(alleles, ploidy)


@helper
def from_phred(values: Array, to_phred: float, out: Floats) -> bool:
    """Write linear likelihoods, and say whether they differ. A missing one is the worst."""
    best, worst = math.inf, -math.inf
    for value in values:
        phred = value * to_phred
        best, worst = phred if phred < best else best, phred if phred > worst else worst
    for index in range(len(values)):
        phred = (worst if math.isnan(values[index]) else values[index] * to_phred) - best
        phred = phred if phred < _WORST_PHRED else _WORST_PHRED
        whole = int(phred)
        out[index] = _FROM_PHRED[whole] if whole == phred else math.exp(phred * -math.log(10) / 10)
    return -math.inf < best < worst


@helper
def from_probabilities(values: Array, out: Floats) -> bool:
    """Write a GP's shares, and say whether they differ.

    VCF 4.2 says Phred and 4.3 says 0 to 1, but files of either hold both. Phred values all below
    1 cannot be, since their probabilities would sum to more than 1.
    """
    highest, lowest = 0.0, math.inf
    for index in range(len(values)):
        out[index] = values[index] if values[index] > 0 else 0.0
        highest, lowest = max(highest, out[index]), min(lowest, out[index])
    return from_phred(values, 1.0, out) if highest > 1 else lowest < highest


@helper
def from_dosage(dosage: float, out: Floats) -> None:
    """Share a sample between the two genotypes whose ALT copies lie nearest to its dosage."""
    for copies in range(len(out)):
        out[copies] = max(0.0, 1 - abs(copies - dosage))


@helper
def _allele(code: float) -> int:
    """An allele of GT, from BCF's code for it. A missing one is negative."""
    return (int(code) >> 1) - 1 if code > 0 else -1


@helper
def _insert(allele: int, genotype: Ints, size: int) -> None:
    while size and genotype[size - 1] > allele:
        genotype[size] = genotype[size - 1]
        size -= 1
    genotype[size] = allele
