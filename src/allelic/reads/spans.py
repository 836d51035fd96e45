"""Places on a genome as single integers, and sets of half-open spans of them.

A key is ``contig number << 32 | position``, so keys sort as a sorted file does. A set of spans is
an int64 array of shape (n, 2), sorted and disjoint.
"""

import numpy as np

from allelic.jit.compiled import Array

Keys = Array
Spans = Array

CONTIG_SHIFT = 32  # BAM positions have 31 bits
POSITION_MASK = (1 << CONTIG_SHIFT) - 1
LAST_KEY = 1 << 62
_BEFORE_CONTIG = 1 << 30  # keys this near the next contig are its own, from before its start
EVERYWHERE = np.array([[0, LAST_KEY]])


def merged(spans: Spans) -> Spans:
    """The union of spans that come in any order, and may touch or overlap."""
    starts, ends = np.sort(spans[:, 0]), np.sort(spans[:, 1])
    apart = starts[1:] > ends[:-1]
    return np.column_stack(
        [np.r_[starts[:1], starts[1:][apart]], np.r_[ends[:-1][apart], ends[-1:]]]
    )


def clipped(spans: Spans, start: int, end: int) -> Spans:
    """The parts of the spans that lie between two keys."""
    first, last = spans[:, 1].searchsorted(start, "right"), spans[:, 0].searchsorted(end)
    inside: Spans = spans[first:last].clip(start, end)
    return inside


def contains(spans: Spans, keys: Keys) -> Array:
    """Whether each key lies in some span."""
    inside: Array = spans.ravel().searchsorted(keys, "right") % 2 == 1
    return inside


def depths_at(starts: Array, ends: Array, places: Array) -> Array:
    """How many of some spans, in any order, hold each place."""
    begun, ended = (np.sort(edges).searchsorted(places, "right") for edges in (starts, ends))
    depths: Array = begun - ended
    return depths


def rounded_out(spans: Spans, step: int) -> Spans:
    """The spans, widened to whole multiples of ``step``."""
    return merged(np.column_stack([spans[:, 0] // step, -(-spans[:, 1] // step)]) * step)


def intersection(spans: Spans, others: Spans) -> Spans:
    edges = np.sort(np.r_[spans.ravel(), others.ravel()], kind="stable")
    shared = (contains(spans, edges) & contains(others, edges))[:-1]
    return merged(np.column_stack([edges[:-1], edges[1:]])[shared])


def every_key(spans: Spans) -> Keys:
    lengths = spans[:, 1] - spans[:, 0]
    keys: Keys = np.arange(lengths.sum()) + (spans[:, 1] - lengths.cumsum()).repeat(lengths)
    return keys


def widened(spans: Spans, margin: int) -> Spans:
    """Each span with a margin on both sides, so that they may now overlap."""
    wider: Spans = spans + np.array([-margin, margin])
    return wider


def contig_of(keys: Keys) -> Array:
    """The number of each key's contig, also for a key that lies a little before position 0."""
    contigs: Array = keys + _BEFORE_CONTIG >> CONTIG_SHIFT
    return contigs


def distances_to(keys: Keys, lengths: Array) -> Array:
    """The bases from the start of the genome to each key."""
    origins = np.r_[0, lengths.cumsum()]
    contigs = (keys >> CONTIG_SHIFT).clip(max=len(lengths))
    distances: Array = origins[contigs] + (keys & POSITION_MASK).clip(
        max=np.r_[lengths, 0][contigs]
    )
    return distances


def keys_at(distances: Array, lengths: Array) -> Keys:
    origins = np.r_[0, lengths.cumsum()]
    contigs = origins.searchsorted(distances, "right") - 1
    keys: Keys = (contigs << CONTIG_SHIFT) + distances - origins[contigs]
    return keys
