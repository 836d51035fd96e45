"""The places in a sample of reads that say nothing about the rest of the genome.

Organelles, telomeres, satellites and decoys are far deeper than the rest, or far less like the
reference. Each place has one vote on what is usual, however many reads it holds.
"""

from itertools import pairwise

import numpy as np

from allelic.jit.compiled import Array
from allelic.reads.batch import Batch, order_of
from allelic.reads.records import SKIP, Reads
from allelic.reads.scan import GOOD_QUALITY, SUBSTITUTE, scan

_TILE = 1024  # reads are judged with the others that start in the same tile
_PILE_FACTOR = 10  # times the usual depth, which is beyond any effect of GC content or copy number
_FULL_DEPTH = 30  # a deeper tile has no more say, and a shallower one has less
_LEAST_DEPTH = 5  # reads that are usually shallower may be only the background of a panel
# They are, if deep places are so many and hold this share of the bases...
_LEAST_TARGETS, _LEAST_TARGET_SHARE = 4, 1 / 4
# ...or if the background is strays: so few to a tile, and so few bases in all.
_MOST_STRAYS_PER_TILE, _MOST_STRAY_BASES = 2, 1_000_000
_TARGETS_APART = 1 << 15  # farther than a mitochondrion is long

_BASES_PER_VOTE = 8192  # shallow tiles vote together, so that each vote rests on some errors
# A place is divergent above a factor times the usual rate, plus a rate, plus a few by chance.
_CHANCE = 3
_ALL_DIFFERENCES = 3, 0.01  # ten homozygous SNVs in a kilobase, and so not a person's own variants
_DISTINCT_DIFFERENCES = 5, 0.002  # a variant counts once here, so these are nearly all errors


def find_piles(reads: Reads) -> tuple[Array, Array]:
    """Which reads lie in piles, and which in deep places that are what was sequenced for."""
    order = order_of(reads)
    reads = reads if order is None else reads.take(order)
    piles, targets = np.zeros((2, len(reads)), np.bool_)
    for first, last in pairwise([*_firsts(reads["sample"]), len(reads)]):
        deep, is_targeted = _deep_reads(reads[first:last])
        (targets if is_targeted else piles)[first:last] = deep
    back = slice(None) if order is None else order.argsort()
    return piles[back], targets[back]


def _deep_reads(reads: Reads) -> tuple[Array, bool]:
    starts = reads["start"]
    first = _firsts(starts // _TILE)
    counts, bases = (
        np.diff(first, append=len(reads)),
        np.add.reduceat(reads["length"], first, dtype=int),
    )
    # Introns add nothing to the ground that a tile's reads cover.
    widths = starts[first + counts - 1] - starts[first] + bases / counts
    depths = bases / widths
    order = depths.argsort(kind="stable")
    votes = (np.minimum(depths, _FULL_DEPTH) * np.minimum(widths, _TILE))[order].cumsum()
    usual = order[votes.searchsorted(votes[-1] / 2)]
    deep = depths > _PILE_FACTOR * max(depths[usual], _LEAST_DEPTH)

    places = 1 + np.count_nonzero(np.diff(starts[first][deep]) > _TARGETS_APART)
    are_strays = counts[usual] <= _MOST_STRAYS_PER_TILE and bases[~deep].sum() < _MOST_STRAY_BASES
    is_targeted = (
        depths[usual] < _LEAST_DEPTH
        and bases[deep].sum() >= _LEAST_TARGET_SHARE * bases.sum()
        and (places >= _LEAST_TARGETS or are_strays)
    )
    return deep.repeat(counts), bool(is_targeted)


def is_divergent(batch: Batch) -> Array:
    """Which reads lie where their library differs from the reference far more than is usual."""
    reads, found = batch.reads, scan(batch)
    if len(reads) == 0:
        return np.zeros(0, np.bool_)
    order = np.lexsort((reads["profile"], reads["file"], reads["sample"]))
    library = np.zeros(len(reads), np.int64)
    for field in ("profile", "file", "sample"):
        library[_firsts(reads[field][order])] = 1
    library = library.cumsum()
    lengths, first = reads["length"][order], _firsts(library << 32 | reads["start"][order] // _TILE)
    before = (lengths.cumsum() - lengths)[first]
    first = first[_firsts(library[first] << 32 | before // _BASES_PER_VOTE)]
    vote = np.empty(len(reads), np.int64)
    vote[order] = np.arange(len(first)).repeat(np.diff(first, append=len(reads)))

    rows, bases = found.rows, np.bincount(vote, reads["length"])
    sure = np.where(
        rows["kind"] == SUBSTITUTE, rows["quality"] >= GOOD_QUALITY, rows["kind"] != SKIP
    )
    place = rows["position"].astype(np.int64) << 4 | rows["base"]
    shown = (vote.repeat(np.diff(found.first)) << 36 | place)[sure]
    divergent = np.zeros(len(first), np.bool_)
    for listed, (factor, rate) in (
        (shown, _ALL_DIFFERENCES),
        (np.unique(shown), _DISTINCT_DIFFERENCES),
    ):
        counts = np.bincount(listed >> 36, minlength=len(first))
        for low, high in pairwise([*_firsts(library[first]), len(first)]):
            own = slice(low, high)
            usual = np.median(counts[own] / bases[own])
            divergent[own] |= counts[own] > (factor * usual + rate) * bases[own] + _CHANCE
    return divergent[vote]


def _firsts(values: Array) -> Array:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.diff(values, prepend=values[:1] - 1))
