"""What the samples of one group show at one site, as rows of genotype likelihoods.

Most samples repeat another's values, so only the distinct ones are interpreted and get a row.
"""

from typing import NamedTuple

import numpy as np

from allelic.files.variant_batches import Fields, sample_span
from allelic.genetics.genotypes import MAX_PLOIDY, Floats, Ints, genotype_count, genotype_index
from allelic.jit.compiled import Array, Row, helper, row_type
from allelic.jit.native import leading_zeros
from allelic.sites.values import (
    from_dosage,
    from_local,
    from_phred,
    from_probabilities,
    implied_ploidy,
    is_missing,
    sort_called,
    stated_ploidy,
    without_unspecified,
)

SOURCES = ("PL", "LPL", "GL", "GP", "DS", "GT")  # by falling merit
FIELDS = (*SOURCES, "LAA", "GQ", "DP", "AD")  # the last three can show that a GT is no call
PL, LPL, GL, GP, DS, GT, LAA, GQ, DP, AD = range(len(FIELDS))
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
_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio: odd, so it maps words one to one

CELL = row_type(
    site=np.int64,
    alleles=np.int64,  # without <NON_REF>
    unspecified=np.int64,  # the number of <NON_REF>, or 0
    rows=np.int64,
    sources=np.int64,  # a bit for each field that was used
    sample=np.int64,  # the one in hand, and so the one at fault
)
_SLOT = row_type(hash=np.int64, distinct=np.int64)


class Evidence(NamedTuple):
    likelihoods: Floats  # [rows, genotypes]
    ploidy: Ints  # [rows]
    repeats: Floats  # [rows]: how many samples each stands for
    called: Ints  # [rows]: the genotype of a row that is certain of it, or else -1
    row_of_called: Ints  # [ploidies, genotypes]: perhaps stale, which ``called`` then shows
    genotypes: Ints  # scratch for three genotypes or lists of alleles
    kept: Array  # [genotypes]: a sample's values without <NON_REF>
    unfolded: Array  # [MAX_GENOTYPES]: a sample's LPL as PL
    shares: Floats  # [genotypes]
    hashes: Ints  # [samples]
    slots: Array  # of _SLOT: the latest distinct sample with each hash
    examples: Ints  # [samples]: the first sample of each kind
    counts: Ints  # [samples]: how many are of that kind


def new_evidence(samples: int, genotypes: int, repeats: Floats) -> Evidence:
    return Evidence(
        np.empty((len(repeats), genotypes)),
        np.empty(len(repeats), np.int64),
        repeats,
        np.empty(len(repeats), np.int64),
        np.zeros((MAX_PLOIDY + 1, genotypes), np.int64),
        np.empty((3, MAX_ALLELES + 1), np.int64),
        np.empty(genotypes, np.float32),
        np.empty(MAX_GENOTYPES, np.float32),
        np.empty(genotypes),
        np.empty(samples, np.int64),
        np.zeros(4 << samples.bit_length(), _SLOT),
        np.empty(samples + 1, np.int64),
        np.empty(samples + 1, np.int64),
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
                value = values[np.uint64(samples[index] * width)]
                bits = np.float32(value if field <= LAA else min(value, 1)).view(np.int32)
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
    """Add a sample's best evidence."""
    called = fields.values[sample_span(fields, cell.site, GT, cell.sample)]
    for source in range(GT if only_called else PL, GT):
        values = fields.values[sample_span(fields, cell.site, source, cell.sample)]
        # A sample whose only local allele is REF has one LPL, which compares nothing.
        if (
            is_missing(values)
            or (source == DS and cell.alleles > 2)
            or (source == LPL and len(values) == 1)
        ):
            continue
        if source == LPL:
            local = fields.values[sample_span(fields, cell.site, LAA, cell.sample)]
            alleles = cell.alleles + (cell.unspecified > 0)
            values = out.unfolded[: from_local(values, local, alleles, out.genotypes, out.unfolded)]
        return _add_uncertain(values, source, stated_ploidy(called), repeats, cell, out)
    if len(called) > MAX_PLOIDY:
        return TOO_COMPLEX
    ploidy = sort_called(called, cell, out.genotypes[0])
    if ploidy <= 0 or _has_no_reads(fields, cell):
        return BAD_ALLELE if ploidy < 0 else FINE
    if genotype_count(cell.alleles, ploidy) > MAX_GENOTYPES:
        return TOO_COMPLEX
    return _add_certain(genotype_index(out.genotypes[0], ploidy), ploidy, GT, repeats, cell, out)


@helper
def _has_no_reads(fields: Fields, cell: Row) -> bool:
    """GATK has written no-calls as 0/0, which only a GQ or a depth of 0 gives away."""
    for field in (GQ, DP, AD):
        values, highest = fields.values[sample_span(fields, cell.site, field, cell.sample)], 0.0
        if not is_missing(values):
            for value in values:
                highest = value if value > highest else highest
            if highest == 0 or field == DP:  # splitting a record takes other alleles' reads from AD
                return highest == 0
    return False


@helper
def _add_uncertain(
    values: Array, source: int, stated: int, repeats: int, cell: Row, out: Evidence
) -> int:
    if source == DS:
        ploidy = (stated or 2) if 0 <= values[0] <= (stated or 2) else 0
    else:
        ploidy = implied_ploidy(cell.alleles + (cell.unspecified > 0), len(values))
    if ploidy == 0 or stated not in (0, ploidy):
        return BAD_COUNT
    genotypes = genotype_count(cell.alleles, ploidy)
    if ploidy > MAX_PLOIDY or genotypes > len(out.shares):
        return TOO_COMPLEX
    if cell.unspecified and source != DS:
        without_unspecified(values, ploidy, cell, out.genotypes, out.kept[:genotypes])
        values = out.kept[:genotypes]
    shares = out.shares[:genotypes]
    if source == DS:
        from_dosage(values[0], shares)
    elif source != GP:
        is_telling = from_phred(values, -10.0 if source == GL else 1.0, shares)
        return _add_row(shares, ploidy, source, repeats, cell, out) if is_telling else FINE
    elif not from_probabilities(values, shares):
        return FINE
    # These already hold a prior, which EM would count twice. So they are parts of called samples.
    total, problem = 0.0, FINE
    for share in shares:
        total += share
    for index in range(genotypes):
        if shares[index] > 0:
            part = repeats * shares[index] / total
            problem |= _add_certain(index, ploidy, source, part, cell, out)
    return problem


@helper
def _add_certain(
    index: int, ploidy: int, source: int, repeats: float, cell: Row, out: Evidence
) -> int:
    """Count samples that have the genotype with this index."""
    row = out.row_of_called[ploidy, index]
    if row >= cell.rows or out.called[row] != index or out.ploidy[row] != ploidy:
        row = out.row_of_called[ploidy, index] = cell.rows
        if _add_row(out.shares[:0], ploidy, source, 0, cell, out):
            return TOO_COMPLEX
        out.called[row] = index
        for other in range(genotype_count(cell.alleles, ploidy)):
            out.likelihoods[row, other] = other == index
    out.repeats[row] += repeats
    cell.sources |= 1 << source
    return FINE


@helper
def _add_row(
    likelihoods: Floats, ploidy: int, source: int, repeats: int, cell: Row, out: Evidence
) -> int:
    row = cell.rows
    if row == len(out.repeats):
        return TOO_COMPLEX
    for index in range(len(likelihoods)):
        out.likelihoods[row, index] = likelihoods[index]
    out.ploidy[row], out.repeats[row], out.called[row] = ploidy, repeats, -1
    cell.rows, cell.sources = row + 1, cell.sources | 1 << source
    return FINE
