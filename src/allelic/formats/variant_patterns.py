"""Reduces VCF or BCF records to the distinct things that their samples show.

Most samples at a site repeat another's bytes, so each distinct field is parsed only once.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.compiled import Array, Row, helper, kernel, row_type
from allelic.formats.variant_bcf import locate as locate_bcf
from allelic.formats.variant_bcf import parse as parse_bcf
from allelic.formats.variant_fields import (
    BAD_ALLELE,
    BAD_COUNT,
    BAD_VALUE,
    BEST,
    CALLED,
    CURSOR,
    FINE,
    PADDING,
    TOO_COMPLEX,
    Fields,
)
from allelic.formats.variant_text import locate as locate_text
from allelic.formats.variant_text import parse as parse_text
from allelic.formats.variant_text import skip_blank_lines
from allelic.native import load_i64
from allelic.population.site_estimates import GL, GT, PATTERN, PL, Patterns
from allelic.population.variant_genotypes import MAX_PLOIDY, Ints, genotype_count

MAX_ALLELES, MAX_GENOTYPES = 500, 150_000
_WORST_PHRED = 1e9
_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio: odd, so it maps words one to one
_SLOT = row_type(hash=np.int64, shape=np.int32, pattern=np.int32)


class Members(NamedTuple):
    """The samples of each group."""

    samples: Ints  # group by group
    bounds: Ints  # [groups + 1]


class Decoded(NamedTuple):
    data: Patterns
    most_genotypes: int
    labels: bytes  # a line for each site: CHROM to ALT from a VCF, ID to ALT from a BCF
    places: Ints  # [sites, 2]: a BCF's contig number and position


class RecordError(Exception):
    def __init__(self, problem: int, at: int, sample: int) -> None:
        self.problem, self.at, self.sample = problem, at, sample


class _Tally(NamedTuple):
    slots: Array  # a hash table of _SLOT; those of an earlier cell count as empty
    examples: Array  # for each pattern, the first sample that showed it


def decode(
    chunk: Array, records: int, members: Members, bcf_keys: dict[str, int] | None
) -> Decoded:
    """Decode at most ``records`` whole records, which ``PADDING`` bytes follow."""
    samples, cells = len(members.samples), records * (len(members.bounds) - 1)
    # Every pattern and every value takes at least a byte of the chunk.
    patterns = min(len(chunk), records * samples)
    out = Patterns(
        np.empty(cells, np.int64),
        np.zeros(cells + 1, np.int64),
        np.empty(patterns, PATTERN),
        np.empty(len(chunk), np.float32),
    )
    fields = Fields(
        np.empty((2, samples), np.int32),
        np.empty((2, samples), np.int32),
        np.empty(samples, np.int32),
        np.full(GL + 1, -2),
        np.zeros(GL + 1, np.int64),
    )
    for source, name in ((GT, "GT"), (PL, "PL"), (GL, "GL")):
        fields.keys[source] = (bcf_keys or {}).get(name, -2)
    tally = _Tally(np.empty(4 << samples.bit_length(), _SLOT), np.empty(patterns, np.int32))
    tally.slots["pattern"] = -1
    labels, places = np.empty(2 * len(chunk), np.uint8), np.empty((records, 2), np.int64)
    cursors = np.zeros(1, CURSOR)
    binary = bcf_keys is not None
    problem, at = _decode(chunk, binary, members, cursors, fields, tally, labels, places, out)
    (cursor,) = cursors
    if problem:
        raise RecordError(problem, at, cursor["sample"])
    cells = cursor["sites"] * (len(members.bounds) - 1)
    out = out._replace(alleles=out.alleles[:cells], first_pattern=out.first_pattern[: cells + 1])
    most_genotypes = max(int(cursor["most_genotypes"]), 1)
    return Decoded(out, most_genotypes, labels[: cursor["labelled"]].tobytes(), places)


@kernel
def _decode(
    data: Array,
    binary: bool,
    members: Members,
    cursors: Array,
    fields: Fields,
    tally: _Tally,
    labels: Array,
    places: Ints,
    out: Patterns,
) -> tuple[int, int]:
    """Returns what is wrong, if anything, and where that record starts."""
    cursor, end, groups = cursors[0], len(data) - PADDING, len(members.bounds) - 1
    while True:
        start = cursor.at = cursor.at if binary else skip_blank_lines(data, cursor.at, end)
        if start >= end:
            return FINE, start
        if binary:
            problem = locate_bcf(data, cursor, fields, labels, places[cursor.sites])
        else:
            problem = locate_text(data, cursor, fields, labels)
        if problem or cursor.alleles > MAX_ALLELES:
            return problem or TOO_COMPLEX, start
        for group in range(groups):
            cell = cursor.sites * groups + group
            samples = members.samples[members.bounds[group] : members.bounds[group + 1]]
            problem = _read_cell(data, binary, samples, cursor, fields, tally, out)
            if problem:
                return problem, start
            out.alleles[cell], out.first_pattern[cell + 1] = cursor.alleles, cursor.patterns
        cursor.sites += 1


@helper
def _read_cell(
    data: Array,
    binary: bool,
    samples: Ints,
    cursor: Row,
    fields: Fields,
    tally: _Tally,
    out: Patterns,
) -> int:
    """Add a group's patterns. If likelihoods fit neither the alleles nor GT, use GT throughout."""
    first_pattern, first_value, problem = cursor.patterns, cursor.values, FINE
    for row in range(BEST if cursor.alleles > 1 else CALLED, CALLED - 1, -1):
        cursor.patterns, cursor.values, problem = first_pattern, first_value, FINE
        _count_patterns(data, samples, row, cursor, fields, tally, out.patterns)
        for index in range(first_pattern, cursor.patterns):
            cursor.sample = tally.examples[index]
            problem = _read_pattern(data, binary, out.patterns[index], cursor, fields, out.values)
            if problem:
                break
        if problem != BAD_COUNT or fields.lengths[CALLED, cursor.sample] == 0:
            break
        for slot in range(len(tally.slots)):
            tally.slots[slot].pattern = -1
    return problem


@helper
def _count_patterns(
    data: Array,
    samples: Ints,
    row: int,
    cursor: Row,
    fields: Fields,
    tally: _Tally,
    patterns: Array,
) -> None:
    starts, lengths, first = fields.starts[row], fields.lengths[row], cursor.patterns
    mask, total = len(tally.slots) - 1, first
    for sample in samples:
        start, length = starts[sample], lengths[sample]
        if length == 0:
            continue
        source = fields.sources[sample] if row == BEST else GT
        digest, shape = _hash(data, start, length), length << 3 | source
        at = digest >> 40
        while True:
            slot = tally.slots[at & mask]
            if slot.pattern < first:
                slot.hash, slot.shape, slot.pattern = digest, shape, total
                patterns[total].repeats, patterns[total].source = 0, source
                tally.examples[total] = sample
                total += 1
                break
            if (
                slot.hash == digest
                and slot.shape == shape
                and (
                    length <= 8 or _same(data, start, starts[tally.examples[slot.pattern]], length)
                )
            ):
                break
            at += 1
        patterns[slot.pattern].repeats += 1
    cursor.patterns = total


@helper
def _hash(data: Array, at: int, length: int) -> int:
    """Different for any two strings of the same length up to eight."""
    digest = 0
    while length > 8:
        digest = (digest >> 29 ^ digest ^ load_i64(data, at)) * _MIXER
        at, length = at + 8, length - 8
    word = load_i64(data, at) & ~(-256 << 8 * (length - 1))
    return (digest ^ word) * _MIXER


@helper
def _same(data: Array, one: int, other: int, length: int) -> bool:
    """Compare strings of more than eight bytes."""
    for offset in range(0, length, 8):
        at = min(offset, length - 8)
        if load_i64(data, one + at) != load_i64(data, other + at):
            return False
    return True


@helper
def _read_pattern(
    data: Array, binary: bool, pattern: Row, cursor: Row, fields: Fields, values: Array
) -> int:
    """Parse the cursor's sample: its GT, which tells the ploidy, then any likelihoods."""
    first, sample, copies, count = cursor.values, cursor.sample, 0, 0
    for row in range(1 + (pattern.source != GT)):
        copies = count if count > 1 or (count and not math.isnan(values[first])) else 0
        start = fields.starts[row, sample]
        end = start + fields.lengths[row, sample]
        if binary:
            kind = fields.types[pattern.source if row == BEST else GT]
            count = parse_bcf(data, start, end, kind, row == CALLED, values, first)
        else:
            count = parse_text(data, start, end, values, first)
        if count < 0:
            return BAD_VALUE
    found = values[first : first + count]
    if pattern.source == GT:
        ploidy = _tidy_genotype(found, cursor.alleles)
        if ploidy < 0:
            return BAD_ALLELE
    else:
        ploidy = copies or 1
        while (
            not copies and genotype_count(cursor.alleles, ploidy) < count and ploidy <= MAX_PLOIDY
        ):
            ploidy += 1
        if genotype_count(cursor.alleles, min(ploidy, MAX_PLOIDY + 1)) != count:
            return BAD_COUNT
        ploidy *= _tidy_likelihoods(found, -10.0 if pattern.source == GL else 1.0)
    pattern.ploidy, pattern.first_value, cursor.values = ploidy, first, first + count
    cursor.most_genotypes = max(cursor.most_genotypes, genotype_count(cursor.alleles, ploidy))
    return TOO_COMPLEX if ploidy > MAX_PLOIDY or cursor.most_genotypes > MAX_GENOTYPES else FINE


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
    """Make them phred-scaled, and say whether they differ. A missing one takes the worst value."""
    best, worst = math.inf, -math.inf
    for index in range(len(found)):
        if not math.isnan(found[index]):
            found[index] = max(min(found[index] * to_phred, _WORST_PHRED), -_WORST_PHRED)
            best, worst = min(best, found[index]), max(worst, found[index])
    for index in range(len(found)):
        found[index] = worst if math.isnan(found[index]) else found[index]
    return best < worst
