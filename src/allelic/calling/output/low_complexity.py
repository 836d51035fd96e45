"""Piles of reads that are nearly all one base, as two-colour sequencers make in the dark."""

import numpy as np

from allelic.calling.discovery.loci import Loci
from allelic.calling.discovery.observations import Observations
from allelic.jit.compiled import Array
from allelic.reads.batch import Batch
from allelic.reads.records import N

# A pile has at least so many reads, and most of a few that are checked are this much one base.
_PILE, _READS_TO_CHECK, _ONE_BASE = 1000, 25, 0.8


def low_complexity_loci(batch: Batch, loci: Loci, observations: Observations) -> Array:
    """Whether each locus lies under such a pile. A last entry stands for no locus."""
    first, samples = observations.first, len(batch.first_read) - 1
    shares = batch.shares_at(np.arange(samples), loci["start"][:, None])
    flagged = np.zeros(len(loci) + 1, np.bool_)
    for cell in np.flatnonzero(np.diff(first) >= _PILE * shares.ravel()):
        rows = np.linspace(first[cell], first[cell + 1] - 1, _READS_TO_CHECK).astype(int)
        reads = batch.reads[observations.rows["read"][rows]]
        plain = sum(_is_one_base(batch.data[r["bases"] :][: r["length"] // 2 + 1]) for r in reads)
        flagged[cell // samples] |= plain > _READS_TO_CHECK // 2
    return flagged


def _is_one_base(packed: Array) -> bool:
    counts = np.bincount(np.r_[packed >> 4, packed & 15], minlength=N)[:N]  # masked bases aside
    return bool(counts.max() > _ONE_BASE * counts.sum())
