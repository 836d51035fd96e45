"""Contigs: the consensus of the clips that leave the reference at one place."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.jit.native import prefetch
from allelic.reads.batch import GRAIN, Batch, key_of
from allelic.reads.hashes import find_slot, name_table, slot_of
from allelic.reads.records import (
    SOFT_CLIP,
    Data,
    Read,
    base_at,
    base_index,
    is_acgt,
    mixed,
    operation,
    qualities_start,
    quality_at,
)
from allelic.reads.scan import GOOD_QUALITY, Differences

SEED = 18  # bases: among 1,000 places, a chance match comes once in 70 million
ANCHOR = 20  # aligned bases with which a contig starts, about an aligner's shortest seed
LONGEST_CLIP = 300  # the longest short read
LEAST_READS, _LEAST_SHARE, _LEAST_MAPQ = 3, 0.02, 20  # of a pile; lone clips are mostly chimeras
MOST_DIFFERENT = 0.05  # of a read's good bases, if it is to agree
ACGT = np.array([1, 2, 4, 8], np.uint8)

# The bound on work: the reads of a pile that are stacked, and the piles in a window of the genome.
_MOST_READS, _MOST_PILES, _WINDOW = 32, 8, 512
# Clips that begin with so many equal bases, at so many places in one window, show an adapter.
_HEAD, _ADAPTER_PLACES = 12, 3
_MAJORITY = 0.7  # of a column's qualities, and of a pile's reads, that must agree
_AHEAD = 8  # reads fetched early
_NOWHERE = 0  # a place in the padding

# A clip's side is 0 at the right end of its read, and 1 at the left.
_CLIP = row_type(read="i4", place="i4", length="i4", slot="i4", side="u1", window="i8")


class Contig(NamedTuple):
    place: int  # where the clips leave the reference
    step: int  # 1 if they are the reads' right ends, or -1
    bases: bytes  # outward, from ANCHOR bases before the place
    reads: int


class Clips(NamedTuple):
    rows: Array  # those in piles, less any adapters
    entries: Array  # (2, reference) whether a clipped read starts there; and whether one ends
    heads: Array  # a table of the first bases of clips, with their side and window
    places: Array  # (slots, _ADAPTER_PLACES) the first few at which each of those is seen


def list_clips(batch: Batch, found: Differences) -> Clips:
    clipped = np.flatnonzero(found.clipped >= SEED)
    heads, shape = name_table(2 * len(clipped)), (2, len(batch.reference))
    clips = Clips(
        np.empty(2 * len(clipped), _CLIP),
        np.zeros(shape, np.bool_),
        heads,
        np.zeros((len(heads), _ADAPTER_PLACES), np.int32),
    )
    return clips._replace(
        rows=clips.rows[: _list(batch, clipped, clips, np.zeros(shape, np.uint8))]
    )


def stack_piles(batch: Batch, clips: Clips, coverage: Array) -> Iterator[Contig]:
    """A contig for each pile: those of the reads' right ends first, and then in order of place."""
    rows, fragments = clips.rows, batch.reads["fragment"][clips.rows["read"]]
    if len(rows) == 0:
        return
    spots = rows["side"].astype(np.int64) << 32 | rows["place"]
    order = np.lexsort((fragments, -rows["length"], spots))
    _, first, sizes = np.unique(spots[order], return_index=True, return_counts=True)
    rows = rows.take(order)
    leaders = rows.take(first)
    piles = np.flatnonzero(
        sizes >= _LEAST_SHARE * coverage[:, leaders["place"] // GRAIN].max(axis=0) / GRAIN
    )
    windows = leaders["window"][piles]
    rank = np.arange(len(piles)) - windows.searchsorted(windows)
    piles = np.sort(piles[np.lexsort((-sizes[piles], windows))][rank < _MOST_PILES])

    bases, lengths = np.empty((len(piles), ANCHOR + LONGEST_CLIP), np.uint8), np.empty_like(piles)
    _stack(batch, clips._replace(rows=rows), first[piles], sizes[piles], bases, lengths)
    for index in np.flatnonzero(lengths >= ANCHOR + SEED).tolist():
        leader, spelled = leaders[piles[index]], bases[index, : lengths[index]].tobytes()
        yield Contig(
            int(leader["place"]), -1 if leader["side"] else 1, spelled, int(sizes[piles[index]])
        )


@helper
def _offset(read: Read, clip: Row, column: int) -> int:
    """Columns count outward from a clip's first base."""
    return int(clip.length - 1 - column if clip.side else read.length - clip.length + column)


@helper
def _head(data: Data, read: Read, clip: Row) -> int:
    head = 0
    for column in range(_HEAD):
        head = head << 4 | base_at(data, read, _offset(read, clip, column))
    return head


@kernel
def _list(batch: Batch, clipped: Array, clips: Clips, piled: Array) -> int:
    rows, count = clips.rows, 0
    for number, index in enumerate(clipped):
        read, soon = (
            batch.reads[index],
            batch.reads[clipped[min(number + _AHEAD, len(clipped) - 1)]],
        )
        prefetch(batch.data, soon.cigar)
        prefetch(batch.data, qualities_start(soon))
        if read.mapq < _LEAST_MAPQ:
            continue
        clips.entries[0, read.start] = clips.entries[1, read.end] = True
        for side in range(2):
            kind, length = operation(batch.data, read, 0 if side else read.operations - 1)
            if kind != SOFT_CLIP or not SEED <= length <= read.length - ANCHOR:
                continue
            clip, count = rows[count], count + 1
            clip.read, clip.side, clip.length = index, side, length
            clip.place = read.start if side else read.end
            clip.window = side << 62 | key_of(batch, clip.place) // _WINDOW
            clip.slot = slot_of(clips.heads, mixed(_head(batch.data, read, clip), clip.window))
            places = clips.places[clip.slot]
            for at in range(_ADAPTER_PLACES):
                if places[at] == _NOWHERE or places[at] == clip.place:
                    places[at] = clip.place
                    break
    for clip in rows[:count]:
        if clips.places[clip.slot, -1] == _NOWHERE:
            piled[clip.side, clip.place] = min(piled[clip.side, clip.place] + 1, LEAST_READS)
    kept = 0
    for index in range(count):
        clip = rows[index]
        if clips.places[clip.slot, -1] == _NOWHERE and piled[clip.side, clip.place] == LEAST_READS:
            rows[kept], kept = clip, kept + 1
    return kept


@helper
def _consensus(batch: Batch, pile: Array, votes: Array, out: Array) -> int:
    """Write each column's base, and return how many in a row the qualities make sure."""
    sure, columns = -1, ANCHOR + min(pile[0].length, LONGEST_CLIP)
    for column in range(columns):
        for index in range(4):
            votes[index] = 0
        for clip in pile:
            if column - ANCHOR < clip.length:
                read = batch.reads[clip.read]
                offset = _offset(read, clip, column - ANCHOR)
                base = base_at(batch.data, read, offset)
                votes[base_index(base)] += is_acgt(base) * quality_at(batch.data, read, offset)
        best = total = 0
        for index in range(4):
            best, total = index if votes[index] > votes[best] else best, total + votes[index]
        out[column] = ACGT[best]
        if sure < 0 and column >= ANCHOR and votes[best] < max(_MAJORITY * total, GOOD_QUALITY / 2):
            sure = column
    return columns if sure < 0 else sure


@helper
def _agrees(batch: Batch, clip: Row, bases: Array) -> bool:
    read, good, different = batch.reads[clip.read], 0, 0
    for column in range(ANCHOR + min(clip.length, LONGEST_CLIP)):
        offset = _offset(read, clip, column - ANCHOR)
        if quality_at(batch.data, read, offset) >= GOOD_QUALITY:
            good += 1
            different += base_at(batch.data, read, offset) != bases[column]
    return different <= MOST_DIFFERENT * good


@helper
def _holds_adapter(bases: Array, window: int, clips: Clips) -> bool:
    head = 0
    for column in range(len(bases)):
        head = (head << 4 | bases[column]) & (1 << 4 * _HEAD) - 1
        if clips.places[find_slot(clips.heads, mixed(head, window)), -1] != _NOWHERE:
            return True
    return False


@kernel
def _stack(
    batch: Batch, clips: Clips, first: Array, sizes: Array, bases: Array, lengths: Array
) -> None:
    """A contig has no length if its reads part ways, as chimeras do beyond their shared linker."""
    votes = np.empty(4, np.int64)
    for number in range(len(first)):
        pile = clips.rows[first[number] :][: min(sizes[number], _MOST_READS)]
        length, agreeing = _consensus(batch, pile, votes, bases[number]), 0
        for clip in pile:
            agreeing += _agrees(batch, clip, bases[number])
        is_clean = not _holds_adapter(bases[number, :length], pile[0].window, clips)
        lengths[number] = length * (is_clean and agreeing >= _MAJORITY * len(pile))
