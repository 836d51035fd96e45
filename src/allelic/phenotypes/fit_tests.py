"""Likelihood-ratio tests: of Hardy-Weinberg proportions, and of populations being alike."""

from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.special import chdtrc

from allelic.fitting.batch import Bools, Floats, Ints, any_row
from allelic.phenotypes.likelihood import log_sum, share
from allelic.phenotypes.maximum import ascend, scatter
from allelic.phenotypes.model import Model

SMALL_COUNT = 5  # below this expected count, the chi-square distribution is not trusted
_NOBODY = 1e-7  # stands for no people, where they divide
_SAME_STATISTIC = 1e-7  # values of G that differ by less are tied
_MAX_SHARING_ROUNDS = 10_000
_STARTS_PER_REPLICATE = 2
_MOST_REPLICATED_COUNTS = 5_000_000


class Tests(NamedTuple):
    """One likelihood-ratio test for each population, or one for them all."""

    statistic: Floats
    df: Ints
    p_value: Floats
    small: Bools  # whether some expected count is small
    replicates: Ints  # of the bootstrap, or 0 where the p-value is from the chi-square distribution


class Bootstrap(NamedTuple):
    replicates: int
    seed: int


def recording(model: Model, counts: Floats) -> Floats:
    """The chance that a person who fits a class is recorded in it, as (classes, populations).

    It is 1 unless some are partly typed. Then it comes from the fit in which every phenotype has a
    free frequency, assuming that partial typing says nothing of the phenotype beyond its class.
    """
    full, partial = counts[: model.full], counts[model.full :]
    if not partial.any():
        return np.vstack([np.ones_like(full), partial])
    people = np.maximum(model.sample_sizes(counts)[: model.full], _NOBODY)
    completed = people / model.full
    for _ in range(_MAX_SHARING_ROUNDS):
        chances = partial / np.maximum(model.cover @ completed, 1e-300)
        before, completed = completed, full + completed * (model.cover.T @ chances)
        if (np.abs(completed - before) <= 1e-12 * people).all():
            break
    whole = np.where(full > 0, full / np.maximum(completed, 1e-300), 1 - model.cover.T @ chances)
    return np.vstack([whole * ((full > 0) | (whole > 1e-6)), chances])


def expected_counts(model: Model, counts: Floats, p: Floats) -> Floats:
    return model.sample_sizes(counts) * recording(model, counts) * model.frequencies(p)


def hardy_weinberg(
    model: Model, counts: Floats, p: Floats, expected: Floats, bootstrap: Bootstrap
) -> Tests:
    """Test the fit against one in which every phenotype has a free frequency."""
    possible = expected > 0

    known: dict[bytes, int] = {}

    def degrees(present: Bools, classes: Bools) -> int:
        if (key := present.tobytes() + classes.tobytes()) not in known:
            known[key] = _free_frequencies(model, classes) - model.parameters(present, classes)
        return max(known[key], 0)

    tests = _asymptotic(
        _deviance(counts, expected),
        by_pattern(degrees, p > 0, possible),
        any_row(possible & (expected < SMALL_COUNT)),
    )
    needs_bootstrap = tests.small & (tests.df > 0) & (bootstrap.replicates > 0)
    for column in np.flatnonzero(needs_bootstrap).tolist():
        drawn = _draw(model, counts[:, column], expected[:, [column]], bootstrap)
        # Small samples repeat themselves, so each distinct one is fitted once.
        distinct, copies = np.unique(drawn, axis=1, return_inverse=True)
        refitted = _refit(model, distinct, p[:, [column]])
        again = expected_counts(model, distinct, refitted)
        deviances = _deviance(distinct, again)
        # A replicate that lost a rare allele, and with it the test, must not pass for a good fit.
        tested = deviances > _SAME_STATISTIC
        if not tested.all():
            tested[~tested] = by_pattern(degrees, refitted[:, ~tested] > 0, again[:, ~tested] > 0)
        _rank(tests, column, deviances[copies][tested[copies]])
    return tests


def homogeneity(
    model: Model,
    counts: Floats,
    values: Floats,
    members: Ints,
    pooled: Floats,
    bootstrap: Bootstrap,
) -> Tests:
    """Test whether the populations in each column of ``members`` share their frequencies.

    ``values`` are the maxima of all the populations, and ``pooled`` is each test's joint estimate.
    """
    size, own = len(members), counts[:, members]
    recorded = (model.sample_sizes(counts) * recording(model, counts))[:, members]
    expected = recorded * model.frequencies(pooled)[:, None]
    present, possible = pooled > 0, expected > 0
    separate = by_pattern(model.parameters, np.tile(present, size), possible.reshape(len(own), -1))
    joint = by_pattern(model.parameters, present, np.asarray(possible.any(axis=1)))
    copies = 2 * own.sum(axis=0).min(axis=0) * np.where(present, pooled, 1).min(axis=0)
    gain = values[members].sum(axis=0) - model.likelihood(own.sum(axis=1)).value(pooled)
    df = separate.reshape(size, -1).sum(axis=0) - joint
    tests = _asymptotic(np.maximum(2 * gain, 0), df, copies < SMALL_COUNT)
    affordable = 0 < len(own) * size * bootstrap.replicates <= _MOST_REPLICATED_COUNTS
    for test in np.flatnonzero(tests.small & (df > 0) & affordable).tolist():
        drawn = _draw(model, own[:, :, test], expected[:, :, test], bootstrap)
        joined = drawn.reshape(len(own), -1, size).sum(axis=2)
        apart, together = (
            model.likelihood(sample).value(_refit(model, sample, pooled[:, [test]]))
            for sample in (drawn, joined)
        )
        _rank(tests, test, 2 * (apart.reshape(-1, size).sum(axis=1) - together))
    return tests


def by_pattern(count: Callable[[Bools, Bools], int], alleles: Bools, classes: Bools) -> Ints:
    """``count(alleles, classes)`` for each column, computed once for columns that are alike."""
    packed = np.ascontiguousarray(np.packbits(np.vstack([alleles, classes]), axis=0).T)
    keys = packed.view(f"S{packed.shape[1]}")[:, 0]
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    return np.array([count(alleles[:, at], classes[:, at]) for at in firsts], np.intp)[copies]


def _free_frequencies(model: Model, classes: Bools) -> int:
    """How many frequencies of these classes can vary independently."""
    full, partial = classes[: model.full], classes[model.full :]
    hidden = model.cover[partial][:, ~full]
    rank = int(full.sum()) + (int(np.linalg.matrix_rank(hidden)) if hidden.size else 0)
    return rank - int(model.strata[:, classes].any(axis=1).sum())


def _deviance(counts: Floats, expected: Floats) -> Floats:
    ratios = np.where(counts > 0, expected, 1) / np.where(counts > 0, counts, 1)
    return np.maximum(-2 * log_sum(counts, ratios), 0)


def _asymptotic(statistic: Floats, df: Ints, small: Bools) -> Tests:
    p_value = np.where(df > 0, chdtrc(df, statistic), np.nan)
    return Tests(statistic, df, p_value, small, np.zeros_like(df))


def _draw(model: Model, counts: Floats, expected: Floats, bootstrap: Bootstrap) -> Floats:
    """Samples as large as the real ones, as (classes, replicates × populations)."""
    # The counts join the seed, so that a table's p-values do not all err the same way.
    generator = np.random.default_rng([bootstrap.seed, crc32(counts.round(3).tobytes())])
    drawn = np.zeros((bootstrap.replicates, *expected.T.shape))
    for members in model.strata > 0:
        people = expected[members].sum(axis=0)
        chances = share(expected[members], people).T
        sizes = np.maximum(np.rint(people), people > 0).astype(np.int64)
        drawn[:, :, members] = generator.multinomial(sizes, chances, size=drawn.shape[:2])
    return drawn.reshape(-1, len(expected)).T


def _refit(model: Model, counts: Floats, truth: Floats) -> Floats:
    likelihood = model.likelihood(counts)
    p = ascend(likelihood, np.repeat(0.99 * truth + 0.01 * model.centre, counts.shape[1], axis=1))
    if likelihood.is_concave:
        return p
    return scatter(likelihood, p, _STARTS_PER_REPLICATE)[0][:, :, 0]


def _rank(tests: Tests, column: int, replicated: Floats) -> None:
    """Replace a test's p-value with its statistic's rank among the replicates."""
    as_large = np.count_nonzero(replicated >= tests.statistic[column] - _SAME_STATISTIC)
    if len(replicated):
        tests.p_value[column] = (as_large + 1) / (len(replicated) + 1)
        tests.replicates[column] = len(replicated)
