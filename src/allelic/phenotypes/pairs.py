"""Populations compared pair by pair, with Holm's correction for the number of tests."""

from typing import NamedTuple

import numpy as np

from allelic.fitting.batch import Floats, Ints
from allelic.phenotypes.fit_tests import Bootstrap, Tests, homogeneity
from allelic.phenotypes.maximum import Maxima, ascend
from allelic.phenotypes.survey import Survey

# With more pairs, a thousand replicates are too few for p-values as small as Holm's method needs.
MOST_BOOTSTRAPPED = 10
_COUNTS_AT_ONCE = 1 << 20


class Pairs(NamedTuple):
    members: Ints  # (2, pairs)
    tests: Tests
    adjusted: Floats


def compare_pairs(survey: Survey, maxima: Maxima, bootstrap: Bootstrap) -> Pairs:
    """Test each pair of the populations whose sizes are known. There must be two."""
    model, counts, sized = survey.model, survey.counts, np.flatnonzero(survey.sized)
    members = sized[np.array(np.triu_indices(len(sized), 1))]
    if members.shape[1] > MOST_BOOTSTRAPPED:
        bootstrap = Bootstrap(0, 0)
    parts = []
    for part in np.array_split(members, 1 + len(counts) * members.shape[1] // _COUNTS_AT_ONCE, 1):
        likelihood = model.likelihood(counts[:, part].sum(axis=1))
        # The pooled maximum lies between the two, or on the hill of one of them.
        mixes = (0.5,) if likelihood.is_concave else (0.5, 0.02, 0.98)
        starts = (maxima.p[:, part[0]] * mix + maxima.p[:, part[1]] * (1 - mix) for mix in mixes)
        ends = np.array([ascend(likelihood, 0.999 * x + 0.001 * model.centre) for x in starts])
        best = np.argmax([likelihood.value(end) for end in ends], axis=0)
        pooled = ends[best, :, np.arange(len(best))].T
        parts.append(homogeneity(model, counts, maxima.value, part, pooled, bootstrap))
    tests = Tests(*map(np.concatenate, zip(*parts, strict=True)))
    # Two populations that have one and the same allele do not differ.
    tests = tests._replace(p_value=np.nan_to_num(tests.p_value, nan=1))
    return Pairs(members, tests, holm(tests.p_value))


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) adjusted p-values, which bound the chance of any false difference."""
    order, adjusted = np.argsort(p_values), np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
