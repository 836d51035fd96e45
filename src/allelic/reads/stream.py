"""Reading the spans of every file into a buffer, with pauses in which room can be made."""

from collections.abc import Iterator
from itertools import count

from allelic.reads.alignments import Alignments, Source
from allelic.reads.buffer import BASES_PER_RECORD, Buffer, Query
from allelic.reads.records import Fates
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK, Spans

BASES_PER_PAUSE = 48_000_000  # about 70 MB, which is more than an ordinary shard holds


def fill(
    buffer: Buffer, alignments: Alignments, spans: Spans, margin: int, counted: Spans
) -> Iterator[int]:
    """Add the reads within ``margin`` of the spans, and yield the file's number at each pause.

    The fates are those of the reads that start in the spans, and between the ends of ``counted``.
    """
    buffer.state["per_read"] = BASES_PER_RECORD
    buffer.pause_after(BASES_PER_PAUSE)
    for number, source in enumerate(alignments.sources):
        for _ in _read_source(source, buffer, spans, margin, counted, alignments.least_mapq):
            yield number
            buffer.pause_after(BASES_PER_PAUSE)


def fates_at(alignments: Alignments, key: int) -> Fates:
    """What becomes of the reads over one position, before any thinning."""
    buffer = Buffer.emptied()
    for source in alignments.sources:
        for _ in source.read(
            buffer, Query(key, key + 1, key + 1, 0, key + 1, alignments.least_mapq)
        ):
            pass
    return buffer.store.fates.copy()


def _read_source(
    source: Source, buffer: Buffer, spans: Spans, margin: int, counted: Spans, least_mapq: int
) -> Iterator[None]:
    for contig, length in source.circles.tolist():
        origin = contig << CONTIG_SHIFT
        first = spans[:, 1].searchsorted(origin - margin, "right")
        if first < len(spans) and (start := int(spans[first, 0]) - margin) < origin + length:
            yield from _read_wrapped(source, buffer, max(start, origin), length, least_mapq)
    earliest = 0
    for start, end in spans.tolist():
        own = max(start, int(counted[0, 0])), min(end, int(counted[-1, 1]))
        yield from source.read(
            buffer, Query(start - margin, end + margin, earliest, *own, least_mapq)
        )
        earliest = end + margin


def _read_wrapped(
    source: Source, buffer: Buffer, start: int, length: int, least_mapq: int
) -> Iterator[None]:
    """Copies of the reads that run over the end of a circular contig and on past ``start``."""
    for turn in count(length, length):
        before = int(buffer.state["bases"])
        query = Query(start + turn, start | POSITION_MASK, least_mapq=least_mapq, turn=turn)
        yield from source.read(buffer, query)
        if buffer.state["bases"] == before:
            return
