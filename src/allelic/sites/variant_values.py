"""Turns one sample's GT, PL or GL into a pattern's ploidy and values."""

import math

from allelic.genetics.genotypes import MAX_PLOIDY, genotype_count
from allelic.jit.compiled import Array, Row, helper
from allelic.sites.estimates import GL, GT, WORST_PHRED
from allelic.sites.variant_bcf import bcf_ploidy, parse_bcf
from allelic.sites.variant_fields import (
    BAD_ALLELE,
    BAD_COUNT,
    BAD_VALUE,
    BEST,
    CALLED,
    FINE,
    TOO_COMPLEX,
    Fields,
)
from allelic.sites.variant_text import parse_text, text_ploidy

MAX_ALLELES, MAX_GENOTYPES = 500, 33_000
MAX_LIKELIHOODS = 50_000_000  # genotypes times the distinct samples of a group


@helper
def read_pattern(
    data: Array, binary: bool, pattern: Row, cursor: Row, fields: Fields, values: Array
) -> int:
    """Parse the best evidence of the cursor's sample."""
    first, sample = cursor.values, cursor.sample
    count = _parse(data, binary, fields, sample, pattern.source, values, first)
    if count < 0:
        return BAD_VALUE
    found = values[first : first + count]
    if pattern.source == GT:
        ploidy = _tidy_genotype(found, cursor.alleles)
        if ploidy < 0:
            return BAD_ALLELE
    else:
        ploidy = _ploidy(cursor.alleles, count)
        stated = _stated_ploidy(data, binary, fields, sample)
        if ploidy == 0 or (stated and stated != ploidy):
            return BAD_COUNT
        ploidy *= _tidy_likelihoods(found, -10.0 if pattern.source == GL else 1.0)
    pattern.ploidy, pattern.first_value, cursor.values = ploidy, first, first + count
    genotypes = genotype_count(cursor.alleles, ploidy)
    cursor.most_genotypes = max(cursor.most_genotypes, genotypes)
    too_many = genotypes > MAX_GENOTYPES or genotypes * cursor.distinct > MAX_LIKELIHOODS
    return TOO_COMPLEX if ploidy > MAX_PLOIDY or too_many else FINE


@helper
def _parse(
    data: Array, binary: bool, fields: Fields, sample: int, source: int, values: Array, first: int
) -> int:
    row = CALLED if source == GT else BEST
    start = fields.starts[row, sample]
    end = start + fields.lengths[row, sample]
    if binary:
        return parse_bcf(data, start, end, fields.types[source], source == GT, values, first)
    return parse_text(data, start, end, values, first)


@helper
def _stated_ploidy(data: Array, binary: bool, fields: Fields, sample: int) -> int:
    """The ploidy that a sample's GT shows, or 0."""
    start = fields.starts[CALLED, sample]
    end = start + fields.lengths[CALLED, sample]
    return (
        bcf_ploidy(data, start, end, fields.types[GT]) if binary else text_ploidy(data, start, end)
    )


@helper
def _ploidy(alleles: int, genotypes: int) -> int:
    """The ploidy that has this many genotypes, or 0."""
    if genotypes == genotype_count(alleles, 2):
        return 2
    for ploidy in range(1, MAX_PLOIDY + 2):
        if genotype_count(alleles, ploidy) == genotypes:
            return ploidy
    return 0


@helper
def _tidy_genotype(found: Array, alleles: int) -> int:
    """Sort the called alleles to the front and return their number, or -1 if one does not exist."""
    called = 0
    for allele in found:
        if math.isnan(allele) or (alleles == 1 and allele > 0):  # its ALT was trimmed away
            continue
        if not 0 <= allele < alleles or allele != int(allele):
            return -1
        place = min(called, MAX_PLOIDY)
        while place and found[place - 1] > allele:
            found[place] = found[place - 1]
            place -= 1
        found[place] = allele
        called += 1
    return called


@helper
def _tidy_likelihoods(found: Array, to_phred: float) -> bool:
    """Make them phred values from 0, and say whether they differ. A missing one is the worst."""
    best, worst = math.inf, -math.inf
    for index in range(len(found)):
        phred = found[index] * to_phred
        best, worst = phred if phred < best else best, phred if phred > worst else worst
    for index in range(len(found)):
        phred = found[index] * to_phred
        phred = (worst if math.isnan(phred) else phred) - best
        found[index] = phred if phred < WORST_PHRED else WORST_PHRED
    return -math.inf < best < worst
