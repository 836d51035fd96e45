"""How many fragments lie over each position, candidate or not."""

import numpy as np

from allelic.calling.discovery.observations import fragment_name
from allelic.jit.compiled import Array, helper, kernel
from allelic.reads.batch import Batch
from allelic.reads.hashes import name_table, slot_of
from allelic.reads.records import (
    DELETE,
    PAIRED,
    Data,
    N,
    Read,
    Reads,
    base_at,
    is_aligned,
    on_read,
    on_reference,
    operation,
    qualities_start,
)

# From these on, a read's say against another allele is within a tenth of the most that it can be.
TELLING_MAPQ, _TELLING_QUALITY = 12, 9


def fragment_depths(batch: Batch, sample: int) -> tuple[Array, Array]:
    """By position: all of a sample's fragments, and those with a base there that can be trusted."""
    reads = batch.reads[batch.first_read[sample] : batch.first_read[sample + 1]]
    steps, trusted = (np.zeros(len(batch.reference) + 1, np.int32) for _ in range(2))
    names = name_table(int(np.count_nonzero(reads["to_mate"] <= 0)))
    _count(batch.data, reads, names, np.zeros(len(names), np.int32), steps, trusted)
    return steps[:-1].cumsum(dtype=np.int32), trusted[:-1]


@helper
def _add_trusted(data: Data, read: Read, offset: int, out: Array) -> None:
    qualities = data[qualities_start(read) + offset :]
    for at in range(len(out)):
        out[at] += qualities[at] >= _TELLING_QUALITY
    # Few reads have an N, so the packed bases are first searched in a form that vectorises.
    packed, has_n = data[read.bases + (offset >> 1) :], False
    for at in range((len(out) + 2) // 2):
        has_n |= (packed[at] & N == N) | (packed[at] >> 4 == N)
    if has_n:
        for at in range(len(out)):
            out[at] -= base_at(data, read, offset + at) == N and qualities[at] >= _TELLING_QUALITY


@kernel
def _count(
    data: Data, reads: Reads, names: Array, ends: Array, steps: Array, trusted: Array
) -> None:
    for index in range(len(reads)):
        read, position, offset, counted_to = reads[index], reads[index].start, 0, 0
        if read.flag & PAIRED and read.to_mate <= 0:  # where mates overlap, the first one counts
            slot = slot_of(names, fragment_name(read, index))
            counted_to, ends[slot] = ends[slot], max(ends[slot], read.end)
        for step in range(read.operations):
            kind, length = operation(data, read, step)
            start, end = max(position, counted_to), position + length * on_reference(kind)
            if start < end and (is_aligned(kind) or kind == DELETE):
                steps[start] += 1
                steps[end] -= 1
                if kind != DELETE and read.mapq >= TELLING_MAPQ:
                    _add_trusted(data, read, offset + start - position, trusted[start:end])
            position, offset = end, offset + length * on_read(kind)
