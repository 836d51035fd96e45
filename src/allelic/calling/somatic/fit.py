"""EM for the prior of a pair, on the alleles of the whole run.

Mutations are too rare for the sample of reads that the other rates are fitted to.
"""

from typing import NamedTuple

import numpy as np

from allelic.calling.calibration.shrinkage import blend, excess, over, within
from allelic.calling.model.mutations import FAMILIES
from allelic.calling.model.spectrum import FRACTIONS, LOG_STEP, STEPS_PER_OCTAVE
from allelic.calling.priors.tumour import (
    MOST_LEAK,
    Cause,
    Pair,
    Rates,
    Terms,
    Tumour,
    as_somatic,
    chances,
    chunks_of,
    prior_tumour,
    terms_of,
    weigh_causes,
)
from allelic.fitting.iterate import iterate
from allelic.jit.compiled import Array

_MOST_ALLELES = 100_000  # an even sample of so many bounds the time and the memory
_MOST_ROUNDS, _SETTLED = 60, 0.002  # the relative change in the number of mutations
_OCTAVES = np.arange(len(FRACTIONS)) / STEPS_PER_OCTAVE
_NEARBY = [within(1.0, _OCTAVES), within(0.35, _OCTAVES)]
_BY_FAMILY = [within(0.01, np.maximum(FAMILIES, 5)), within(0.01, FAMILIES), over()]
# The weight of each prior, in alleles. Tumours' burdens span five orders of magnitude.
_PSEUDO_BURDEN, _PSEUDO_ALLELES, _PSEUDO_ARTEFACTS, _PSEUDO_UNLISTED = 0.3, 2.0, 4.0, 20.0
_LEAKS = MOST_LEAK * np.exp(-LOG_STEP * np.arange(28))  # down to half a percent
_COARSE = 4
_AGAINST_A_LEAK = 3.0  # in nats, since most normals have none
_COULD_BE_SOMATIC = 1e-4  # less, at any leak, and a row has no say in it


class Exposure(NamedTuple):
    """Rates times these are the alleles that should have been found."""

    by_class: Array
    by_fraction: Array  # (2, FRACTIONS) for each sample


class Fit(NamedTuple):
    tumour: Tumour
    found: Array  # by cause, the alleles that it is expected to have brought
    mutations_by_fraction: Array


def fit_tumour(rows: Array, minor: Array, pair: Pair, exposure: Exposure) -> Fit:
    has_population = bool(rows["frequency"].any())
    stride = -(-len(rows) // _MOST_ALLELES) or 1
    rows, minor = rows[::stride], minor[::stride]
    exposure = exposure._replace(by_class=exposure.by_class / stride)
    chunks = (terms_of(rows[chunk], minor[chunk], pair) for chunk in chunks_of(rows))
    terms = Terms._make(map(np.concatenate, zip(*chunks, strict=True)))
    prior = prior_tumour(pair.has_normal, has_population)

    def step(last: Fit) -> Fit:
        fit = last.tumour
        somatic = as_somatic(terms, fit.leak)
        weights = weigh_causes(rows, terms, somatic, pair, fit)
        totals = weights.sum(axis=0)

        def found(
            cause: Cause, rates: Rates, likelihoods: Array, elsewhere: Array | int = 1
        ) -> Rates:
            by_fraction = (
                chances(rows, rates) * elsewhere / totals @ likelihoods * rates.by_fraction
            )
            by_class = np.bincount(rows["mutation"], weights[cause] / totals, len(FAMILIES))
            return Rates(by_fraction, by_class)

        in_tumour, in_normal = (Rates(each, exposure.by_class) for each in exposure.by_fraction)
        mutations = found(Cause.SOMATIC, fit.mutations, somatic)
        shared = found(Cause.SHARED, fit.shared, terms.both)
        fit = fit._replace(
            mutations=_rates(prior.mutations, fit.mutations, mutations, in_tumour, _PSEUDO_ALLELES),
            shared=_rates(prior.shared, fit.shared, shared, in_tumour, _PSEUDO_ARTEFACTS),
        )
        if pair.has_normal:
            own = found(Cause.OF_NORMAL_LIBRARY, fit.of_library, terms.normal, terms.tumour_quiet)
            of_library = _rates(
                prior.of_library,
                fit.of_library,
                own,
                in_normal,
                _PSEUDO_ARTEFACTS,
                only_nearby=True,
            )
            fit = fit._replace(of_library=of_library, leak=_leak(rows, terms, weights, fit))
        if has_population:
            inherited = weights[Cause.INHERITED] / totals
            unlisted = inherited @ (rows["frequency"] == 0), inherited.sum()
            # It may only rise, or mutations at the germline's fractions would take its place.
            share = float(blend(np.array(prior.unlisted), *unlisted, _PSEUDO_UNLISTED))
            fit = fit._replace(unlisted=max(share, prior.unlisted))
        return Fit(fit, stride * (weights / totals).sum(axis=1), stride * mutations.by_fraction)

    def is_settled(before: Fit, after: Fit) -> bool:
        change = np.abs(after.mutations_by_fraction - before.mutations_by_fraction).sum()
        return bool(change <= _SETTLED * (1 + after.found[Cause.SOMATIC]))

    start = Fit(prior, np.zeros(len(Cause)), np.full(len(FRACTIONS), np.inf))
    return iterate(step, start, until=is_settled, max_iterations=_MOST_ROUNDS).last


def _rates(
    prior: Rates,
    last: Rates,
    found: Rates,
    exposure: Rates,
    weight: float,
    *,
    only_nearby: bool = False,
) -> Rates:
    expected = prior.by_fraction * exposure.by_fraction * (last.by_class @ exposure.by_class)
    level = 1.0 if only_nearby else excess(found.by_fraction, expected, [over(0)], _PSEUDO_BURDEN)
    shape = excess(found.by_fraction, expected * level, _NEARBY, weight)
    by_fraction = prior.by_fraction * level * shape
    expected = exposure.by_class * (by_fraction @ exposure.by_fraction)
    # The classes share out the alleles, whose number the fractions have settled.
    expected *= (found.by_class.sum() + 1) / (expected.sum() + 1)
    return Rates(by_fraction, excess(found.by_class, expected, _BY_FAMILY, _PSEUDO_ARTEFACTS))


def _leak(rows: Array, terms: Terms, weights: Array, fit: Tumour) -> float:
    """The likeliest on a grid, which is coarse until a leak shows."""
    leaks = _LEAKS if fit.leak else _LEAKS[::_COARSE]
    others, priors = weights[Cause.SOMATIC + 1 :].sum(axis=0), chances(rows, fit.mutations)
    has_say = priors * (terms.tumour @ fit.mutations.by_fraction) > _COULD_BE_SOMATIC * others
    terms, others, priors = Terms._make(t[has_say] for t in terms), others[has_say], priors[has_say]
    logs = {
        leak: np.log(others + priors * (as_somatic(terms, leak) @ fit.mutations.by_fraction)).sum()
        - _AGAINST_A_LEAK * (leak > 0)
        for leak in (0.0, *leaks.tolist())
    }
    return max(logs, key=logs.__getitem__)
