"""The classes of the beta-binomial mixture: what each may be, and the prior on it.

Four have a fitted μ and ρ: AA, AB, BB, and the minor variants, which count as AB. The rest are a
ladder of fixed fractions, shared by error hot spots and by stray variants. A point has unbounded
coordinates: two log-odds for π, then one for each row of ``_RANGES``, which a sigmoid squeezes into
that range on the log-odds scale.

The constants were set on real tables of viral amplicons and of human reads at 7x to 50x, with and
without variants, and checked on mitochondrial mixtures.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, logit

from allelic.mixture.model import AA, AB, BB, LOWEST_ERROR_RATE, Model, Subclass
from allelic.mixture.selection import Selection
from allelic.mixture.settings import FitOptions, Priors
from allelic.mixture.steps import Floats, floats, log_prior

_RANGES = {
    "mu AA": (0.9, 1 - LOWEST_ERROR_RATE),
    "mu AB": (0.35, 0.65),
    "mu BB": (LOWEST_ERROR_RATE, 0.3),
    "rho AA": (1e-5, 0.05),
    # AB and BB stay wide, so that at great depth no fraction falls between the classes.
    "rho AB": (0.01, 0.1),
    "rho BB": (0.01, 0.2),
    "minor share": (1e-4, 1 - 1e-4),  # of AB
    "minor fraction": (0.005, 0.4),  # the lower end rises with the noise, and falls with depth
    "minor spread": (0.01, 0.4),  # ρ over the fraction: below 1 there is a peak, as errors lack
    "strays": (0.001, 0.05),  # the share of minor variants on each rung that is clear of the noise
    "hot spot height": (1e-5, 0.9),
    "hot spot decay": (0.5, 0.8),  # its odds, 1 to 4, are the power by which they thin out
}
COORDINATES, FITTED, MINOR = 2 + len(_RANGES), 4, 3
_LOWEST, _HIGHEST = logit(floats(list(_RANGES.values()))).T
_MINOR_FRACTION = list(_RANGES).index("minor fraction")

_LADDER = 0.3 / 2.2 ** np.arange(9)  # non-reference fractions, from 30% to 0.05%
LADDER_MU, LADDER_RHO = 1 - _LADDER, _LADDER / 8  # wide enough to leave no gaps
# Minor variants stand this many times above the noise, with this many reads at the median depth.
_CLEARANCE, _FEWEST_READS = 2.5, 4
# Hot spots fade out above 1.5% and five reads, or 15% in shallow data, or twice the noise.
_HOT_FRACTION, _HOT_READS, _HOTTEST, _HOT_TIMES = 0.015, 5, 0.15, 2
# What the prior charges, in log-posterior, for noise above 0.3% and for an error rate above 4%. It
# decides for a list of mutations, whose counts noise would explain about as well.
_SOME_NOISE, _SOME_NOISE_COST = 0.003, 4
MANY_ERRORS, _MANY_ERRORS_COST = 0.04, 10
LOW_FRACTION = 0.2  # below it, errors can pass for a variant
_NEGLIGIBLE = 1e-12


class Classes(NamedTuple):
    """The mixture at one point or, along leading axes, at many."""

    pi: Floats  # (..., 3)
    mu: Floats  # (..., FITTED)
    rho: Floats
    fitted: Floats  # (..., FITTED): each class's share of all loci
    hot_spots: Floats  # (..., rungs): likewise
    strays: Floats
    centring: Floats  # a weak prior towards the middle of each range settles a class without loci

    @classmethod
    def at(cls, coordinates: Floats, table: Selection) -> Self:
        odds = np.exp(_joined(np.zeros_like(coordinates[..., :1]), coordinates[..., :2]))
        pi, squeezed = odds / _total(odds), coordinates[..., 2:]
        place = expit(squeezed)
        rates = expit(_LOWEST + (_HIGHEST - _LOWEST) * place)
        mu, rho = rates[..., :3], rates[..., 3:6]
        minor, _, spread, stray, height, decay = np.moveaxis(rates[..., 6:, np.newaxis], -2, 0)
        aa, ab, bb = (pi[..., k : k + 1] for k in (AA, AB, BB))
        noise = _noise(mu, rho)[..., np.newaxis]

        # A filter cuts noise off at a few reads, and the edge must not pass for a peak.
        reads = max(_FEWEST_READS, table.cut + 1.5) / table.median_depth
        smallest, largest = _RANGES["minor fraction"]
        lowest = logit(np.minimum(smallest + _CLEARANCE * noise + reads, 0.95 * largest))
        fraction = expit(lowest + (logit(largest) - lowest) * place[..., [_MINOR_FRACTION]])
        strays = stray * expit(4 * (logit(_LADDER) - lowest))

        times = _LADDER / noise
        hottest = min(_HOT_FRACTION + _HOT_READS / table.median_depth, _HOTTEST)
        fading = np.exp(-(_LADDER**2) / (hottest**2 + (_HOT_TIMES * noise) ** 2))
        hot = height / (1 - height) * fading * times**2 / (1 + times) ** (2 + decay / (1 - decay))
        usual = aa / (1 + _total(hot))
        return cls(
            pi,
            _joined(mu, 1 - fraction),
            _joined(rho, spread * fraction),
            _joined(usual, ab * (1 - minor), bb, ab * minor * (1 - _total(strays))),
            usual * hot,
            ab * minor * strays,
            (log_expit(squeezed) + log_expit(-squeezed)).sum(axis=-1),
        )

    @property
    def weights(self) -> Floats:
        return _joined(self.fitted, self.hot_spots + self.strays)

    def log_prior(self, priors: Priors) -> Floats:
        noise, errors = _noise(self.mu, self.rho), (1 - self.mu[..., AA]) / MANY_ERRORS
        cost = _SOME_NOISE_COST * noise / (noise + _SOME_NOISE)
        cost += _MANY_ERRORS_COST * errors**4 / (1 + errors**4)
        return floats(log_prior(self.pi, self.mu[..., :3], priors) + self.centring - cost)

    def model(self, minor_genotype: int = AB) -> Model:
        rungs = len(_LADDER)
        genotypes = np.array([AA, AB, BB, minor_genotype, *[AA] * rungs, *[AB] * rungs])
        weights = _joined(self.fitted, self.hot_spots, self.strays)
        pi = floats(np.bincount(genotypes, weights))
        mu, rho = _joined(self.mu, LADDER_MU, LADDER_MU), _joined(self.rho, LADDER_RHO, LADDER_RHO)
        rows = np.column_stack([weights / pi[genotypes], mu, rho]).tolist()
        parts = [Subclass(k, *row) for k, row in zip(genotypes.tolist(), rows, strict=True)]
        subclasses = tuple(part for part in parts[MINOR:] if part.share > _NEGLIGIBLE)
        return Model(pi, mu[:MINOR], rho[:MINOR], subclasses)


def starts(settings: FitOptions, table: Selection) -> list[Floats]:
    """The given start, one that takes small fractions for errors, and one for variants."""
    pi, mu = floats(settings.pi), floats(settings.mu)

    def start(mu_aa: float, places: dict[str, float]) -> Floats:
        place = floats([places.get(name, 0.5) for name in _RANGES])
        means = (logit([mu_aa, *mu[1:]]) - _LOWEST[:3]) / (_HIGHEST - _LOWEST)[:3]
        place[:3] = means.clip(0.05, 0.9)  # at the end of its range, a coordinate has no slope
        return np.append(np.log(pi[1:] / pi[0]), logit(place))

    noisy = {"rho AA": 0.9, "minor share": 0.2, "minor fraction": 0.8}
    points = [start(mu[AA], {}), start(1 - table.low_fraction, noisy)]
    if table.low_fraction > MANY_ERRORS / 2:
        points.append(start(1, {"rho AA": 0.2, "minor share": 0.8}))
    return points


def _noise(mu: Floats, rho: Floats) -> Floats:
    """The mean error rate of the ordinary AA loci, as a read that errs sees it."""
    return 1 - mu[..., AA] + rho[..., AA]


def _joined(*parts: Floats) -> Floats:
    return np.concatenate(parts, axis=-1)


def _total(parts: Floats) -> Floats:
    return floats(parts.sum(axis=-1, keepdims=True))
