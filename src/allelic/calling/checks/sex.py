"""Each sample's sex, from how densely reads lie on X and on Y, against the autosomes."""

from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from allelic.genetics.ploidy_builds import is_autosome, sex_linked_spans
from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments
from allelic.reads.sample import Stratum, sample_batch, within_stretches
from allelic.reads.spans import CONTIG_SHIFT

_READS, _FEWEST_READS = 2000, 100  # of a sample in each place; they give a density to 2% and 10%
_SHORT_READ = 150
_LEAST_MAPQ = 20  # which drops most of a woman's reads that are misplaced on Y
_ONE_X, _SOME_Y, _WHOLE_Y = 1.5, 0.4, 0.6  # copies; misplaced reads lie too thinly to pass for one


class SexEstimate(NamedTuple):
    """Copies, to the autosomes' two. X has none where it or the autosomes have too few reads."""

    x: float | None = None
    y: float | None = None
    matters: bool = True  # whether the sample may have reads on X or Y

    @property
    def sex(self) -> str | None:
        if self.x is None or self.y is None:
            return None
        if self.x < _ONE_X:
            return "M" if self.y > _SOME_Y else None
        return "F" if self.y < _WHOLE_Y else None


def estimate_sexes(alignments: Alignments) -> list[SexEstimate]:
    """It takes a few windows of each chromosome, since a small calibration may miss X and Y."""
    spans, autosomes = sex_linked_spans(alignments.reference), _autosomes(alignments)
    if spans is None or autosomes is None:
        return [SexEstimate()] * len(alignments.samples)
    alignments = replace(alignments, least_mapq=max(alignments.least_mapq, _LEAST_MAPQ))
    x, x_reads, length = _densities(alignments, spans[0], _SHORT_READ)
    if length > 2 * _SHORT_READ:
        x, x_reads, _ = _densities(alignments, spans[0], length)
    y, y_reads, _ = _densities(alignments, spans[1], length)
    usual = _densities(alignments, autosomes, length)[0] if x.any() else x
    return [
        SexEstimate(2 * on_x / two, 2 * on_y / two) if on_x and two else SexEstimate(matters=any_)
        for on_x, on_y, two, any_ in zip(
            x.tolist(), y.tolist(), usual.tolist(), (x_reads + y_reads > 0).tolist(), strict=True
        )
    ]


def _autosomes(alignments: Alignments) -> Stratum | None:
    """The longest run of them, in the order of the reference."""
    contigs, lengths = alignments.reference.contigs, alignments.reference.lengths
    numbered = groupby(range(len(contigs)), lambda number: is_autosome(contigs[number]))
    runs = [list(run) for are_autosomes, run in numbered if are_autosomes]
    longest = max(runs, key=lambda run: lengths[run].sum(), default=None)
    return (longest[0] << CONTIG_SHIFT, longest[-1] + 1 << CONTIG_SHIFT) if longest else None


def _densities(alignments: Alignments, span: Stratum, length: float) -> tuple[Array, Array, float]:
    """By sample, the reads that start at each base and their number; and the length of a read."""
    bases = int(_READS * length * len(alignments.samples) / len(alignments.sources))
    batch = sample_batch(alignments, bases, within=span)
    keys, densities = batch.keys_of(batch.reads["start"]), np.zeros(len(alignments.samples))
    length = float(batch.reads["length"].mean()) if len(keys) else length
    for sample, (first, last) in enumerate(pairwise(batch.first_read)):
        if last - first >= _FEWEST_READS:
            gaps = np.diff(np.sort(keys[first:last]))
            inside = gaps[within_stretches(gaps, length)]
            densities[sample] = len(inside) / max(inside.sum(), 1)
    return densities, np.diff(batch.first_read), length
