"""Hardy-Weinberg equilibrium at each locus, and linkage disequilibrium between each two."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import chdtrc

from allelic.jit.compiled import Array
from allelic.phenotypes.haplotypes.locus import Locus
from allelic.phenotypes.haplotypes.search import Margin

# For the tests, an allele is a class of its own if so many homozygotes of it are expected. With
# fewer, the chi-square distribution would call too much significant.
_FEWEST_HOMOZYGOTES = 2
_LEAST_INFORMATION = 0.01  # in degrees of freedom; with less, typings are too vague for a test


@dataclass(frozen=True)
class HardyWeinberg:
    """One locus. Pearson's test gives ``p``, unless only one allele is common."""

    typed: int  # people
    alleles: int
    heterozygosity: float
    expected_heterozygosity: float
    heterozygosity_p: float | None  # of their difference, which inbreeding or dropout would cause
    chi_square: float
    df: int
    p: float | None


@dataclass(frozen=True)
class Linkage:
    """Two loci. The measures run from 0 to 1, and are None if a locus has one allele."""

    loci: tuple[str, str]
    d_prime: float | None
    wn: float | None
    first_given_second: float | None
    second_given_first: float | None
    chi_square: float
    df: int
    p: float | None


class Pooled(NamedTuple):
    """A locus's typings in terms of its common alleles and one class of all the others."""

    frequencies: Array  # [classes]
    doses: Array  # [kinds, classes]: the expected copies
    genotypes: csr_array  # [kinds, genotypes]: their probabilities, in the order of triu_indices
    kind: Array  # [people], or -1 if untyped


def pool(locus: Locus, margin: Margin) -> Pooled:
    """An ambiguous typing is shared out as equilibrium would have it."""
    phases, frequencies = margin.stage.phases, margin.frequencies
    is_typed = locus.is_typed[locus.typing]
    people = np.bincount(margin.stage.kind, is_typed)
    order = np.argsort(-frequencies, kind="stable")
    rarest = math.sqrt(_FEWEST_HOMOZYGOTES / people.sum())
    rest = 1 - frequencies[order].cumsum()
    common = np.count_nonzero((frequencies[order] >= rarest) & (rest >= rarest))
    classes = np.minimum(order.argsort(), common)
    members, strand = phases.strands.items, phases.strands.owners()
    parts = frequencies[members] / phases.strand_frequencies(frequencies)[strand]
    shares = csr_array((parts, (strand, classes[members])))
    one, other = (shares[column] for column in phases.pairs.items.T)
    size, kind = int(common) + 1, phases.pairs.owners()
    posteriors = phases.posteriors(frequencies) * (people[kind] > 0)
    by_kind = csr_array((posteriors, (kind, np.arange(len(kind)))))
    doses = by_kind @ (one + other)
    # Each class of a phase's one strand goes with each class of its other.
    left = one.tocoo()
    right = other[left.row].tocoo()
    phase, ends = left.row[right.row], (left.col[right.row], right.col)
    cells = np.zeros((size, size), np.int32)
    cells[np.triu_indices(size)] = np.arange(math.comb(size + 1, 2))
    chances = posteriors[phase] * left.data[right.row] * right.data
    at = kind[phase], cells[np.minimum(*ends), np.maximum(*ends)]
    genotypes = csr_array((chances, at), (len(people), cells.max() + 1))
    kinds = np.where(is_typed, margin.stage.kind, -1)
    return Pooled(people @ doses / (2 * people.sum()), doses.toarray(), genotypes, kinds)


def hardy_weinberg(locus: Locus, margin: Margin, pooled: Pooled) -> HardyWeinberg:
    phases, frequencies = margin.stage.phases, margin.frequencies
    people = np.bincount(pooled.kind[pooled.kind >= 0], minlength=len(phases.people))
    homozygous, information = _homozygotes(margin, pooled, people)
    statistic, df = _pearson(pooled, people)
    return HardyWeinberg(
        typed=int(people.sum()),
        alleles=len(locus.alleles),
        heterozygosity=float(1 - homozygous / people.sum()),
        expected_heterozygosity=float(1 - frequencies @ frequencies),
        heterozygosity_p=_homozygote_test(homozygous, people.sum(), frequencies, information),
        chi_square=statistic,
        df=df,
        p=float(chdtrc(df, statistic)) if df else None,
    )


def _pearson(pooled: Pooled, people: Array) -> tuple[float, int]:
    """The statistic and its degrees of freedom.

    Ambiguous typings make the counts vary less than a multinomial's. So both are scaled to give the
    mean and variance that are left (Rao and Scott's second-order correction).
    """
    first, second = np.triu_indices(len(pooled.frequencies))
    expected = (1 + (first != second)) * pooled.frequencies[first] * pooled.frequencies[second]
    expected, observed = people.sum() * expected, people @ pooled.genotypes
    statistic = float(((observed - expected) ** 2 / expected).sum())
    # The information on the genotypes, as a share of what unambiguous typings would give.
    scaled = pooled.genotypes.multiply(np.sqrt(people)[:, None])
    scaled = scaled.multiply(1 / np.sqrt(np.maximum(observed, 1e-300)))
    kept = scaled.T @ scaled + diags_array(1.0 * (observed == 0))
    # Fitting the allele frequencies uses up these directions.
    cells = np.tile(np.arange(len(first)), 2)
    doses = csr_array((np.sqrt(expected)[cells], (cells, np.r_[first, second])))
    fitted = kept @ doses
    inverse = np.linalg.pinv((doses.T @ fitted).toarray(), 1e-9, hermitian=True)
    used, overlap = (inverse @ (fitted.T @ each).toarray() for each in (fitted, kept @ fitted))
    mean = kept.trace() - used.trace()
    squares = kept.power(2).sum() - 2 * overlap.trace() + (used @ used).trace()
    if mean < _LEAST_INFORMATION:
        return 0.0, 0
    df = max(round(mean**2 / squares), 1)
    return float(statistic * df / mean), df


def _homozygotes(margin: Margin, pooled: Pooled, people: Array) -> tuple[float, float]:
    """Their expected number, and the share of the information on it that ambiguity leaves.

    A genotype's score is 1 if it is homozygous, less the frequencies of its two alleles.
    """
    phases, frequencies = margin.stage.phases, margin.frequencies
    (one, other), posteriors = phases.pairs.items.T, phases.posteriors(frequencies)
    total, squares, cubes = (phases.strand_frequencies(frequencies**n) for n in (1, 2, 3))
    mean, square = squares / total, cubes / total  # of the frequency of a strand's allele
    alike, cross = (one == other) * (mean / total)[one], (one == other) * (square / total)[one]
    score = alike - mean[one] - mean[other]
    score_squared = alike - 4 * cross + square[one] + square[other] + 2 * mean[one] * mean[other]
    alike, score, score_squared = (
        phases.pairs.sums(posteriors * each) for each in (alike, score, score_squared)
    )
    hidden = people @ (score_squared - score**2)
    centred = score - people @ score / people.sum()
    shown = people @ centred**2 - ((people * centred @ _whitened(pooled.doses, people)) ** 2).sum()
    return float(people @ alike), float(shown / (shown + hidden)) if hidden > 1e-6 else 1.0


def _homozygote_test(
    observed: float, people: int, frequencies: Array, information: float
) -> float | None:
    """The normal approximation to the homozygotes' count, given the alleles' counts."""
    squares, cubes = (frequencies**2).sum(), (frequencies**3).sum()
    expected = people * (squares - information * (1 - squares) / (2 * people - 1))
    variance = information * people * (squares + squares**2 - 2 * cubes)
    if variance < 1:  # too few heterozygotes or homozygotes for the approximation
        return None
    return float(chdtrc(1, max(abs(observed - expected) - information / 2, 0) ** 2 / variance))


def linkage(
    names: tuple[str, str], alleles: Array, frequencies: Array, first: Pooled, second: Pooled
) -> Linkage:
    """``alleles`` is [haplotypes, 2].

    D′ is Hedrick's, Wn is Cramér's V, and the other two are Thomson and Single's asymmetric LD.
    """
    rows, columns = (np.unique(column, return_inverse=True)[1] for column in alleles.T)
    joint = csr_array((frequencies, (rows, columns))).tocoo()
    p, q = joint.sum(axis=1), joint.sum(axis=0)
    test = _independence(first, second)
    if min(len(p), len(q)) == 1:
        return Linkage(names, None, None, None, None, *test)
    seen, own, partner = joint.data, p[joint.row], q[joint.col]
    excess, independent = seen - own * partner, own * partner
    most = np.where(
        excess > 0,
        np.minimum(own, partner) - independent,
        np.minimum(independent, (1 - own) * (1 - partner)),
    )
    # Two alleles that are never seen together have a D′ of -1.
    d_prime = independent @ (np.abs(excess) / most) + 1 - independent.sum()
    squares = (
        ((seen**2 / independent).sum() - 1) / (min(len(p), len(q)) - 1),
        ((seen**2 / partner).sum() - p @ p) / (1 - p @ p),
        ((seen**2 / own).sum() - q @ q) / (1 - q @ q),
    )
    wn, first_given, second_given = np.sqrt(np.clip(squares, 0, 1)).tolist()
    return Linkage(names, float(np.clip(d_prime, 0, 1)), wn, first_given, second_given, *test)


def _independence(first: Pooled, second: Pooled) -> tuple[float, int, float | None]:
    """A score test on the people's allele doses, so it assumes neither phases nor equilibrium.

    The statistic is the number of people times the sum of the squared canonical correlations.
    """
    both = (first.kind >= 0) & (second.kind >= 0)
    shape = len(first.doses), len(second.doses)
    people = csr_array((np.ones(both.sum()), (first.kind[both], second.kind[both])), shape)
    one, other = (
        _whitened(first.doses, people.sum(axis=1)),
        _whitened(second.doses, people.sum(axis=0)),
    )
    statistic, df = (
        float(both.sum() * ((one.T @ (people @ other)) ** 2).sum()),
        one.shape[1] * other.shape[1],
    )
    return statistic, df, float(chdtrc(df, statistic)) if df else None


def _whitened(doses: Array, people: Array) -> Array:
    """Uncorrelated combinations of the doses, each with a sum of squares of 1 over the people."""
    centred = doses - people @ doses / max(people.sum(), 1)
    spread, axes = np.linalg.eigh(centred.T * people @ centred)
    whitened: Array = centred @ (axes[:, spread > 1e-6] / np.sqrt(spread[spread > 1e-6]))
    return whitened
