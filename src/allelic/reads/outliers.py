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
from allelic.reads.spans import contig_of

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
_LIMITS = (
    (3, 0.01),  # of all differences: ten homozygous SNVs in a kilobase are seldom a person's own
    (5, 0.002),  # of distinct ones: a variant counts once here, so these are nearly all errors
)
_PLACE_BITS = 36  # a position and a base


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
    usual = _median_at(depths, np.minimum(depths, _FULL_DEPTH) * np.minimum(widths, _TILE))
    deep = depths > _PILE_FACTOR * max(depths[usual], _LEAST_DEPTH)
    adjoins = np.diff(starts[first] // _TILE) == 1  # the edge of a pile may look like anything
    deep = deep | np.r_[deep[1:] & adjoins, False] | np.r_[False, deep[:-1] & adjoins]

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
    if len(batch.reads) == 0:
        return np.zeros(0, np.bool_)
    (vote, libraries), found = _votes(batch), scan(batch)
    rows, bases = found.rows, np.bincount(vote, batch.reads["length"])
    is_good = rows["quality"] >= GOOD_QUALITY
    sure = np.where(rows["kind"] == SUBSTITUTE, is_good, rows["kind"] != SKIP)
    place = rows["position"].astype(np.int64) << 4 | rows["base"]
    shown = (vote.repeat(np.diff(found.first)) << _PLACE_BITS | place)[sure]
    counts = np.array(
        [
            np.bincount(each >> _PLACE_BITS, minlength=len(bases))
            for each in (shown, np.unique(shown))
        ]
    )
    parts = pairwise([*_firsts(libraries), len(bases)])
    return np.concatenate([_outvoted(counts[:, a:b], bases[a:b]) for a, b in parts])[vote]


def _votes(batch: Batch) -> tuple[Array, Array]:
    """Each read's vote, and each vote's library. A vote is whole tiles of one contig."""
    reads = batch.reads
    order = np.lexsort((reads["profile"], reads["file"], reads["sample"]))
    library = np.zeros(len(reads), np.int64)
    for field in ("profile", "file", "sample"):
        library[_firsts(reads[field][order])] = 1
    library, keys = library.cumsum(), batch.keys_of(reads["start"][order])
    before = reads["length"][order].cumsum() - reads["length"][order]

    contigs = _firsts(library << 32 | contig_of(keys))
    before -= before[contigs].repeat(np.diff(contigs, append=len(reads)))
    tiles = np.union1d(contigs, _firsts(keys // _TILE))
    first = np.union1d(contigs, tiles[_firsts(before[tiles] // _BASES_PER_VOTE)])
    vote = np.empty(len(reads), np.int64)
    vote[order] = np.arange(len(first)).repeat(np.diff(first, append=len(reads)))
    return vote, library[first]


def _outvoted(counts: Array, bases: Array) -> Array:
    """``counts`` is (2, votes): all differences, and the distinct ones."""
    divergent = np.zeros(len(bases), np.bool_)
    for _ in range(2):  # the second time, those found have no say in what is usual
        weights = np.where(divergent, 0, np.minimum(bases, _BASES_PER_VOTE))
        for count, (factor, rate) in zip(counts, _LIMITS, strict=True):
            usual = (count / bases)[_median_at(count / bases, weights)]
            divergent |= count > (factor * usual + rate) * bases + _CHANCE
    return divergent


def _median_at(values: Array, weights: Array) -> int:
    order = values.argsort(kind="stable")
    totals = weights[order].cumsum()
    return int(order[totals.searchsorted(totals[-1] / 2)])


def _firsts(values: Array) -> Array:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.diff(values, prepend=values[:1] - 1))
