"""Where a mutation could have been seen: how deep the reads lie, and over which sequence."""

from typing import NamedTuple

import numpy as np

from allelic.calling.model.errors import CONTEXTS
from allelic.calling.model.mutations import (
    CLASSES,
    MULTIPLE,
    PLAIN_INDEL,
    REPEAT_CLASSES,
    SUBSTITUTION_CLASSES,
    TYPICAL_SUBSTITUTION_RATES,
    around,
)
from allelic.calling.model.spectrum import FRACTIONS
from allelic.calling.model.variation import TYPICAL
from allelic.calling.repeats import COPIES, PERIODS, copies_class, find_repeats
from allelic.jit.compiled import Array, kernel
from allelic.reads.batch import GRAIN, Batch
from allelic.reads.records import Codes, is_acgt
from allelic.reads.spans import Spans, contains

_STEPS_PER_OCTAVE = 8
DEPTHS = 2 ** (np.arange(16 * _STEPS_PER_OCTAVE) / _STEPS_PER_OCTAVE)
_CALLABLE = np.array([[14], [8]])  # reads in the tumour and the normal (Cibulskis et al. 2013)
_LEAST_READS, _MOST_READS = 2, 400
_LEAST_LOG_RATIO = 5.5  # against errors, at which a substitution of a typical rate gets a locus


class Territory(NamedTuple):
    """Counts, so that those of any shards add up to the same."""

    by_depth: Array  # (2, DEPTHS) bases in each sample, of those that the tumour has reads over
    callable_bases: Array
    trinucleotides: Array
    repeats: Array  # (PERIODS, COPIES)

    @classmethod
    def empty(cls) -> "Territory":
        shapes = (2, len(DEPTHS)), (), (CONTEXTS,), (PERIODS, COPIES)
        return cls._make(np.zeros(shape, np.int64) for shape in shapes)

    def median_depth(self, sample: int) -> float:
        counts = self.by_depth[sample].cumsum()
        return float(DEPTHS[counts.searchsorted(counts[-1] / 2)]) if counts[-1] else 0.0

    def typical_variants(self) -> Array:
        """By class of mutation, how many a typical genome has here."""
        typical, bases = TYPICAL[0], self.trinucleotides.sum()
        places = np.bincount(SUBSTITUTION_CLASSES.ravel(), self.trinucleotides.repeat(4))
        in_repeats = (self.repeats * typical["repeat_rate"]).ravel()
        variants = np.bincount(REPEAT_CLASSES.ravel(), in_repeats, CLASSES)
        variants[:PLAIN_INDEL] = places[:PLAIN_INDEL] * TYPICAL_SUBSTITUTION_RATES
        variants[[PLAIN_INDEL, MULTIPLE]] = (
            bases * np.r_[typical[["indel_rate", "complex_rate"]].item()]
        )
        return variants

    def chances_to_show(self, sample: int, error_rate: float) -> Array:
        """By fraction, the share of a sample's alleles that would have reads enough for a row."""
        depths, reads = DEPTHS[self.by_depth[sample] > 0, None], np.arange(1, _MOST_READS)
        errors = depths * error_rate
        log_ratios = reads * np.log(reads / errors) - reads + errors
        too_few = (reads < np.maximum(errors, _LEAST_READS)) | (log_ratios < _LEAST_LOG_RATIO)
        reads = reads[: too_few.sum(axis=1).max(initial=0)]
        means = (depths * FRACTIONS + errors)[..., None]
        poisson = np.exp(np.log(means / reads).cumsum(axis=2) - means)
        missed = np.exp(-means[..., 0]) + (poisson * too_few[:, None, : len(reads)]).sum(axis=2)
        bases = self.by_depth[sample][self.by_depth[sample] > 0]
        return np.asarray(bases @ (1 - missed).clip(0) / max(self.trinucleotides.sum(), 1))


def callable_grains(coverage: Array) -> Array:
    return np.asarray((coverage >= GRAIN * _CALLABLE[: len(coverage)]).all(axis=0))


def territory_of(batch: Batch, coverage: Array, spans: Spans) -> Territory:
    depths, out = coverage / GRAIN, Territory.empty()
    keys = batch.keys_of(np.arange(0, len(batch.reference), GRAIN))
    counted = contains(spans, keys) & (depths[0] >= 1)
    for sample, own in enumerate(depths[:, counted]):
        steps = np.rint(_STEPS_PER_OCTAVE * np.log2(own[own >= 1])).clip(max=len(DEPTHS) - 1)
        out.by_depth[sample] = GRAIN * np.bincount(steps.astype(int), minlength=len(DEPTHS))
    out.callable_bases[()] = GRAIN * (counted & callable_grains(coverage)).sum()
    _count_places(batch.reference, counted, np.empty((len(batch.reference) // 4, 3), np.int64), out)
    return out


@kernel
def _count_places(reference: Codes, counted: Array, repeats: Array, out: Territory) -> None:
    for grain in range(1, len(counted) - 1):
        if counted[grain]:
            for position in range(grain * GRAIN, (grain + 1) * GRAIN):
                out.trinucleotides[around(reference, position)] += is_acgt(reference[position])
    for index in range(find_repeats(reference, repeats)):
        start, period, length = repeats[index, 0], repeats[index, 1], repeats[index, 2]
        out.repeats[period - 1, copies_class(period, length)] += counted[start // GRAIN]
