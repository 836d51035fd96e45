"""The default method: a few rounds of EM, which are safe anywhere, then Newton, which is exact.

One start serves a likelihood that is concave and curved in every direction. Any other gets many,
which finds the highest hill, and shows what the data cannot identify: equally high ends disagree.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from allelic.fitting.batch import Bools, Floats, Ints, centre, chunks, converge
from allelic.fitting.newton import maximise, spread
from allelic.phenotypes.likelihood import Likelihood, em_step

_EM_ROUNDS, _EM_ROUNDS_AMONG_HILLS = 3, 10
_STARTS_ON_A_RIDGE, _STARTS_AMONG_HILLS = 8, 48
_FEWEST_COPIES = 1e-6  # an allele with fewer expected copies is absent
_SAME_POINT = 1e-4  # maxima whose frequencies differ by less are one
_MOST_RIVALS = 6  # of the highest maximum, that are kept for the intervals


@dataclass(frozen=True)
class Maxima:
    """Each population's highest point, and its rivals: the other maxima that were found."""

    p: Floats
    value: Floats
    variances: Floats
    rivals: Floats  # (alleles, rivals)
    rival_of: Ints  # the population of each
    rival_drop: Floats  # how far below the highest each is

    @cached_property
    def _tied(self) -> Bools:
        return self.rival_drop <= _tie(self.value[self.rival_of])

    def equals(self, population: int) -> Floats:
        """A population's highest point, then the others that are as high."""
        others = self.rivals[:, self._tied & (self.rival_of == population)]
        return np.hstack([self.p[:, [population]], others])

    def unidentified(self) -> Bools:
        """The alleles whose frequencies differ between equally high maxima."""
        differs, owners = np.zeros(self.p.shape, bool), self.rival_of[self._tied]
        apart = np.abs(self.rivals[:, self._tied] - self.p[:, owners]) > _SAME_POINT
        np.logical_or.at(differs.T, owners, apart.T)
        return differs


def agreed(values: Floats) -> Floats:
    """The first column, with NaN where another column disagrees with it."""
    apart = (np.abs(values - values[:, :1]) > _SAME_POINT).any(axis=1)
    return np.where(apart, np.nan, values[:, 0])


def find_maxima(likelihood: Likelihood) -> Maxima:
    size = likelihood.counts.shape[1]
    p = ascend(likelihood, np.repeat(centre(likelihood.together), size, axis=1), _EM_ROUNDS)
    variances, singular = spread(likelihood, p)
    concave = likelihood.is_concave
    doubtful = np.flatnonzero(singular | (not concave))
    rivals, rival_of, drops = [p[:, :0]], [doubtful[:0]], [np.empty(0)]
    for chunk in chunks(p[:, doubtful]):
        columns, count = doubtful[chunk], _STARTS_ON_A_RIDGE if concave else _STARTS_AMONG_HILLS
        part = likelihood.take(columns)
        ends, values = scatter(part, p[:, columns], count)
        p[:, columns] = ends[:, :, 0]
        variances[:, columns] = spread(part, ends[:, :, 0]).variances
        population, rank = np.nonzero(_distinct(ends))
        rivals.append(ends[:, population, rank])
        rival_of.append(columns[population])
        drops.append(values[population, 0] - values[population, rank])
    value = likelihood.value(p)
    return Maxima(p, value, variances, np.hstack(rivals), np.hstack(rival_of), np.hstack(drops))


def ascend(likelihood: Likelihood, start: Floats, em_rounds: int = _EM_ROUNDS) -> Floats:
    """The maximum above each start, with absent alleles at exactly 0."""
    p = maximise(likelihood, converge(em_step, likelihood, start, rounds=em_rounds).x)
    kept = p * (p * np.maximum(likelihood.counts.sum(axis=0), 1e3) > _FEWEST_COPIES)
    kept /= likelihood.together @ kept
    return np.where(np.isfinite(likelihood.value(kept)), kept, p)


def scatter(likelihood: Likelihood, found: Floats, count: int) -> tuple[Floats, Floats]:
    """Add to the maxima already ``found`` those above ``count`` scattered starts.

    Returns the ends as (alleles, populations, ends) and their log-likelihoods, highest first.
    """
    alleles, size = found.shape
    repeated = likelihood.take(np.repeat(np.arange(size), count))
    others = ascend(
        repeated, np.tile(scattered(likelihood.together, count), size), _EM_ROUNDS_AMONG_HILLS
    )
    ends = np.dstack([found, others.reshape(alleles, size, count)])
    first = likelihood.value(found)
    values = np.column_stack([first, repeated.value(others).reshape(size, count)])
    ranking = np.column_stack([first + _tie(first), values[:, 1:]])  # in a tie, the first stands
    order = np.argsort(-ranking, axis=1, kind="stable")
    return np.take_along_axis(ends, order[None], axis=2), np.take_along_axis(values, order, axis=1)


def scattered(together: Floats, count: int) -> Floats:
    """Fixed random starts. Half lie near the edges and corners, where narrow hills stand."""
    shapes = np.tile(np.resize([1.0, 0.3], count), (len(together), 1))
    weights = np.random.default_rng(0).gamma(shapes) + 1e-4
    return weights / (together @ weights)


def _tie(value: Floats) -> Floats:
    return 1e-9 + 1e-13 * np.abs(value)


def _distinct(ends: Floats) -> Bools:
    """The first few ends that lie apart from all the higher ones."""
    new = np.zeros(ends.shape[1:], bool)
    for rank in range(1, ends.shape[2]):
        distances = np.abs(ends[:, :, :rank] - ends[:, :, rank, None]).max(axis=0)
        new[:, rank] = distances.min(axis=1) > _SAME_POINT
    return new & (new.cumsum(axis=1) <= _MOST_RIVALS)
