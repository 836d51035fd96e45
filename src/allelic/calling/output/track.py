"""Depth and allele fractions along the genome, for the report."""

from typing import NamedTuple

import numpy as np

from allelic.calling.output.fields import Shown
from allelic.files.primers import Primers
from allelic.jit.compiled import Array
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.spans import Keys, Spans, contains, distances_to

_MOST_BINS = 1000
FRACTION_EDGES = np.geomspace(1e-3, 1.1, 61)


class Track(NamedTuple):
    bases: Array  # (bins,) read, in all samples
    variants: Array  # (bins, fractions) in each sample that carries one
    amplicon_depths: Array  # (samples, amplicons) at their middles

    def plus(self, other: "Track") -> "Track":
        return Track(*map(np.add, self, other))


def bin_size(lengths: Array) -> int:
    """In bases, with the contigs laid end to end."""
    return -(-int(lengths.sum()) // (_MOST_BINS * GRAIN)) * GRAIN


def track_of(
    batch: Batch,
    coverage: Array,
    shown: Shown,
    chosen: Array,
    owned: Spans,
    lengths: Array,
    primers: Primers | None,
) -> Track:
    size = bin_size(lengths)
    count = -(-int(lengths.sum()) // size)

    def bins(keys: Keys) -> Array:
        return np.asarray(distances_to(keys, lengths) // size).clip(0, count - 1)

    grains = batch.keys_of(np.arange(0, len(batch.reference), GRAIN))
    is_read = contains(owned, grains) & coverage.any(axis=0)
    bases = np.bincount(bins(grains[is_read]), coverage.sum(axis=0)[is_read], count)

    site, sample = np.nonzero(shown.views["carrier"][chosen])
    _, fractions = shown.non_reference(chosen)
    places = bins(shown.sites.labels.keys[chosen[site]])
    variants = np.histogram2d(places, fractions[site, sample], (range(count + 1), FRACTION_EDGES))[
        0
    ]

    middles = np.array(
        [sum(each) // 2 for each in primers.amplicons.values()] if primers else [], int
    )
    positions, held = batch.locate(middles)
    held &= contains(owned, middles)
    depths = np.zeros((len(coverage), len(middles)))
    depths[:, held] = coverage[:, positions[held] // GRAIN] / GRAIN
    return Track(bases, variants, depths)
