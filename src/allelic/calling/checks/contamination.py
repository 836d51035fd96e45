"""The share of a sample's reads that come from another individual, with no list of known sites.

At each SNV the sample and the contaminant have some pair of genotypes, which sets the share of ALT
reads. EM fits how common each pair is, at each contamination of a grid. REF reads where the sample
is homozygous ALT are what errors and artefacts cannot mimic.
"""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.checks.counts import mixed, read_logs
from allelic.calling.checks.markers import Markers
from allelic.calling.discovery.loci import SNV
from allelic.calling.minor_alleles import usual_error_rates
from allelic.calling.model.artefacts import LEAST_CONTAMINATION, LIBRARY
from allelic.calling.model.whole import Model
from allelic.jit.compiled import Array


class _Kind(NamedTuple):
    """Of site. Its share of ALT reads is ``own`` in the sample's, and ``other`` in the rest."""

    own: float
    other: float
    rate: float  # against that of heterozygotes
    shape: float  # of the gamma prior on the rate; 10 allows it to be off by a third


# The rates of genotypes are those of two strangers under the neutral spectrum. A relative is seldom
# the opposite homozygote, so that rate is held loosely.
_KINDS = (
    _Kind(0, 0.5, 1 / 2, 10),
    _Kind(0, 1, 1 / 12, 2),
    _Kind(0.5, 0, 1 / 2, 10),
    _Kind(0.5, 0.5, 1 / 3, 10),
    _Kind(0.5, 1, 1 / 6, 10),
    _Kind(1, 0, 1 / 12, 2),
    _Kind(1, 0.5, 1 / 6, 10),
    _Kind(1, 1, 1 / 4, 10),
    # Artefacts and mismapped reads, which some samples are full of; tuned.
    *(_Kind(share, share, 0.03, 0.2) for share in (0.08, 0.18, 0.3)),
    *(_Kind(share, share, 0.005, 0.3) for share in (0.7, 0.87)),
)
_OWN, _OTHER, _RATES, _SHAPES = map(np.array, zip(*_KINDS, strict=True))
# A triploid would pass for a mixture of a third. These shares give its kinds about their own rates.
_IN_TRIPLOID = np.r_[np.array([0, 0, 1, 1, 2, 2, 2, 3]) / 3, _OWN[8:]]
_GRID = np.r_[0:0.03:0.005, 0.03:0.1:0.01, 0.1:0.51:0.02]
_BALANCE = LIBRARY.priors(1)["allele_balance"][0, SNV]  # the fitted one is skewed by contamination
_STEPS, _FINE_POINTS = 25, 21
_LEAST_DEPTH = 8  # which tells a homozygote from a heterozygote
_HOMOZYGOUS_SHARE, FEWEST_HOMOZYGOTES = 0.75, 10
_REF_IN_OTHERS = 1 / 3  # of a stranger's alleles, where a sample is homozygous ALT
_BEYOND_CHANCE = 12.0  # a log-likelihood ratio; sites are linked, and clean samples reach 7


class Contamination(NamedTuple):
    share: float  # 0 if none shows
    sites: int  # the homozygous SNVs that could have shown it


def estimate_contamination(markers: Markers, model: Model) -> list[Contamination]:
    samples = zip(markers.reads.swapaxes(0, 1), usual_error_rates(model).tolist(), strict=True)
    return [_estimate(*sample) for sample in samples]


def _fewest_alt(depth: Array) -> Array:
    """The ALT reads from which discovery is sure to find an SNV."""
    fewest: Array = np.ceil(1.5 + 0.075 * depth)
    return fewest


def _estimate(reads: Array, error: float) -> Contamination:
    depth = reads.sum(axis=1)
    reads = reads[(depth >= _LEAST_DEPTH) & (reads[:, 1] >= _fewest_alt(depth))]
    homozygous = reads[reads[:, 1] >= _HOMOZYGOUS_SHARE * reads.sum(axis=1)]
    clean = Contamination(0.0, len(homozygous))
    stray = (homozygous[:, 0] / homozygous.sum(axis=1) - error).sum()
    if (
        clean.sites < FEWEST_HOMOZYGOTES
        or stray < _REF_IN_OTHERS * LEAST_CONTAMINATION * clean.sites
    ):
        return clean
    pairs, counts = np.unique(reads.view(np.uint16), return_counts=True)
    pairs = pairs.view(np.uint8).reshape(-1, 2).astype(int)
    rivals = np.vstack([_IN_TRIPLOID, _shares(_GRID)])
    as_triploid, *scores = _profile(rivals, pairs, counts, error).tolist()
    if max(scores) < max(scores[0] + _BEYOND_CHANCE, as_triploid):
        return clean
    around = _GRID[(np.argmax(scores) + np.array([-1, 1])).clip(0, len(_GRID) - 1)]
    fine = np.linspace(around[0], around[1], _FINE_POINTS)
    best = float(fine[_profile(_shares(fine), pairs, counts, error).argmax()])
    return clean._replace(share=round(best, 4)) if best >= LEAST_CONTAMINATION else clean


def _shares(contaminations: Array) -> Array:
    return mixed(_OWN, _OTHER, contaminations[:, None])


def _profile(shares: Array, pairs: Array, counts: Array, error: float) -> Array:
    """The log posterior of each row of ALT ``shares``, at the best rates of the kinds of site."""
    shares = shares * _BALANCE / (shares * _BALANCE + 1 - shares)
    logs = read_logs(shares, error)
    likelihoods = np.exp(logs @ pairs.T) + 1e-300  # (rows, kinds, pairs)
    depths, of_pair = np.unique(pairs.sum(axis=1), return_inverse=True)
    visible, at_depth = _visible(logs, depths), np.bincount(of_pair, counts)

    rates = np.broadcast_to(_RATES, shares.shape)[:, None]
    for _ in range(_STEPS):
        found = rates * (counts / (rates @ likelihoods) @ likelihoods.swapaxes(1, 2))
        exposure = at_depth / (rates @ visible) @ visible.swapaxes(1, 2)
        rates = (found + _SHAPES) / (exposure + _SHAPES / _RATES)
        rates *= _SHAPES.sum() / (rates / _RATES @ _SHAPES)[..., None]  # the data leave it free
    priors = (np.log(rates / _RATES) - rates / _RATES) @ _SHAPES
    scores = np.log(rates @ likelihoods) @ counts - np.log(rates @ visible) @ at_depth
    return np.ravel(scores + priors)


def _visible(logs: Array, depths: Array) -> Array:
    """(rows, kinds, depths) the chance that a site has enough ALT reads to be counted."""
    fewest = _fewest_alt(depths).astype(int)
    ways = [
        [math.comb(n, k) * (k < least) for k in range(fewest.max())]
        for n, least in zip(depths, fewest, strict=True)
    ]
    alt = np.arange(fewest.max())
    each = np.exp(logs[..., :1, None] * (depths[:, None] - alt) + logs[..., 1:, None] * alt)
    visible: Array = (1 - (each * np.array(ways)).sum(axis=3)).clip(0)
    return visible
