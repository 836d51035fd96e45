"""Each cell's likelihoods, from its sample's records and blocks over the locus.

A record speaks for the alleles that it lists and, by <NON_REF>, for any other under its REF.
Blocks speak for the rest. Records that were one haplotype in the sample's own call each hold
all the evidence for it, so the strongest of them counts. Other evidence is added up, and so is
that of their phase.
"""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Allele, Alleles, last_touched
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, Masks, masks_of
from allelic.calling.discovery.loci import MOST_ALLELES, Locus, alleles_of
from allelic.calling.genotypes import Hypotheses, Likelihoods, genotypes_of
from allelic.calling.join.alleles import DROPPED, NATS, Listed, has_real_support
from allelic.calling.join.cells import Cell, Cells, listed_bits, shift_of
from allelic.calling.join.stored import Record, Stored, call_of, phreds_of
from allelic.calling.likelihood.cells import FINDING, Finding, Findings
from allelic.calling.likelihood.fractions import LEAST_LOG_LIKELIHOOD
from allelic.calling.model.artefacts import CLEAN, EXPLANATIONS
from allelic.calling.output.filters import FLAGS
from allelic.calling.priors.transmission import pair_index
from allelic.genetics.genotypes import first_genotype, genotype_index, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, helper, kernel
from allelic.reads.scan import SUBSTITUTE

# The reads of a block that span an indel's repeat are reckoned as if they were this short; tuned.
_SHORT_READ, _LEAST_SPANNING = 70, 0.2
_NO_PHRED = 1 << 30
# By explanation, the flags of the records that blame it. A second strain's are Mixed.
_BLAME = np.array([FLAGS[explanation.filter] for explanation in EXPLANATIONS])
_BLAME[FLAGS["Minority"] == _BLAME] |= FLAGS["Mixed"]
_MISMAPPED = FLAGS["Mismapped"]


class _Scratch(NamedTuple):
    haplotypes: Masks  # as the cell's sample has them
    masks: Masks  # of a record's alleles
    allele_of: Array  # by haplotype, or by the record's allele
    phreds: Array  # by the record's genotype
    before: Array  # by the cell's genotype, the sum over the sample's earlier loci
    margins: Array  # (alleles, copies) in Phred, against the reference
    genotype: Array
    alleles: Array


def restore(listed: Listed, hypotheses: Hypotheses, cells: Cells) -> tuple[Likelihoods, Findings]:
    shape, size, rows = hypotheses.ploidy.shape, hypotheses.size, listed.stored.rows
    likelihoods = Likelihoods(
        hypotheses, np.zeros(size), np.zeros(shape, np.bool_), np.zeros(shape, np.float32)
    )
    findings = Findings(np.zeros(shape, FINDING), np.zeros(size, np.uint8))
    alleles = max(int(rows["alleles"].max()), MOST_HAPLOTYPES)
    scratch = _Scratch(
        haplotypes=np.empty(MOST_HAPLOTYPES, np.int64),
        masks=np.empty(alleles, np.int64),
        allele_of=np.empty(alleles, np.int64),
        phreds=np.empty(rows["genotypes"].max(), np.int64),
        before=np.empty(np.diff(hypotheses.first.ravel(), append=size).max()),
        margins=np.empty((MOST_ALLELES, MOST_PLOIDY + 1)),
        genotype=np.empty(MOST_PLOIDY, np.int64),
        alleles=np.empty(MOST_PLOIDY, np.int64),
    )
    _restore(listed, cells, scratch, likelihoods, findings)
    return likelihoods, findings


@helper
def _bits_under(record: Record, alleles: Alleles, shift: int) -> int:
    bits, start, end = 0, record.key - shift, record.end - shift
    for bit in range(len(alleles)):
        bits |= int(alleles[bit].position < end and last_touched(alleles[bit]) >= start) << bit
    return bits


@helper
def _index_of(ploidy: int, repeats: int, scratch: _Scratch) -> int:
    """The record's number for ``scratch.genotype``, with each copy taken ``repeats`` times."""
    for copy in range(ploidy * repeats):
        allele, place = scratch.allele_of[scratch.genotype[copy // repeats]], copy
        while place and scratch.alleles[place - 1] > allele:
            scratch.alleles[place], place = scratch.alleles[place - 1], place - 1
        scratch.alleles[place] = allele
    return genotype_index(scratch.alleles, ploidy * repeats)


@helper
def _first_with(mask: int, record: Record, masks: Masks, otherwise: int) -> int:
    for allele in range(record.alleles):
        if masks[allele] == mask != DROPPED:
            return allele
    return otherwise


@helper
def _add_record(
    stored: Stored,
    record: Record,
    haplotypes: Masks,
    bits: int,
    ploidy: int,
    scratch: _Scratch,
    out: Array,
) -> None:
    """Raise each genotype's Phred to the record's. Alleles that are alike here count as one."""
    phreds = phreds_of(stored, record)
    for allele in range(record.alleles):
        scratch.allele_of[allele] = _first_with(
            scratch.masks[allele], record, scratch.masks, allele
        )
    for index in range(record.genotypes):
        scratch.phreds[index] = _NO_PHRED
    first_genotype(scratch.genotype, record.ploidy)
    for index in range(record.genotypes):
        merged = _index_of(record.ploidy, 1, scratch)
        scratch.phreds[merged] = min(scratch.phreds[merged], phreds[index])
        next_genotype(scratch.genotype, record.ploidy)

    for haplotype in range(len(haplotypes)):
        mask = haplotypes[haplotype] & bits
        scratch.allele_of[haplotype] = _first_with(mask, record, scratch.masks, record.other)
    first_genotype(scratch.genotype, ploidy)
    for index in range(len(out)):
        phred = scratch.phreds[_index_of(ploidy, record.ploidy // ploidy, scratch)]
        out[index] = max(out[index], scratch.before[index] + phred)
        next_genotype(scratch.genotype, ploidy)


@helper
def _find_support(listed: Listed, row: int, bits: int, masks: Masks, finding: Finding) -> None:
    record, listings, bit = listed.stored.rows[row], listed.listings[listed.first[row] :], 1
    while bit <= bits:
        in_favour = total = 0
        for allele in range(record.alleles if bit & bits else 0):
            in_favour += listings[allele].reads * (max(masks[allele], 0) & bit != 0)
            total += listings[allele].reads
        finding.supported |= bit * has_real_support(record, in_favour, total)
        finding.opposed |= bit * has_real_support(record, total - in_favour, total)
        bit <<= 1


@helper
def _set_margins(
    stored: Stored, cell: Cell, allele: Allele, shift: int, ploidy: int, out: Array
) -> None:
    """The blocks' say against 1, 2, ... copies of an allele.

    Only reads that span an indel's repeat speak against it, so there a part of the weakest counts.
    """
    key, start, end = allele.position + shift, allele.start + shift, allele.end + shift
    covered, is_first = start, True
    spanning = max(1 - (end - start) / _SHORT_READ, _LEAST_SPANNING) if end > start + 1 else 1.0
    for row in range(cell.first, cell.last):
        block = stored.rows[row]
        if block.end <= start or block.key >= end:
            continue
        covered = max(covered, block.end) if block.key <= covered else covered
        if not block.is_block or block.ploidy % ploidy:
            continue
        # A longer block does not say which of its positions favours another allele, or which.
        is_own = block.key == key == block.end - 1 and allele.kind == SUBSTITUTE
        phreds = phreds_of(stored, block)
        for copies in range(1, ploidy + 1):
            margin = phreds[copies * block.ploidy // ploidy] - phreds[0]
            margin = margin if is_own else max(margin, 0) * spanning
            out[copies] = margin if is_first else min(out[copies], margin)
        is_first = False
    for copies in range(ploidy + 1 if is_first or covered < end else 1):
        out[copies] = 0.0


@helper
def _add_blocks(haplotypes: Masks, bits: int, ploidy: int, scratch: _Scratch, out: Array) -> None:
    """A haplotype has the margin of its least likely allele, for all the copies that differ."""
    genotype = scratch.genotype
    first_genotype(genotype, ploidy)
    for index in range(len(out)):
        differing, least = 0, np.inf
        for copy in range(ploidy):
            differing += haplotypes[genotype[copy]] & bits != 0
        for copy in range(ploidy):
            mask, bit, margin = haplotypes[genotype[copy]] & bits, 0, -np.inf
            while mask >> bit:
                margin = max(margin, scratch.margins[bit, differing]) if mask >> bit & 1 else margin
                bit += 1
            least = min(least, margin) if mask else least
        out[index] += least if differing else 0.0
        next_genotype(genotype, ploidy)


@helper
def _are_one_haplotype(stored: Stored, one: Record, other: Record) -> bool:
    """Whether they had the same fragments in the sample's own call, and ALT on the same copies."""
    is_alike = one.depth == other.depth and one.mapq == other.mapq and one.ploidy == other.ploidy
    for copy in range(one.ploidy if is_alike else 0):
        is_alike &= (call_of(stored, one)[copy] > 0) == (call_of(stored, other)[copy] > 0)
    return bool(is_alike and one.paralogous == other.paralogous)


@helper
def _add_records(
    listed: Listed,
    locus: Locus,
    cell: Cell,
    haplotypes: Masks,
    ploidy: int,
    scratch: _Scratch,
    out: tuple[Array, Finding],
) -> tuple[int, int, float]:
    """Returns the alleles that they speak for, their flags, and the chance of a paralog."""
    (phreds, finding), rows, alleles = out, listed.stored.rows, alleles_of(listed.alleles, locus)
    in_any, spoken, flags, paralogous, last = 0, 0, 0, 0.0, 0
    for row in range(cell.first, cell.last):
        if not rows[row].is_block:
            in_any |= listed_bits(listed, row, locus, scratch.masks)
    for row in range(cell.first, cell.last):
        record = rows[row]
        if record.is_block or record.ploidy % ploidy:
            continue
        own = listed_bits(listed, row, locus, scratch.masks)
        # An allele that has a record of its own counts as REF in the others.
        bits = own | _bits_under(record, alleles, shift_of(listed, locus)) & ~in_any
        if not bits:
            continue
        if not (spoken and _are_one_haplotype(listed.stored, rows[last], record)):
            for index in range(len(phreds)):
                scratch.before[index] = phreds[index]
        _add_record(listed.stored, record, haplotypes, bits, ploidy, scratch, phreds)
        _find_support(listed, row, own, scratch.masks, finding)
        spoken, flags, last = spoken | bits, flags | record.flags, row
        paralogous = max(paralogous, record.paralogous or 1.0 * (record.flags & _MISMAPPED != 0))
    return spoken, flags, paralogous


@helper
def _orientation(haplotypes: tuple[int, int], called: tuple[int, int, int]) -> int:
    """1 if they have a record's two alleles in its order, -1 if in the other, or else 0."""
    first, second, bits = called
    own = haplotypes[0] & bits, haplotypes[1] & bits
    return int(own == (first, second)) - int(own == (second, first))


@helper
def _add_phase(
    listed: Listed, locus: Locus, cell: Cell, haplotypes: Masks, masks: Masks, out: Array
) -> None:
    """Under the wrong phase of two heterozygotes, as many reads misfit as under a homozygote."""
    last, last_set, last_margin = (0, 0, 0), 0, 0
    for row in range(cell.first, cell.last):
        record = listed.stored.rows[row]
        if record.is_block or record.ploidy != 2 or not record.phase_set:
            continue
        bits, call = listed_bits(listed, row, locus, masks), call_of(listed.stored, record)
        called, phreds = (masks[call[0]], masks[call[1]], bits), phreds_of(listed.stored, record)
        if called[0] == called[1] or DROPPED in called:
            continue
        margin = min(phreds[pair_index(call[0], call[0])], phreds[pair_index(call[1], call[1])])
        for high in range(len(haplotypes) if record.phase_set == last_set else 0):
            for low in range(high):
                pair = haplotypes[low], haplotypes[high]
                if _orientation(pair, called) * _orientation(pair, last) < 0:
                    out[pair_index(low, high)] += min(margin, last_margin)
        last, last_set, last_margin = called, record.phase_set, margin


@kernel
def _restore(
    listed: Listed, cells: Cells, scratch: _Scratch, out: Likelihoods, findings: Findings
) -> None:
    for number in range(len(out.of.loci)):
        locus, masks = out.of.loci[number], masks_of(out.of.haplotypes, number)
        alleles, shift = alleles_of(listed.alleles, locus), shift_of(listed, locus)
        haplotypes = scratch.haplotypes[: len(masks)]
        for sample in range(cells.shape[1]):
            cell, ploidy = cells[number, sample], out.of.ploidy[number, sample]
            if ploidy == 0 or cell.first == cell.last or cell.is_crowded:
                continue
            for index in range(len(masks)):
                haplotypes[index] = cell.own if masks[index] == cell.common else masks[index]
            part, spoken, winner = genotypes_of(out.of, number, sample), 0, CLEAN
            phreds = out.logs[part]
            if cell.has_records:
                both = phreds, findings.cells[number, sample]
                spoken, flags, out.paralogous[number, sample] = _add_records(
                    listed, locus, cell, haplotypes, ploidy, scratch, both
                )
                if ploidy == 2:
                    _add_phase(listed, locus, cell, haplotypes, scratch.masks, phreds)
                for each in range(len(_BLAME)):
                    winner = each if flags & _BLAME[each] else winner
            for bit in range(len(alleles)):
                if not spoken >> bit & 1:
                    margins = scratch.margins[bit]
                    _set_margins(listed.stored, cell, alleles[bit], shift, ploidy, margins)
            _add_blocks(haplotypes, ~spoken, ploidy, scratch, phreds)

            least = np.inf
            for index in range(len(phreds)):
                least = min(least, phreds[index])
            for at in range(part.start, part.stop):
                out.logs[at] = max(NATS * (least - out.logs[at]), LEAST_LOG_LIKELIHOOD)
                out.informative[number, sample] |= out.logs[at] < 0
                findings.winners[at] = winner
