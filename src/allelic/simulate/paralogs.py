"""Paralogs that the reference lacks, whose reads an aligner puts on the copy that it has."""

import numpy as np

from allelic.simulate.genome import Genome, Ints
from allelic.simulate.sequencer import Source
from allelic.simulate.variation import Site, as_edits, random_snvs

PARALOG_LENGTH = 600
PARALOG_DIVERGENCE = 0.03


def paralog_sites(rng: np.random.Generator, genome: Genome, count: int) -> tuple[Ints, list[Site]]:
    """The spans of copies that the reference lacks, and where those copies differ from it."""
    starts = rng.integers(0, len(genome.bases) - PARALOG_LENGTH + 1, count)
    places = (starts[:, None] + np.arange(PARALOG_LENGTH)).ravel()
    differing = np.unique(places[rng.random(len(places)) < PARALOG_DIVERGENCE])
    return starts, list(random_snvs(rng, genome.bases.tobytes(), differing))


def paralogous(starts: Ints, sites: list[Site], fragments: Ints, mapq: int) -> Source:
    """The copies' reads: as many as the sample's own ``fragments`` that are centred there."""
    offsets = fragments.mean(axis=1)[:, None] - starts
    inside = ((offsets >= 0) & (offsets < PARALOG_LENGTH)).any(axis=1)
    return Source(as_edits(sites), np.ones((len(sites), 1), np.uint8), fragments[inside], mapq)
