"""Putting CIGARs into one form, and finding the reference that lies under a read."""

import numpy as np

from allelic.jit.compiled import Array, helper, kernel
from allelic.reads.records import (
    DELETE,
    INSERT,
    MATCH,
    PAD,
    SKIP,
    SOFT_CLIP,
    Data,
    Read,
    Reads,
    is_aligned,
    on_reference,
    operation,
    set_operation,
)
from allelic.reads.spans import Spans

_LONGEST_OPERATION = (1 << 28) - 1  # BAM has 28 bits for its length


@helper
def tidy_cigar(data: Data, read: Read) -> None:
    """Write ``=`` and ``X`` as ``M``, drop what has no length, and join equal neighbours."""
    count, last_kind, total = 0, -1, 0
    for step in range(read.operations):
        written, length = operation(data, read, step)
        kind = MATCH if is_aligned(written) else written
        if length == 0 or kind == PAD:
            continue
        if kind != last_kind or total + length > _LONGEST_OPERATION:
            count, last_kind, total = count + 1, kind, 0
        total += length
        if count <= step or kind != written:
            set_operation(data, read, count - 1, kind, total)
    read.operations = count


@helper
def hide_gaps_off_contig(data: Data, read: Read, position: int, contig_length: int) -> None:
    """A read that wraps around is used at both ends of its contig, and each gap at one of them."""
    for step in range(read.operations):
        kind, length = operation(data, read, step)
        end = position + length * on_reference(kind)
        if kind in (INSERT, DELETE) and (position <= 0 or end > contig_length):
            set_operation(data, read, step, SOFT_CLIP if kind == INSERT else SKIP, length)
        position = end


def stretches_of(data: Data, reads: Reads) -> tuple[Spans, Array]:
    """The reads' spans less their skips, in the order of the reads, and the read of each."""
    room = len(reads)
    while True:
        stretches, owners = np.empty((room + 1, 2), np.int64), np.empty(room + 1, np.int64)
        count = _find_stretches(data, reads, stretches, owners)
        if count <= room:
            return stretches[:count], owners[:count]
        room = count


@kernel
def _find_stretches(data: Data, reads: Reads, stretches: Spans, owners: Array) -> int:
    """Once the rows run out the last is reused, and the stretches are only counted."""
    count, spare = 0, len(owners) - 1
    for index in range(len(reads)):
        read = reads[index]
        start = position = read.start
        if read.end - read.start > read.length:  # or it has no skip worth fetching its CIGAR for
            for step in range(read.operations):
                kind, length = operation(data, read, step)
                if kind == SKIP:
                    row = min(count, spare)
                    stretches[row, 0], stretches[row, 1], owners[row] = start, position, index
                    start, count = position + length, count + 1
                position += length * on_reference(kind)
        row = min(count, spare)
        stretches[row, 0], stretches[row, 1], owners[row] = start, read.end, index
        count += 1
    return count
