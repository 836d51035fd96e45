"""The fractions at which a pool's haplotypes are weighed, and the two things that may lie there."""

import numpy as np

from allelic.jit.compiled import Array

STEPS_PER_OCTAVE, OCTAVES = 4, 13  # down to one in 8,000, which is under any library's errors
LOG_STEP = np.log(2) / STEPS_PER_OCTAVE
FRACTIONS = np.exp(-LOG_STEP * (np.arange(OCTAVES * STEPS_PER_OCTAVE) + 0.5))


def on_the_grid(by_octave: Array) -> Array:
    """(…, OCTAVES) rates, spread over the FRACTIONS."""
    spread: Array = by_octave.repeat(STEPS_PER_OCTAVE, axis=-1) / STEPS_PER_OCTAVE
    return spread


def hot_spot_chances(error_rate: Array, spread: Array) -> Array:
    """(…, FRACTIONS) the chance that a site errs by that much more than its kind.

    Its rate is log-normal about the ``error_rate`` that its reads and context lead one to expect.
    """
    rate, spread = error_rate[..., None], spread[..., None]
    z = np.log1p(FRACTIONS / rate) / spread + spread / 2
    chances: Array = np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / spread
    return np.asarray(chances * LOG_STEP * FRACTIONS / (FRACTIONS + rate))
