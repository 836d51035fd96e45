"""Which reads to load together: shards of equal work and bounded memory."""

from itertools import pairwise

import numpy as np

from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments, Source
from allelic.reads.batch import PADDING
from allelic.reads.spans import (
    CONTIG_SHIFT,
    LAST_KEY,
    POSITION_MASK,
    Keys,
    Spans,
    clipped,
    contains,
    distances_to,
    every_key,
    keys_at,
)

SHARD_BYTES = 8 << 20  # of compressed input: a tenth of a second's work, and some 50 MB
_BYTES_PER_FILE = 1 << 17  # so that, in a cohort, seeking in each file is a small part of the work
_MOST_BYTES = 64 << 20
_MOST_GROUND = 4 << 20  # bases of reference in a shard; calling takes about 15 bytes for each...
_SAMPLES_TO_DOUBLE = 240  # ...and a byte for 16 bases in each sample
_GROUND_PER_BYTE = 100  # at most: a lone read brings twice the padding, and takes 20 bytes or more


def plan_shards(
    alignments: Alignments, spans: Spans, step: int, shard_bytes: int | None = None
) -> list[Spans]:
    """Split the spans, at multiples of ``step``, into shards that hold about as many bytes each."""
    files = len(alignments.sources)
    limit = shard_bytes or min(max(SHARD_BYTES, files * _BYTES_PER_FILE), _MOST_BYTES)
    blocks: Keys = np.empty(0, np.int64)
    sizes: Array = np.empty(0)
    ground: Array = np.empty(0)
    for source in alignments.sources:
        keys, own_sizes, own_ground = _work(source)
        blocks, where = np.unique(np.r_[blocks, keys // step * step], return_inverse=True)
        sizes = np.bincount(where, np.r_[sizes, own_sizes])
        old, new = np.split(where, [len(ground)])
        ground = np.maximum(
            np.bincount(old, ground, len(blocks)), np.bincount(new, own_ground, len(blocks))
        )
    ground = ground * (1 + len(alignments.samples) / _SAMPLES_TO_DOUBLE)
    loads = np.maximum(sizes / limit, ground / _MOST_GROUND)
    # A block's bytes run on to the next block that has a checkpoint.
    edges = spans.ravel().searchsorted(np.r_[blocks, LAST_KEY], "right")
    wanted = contains(spans, blocks) | (np.diff(edges) > 0)
    blocks, loads = blocks[wanted], loads[wanted]
    shard = (loads.cumsum() - loads).astype(np.int64)
    starts_shard = (np.diff(shard) > 0) | (loads[1:] >= 1)  # a pile gets one to itself
    cuts = [0, *blocks[1:][starts_shard].tolist(), LAST_KEY]
    return [part for start, end in pairwise(cuts) if len(part := clipped(spans, start, end))]


def _work(source: Source) -> tuple[Keys, Array, Array]:
    """A file's checkpoints as the run's keys, and the bytes and the ground that follow each.

    Ground is the reference under the reads. Where one checkpoint may have much, it is spread out.
    """
    checkpoints, layout = source.file.checkpoints, source.file.layout
    sizes, lengths = checkpoints.sizes(), layout.contig_lengths
    starts = distances_to(checkpoints.keys, lengths)
    widths = np.diff(starts, append=lengths.sum())
    ground = np.minimum(widths.clip(max=checkpoints.widest), 2 * PADDING + _GROUND_PER_BYTE * sizes)
    parts = ground // _MOST_GROUND + 1
    whose, part = np.arange(len(parts)).repeat(parts), every_key(np.outer(parts, [0, 1]))
    keys = keys_at(starts[whose] + widths[whose] * part // parts[whose], lengths)
    contigs = np.r_[layout.contig_of, -1][keys >> CONTIG_SHIFT]
    keys, known = (contigs << CONTIG_SHIFT) + (keys & POSITION_MASK), contigs >= 0
    return keys[known], (sizes / parts)[whose][known], (ground / parts)[whose][known]
