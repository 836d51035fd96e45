"""What the samples of one group show at one site, as rows of genotype likelihoods.

Most samples repeat another's values, so only the distinct ones are interpreted and get a row.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.files.variant_batches import Fields, sample_span
from allelic.genetics.genotypes import MAX_PLOIDY, Floats, Ints, genotype_count, genotype_index
from allelic.jit.compiled import Array, Row, helper, row_type
from allelic.jit.native import leading_zeros

FIELDS = ("PL", "GL", "GT")  # by falling merit
PL, GL, GT = range(len(FIELDS))
MAX_ALLELES, MAX_GENOTYPES = 500, 33_000
MAX_LIKELIHOODS = 50_000_000  # genotypes times the distinct samples of a group

FINE, BAD_ALLELE, BAD_COUNT, TOO_COMPLEX = range(4)
PROBLEMS = {
    BAD_ALLELE: "the GT of sample {} names an allele that the record lacks",
    BAD_COUNT: "sample {} has the wrong number of likelihoods for the record's alleles",
    TOO_COMPLEX: f"the record is past the limit of {MAX_ALLELES} alleles, ploidy {MAX_PLOIDY}, "
    f"{MAX_GENOTYPES:,} genotypes or {MAX_LIKELIHOODS:,} distinct likelihoods; "
    "split it with `bcftools norm -m-` or leave it out",
}
_WORST_PHRED = 2000  # so that no product of a likelihood and a prior underflows
_FROM_PHRED = 10 ** (-np.arange(_WORST_PHRED + 1) / 10)
_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio: odd, so it maps words one to one

CELL = row_type(
    site=np.int64,
    alleles=np.int64,
    rows=np.int64,
    sources=np.int64,  # a bit for each field that was used
    sample=np.int64,  # the one in hand, and so the one at fault
)
_SLOT = row_type(hash=np.int64, distinct=np.int64)


class Evidence(NamedTuple):
    likelihoods: Floats  # [rows, genotypes]
    ploidy: Ints  # [rows]
    repeats: Floats  # [rows]: how many samples each stands for
    genotype: Ints  # [ploidy]
    hashes: Ints  # [samples]
    slots: Array  # of _SLOT: the latest distinct sample with each hash
    examples: Ints  # [samples]: the first sample of each kind
    counts: Ints  # [samples]: how many are of that kind


def new_evidence(samples: int, genotypes: int, repeats: Floats) -> Evidence:
    return Evidence(
        np.empty((len(repeats), genotypes)),
        np.empty(len(repeats), np.int64),
        repeats,
        np.empty(MAX_PLOIDY, np.int64),
        np.empty(samples, np.int64),
        np.zeros(4 << samples.bit_length(), _SLOT),
        *np.empty((2, samples + 1), np.int64),
    )


@helper
def gather(fields: Fields, samples: Ints, cell: Row, out: Evidence) -> int:
    """Fill in a group's rows. If likelihoods fit neither the alleles nor GT, use GT throughout."""
    distinct, problem = _tally(fields, samples, cell.site, out), FINE
    for only_called in (cell.alleles == 1, True):
        cell.rows = cell.sources = 0
        for kind in range(distinct):
            cell.sample = out.examples[kind]
            problem = _add_sample(fields, only_called, out.counts[kind], cell, out)
            if problem:
                break
        if problem != BAD_COUNT or fields.widths[cell.site, GT] == 0:
            break
    return problem


@helper
def _tally(fields: Fields, samples: Ints, site: int, out: Evidence) -> int:
    """Count the samples of each kind, as told by a 64-bit hash. Returns the number of kinds.

    A kind that a clash has evicted from its slot is added again, harmlessly.
    """
    hashes = out.hashes[: len(samples)]
    for index in range(len(samples)):
        hashes[index] = 1
    for field in range(len(FIELDS)):
        width = fields.widths[site, field]
        for column in range(width):
            values = fields.values[fields.starts[site, field] + column :]
            for index in range(len(samples)):
                bits = np.float32(values[np.uint64(samples[index] * width)]).view(np.int32)
                hashes[index] = (hashes[index] >> 29 ^ hashes[index] * _MIXER) + bits
    mask, kinds = len(out.slots) - 1, 0
    for index in range(len(samples)):  # with no branch, since half of the samples can be new
        slot = out.slots[hashes[index] * _MIXER >> leading_zeros(mask) & mask]
        key = hashes[index] + site * _MIXER + samples[0]  # so that other cells' slots never match
        is_new = slot.hash != key
        out.examples[kinds], out.counts[kinds] = samples[index], 0
        slot.hash, slot.distinct = key, kinds if is_new else slot.distinct
        out.counts[slot.distinct] += 1
        kinds += is_new
    return kinds


@helper
def _add_sample(fields: Fields, only_called: bool, repeats: int, cell: Row, out: Evidence) -> int:
    """Add a row for a sample's best evidence."""
    called = fields.values[sample_span(fields, cell.site, GT, cell.sample)]
    for source in range(GT if only_called else PL, GT + 1):
        values = fields.values[sample_span(fields, cell.site, source, cell.sample)]
        if not _is_missing(values):
            break
    if source == GT:
        ploidy = _sort_called(called, cell.alleles, out.genotype)
        if ploidy <= 0:
            return BAD_ALLELE if ploidy else FINE
    else:
        ploidy = _ploidy(cell.alleles, len(values))
        is_stated = len(called) > 1 or (len(called) == 1 and _allele(called[0]) >= 0)
        if ploidy == 0 or (is_stated and len(called) != ploidy):
            return BAD_COUNT
    genotypes = genotype_count(cell.alleles, ploidy)
    if ploidy > MAX_PLOIDY or genotypes > MAX_GENOTYPES or cell.rows == len(out.repeats):
        return TOO_COMPLEX
    row = out.likelihoods[cell.rows, :genotypes]
    if source == GT:
        for index in range(genotypes):
            row[index] = 0.0
        row[genotype_index(out.genotype, ploidy)] = 1.0
    elif not _from_phred(values, -10.0 if source == GL else 1.0, row):
        return FINE
    out.ploidy[cell.rows], out.repeats[cell.rows] = ploidy, repeats
    cell.rows, cell.sources = cell.rows + 1, cell.sources | 1 << source
    return FINE


@helper
def _is_missing(values: Array) -> bool:
    return len(values) == 0 or math.isnan(values[0])


@helper
def _allele(code: float) -> int:
    """An allele of GT, from BCF's code for it. A missing one is negative."""
    return (int(code) >> 1) - 1 if code > 0 else -1


@helper
def _sort_called(called: Array, alleles: int, genotype: Ints) -> int:
    """Write the called alleles in order and return their number, or -1 if one does not exist."""
    if len(called) > MAX_PLOIDY:
        return len(called)
    ploidy = 0
    for code in called:
        allele, place = _allele(code), ploidy
        if allele < 0 or (alleles == 1 and allele > 0):  # its ALT was trimmed away
            continue
        if allele >= alleles:
            return -1
        while place and genotype[place - 1] > allele:
            genotype[place] = genotype[place - 1]
            place -= 1
        genotype[place] = allele
        ploidy += 1
    return ploidy


@helper
def _ploidy(alleles: int, genotypes: int) -> int:
    """The ploidy that has this many genotypes, or 0."""
    for ploidy in range(1, MAX_PLOIDY + 2):
        if genotype_count(alleles, ploidy) == genotypes:
            return ploidy
    return 0


@helper
def _from_phred(values: Array, to_phred: float, row: Floats) -> bool:
    """Write linear likelihoods, and say whether they differ. A missing one is the worst."""
    best, worst = math.inf, -math.inf
    for value in values:
        phred = value * to_phred
        best, worst = phred if phred < best else best, phred if phred > worst else worst
    for index in range(len(row)):
        phred = (worst if math.isnan(values[index]) else values[index] * to_phred) - best
        phred = phred if phred < _WORST_PHRED else _WORST_PHRED
        whole = int(phred)
        row[index] = _FROM_PHRED[whole] if whole == phred else math.exp(phred * -math.log(10) / 10)
    return -math.inf < best < worst
