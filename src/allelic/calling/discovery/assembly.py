"""Local assembly, where reads are clipped at one place and no single gap has explained them.

A pile of clips is stacked into a contig, which leaves the reference at the pile. If it comes back
to the reference nearby, or overlaps the contig of a pile that faces it, that spells an allele.
Unmapped mates may bridge two contigs that do not meet.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, Alleles
from allelic.calling.discovery.bridges import bridged
from allelic.calling.discovery.proposals import Proposal, trimmed
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN, PADDING, Batch
from allelic.reads.records import SOFT_CLIP, TOP_QUALITY, Codes, Reads
from allelic.reads.scan import GOOD_QUALITY, Differences
from allelic.reads.unmapped import bases_of

_SEED = 18  # bases: among 1,000 places, a chance match comes once in 70 million
_LEAST_OVERLAP = 10  # of two contigs that face each other; there are few ways to try
_ANCHOR = 20  # aligned bases with which a contig starts, about an aligner's shortest seed
_LONGEST_CLIP = 300  # the longest short read
_LEAST_READS, _LEAST_SHARE, _LEAST_MAPQ = 3, 0.02, 20  # of a pile; lone clips are mostly chimeras
# The bound on work: the reads of a pile that are stacked, and the piles in a window of the genome.
_MOST_READS, _MOST_PILES, _WINDOW = 32, 8, 512
# Clips that begin with so many equal bases, at so many places in one window, show an adapter.
_HEAD, _ADAPTER_PLACES = 12, 3
_MAJORITY = 0.7  # of a column's qualities, and of a pile's reads, that must agree
_MOST_DIFFERENT = 0.05  # of a read's good bases, if it is to agree
_LONGEST_FRAGMENT, _MOST_MATES = (
    800,
    256,
)  # how far off an insertion's mates lie, and a bound on work
_PILES_AT_ONCE = 64  # which spreads NumPy's overhead, and bounds memory
_ACGT = np.array([1, 2, 4, 8], np.uint8)

assert LONGEST_INDEL + _ANCHOR + _LONGEST_CLIP <= PADDING  # the search around a pile


class _Contig(NamedTuple):
    place: int  # where the clips leave the reference
    step: int  # 1 if they are the reads' right ends, or -1
    bases: bytes  # outward, from _ANCHOR bases before the place
    reads: int


def assemble_clips(
    batch: Batch, found: Differences, _: Alleles, coverage: Array
) -> Iterator[Proposal]:
    reads = batch.reads.take(np.flatnonzero(found.clipped >= _SEED))
    reads = reads.compress(reads["mapq"] >= _LEAST_MAPQ)
    contigs = [contig for step in (1, -1) for contig in _contigs(batch, reads, step, coverage)]
    open_ended, entries = [], {1: np.sort(reads["start"]), -1: np.sort(reads["end"])}
    for contig in contigs:
        spelled = _back_to_reference(contig, batch.reference)
        if spelled and _is_confirmed(*spelled, contig.step, entries[contig.step]):
            yield from _allele(*spelled, contig.reads, batch.reference, coverage)
        else:
            open_ended.append(contig)
    facing = [contig for contig in open_ended if contig.step < 0]
    places = np.array([contig.place for contig in facing])
    for left in open_ended[: len(open_ended) - len(facing)]:
        reach = [left.place - _ANCHOR, left.place + LONGEST_INDEL]
        for right in facing[slice(*places.searchsorted(reach))]:
            ends = left.bases, right.bases[::-1]
            if bases := _joined(*ends) or _through_mates(*ends, left.place, batch):
                spelled = left.place - _ANCHOR, right.place + _ANCHOR, bases
                yield from _allele(*spelled, left.reads + right.reads, batch.reference, coverage)


def _contigs(batch: Batch, reads: Reads, step: int, coverage: Array) -> Iterator[_Contig]:
    """One for each pile of clips at that end of the reads, in order of place."""
    outermost = reads["cigar"] + 4 * (reads["operations"] - 1) * (step > 0)
    operation = batch.data[outermost[:, None] + np.arange(4)].view("<u4")[:, 0].astype(np.int64)
    clips = (operation >> 4) * (operation & 15 == SOFT_CLIP)
    places = reads["end" if step > 0 else "start"]
    order = np.lexsort((reads["fragment"], -clips, places))
    order = order[((clips >= _SEED) & (reads["length"] - clips >= _ANCHOR))[order]]
    if len(order) < _LEAST_READS:
        return
    reads, clips, places = reads.take(order), clips[order], places[order]
    heads, windows = (
        _columns(batch.data, reads, clips, step, np.arange(_HEAD))[0],
        batch.keys_of(places) // _WINDOW,
    )
    is_adapter = _recurring(heads, places, windows)
    adapters: defaultdict[int, set[bytes]] = defaultdict(set)
    for window, head in zip(windows[is_adapter].tolist(), heads[is_adapter], strict=True):
        adapters[window].add(head.tobytes())

    kept = np.flatnonzero(~is_adapter)
    places, first, sizes = np.unique(places[kept], return_index=True, return_counts=True)
    windows, depths = windows[kept[first]], coverage[:, places // GRAIN].max(axis=0) / GRAIN
    piles = np.flatnonzero(sizes >= np.maximum(_LEAST_READS, _LEAST_SHARE * depths))
    rank = np.arange(len(piles)) - windows[piles].searchsorted(windows[piles])
    largest = piles[np.lexsort((-sizes[piles], windows[piles]))][rank < _MOST_PILES]
    for part in np.array_split(np.sort(largest), len(largest) // _PILES_AT_ONCE + 1):
        taken = np.minimum(sizes[part], _MOST_READS)
        tops = taken.cumsum() - taken
        stacked = kept[np.arange(taken.sum()) + (first[part] - tops).repeat(taken)]
        stacks = _consensus(batch.data, reads.take(stacked), clips[stacked], step, tops)
        for pile, bases in zip(part.tolist(), stacks, strict=True):
            is_clean = not any(head in bases for head in adapters[windows[pile]])
            if is_clean and len(bases) >= _ANCHOR + _SEED:
                yield _Contig(int(places[pile]), step, bases, int(sizes[pile]))


def _columns(
    data: Array, reads: Reads, clips: Array, step: int, columns: Array
) -> tuple[Array, Array]:
    """(reads, columns) bases and qualities, counted outward from each clip's first base."""
    starts, lengths = reads["bases"][:, None], reads["length"][:, None]
    from_end = clips[:, None] - 1 - columns
    offsets = lengths - 1 - from_end.clip(0) if step > 0 else from_end.clip(0)
    codes = data[starts + offsets // 2] >> 4 - 4 * (offsets & 1) & 15
    qualities = data[starts + (lengths + 1) // 2 + offsets].clip(max=TOP_QUALITY)
    return codes.astype(np.uint8), qualities * (from_end >= 0)


def _recurring(heads: Array, places: Array, windows: Array) -> Array:
    """Which clips begin as others do at several places of their window."""
    words = heads @ 16 ** np.arange(_HEAD)
    order = np.lexsort((places, windows, words))
    is_first = np.r_[True, (np.diff(words[order]) != 0) | (np.diff(windows[order]) != 0)]
    group, has_moved = is_first.cumsum(), is_first | np.r_[True, np.diff(places[order]) != 0]
    recurring = np.empty(len(order), np.bool_)
    recurring[order] = np.bincount(group, has_moved)[group] >= _ADAPTER_PLACES
    return recurring


def _consensus(data: Array, reads: Reads, clips: Array, step: int, tops: Array) -> list[bytes]:
    """For the piles that start at ``tops``, each column's base as far as qualities make it sure.

    It is nothing if the reads part ways, as chimeras do beyond the linker that they share.
    """
    if len(tops) == 0:
        return []
    columns, sizes = (
        np.arange(-_ANCHOR, min(clips.max(), _LONGEST_CLIP) + 1),
        np.diff(tops, append=len(reads)),
    )
    codes, qualities = _columns(data, reads, clips, step, columns)
    votes = np.add.reduceat((codes == _ACGT[:, None, None]) * qualities, tops, 1, np.int16)
    bases, best = _ACGT[votes.argmax(axis=0)], votes.max(axis=0)
    is_sure = (best >= np.maximum(_MAJORITY * votes.sum(axis=0), GOOD_QUALITY / 2)) | (columns < 0)
    is_sure[:, -1] = False
    is_good = qualities >= GOOD_QUALITY
    different = ((codes != bases.repeat(sizes, axis=0)) & is_good).sum(axis=1)
    agreeing = np.add.reduceat(different <= _MOST_DIFFERENT * is_good.sum(axis=1), tops, dtype=int)
    lengths = is_sure.argmin(axis=1) * (agreeing >= _MAJORITY * sizes)
    return [row[:length].tobytes() for row, length in zip(bases, lengths, strict=True)]


def _back_to_reference(contig: _Contig, reference: Codes) -> tuple[int, int, bytes] | None:
    """The stretch that a contig replaces, if its last seed to match nearby does so only once."""
    place, step, reach = contig.place, contig.step, LONGEST_INDEL + len(contig.bases)
    nearby = reference[place - reach : place + reach].tobytes()[::step]
    for end in range(len(contig.bases), _ANCHOR + _SEED - 1, -_SEED // 3):
        seed = contig.bases[end - _SEED : end]
        if (at := nearby.find(seed)) >= 0 and nearby.find(seed, at + 1) < 0:
            if len(contig.bases) - end > 2 * _SEED:  # it leaves again, so the match was a repeat's
                return None
            ends = place - step * _ANCHOR, place + step * (at + _SEED - reach)
            start, stop = ends[::step]
            return start, stop, contig.bases[:end][::step]
    return None


def _is_confirmed(start: int, end: int, bases: bytes, step: int, entries: Array) -> bool:
    """Whether a clipped read is aligned from where a contig comes back to the reference.

    If none is, the contig is of a new copy of a repeat, such as an Alu, that resembles one nearby.
    """
    low = end - len(bases) if step > 0 else start
    first, last = entries.searchsorted([low, low + len(bases)])
    return bool(first < last)


def _joined(left: bytes, right: bytes) -> bytes:
    """Two contigs that overlap in exactly one way, or nothing.

    A contig's tip rests on one read, so each gives the half of the overlap that is nearer its pile.
    """
    sizes = np.arange(_LEAST_OVERLAP, min(len(left), len(right)) + 1)
    one, other = np.frombuffer(left, np.uint8), np.frombuffer(right, np.uint8)
    matches = sum(np.convolve((one == code)[::-1] * 1.0, other == code) for code in _ACGT)
    overlaps = sizes[sizes - np.take(matches, sizes - 1) <= _MOST_DIFFERENT * sizes].tolist()
    if len(overlaps) != 1:
        return b""
    return left[: len(left) - overlaps[0] // 2] + right[overlaps[0] - overlaps[0] // 2 :]


def _through_mates(left: bytes, right: bytes, place: int, batch: Batch) -> bytes:
    distances = np.abs(batch.mates["key"] - batch.keys_of(np.array([place])))
    near = np.flatnonzero(distances < _LONGEST_FRAGMENT)
    if len(near) < _LEAST_READS:
        return b""
    nearest = near[distances[near].argsort(kind="stable")[:_MOST_MATES]]
    return bridged(left, right, bases_of(batch.mates.take(nearest)))


def _allele(
    start: int, end: int, bases: bytes, reads: int, reference: Codes, coverage: Array
) -> Iterator[Proposal]:
    if spelled := trimmed(start, end, bases, reference):
        # Kernels look around both ends, so both must lie by reads and not deep in the padding.
        grains = (spelled[0] - _ANCHOR) // GRAIN, (spelled[1] + _ANCHOR) // GRAIN
        if coverage[:, grains].any(axis=0).all():
            yield Proposal(*spelled, reads)
