"""Observations: the part of each read that lies over each locus."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_REPEAT, Alleles
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.loci import Loci, Locus
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.jit.native import prefetch
from allelic.reads.batch import PADDING, Batch, bisect
from allelic.reads.cigars import stretches_of
from allelic.reads.hashes import first_slot, name_table, slot_of
from allelic.reads.records import (
    MATE_UNMAPPED,
    PAIRED,
    PROPER_PAIR,
    SKIP,
    SUPPLEMENTARY,
    Data,
    Read,
    Reads,
    is_aligned,
    mixed,
    name_hash,
    on_read,
    on_reference,
    operation,
)
from allelic.reads.scan import GOOD_QUALITY, SUBSTITUTE, Differences
from allelic.reads.spans import Spans

FLANK = 10  # bases on each side of a locus that hold a realigned read in place
_LOOK_BACK = LONGEST_REPEAT + 2 * FLANK  # no later locus reaches farther back than this
_ODD_CLIP, _ODD_PART = 8, 20  # a clip is odd from so many bases, and from one part in so many
_AHEAD = 8  # reads

Observation = Row
OBSERVATION = row_type(
    shown="i8",  # a bit for each of the locus's alleles that the alignment shows
    read="i4",
    fragment="i4",  # shared by mates, within one block
    start="i4",  # the aligned part of the reference, within the locus and its flanks
    end="i4",
    first="i4",  # the bases of the read that are aligned there
    last="i4",
    mismatches="f4",  # confident differences elsewhere in the read, per 100 bases
    odd="?",  # clipped, split, or without a proper mate
)


class Observations(NamedTuple):
    rows: Array  # OBSERVATION rows, by locus and then by sample
    first: Array  # (loci × samples + 1,)
    fragments: int  # fragment numbers are below this


def observe(batch: Batch, found: Differences, candidates: Candidates, loci: Loci) -> Observations:
    samples = len(batch.first_read) - 1
    # A read starts its search at the first locus that ends after it starts.
    ends = np.maximum.accumulate(loci["end"])
    starts = np.minimum.accumulate(loci["start"][::-1])[::-1].copy()
    first = np.zeros(len(loci) * samples + 1, np.int64)
    stretches, owners = stretches_of(batch.data, batch.reads)  # an intron is no observation
    overlapped = np.empty((len(stretches), 3), np.int32)
    counts = first[1:].reshape(len(loci), samples)
    named = _count(batch.reads, stretches, owners, loci, (starts, ends), overlapped, counts)
    first = first.cumsum()
    rows = np.empty(first[-1], OBSERVATION)
    names = name_table(named)
    _observe(batch, found, candidates, loci, overlapped, first[:-1].copy(), names, rows)
    if len(batch.thinned):
        places = loci["start"].repeat(np.diff(first[::samples]))
        counts = batch.counts_at(rows["read"], places)
        rows, first = rows.compress(counts), np.r_[0, counts.cumsum()][first]
    return Observations(rows, first, len(names))


@helper
def is_realigned(locus: Locus) -> bool:
    """A single position with only substitutions is read straight off the alignments."""
    return bool(locus.end - locus.start > 1)


@kernel
def _count(
    reads: Reads,
    stretches: Spans,
    owners: Array,
    loci: Loci,
    bounds: tuple[Array, Array],
    overlapped: Array,
    counts: Array,
) -> int:
    """Find each stretch's range of the loci and its read, and count the reads of each cell.

    Returns the most names that their fragments can need: one for each block that they have loci in.
    """
    (starts, ends), first, last, named = bounds, 0, 0, 0
    for index in range(len(stretches)):
        start, end, read = stretches[index, 0], stretches[index, 1], owners[index]
        if index and abs(start - stretches[index - 1, 0]) > PADDING:
            first = bisect(ends, start)
        while first > 0 and ends[first - 1] > start:
            first -= 1
        while first < len(ends) and ends[first] <= start:
            first += 1
        # A locus under two exons of a read is observed once.
        overlapped[index, 0] = last = (
            max(first, last) if index and read == owners[index - 1] else first
        )
        block = -1
        while last < len(ends) and starts[last] < end:
            counts[last, reads[read].sample] += 1
            named, block = named + (loci[last].block != block), loci[last].block
            last += 1
        overlapped[index, 1], overlapped[index, 2] = last, read
    return named


@helper
def _seek(
    data: Data, read: Read, cursor: tuple[int, int, int], target: int
) -> tuple[int, int, int]:
    """Move a cursor (operation, position, offset) on to the operation that holds ``target``."""
    step, position, offset = cursor
    while step < read.operations:
        kind, length = operation(data, read, step)
        if position + length * on_reference(kind) > target:
            break
        position += length * on_reference(kind)
        offset += length * on_read(kind)
        step += 1
    return step, position, offset


@helper
def _cut(
    data: Data, read: Read, cursor: tuple[int, int, int], locus: Locus, row: Observation
) -> None:
    """Find the read's bases over a locus. Of a spliced read, those of one exon."""
    flank = FLANK if is_realigned(locus) else 0
    low, high = locus.start - flank, locus.end + flank
    step, position, offset = cursor
    row.start = row.end = row.first = row.last = 0
    while step < read.operations and position < high:
        kind, length = operation(data, read, step)
        if kind == SKIP and length:
            if row.end > locus.start:
                break
            row.end = 0
        elif is_aligned(kind) and position + length > low:
            if row.end == 0:
                row.start = max(position, low)
                row.first = offset + row.start - position
            row.end = min(position + length, high)
            row.last = offset + row.end - position
        position += length * on_reference(kind)
        offset += length * on_read(kind)
        step += 1
    if row.end <= locus.start or row.start >= locus.end:
        row.last = row.first


@helper
def fragment_name(read: Read, index: int) -> int:
    """A hash that mates share. ``index`` tells unpaired reads apart."""
    return mixed(name_hash(read), read.sample if read.flag & PAIRED else -1 - index)


@helper
def _is_confident(difference: Row) -> bool:
    is_gap = (difference.kind != SUBSTITUTE) & (difference.kind != SKIP)
    return bool(is_gap | (difference.quality >= GOOD_QUALITY))


@helper
def _is_odd(read: Read, clipped: int) -> bool:
    improper = read.flag & (PAIRED | PROPER_PAIR) == PAIRED
    split = read.flag & (MATE_UNMAPPED | SUPPLEMENTARY) != 0
    return bool(improper or split or clipped >= max(_ODD_CLIP, read.length // _ODD_PART))


@helper
def _shown(differences: Array, keys: Array, alleles: Alleles, locus: Locus) -> tuple[int, int]:
    """The mask of the locus's alleles among a read's differences, and the confident ones there."""
    mask = confident = 0
    for index in range(len(differences)):
        if differences[index].position >= locus.end:
            break
        if differences[index].position >= locus.start:
            confident += _is_confident(differences[index])
            for bit in range(locus.alleles):
                mask |= int(alleles[locus.first_allele + bit].key == keys[index]) << bit
    return mask, confident


@kernel
def _observe(
    batch: Batch,
    found: Differences,
    candidates: Candidates,
    loci: Loci,
    overlapped: Array,
    next_row: Array,
    names: Array,
    rows: Array,
) -> None:
    samples = len(batch.first_read) - 1
    for stretch in range(len(overlapped)):
        soon = min(stretch + _AHEAD, len(overlapped) - 1)
        if overlapped[soon, 0] < overlapped[soon, 1]:
            coming, its_block = batch.reads[overlapped[soon, 2]], loci[overlapped[soon, 0]].block
            prefetch(batch.data, coming.cigar)
            name = mixed(fragment_name(coming, overlapped[soon, 2]), its_block)
            prefetch(names, first_slot(names, name))
        if overlapped[stretch, 0] == overlapped[stretch, 1]:
            continue
        index = overlapped[stretch, 2]
        read = batch.reads[index]
        nearest, last = found.first[index], found.first[index + 1]
        confident = 0
        for at in range(nearest, last):
            confident += _is_confident(found.rows[at])
        odd = _is_odd(read, found.clipped[index])
        name = fragment_name(read, index)
        cursor, block, fragment = (0, read.start, 0), -1, 0
        for number in range(overlapped[stretch, 0], overlapped[stretch, 1]):
            locus, cell = loci[number], number * samples + read.sample
            row = rows[next_row[cell]]
            next_row[cell] += 1
            if locus.block != block:
                block, fragment = locus.block, slot_of(names, mixed(name, locus.block))
            cursor = _seek(batch.data, read, cursor, locus.start - _LOOK_BACK)
            _cut(batch.data, read, cursor, locus, row)

            while nearest < last and found.rows[nearest].position < locus.start - _LOOK_BACK:
                nearest += 1
            row.shown, here = _shown(
                found.rows[nearest:last], candidates.keys[nearest:], candidates.alleles, locus
            )
            row.read, row.fragment, row.odd = index, fragment, odd
            row.mismatches = (confident - here) * 100 / max(read.length - found.clipped[index], 100)
