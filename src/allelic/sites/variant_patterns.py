"""Reduces VCF or BCF records to the distinct things that their samples show.

Most samples at a site repeat another's bytes, so each distinct field is parsed only once.
"""

from typing import NamedTuple

import numpy as np

from allelic.genetics.genotypes import Ints
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.jit.native import leading_zeros, load_i64
from allelic.sites.estimates import GL, GT, PATTERN, PL, Patterns
from allelic.sites.variant_bcf import locate_bcf
from allelic.sites.variant_fields import (
    BAD_COUNT,
    BEST,
    CALLED,
    CURSOR,
    FINE,
    PADDING,
    TOO_COMPLEX,
    Fields,
)
from allelic.sites.variant_text import locate_text, skip_blank_lines
from allelic.sites.variant_values import MAX_ALLELES, read_pattern

_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio: odd, so it maps words one to one
_SLOT = row_type(hash=np.int64, shape=np.int32, pattern=np.int32)


class Members(NamedTuple):
    """The samples of each group."""

    samples: Array  # uint32, group by group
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
    slots: Array  # of _SLOT: the latest pattern with each hash; older cells' count as empty
    hashes: Ints  # [samples]
    shown: Array  # [samples]: each one's pattern
    examples: Array  # for each pattern, the first sample that showed it


def decode(
    chunk: Array, records: int, members: Members, bcf_keys: dict[str, int] | None
) -> Decoded:
    """Decode at most ``records`` whole records, which ``PADDING`` bytes follow."""
    samples, cells = len(members.samples), records * (len(members.bounds) - 1)
    # Every value takes at least a byte, and so does every pattern but a cell's empty one.
    patterns = min(len(chunk) + cells, records * samples)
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
    tally = _Tally(
        np.empty(4 << samples.bit_length(), _SLOT),
        np.empty(samples, np.int64),
        np.empty(samples, np.uint32),
        np.empty(patterns + 1, np.uint32),
    )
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
    samples: Array,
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
            problem = read_pattern(data, binary, out.patterns[index], cursor, fields, out.values)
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
    samples: Array,
    row: int,
    cursor: Row,
    fields: Fields,
    tally: _Tally,
    patterns: Array,
) -> None:
    """Add a pattern for each new field. One that a clash has evicted is added again, harmlessly.

    The lookup has no branch, since half of a low-depth site's samples can be new.
    """
    starts, lengths, first = fields.starts[row], fields.lengths[row], cursor.patterns
    slots, hashes, shown, examples = tally
    mask, total = len(slots) - 1, first
    shift = leading_zeros(mask)  # a product's top bits are its best mixed
    for index in range(len(samples)):
        hashes[index] = _hash(data, starts[samples[index]], lengths[samples[index]])
    for index in range(len(samples)):
        sample, slot = samples[index], slots[hashes[index] >> shift & mask]
        shape = lengths[sample] << 3 | fields.sources[sample]
        known = (slot.pattern >= first) & (slot.hash == hashes[index]) & (slot.shape == shape)
        if lengths[sample] > 8 and known:
            known = _same(data, starts[sample], starts[examples[slot.pattern]], lengths[sample])
        shown[index] = slot.pattern = slot.pattern if known else total
        slot.hash, slot.shape, examples[total] = hashes[index], shape, sample
        total += not known
    for index in range(first, total):
        patterns[index].repeats = 0
        patterns[index].source = fields.sources[examples[index]] if row == BEST else GT
    for index in range(len(samples)):
        patterns[shown[index]].repeats += 1
    cursor.patterns, cursor.distinct = total, total - first


@helper
def _hash(data: Array, at: int, length: int) -> int:
    """Different for any two strings of the same length up to eight."""
    digest = 0
    while length > 8:
        digest = (digest >> 29 ^ digest ^ load_i64(data, at)) * _MIXER
        at, length = at + 8, length - 8
    word = load_i64(data, at) & ~(-1 << 4 * length << 4 * length)
    return (digest ^ word) * _MIXER


@helper
def _same(data: Array, one: int, other: int, length: int) -> bool:
    """Compare strings of more than eight bytes."""
    for offset in range(0, length, 8):
        at = min(offset, length - 8)
        if load_i64(data, one + at) != load_i64(data, other + at):
            return False
    return True
