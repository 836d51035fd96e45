"""The sample of reads that a model is fitted to: windows all over the genome, less the odd ones.

Which reads are taken depends on the reads alone: not on the format, the index or the regions.
"""

from contextlib import closing
from itertools import pairwise

import numpy as np

from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments, Source
from allelic.reads.batch import PADDING, Batch, thinned_batch
from allelic.reads.buffer import Buffer, Query
from allelic.reads.cigars import stretches_of
from allelic.reads.outliers import find_piles, is_divergent
from allelic.reads.records import Data, Reads
from allelic.reads.spans import CONTIG_SHIFT, EVERYWHERE, distances_to, keys_at, merged, widened
from allelic.reads.thinning import Thinning

_FEWEST_WINDOWS, _MOST_WINDOWS = 8, 64  # each costs a seek; among 8, an odd one is still outvoted
_READS_PER_WINDOW = 1000  # at 30x that is 30 read lengths, so little of it lacks its full depth
_GRID = 1 << 14  # windows start where an index can find them
_MOST_ROUNDS = 6  # enough to narrow a genome down to the grid, around a few reads
_CLOSE_ENOUGH = 7 / 8  # of the bases asked for
_MOST_GROUND = 5_000_000  # bases of reference under sparse reads; EM takes about 20 bytes for each
_MOST_GROUND_FOR_ALL = 2_000_000_000  # over all samples, each of which takes a byte for 16 bases
_PATCH_SHIFT = 16  # sparse reads are kept or left in patches of 64 kb
_USUAL_GAP, _HOLE = 0.75, 20  # so many times that quantile of the gaps between reads is no chance
_GOLDEN = (5**0.5 - 1) / 2  # the fractions of its multiples are spread evenly

Stratum = tuple[int, int]  # a span of keys, at whose start a window is taken


def sample_batch(
    alignments: Alignments, bases_per_file: int, *, within: Stratum | None = None
) -> Batch:
    """Up to about that many bases from each file, at the depth at which they will be called."""
    buffer, genome = Buffer.emptied(), (0, len(alignments.reference.lengths) << CONTIG_SHIFT)
    for source in alignments.sources:
        _sample_file(alignments, source, buffer, bases_per_file, within or genome)
    piles, targets = find_piles(buffer.reads)
    buffer.keep(~piles)
    most_ground = min(_MOST_GROUND, _MOST_GROUND_FOR_ALL // len(alignments.samples))
    buffer.keep(targets[~piles] | _fits_ground(buffer.store.data, buffer.reads, most_ground))
    thinning = Thinning(alignments, EVERYWHERE, EVERYWHERE[:0])  # a pile may be all that there is
    thinning.measure(buffer)
    batch = thinned_batch(buffer, alignments, thinning)
    return batch.only(~is_divergent(batch))


def within_stretches(gaps: Array, read_length: float) -> Array:
    """Which gaps between the starts of reads are chance, and no hole between targets."""
    longest = _HOLE * np.quantile(gaps, _USUAL_GAP) if len(gaps) else 0
    within: Array = gaps <= max(longest, read_length)
    return within


def _sample_file(
    alignments: Alignments, source: Source, buffer: Buffer, bases: int, genome: Stratum
) -> None:
    """Take an equal share from each stratum, then divide those that have more, and so on."""
    lengths, least_mapq = alignments.reference.lengths, alignments.least_mapq
    before = buffer.store.state.copy()
    if _take(source, buffer, genome, bases, least_mapq) is None:
        return
    worth = (len(buffer.reads) - int(before["reads"][0])) // _READS_PER_WINDOW
    # A power of two, so that the windows of different files coincide.
    windows = min(max(1 << worth.bit_length() >> 1, _FEWEST_WINDOWS), _MOST_WINDOWS)
    buffer.store.state[:] = before
    rich, taken = [genome], 0
    for _ in range(_MOST_ROUNDS):
        parts = -(-windows // len(rich))
        strata = [part for stratum in rich for part in _divided(stratum, parts, lengths)]
        share = max((bases - taken) // len(strata), 1)
        rich = [rest for s in strata if (rest := _take(source, buffer, s, share, least_mapq))]
        taken = int(buffer.state["bases"] - before["bases"][0])
        if not rich or taken > _CLOSE_ENOUGH * bases:
            return


def _divided(stratum: Stratum, parts: int, lengths: Array) -> list[Stratum]:
    low, high = distances_to(np.array(stratum), lengths)
    cuts = keys_at(low + (high - low) * np.arange(1, parts) // parts, lengths) // _GRID * _GRID
    return list(pairwise([stratum[0], *np.unique(cuts[cuts > stratum[0]]).tolist(), stratum[1]]))


def _take(
    source: Source, buffer: Buffer, stratum: Stratum, bases: int, least_mapq: int
) -> Stratum | None:
    """Add the first reads that start in a stratum. Returns the rest of it, if it has more."""
    (start, end), first = stratum, len(buffer.reads)
    buffer.pause_after(bases)
    with closing(source.read(buffer, Query(start, end, start, least_mapq=least_mapq))) as pauses:
        if not any(True for _ in pauses):
            return None
    # A window ends between two positions, unless it lies wholly at one, as in an amplicon.
    starts = buffer.reads["start"][first:]
    last = int(starts[-1])
    if starts[0] == last:
        return last + 1, end
    buffer.forget_from(first + int(starts.searchsorted(last)))
    return last, end


def _fits_ground(data: Data, reads: Reads, most: int) -> Array:
    """Which reads to keep, so that the reference under them is about that long at most."""
    islands = merged(widened(stretches_of(data, reads)[0], PADDING))
    ground = np.diff(islands).sum()
    if ground <= most:
        return np.ones(len(reads), np.bool_)
    patch = np.unique(reads["start"] >> _PATCH_SHIFT, return_inverse=True)[1]
    fits: Array = patch * _GOLDEN % 1 < most / ground
    return fits
