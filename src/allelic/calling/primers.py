"""Masking primers, which show their own sequence whatever the sample has under them."""

import numpy as np

from allelic.files.primers import Primers
from allelic.jit.compiled import Array, helper, kernel
from allelic.reads.batch import Batch, Positions
from allelic.reads.records import (
    HARD_CLIP,
    PAIRED,
    REVERSE,
    SOFT_CLIP,
    Data,
    N,
    Read,
    Reads,
    on_read,
    on_reference,
    operation,
)
from allelic.reads.spans import Spans

_SLACK = 5  # bases by which an aligner may take an adapter for the reference
_USUAL_PRIMER = 32  # ARTIC's longest have 30 bases
_LONGEST_SHORT_READ, _LONGEST_AMPLICON = 301, 1000  # on a MiSeq
# Without a scheme, amplicons end where at least so many reads do within the slack, and such a share
# of all there; shotgun reads of 100 bases give a twentieth.
_LEAST_READS, _LEAST_SHARE = 10, 0.2


def mask_primers(batch: Batch, primers: Primers | None) -> None:
    """Turn the bases of primers into N, which no later step takes as evidence.

    Without a scheme, that is done only where another amplicon reads through, since the ends of an
    amplicon may be trimmed already.
    """
    size = len(batch.reference)
    if primers is not None:
        left, right = (_placed(batch, side) for side in (primers.left, primers.right))
        _mask(batch.data, batch.reads, *_reaches(left, right, size), np.ones(size, np.bool_))
        return
    rows = np.empty(len(batch.reads), np.int64)
    crowded = batch.reads.take(rows[: _find_crowds(batch.data, batch.reads, rows)])
    for sample in np.unique(crowded["sample"]).tolist():
        reads = batch.reads[batch.first_read[sample] : batch.first_read[sample + 1]]
        _mask_unnamed(batch.data, _around(reads, crowded[crowded["sample"] == sample]), size)


def _around(reads: Reads, crowded: Reads) -> Reads:
    """The reads that may belong to the same amplicons as the crowded ones, or to the next."""
    starts, reach = reads["start"].copy(), crowded["end"] - crowded["start"] + _LONGEST_AMPLICON
    first, last = (starts.searchsorted(crowded["start"] + way * reach) for way in (-1, 1))
    is_near = _depth(first, last, len(reads)) > 0
    reads, is_near = reads[first.min() : last.max()], is_near[first.min() : last.max()]
    return reads if is_near.all() else reads.compress(is_near)  # a pile is too large to copy


def _placed(batch: Batch, primers: Spans) -> Spans:
    positions, held = batch.locate(primers[:, 0].copy())
    placed: Spans = np.column_stack([positions, positions + np.diff(primers)[:, 0]])[held]
    return placed


def _reaches(left: Spans, right: Spans, size: int) -> tuple[Positions, Positions]:
    """For a read that starts at each position, where its primer ends; and likewise for its end."""
    until, since = np.zeros(size + 1, np.int32), np.full(size + 1, size, np.int32)
    for start, end in left.tolist():
        within = until[max(start - _SLACK, 0) : end + 1]  # a trimmed read keeps it as a clip
        within[:] = np.maximum(within, end)
    for start, end in right.tolist():
        within = since[max(start, 0) : end + _SLACK + 1]
        within[:] = np.minimum(within, start)
    return until, since


def _mask_unnamed(data: Data, reads: Reads, size: int) -> None:
    starts, ends = reads["start"].copy(), reads["end"].copy()
    depth = _depth(starts, ends, size)
    # A mate's far end is where the sequencer stopped, and not where its amplicon does.
    is_single, is_reverse = reads["flag"] & PAIRED == 0, reads["flag"] & REVERSE != 0
    # Clips gather at a long indel too. Those of long reads are adapters and barcodes.
    is_whole = ~_clipped_ends(data, reads) | (reads["length"] > _LONGEST_SHORT_READ)
    left = _gatherings(starts[(is_single | ~is_reverse) & is_whole[0]], depth)
    right = _gatherings(ends[(is_single | is_reverse) & is_whole[1]] - 1, depth) + 1
    if len(left) + len(right) == 0:
        return
    until, since = _reaches(
        np.column_stack([left, left + _USUAL_PRIMER]),
        np.column_stack([right - _USUAL_PRIMER, right]),
        size,
    )
    inner = np.maximum(starts, until[starts])
    through = _depth(inner, np.maximum(np.minimum(ends, since[ends]), inner), size)
    _mask(data, reads, until, since, through >= _LEAST_READS)


@helper
def _is_clipped(data: Data, read: Read, side: int) -> bool:
    kind, length = operation(data, read, side * (read.operations - 1))
    return SOFT_CLIP <= kind <= HARD_CLIP and length > _SLACK


@kernel
def _find_crowds(data: Data, reads: Reads, rows: Array) -> int:
    """List a read for each place at which several start, unless it is where their clips begin."""
    count, start = 0, -1
    for index in range(len(reads) - _LEAST_READS + 1):
        read = reads[index]
        if 0 <= reads[index + _LEAST_READS - 1].start - read.start <= 1 and read.start != start:
            whole = 0
            for other in reads[index : index + _LEAST_READS]:
                whole += other.length > _LONGEST_SHORT_READ or not _is_clipped(data, other, 0)
            if 2 * whole > _LEAST_READS:
                rows[count], count, start = index, count + 1, read.start
    return count


@kernel
def _clipped_ends(data: Data, reads: Reads) -> Array:
    clipped = np.zeros((2, len(reads)), np.bool_)
    for index in range(len(reads)):
        for side in range(2):
            clipped[side, index] = _is_clipped(data, reads[index], side)
    return clipped


@kernel
def _depth(starts: Positions, ends: Positions, size: int) -> Array:
    depth = np.zeros(size + 1, np.int32)
    for index in range(len(starts)):
        depth[starts[index]] += 1
        depth[ends[index]] -= 1
    for position in range(size):
        depth[position + 1] += depth[position]
    return depth[:size]


def _gatherings(edges: Positions, depth: Array) -> Positions:
    places, counts = np.unique(edges, return_counts=True)
    sums = np.r_[0, counts.cumsum()]
    near = sums[places.searchsorted(places + _SLACK // 2, "right")]
    near -= sums[places.searchsorted(places - _SLACK // 2)]
    is_many = near >= np.maximum(_LEAST_READS, _LEAST_SHARE * depth[places])
    gatherings: Positions = places[is_many & (counts * _SLACK >= near)]
    return gatherings


@helper
def _mask_base(data: Data, read: Read, offset: int) -> None:
    data[read.bases + (offset >> 1)] |= N << 4 - 4 * (offset & 1)


@kernel
def _mask(data: Data, reads: Reads, until: Positions, since: Positions, allowed: Array) -> None:
    for index in range(len(reads)):
        read = reads[index]
        low, high = until[read.start], since[read.end]
        if low < read.start and high > read.end:
            continue
        position, offset = read.start, 0
        for step in range(read.operations):
            kind, length = operation(data, read, step)
            if on_read(kind) and on_reference(kind):
                for start, end in (
                    (position, min(low, position + length)),
                    (max(high, position), position + length),
                ):
                    for place in range(start, end):
                        if allowed[place]:
                            _mask_base(data, read, offset + place - position)
            elif on_read(kind) and (position <= low or position >= high) and allowed[position]:
                for at in range(offset, offset + length):
                    _mask_base(data, read, at)
            position += length * on_reference(kind)
            offset += length * on_read(kind)
