"""The cohort's candidates: the records' alleles, broken into simple ones, with their evidence."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import (
    ALLELE,
    LONGEST_INDEL,
    Allele,
    Alleles,
    describe,
    normalise,
)
from allelic.calling.discovery.candidates import LEAST_LOG_ODDS, TALLY, add_evidence
from allelic.calling.discovery.loci import Locus
from allelic.calling.genotypes import starts_of
from allelic.calling.join.stored import Record, Stored, call_of, depth_of, phreds_of
from allelic.calling.likelihood.cells import LEAST_SUPPORTING_SHARE
from allelic.calling.likelihood.fractions import LEAST_SUPPORT
from allelic.files.text import COMMA, TAB
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.records import DELETE, INSERT, Codes, N
from allelic.reads.reference import CODES
from allelic.reads.scan import SUBSTITUTE

DROPPED = -1  # the mask of a record's allele that no haplotype of the locus can stand for
NATS = math.log(10) / 10  # in a unit of Phred

_CODES, _SPANNING = np.frombuffer(CODES, np.uint8), ord("*")
_MOST_SUBSTITUTIONS = 3  # an allele with more is kept whole, as assembly proposes it
_FIRM_SCORE = 1.0  # so that it is a candidate, and a plain one, whatever the other samples say

# One allele of one record, REF and <NON_REF> included.
Listing = Row
_LISTING = row_type(
    first_part="i4",
    parts="i4",  # none if it is REF, or cannot be genotyped
    reads="i4",
    log_ratio="f4",  # of the best genotype with it to the best without it
    firm="?",  # whether it is called or has real support
    is_lost="?",  # whether it is firm, but cannot be genotyped
)


class Listed(NamedTuple):
    """The records, and how their alleles are made of the candidates."""

    stored: Stored
    first: Array  # by row, its first listing
    listings: Array
    parts: Array  # each one's number among the candidates, or DROPPED
    alleles: Alleles  # the candidates, by key
    pool: Codes


class WrongBaseError(Exception):
    """Its argument is the row whose REF is not the reference's."""


def list_alleles(stored: Stored, positions: Array, reference: Codes) -> Listed:
    """``positions`` are those of the rows that are not blocks."""
    sizes = stored.rows["alleles"].astype(np.int64) * ~stored.rows["is_block"]
    room, listings = (_MOST_SUBSTITUTIONS + 1) * int(sizes.sum()), np.zeros(sizes.sum(), _LISTING)
    parts, pool = np.zeros(room, ALLELE), _CODES[stored.letters]
    wrong, count = _split_all(stored, positions, reference, pool, listings, parts)
    if wrong >= 0:
        raise WrongBaseError(wrong)
    _, first, numbers = np.unique(parts["key"][:count], return_index=True, return_inverse=True)
    alleles, samples = parts.take(first), len(stored.first) - 1
    _score(listings, numbers, samples, reference, pool, np.zeros(len(alleles), TALLY), alleles)
    kept = alleles["score"] > LEAST_LOG_ODDS
    numbers = np.where(kept, kept.cumsum() - 1, DROPPED)[numbers]
    return Listed(stored, starts_of(sizes), listings, numbers, alleles.compress(kept), pool)


@helper
def mask_of(listed: Listed, row: int, allele: int, locus: Locus) -> int:
    """The part of a record's allele that lies in a locus, or DROPPED."""
    listing, mask = listed.listings[listed.first[row] + allele], 0
    if listing.is_lost:
        return DROPPED
    last = listed.alleles[locus.first_allele + locus.alleles - 1]
    for part in range(listing.first_part, listing.first_part + listing.parts):
        number = listed.parts[part]
        if 0 <= number - locus.first_allele < locus.alleles:
            mask |= 1 << number - locus.first_allele
        elif number == DROPPED or listed.alleles[number].position == last.position:
            return DROPPED
    return mask


@helper
def has_real_support(record: Record, reads: int, of: int) -> bool:
    return reads >= (1 if record.is_pooled else max(LEAST_SUPPORT, LEAST_SUPPORTING_SHARE * of))


@helper
def _weigh(stored: Stored, record: Record, genotype: Array, listings: Array) -> None:
    phreds, called, total = phreds_of(stored, record), call_of(stored, record), 0
    for allele in range(record.alleles):
        reads = depth_of(stored, record, allele, 0) + depth_of(stored, record, allele, 1)
        listings[allele].reads, total = reads, total + reads
    for allele in range(1, record.alleles):
        listing, having, lacking = listings[allele], math.inf, math.inf
        listing.firm = has_real_support(record, listing.reads, total)
        first_genotype(genotype, record.ploidy)
        for index in range(record.genotypes):
            has = False
            for copy in range(record.ploidy):
                has |= genotype[copy] == allele
                listing.firm |= called[copy] == allele
            having = min(having, phreds[index]) if has else having
            lacking = lacking if has else min(lacking, phreds[index])
            next_genotype(genotype, record.ploidy)
        listing.log_ratio = NATS * (lacking - having)


@helper
def _set(part: Allele, position: int, kind: int, length: int, payload: int) -> None:
    """``payload`` is a substitution's base, or the place of an insertion's bases."""
    part.position, part.kind, part.length, part.score = position, kind, length, -math.inf
    part.base, part.inserted = payload * (kind == SUBSTITUTE), payload


@helper
def _best_gap(ref: Codes, alt: Codes) -> tuple[int, int]:
    """The bases before the one gap that leaves the fewest substitutions, and how many it leaves."""
    paired, differing = min(len(ref), len(alt)), 0
    for at in range(paired):
        differing += ref[len(ref) - 1 - at] != alt[len(alt) - 1 - at]
    best, fewest = 0, paired + 1
    for at in range(paired):
        differing += int(ref[at] != alt[at])
        differing -= int(ref[len(ref) - paired + at] != alt[len(alt) - paired + at])
        if differing < fewest:
            best, fewest = at + 1, differing
    return best, fewest


@helper
def _split(position: int, ref: Codes, alt: Codes, alt_at: int, parts: Alleles) -> int:
    """Write an allele's parts and return their number. ``alt_at`` is its place in the pool."""
    (gap, differing), growth, count = _best_gap(ref, alt), len(alt) - len(ref), 0
    if differing > _MOST_SUBSTITUTIONS:
        lead = trail = 0
        while ref[lead] == alt[lead]:
            lead += 1
        while ref[len(ref) - 1 - trail] == alt[len(alt) - 1 - trail]:
            trail += 1
        _set(parts[0], position + lead - 1, INSERT, len(alt) - lead - trail, alt_at + lead)
        _set(parts[1], position + lead - 1, DELETE, len(ref) - lead - trail, 0)
        return 2
    for at in range(min(len(ref), len(alt))):
        in_ref, in_alt = at + max(-growth, 0) * (at >= gap), at + max(growth, 0) * (at >= gap)
        if ref[in_ref] != alt[in_alt]:
            _set(parts[count], position + in_ref, SUBSTITUTE, 1, alt[in_alt])
            count += 1
    if growth:
        kind = INSERT if growth > 0 else DELETE
        _set(parts[count], position + gap - 1, kind, abs(growth), alt_at + gap)
    return count + (growth != 0)


@helper
def _is_usable(parts: Alleles, reference: Codes, pool: Codes) -> bool:
    """It also sets their keys. None moves: its caller knew what else lay on its haplotype."""
    usable = True
    for index in range(len(parts)):
        part = parts[index]
        usable &= 0 < part.length <= LONGEST_INDEL
        usable = usable and normalise(part, reference, pool, part.position)
    return usable


@kernel
def _split_all(
    stored: Stored, positions: Array, reference: Codes, pool: Codes, listings: Array, parts: Alleles
) -> tuple[int, int]:
    """Returns the row with a wrong REF or -1, and the number of parts."""
    genotype, count, records, first = np.empty(MOST_PLOIDY, np.int64), 0, 0, 0
    for row in range(len(stored.rows)):
        record = stored.rows[row]
        if record.is_block:
            continue
        position, at = positions[records], record.first_letter + record.end - record.key
        ref = reference[position : position + record.end - record.key]
        for index in range(len(ref)):
            claimed = pool[record.first_letter + index]
            if claimed != ref[index] and claimed != N and ref[index] != N:
                return row, 0
        _weigh(stored, record, genotype, listings[first:])
        for allele in range(1, record.alleles):
            start = at = at + 1
            is_plain = True
            while stored.letters[at] != COMMA and stored.letters[at] != TAB:
                is_plain, at = is_plain and pool[at] != N, at + 1
            listing = listings[first + allele]
            if is_plain and at > start and max(len(ref), at - start) <= 4 * LONGEST_INDEL:
                size = _split(position, ref, pool[start:at], start, parts[count:])
                size *= _is_usable(parts[count : count + size], reference, pool)
                listing.first_part, listing.parts, count = count, size, count + size
            # A * stands for a deletion that has a record of its own.
            is_named = allele != record.other and stored.letters[start] != _SPANNING
            listing.is_lost = listing.firm and is_named and listing.parts == 0
        records, first = records + 1, first + record.alleles
    return -1, count


@kernel
def _score(
    listings: Array,
    numbers: Array,
    samples: int,
    reference: Codes,
    pool: Codes,
    tallies: Array,
    alleles: Alleles,
) -> None:
    for number in range(len(alleles)):
        describe(alleles[number], reference, pool)
    for index in range(len(listings)):
        listing = listings[index]
        for part in range(listing.first_part, listing.first_part + listing.parts):
            allele = alleles[numbers[part]]
            add_evidence(allele, tallies[numbers[part]], listing.log_ratio, samples)
            allele.reads = max(allele.reads, listing.reads)
            allele.score = max(allele.score, _FIRM_SCORE) if listing.firm else allele.score
