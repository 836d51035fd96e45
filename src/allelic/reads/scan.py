"""Where reads differ from the reference, found sixteen bases at a time."""

from typing import NamedTuple

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.jit.native import leading_zeros, load_i64, prefetch, swap_bytes
from allelic.reads.batch import Batch
from allelic.reads.records import (
    HARD_CLIP,
    INSERT,
    MATCH,
    SAME_AS_REFERENCE,
    SKIP,
    SOFT_CLIP,
    Codes,
    Data,
    Read,
    Reads,
    base_at,
    is_acgt,
    is_aligned,
    on_read,
    on_reference,
    operation,
    qualities_start,
    quality_at,
)

SUBSTITUTE = MATCH  # the other kinds of difference are the CIGAR's: INSERT, DELETE and SKIP
_AHEAD = 12  # reads fetched early, which is about the time that memory takes to answer
# Unrelated sequences differ at 3 bases in 4, and the worst real reads at 1 in 5.
_READS_TO_JUDGE, _MOST_DIFFERENT = 20, 0.45
GOOD_QUALITY = 20  # errors in worse bases are the sequencer's; in better, mostly the library's
NEARBY = 8  # bases whose qualities fit in one word
_BYTES = 0x0101010101010101  # a 1 in each byte of a word
_BYTES_PER_DIFFERENCE = 48  # of records: a first guess, which is ample for short reads

DIFFERENCE = row_type(
    position="i4",  # an insertion goes before this base
    offset="i4",  # in the read
    length="i4",
    kind="u1",
    base="u1",  # of a substitution, as is the quality
    quality="u1",
    poor="u1",  # how many of the NEARBY bases around it are below GOOD_QUALITY
)


class Differences(NamedTuple):
    rows: Array  # DIFFERENCE rows, by read and then along it. Both bases of a substitution are ACGT
    first: Array  # (reads + 1,) each read's range of the rows
    clipped: Array  # (reads,) bases clipped from both ends


def scan(batch: Batch) -> Differences:
    first, clipped = np.empty(len(batch.reads) + 1, np.int64), np.zeros(len(batch.reads), np.int32)
    room = batch.free // _BYTES_PER_DIFFERENCE
    while True:
        rows = np.empty(room + 1, DIFFERENCE)
        _scan(batch.data, batch.reads, batch.reference, Differences(rows, first, clipped))
        if first[-1] <= room:
            return Differences(rows[: first[-1]], first, clipped)
        room = first[-1]


def check_reference(batch: Batch, found: Differences) -> None:
    """Refuse reads that match the reference hardly better than chance."""
    if (
        len(batch.reads) >= _READS_TO_JUDGE
        and len(found.rows) > _MOST_DIFFERENT * batch.reads["length"].sum()
    ):
        raise AllelicError(
            "the reads disagree with the reference at about half their bases or more; give "
            "`reference` the FASTA that they were aligned to, and check that its .fai is not stale"
        )


@helper
def fill_depth(reads: Reads, found: Differences, first: int, last: int, depth: Array) -> None:
    """How many of ``reads[first:last]`` cover each position. Deletions cover; skips do not."""
    for position in range(len(depth)):
        depth[position] = 0
    for index in range(first, last):
        depth[reads[index].start] += 1
        depth[reads[index].end] -= 1
    for index in range(found.first[first], found.first[last]):
        row = found.rows[index]
        if row.kind == SKIP:
            depth[row.position] -= 1
            depth[row.position + row.length] += 1
    total = 0
    for position in range(len(depth)):
        total += depth[position]
        depth[position] = total


@helper
def count_poor(data: Data, read: Read, first: int) -> int:
    """How many of NEARBY bases are poor, from ``first`` or as near to it as the read allows."""
    word = load_i64(data, qualities_start(read) + max(min(first, read.length - NEARBY), 0))
    # Adding 128 less the limit carries each good quality into the top bit of its byte.
    good = ((word & 127 * _BYTES) + (128 - GOOD_QUALITY) * _BYTES | word) >> 7 & _BYTES
    return NEARBY - (good * _BYTES >> 56) if read.length >= NEARBY else 0


@helper
def _add(
    data: Data,
    read: Read,
    rows: Array,
    count: int,
    kind: int,
    position: int,
    offset: int,
    length: int,
) -> Row:
    """Fill the next row. Once they run out the last is reused, and the caller only counts."""
    row = rows[min(count, len(rows) - 1)]
    row.kind, row.position, row.offset, row.length = kind, position, offset, length
    row.base = row.quality = 0
    row.poor = count_poor(data, read, offset - NEARBY // 2)
    return row


@helper
def _pack(reference: Codes, packed: Array) -> None:
    """Two bases to a byte, as in a BAM record: first from the even positions, then the odd."""
    half = len(packed) // 2
    even, odd = packed[:half], packed[half:]
    for index in range((len(reference) - 1) // 2):
        even[index] = reference[2 * index] << 4 | reference[2 * index + 1]
        odd[index] = reference[2 * index + 1] << 4 | reference[2 * index + 2]


@helper
def _substitutions(
    data: Data,
    read: Read,
    reference: Codes,
    packed: Array,
    block: tuple[int, int, int],
    rows: Array,
    count: int,
) -> int:
    """Add the mismatches of an ungapped block: its position, offset in the read and length."""
    position, offset, length = block
    diagonal, end = position - offset, offset + length
    packed_at = (diagonal & 1) * (len(packed) // 2) + (diagonal >> 1)
    for start in range(offset & ~1, end, 16):
        word = load_i64(data, read.bases + (start >> 1)) ^ load_i64(
            packed, packed_at + (start >> 1)
        )
        word = swap_bytes(word) & -1 << 4 * max(0, start + 16 - end)
        while word:
            nibble = leading_zeros(word) >> 2
            word &= (1 << 60 - 4 * nibble) - 1
            at = start + nibble
            base = base_at(data, read, at)
            if at < offset:
                continue
            if base == SAME_AS_REFERENCE:  # spell it out, so that no later kernel meets an "="
                data[read.bases + (at >> 1)] |= reference[diagonal + at] << 4 - 4 * (at & 1)
            elif is_acgt(base) and is_acgt(reference[diagonal + at]):
                row = _add(data, read, rows, count, SUBSTITUTE, diagonal + at, at, 1)
                row.base, row.quality = base, quality_at(data, read, at)
                count += 1
    return count


@kernel
def _scan(data: Data, reads: Reads, reference: Codes, found: Differences) -> None:
    packed = np.empty(len(reference) // 2 * 2, np.uint8)
    _pack(reference, packed)
    rows, count = found.rows, 0
    for index in range(len(reads)):
        read, soon = reads[index], reads[min(index + _AHEAD, len(reads) - 1)]
        prefetch(data, soon.cigar)
        prefetch(data, soon.cigar + 64)
        prefetch(data, soon.cigar + 128)
        prefetch(data, soon.cigar + 192)
        found.first[index] = count
        position, offset, clipped = read.start, 0, 0
        for step in range(read.operations):
            kind, length = operation(data, read, step)
            if is_aligned(kind):
                block = position, offset, length
                count = _substitutions(data, read, reference, packed, block, rows, count)
            elif SOFT_CLIP <= kind <= HARD_CLIP:
                clipped += length
            elif length and INSERT <= kind <= SKIP:
                _add(data, read, rows, count, kind, position, offset, length)
                count += 1
            position += length * on_reference(kind)
            offset += length * on_read(kind)
        found.clipped[index] = clipped
    found.first[len(reads)] = count
