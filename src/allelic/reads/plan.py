"""Which reads to load together: shards of equal work, and a sample for fitting the model."""

from itertools import pairwise

import numpy as np

from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments, Source
from allelic.reads.batch import Batch, assemble, read_span
from allelic.reads.buffer import Buffer, Query
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY, POSITION_MASK, Spans, clipped, contains

SHARD_BYTES = 8 << 20  # of compressed input
_BYTES_PER_FILE = 1 << 17  # so that, in a cohort, seeking in each file is a small part of the work
_MOST_BYTES = 64 << 20
_BYTES_PER_CHECKPOINT = 1 << 13  # the cost of the reference under even a few reads

_MOST_STRATA = 24
_LEAST_BASES_PER_STRATUM = 1_000_000


def plan_shards(
    alignments: Alignments, spans: Spans, step: int, shard_bytes: int | None = None
) -> list[Array]:
    """Split the spans, at multiples of ``step``, into shards that hold about as many bytes each."""
    files = len(alignments.sources)
    limit = shard_bytes or min(max(SHARD_BYTES, files * _BYTES_PER_FILE), _MOST_BYTES)
    blocks: Array = np.empty(0, np.int64)
    sizes: Array = np.empty(0)
    for source in alignments.sources:
        keys, source_sizes = _sizes(source)
        blocks, where = np.unique(np.r_[blocks, keys // step * step], return_inverse=True)
        sizes = np.bincount(where, np.r_[sizes, source_sizes + _BYTES_PER_CHECKPOINT // files])
    # A block's bytes run on to the next block that has a checkpoint.
    edges = spans.ravel().searchsorted(np.r_[blocks, LAST_KEY], "right")
    wanted = contains(spans, blocks) | (np.diff(edges) > 0)
    blocks, sizes = blocks[wanted], sizes[wanted]
    shard = (sizes.cumsum() - sizes) // limit
    cuts = [0, *blocks[1:][np.diff(shard) > 0].tolist(), LAST_KEY]
    return [part for start, end in pairwise(cuts) if len(part := clipped(spans, start, end))]


def _sizes(source: Source) -> tuple[Array, Array]:
    """A file's checkpoints as the run's keys, and the bytes that follow each."""
    checkpoints, contig_of = source.file.checkpoints, np.r_[source.file.layout.contig_of, -1]
    contigs = contig_of[checkpoints.keys >> CONTIG_SHIFT]
    keys = (contigs << CONTIG_SHIFT) + (checkpoints.keys & POSITION_MASK)
    return keys[contigs >= 0], checkpoints.sizes()[contigs >= 0]


def sample_batch(alignments: Alignments, bases_per_file: int) -> Batch:
    """Up to about that many bases from each file, spread evenly over the genome.

    Which reads are taken depends on the reads alone: not on the format, index or regions.
    """
    count = max(1, min(_MOST_STRATA, bases_per_file // _LEAST_BASES_PER_STRATUM))
    ends = alignments.reference.lengths.cumsum()
    marks = ends[-1] * np.arange(count) // count
    contigs = ends.searchsorted(marks, "right").clip(max=len(ends) - 1)
    keys = (contigs << CONTIG_SHIFT) + marks - np.r_[0, ends][contigs]
    strata = list(pairwise([*keys.tolist(), len(ends) << CONTIG_SHIFT]))
    buffer = Buffer.emptied()
    for source in alignments.sources:
        _sample_file(source, buffer, strata, bases_per_file, alignments.least_mapq)
    return assemble(buffer, alignments)


def _sample_file(
    source: Source, buffer: Buffer, strata: list[tuple[int, int]], bases: int, least_mapq: int
) -> None:
    """Take an equal share from each stratum, and try again without any that were too empty."""
    before = buffer.store.state.copy()
    shares = dict.fromkeys(strata, bases // len(strata))
    while True:
        buffer.store.state[:] = before
        rich = []
        for (start, end), share in shares.items():
            quota = int(buffer.state["bases"]) + share
            if not read_span(source, buffer, Query(start, end, start, 0, 0, least_mapq, quota)):
                rich.append((start, end))
        unspent = bases - int(buffer.state["bases"] - before["bases"][0])
        if not rich or unspent < bases // 4:
            return
        for stratum in rich:
            shares[stratum] += unspent // len(rich)
