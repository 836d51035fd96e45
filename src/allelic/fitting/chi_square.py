"""Chi-square tail areas in closed form. SciPy's take longer to import than a whole fit takes."""

import math

import numpy as np

from allelic.fitting.batch import Floats, Ints


def chi_square_tail(statistic: Floats, df: Ints) -> Floats:
    """The probability of a larger statistic, or NaN where there are no degrees of freedom."""
    tail = np.full(len(statistic), np.nan)
    for degrees in set(df[df > 0].tolist()):
        half = np.maximum(statistic[df == degrees] / 2, 1e-300)
        powers = np.arange(degrees / 2 - 1, -0.25, -1)[:, None]
        log_factorials = np.array([math.lgamma(power + 1) for power in powers.flat])[:, None]
        area = np.exp(powers * np.log(half) - half - log_factorials).sum(axis=0)
        if degrees % 2:
            area += list(map(math.erfc, np.sqrt(half).tolist()))
        tail[df == degrees] = np.minimum(area, 1)
    return tail
