"""The table of two samples' genotypes against each other, from their likelihoods alone.

EM fits it (Waples, Albrechtsen and Moltke 2019), and KING's robust kinship (Manichaikul and others
2010) follows with no allele frequencies. A marker exists only where some reads show its allele,
which at low depth favours homozygotes, so the fit allows for the sites that were missed.
"""

import math
from itertools import count
from typing import NamedTuple

import numpy as np

from allelic.calling.checks.counts import genotype_likelihoods
from allelic.calling.checks.markers import MOST_READS, Markers
from allelic.jit.compiled import Array

OPPOSITE, _BOTH_HETEROZYGOUS = [2, 6], 4  # in a table of nine
HETEROZYGOTES = np.array([0, 1, 0, 1, 2, 1, 0, 1, 0])
_SURELY_VARIANT = 3e-5  # the likelihood of REF, between those of one perfect read and of two
_MISREAD = 1e-3  # what each ALT read leaves of that likelihood, with artefacts allowed for
_LOOSEST_BOUND = 1e-3  # a site whose REF is likelier than this may not have been discovered
_MOST_SITES = 6000  # for one pair; its kinship is then good to 0.01
_STANDARD_ERRORS, _JACKKNIFE_GROUPS = 3.0, 12
_PRIOR_SITES = 0.5  # which hold in place a pair of genotypes that no site could have shown
_MOST_STEPS, _SETTLED = 200, 1e-4


def _to_show(depth: int) -> tuple[float, ...]:
    """The likelihood of REF below which a sample shows an allele; then that chance by genotype.

    The bound lies halfway between two numbers of ALT reads, so their quality hardly matters.
    """
    least = next(alt for alt in count(2) if _MISREAD ** (alt - 0.5) * 2**depth < _LOOSEST_BOUND)
    if least > depth:
        return 0, 0, 0, 0
    as_heterozygote = sum(math.comb(depth, alt) for alt in range(least, depth + 1)) / 2**depth
    return _MISREAD ** (least - 0.5) * 2**depth, 0, as_heterozygote, 1


_BOUNDS, _SHOWS = np.hsplit(np.array([_to_show(depth) for depth in range(MOST_READS + 1)]), [1])


class Pair(NamedTuple):
    """Sites that a third sample reveals have their own table, as their alleles are commoner."""

    keys: Array
    joint: Array  # (sites, 9) the likelihood of each pair of genotypes
    visible: Array  # (sites, 9) the chance that it would have made the site a marker
    is_revealed: Array
    tables: Array  # (2, 9) the sites with each, seen or not: the pair's own, then the revealed

    @property
    def table(self) -> Array:
        return np.asarray(self.tables.sum(axis=0))

    @property
    def kinship(self) -> float:
        return float(_kinship(self.table))

    def places(self, bits: int) -> Array:
        return np.unique(self.keys >> bits, return_inverse=True)[1]

    def margin(self, bits: int, least_places: int) -> float:
        """How far off the kinship may be, by leaving out each run of places in turn."""
        places = self.places(bits)
        if (total := places.max(initial=0) + 1) < least_places:
            return np.inf
        groups = min(total, _JACKKNIFE_GROUPS)
        kept = places * groups // total != np.arange(groups)[:, None]
        kinships = _kinship(self.fitted(kept).sum(axis=0))
        return float(_STANDARD_ERRORS * kinships.std() * np.sqrt(groups - 1))

    def fitted(self, kept: Array, most_opposite: float = math.inf) -> Array:
        """(2, rows, 9) tables for each row of ``kept`` sites."""
        parts = ~self.is_revealed, self.is_revealed
        return np.array(
            [_fit(self.joint[at], self.visible[at], kept[:, at], most_opposite) for at in parts]
        )

    def log_likelihoods(self, tables: Array) -> Array:
        own = tables[self.is_revealed * 1]
        return np.asarray(np.log((self.joint * own).sum(axis=1) / (self.visible * own).sum(axis=1)))


def carriers_of(markers: Markers) -> Array:
    """By marker, the samples that surely have its ALT allele."""
    carriers: Array = (markers.likelihoods[..., 0].astype(np.float32) < _SURELY_VARIANT).sum(axis=1)
    return carriers


def fit_pair(
    markers: Markers, carriers: Array, one: int, other: int, contaminations: Array | None = None
) -> Pair:
    both, depths = (
        markers.likelihoods[:, [one, other]].astype(float),
        markers.depths[:, [one, other]],
    )
    is_revealed = carriers > (both[..., 0] < _SURELY_VARIANT).sum(axis=1)
    is_shown = (both[..., 0] < _BOUNDS[depths, 0]).any(axis=1)
    # Where both are surely REF, or either has no reads, there is nothing to learn.
    telling = (both[..., 1] > 0.01).any(axis=1) | (both[..., 0] < 1).any(axis=1)
    telling &= (both.prod(axis=2) < 1).all(axis=1) & (is_revealed | is_shown)
    sites = np.flatnonzero(telling)[:_MOST_SITES]

    visible = 1 - _by_pair(1 - _SHOWS[depths[sites]])
    visible[is_revealed[sites]] = visible[:, 0] = 1  # a false marker stands for no others
    both = both[sites]
    for place, sample in enumerate((one, other)):
        # Its own likelihoods take a contaminant's alleles to be rare, so a shared one would be kin.
        if contaminations is not None and contaminations[sample]:
            reads = markers.reads[sites, sample]
            both[:, place] = genotype_likelihoods(reads, contaminations[sample])
    joint = _by_pair(both) + 1e-9
    pair = Pair(markers.keys[sites], joint, visible, is_revealed[sites], np.empty(0))
    return pair._replace(tables=pair.fitted(np.ones((1, len(sites))))[:, 0])


def _by_pair(chances: Array) -> Array:
    """(sites, 9) from (sites, 2, 3)."""
    return np.asarray(chances[:, 0, :, None] * chances[:, 1, None, :]).reshape(-1, 9)


def _kinship(tables: Array) -> Array:
    shared = tables[..., _BOTH_HETEROZYGOUS] - 2 * tables[..., OPPOSITE].sum(axis=-1)
    kinships: Array = shared / (tables @ HETEROZYGOTES + 1e-9)
    return kinships


def _fit(joint: Array, visible: Array, kept: Array, most_opposite: float) -> Array:
    """``most_opposite`` bounds the opposite homozygotes for each heterozygote of one sample."""
    shares = np.full((len(kept), 9), 1 / 9)
    for _ in range(_MOST_STEPS):
        found = shares * (kept / (shares @ joint.T) @ joint)
        exposure = kept / (shares @ visible.T) @ visible
        before, shares = shares, (found + _PRIOR_SITES / 9) / (exposure + _PRIOR_SITES)
        most = most_opposite * (shares @ HETEROZYGOTES)[:, None] / 4
        shares[:, OPPOSITE] = np.minimum(shares[:, OPPOSITE], most)
        shares /= shares.sum(axis=1, keepdims=True)
        if np.abs(shares - before).max() < _SETTLED:
            break
    return np.asarray(shares * (kept / (shares @ visible.T)).sum(axis=1, keepdims=True))
