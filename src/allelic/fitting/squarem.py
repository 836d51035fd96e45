"""SQUAREM (Varadhan and Roland 2008): a leap along the curve through two steps of EM.

Kernels apply these to numbers, and ``in_numpy`` applies them to whole arrays.
"""

import math
from typing import TypeVar

from allelic.jit.compiled import Array, helper

Point = TypeVar("Point", float, Array)


@helper
def best_stride(speed: float, bend: float, longest: float) -> float:
    """From the squared lengths of the first step, and of the second less the first."""
    return max(1.0, min(math.sqrt(speed / (bend + 1e-300)), longest))


@helper
def leap_from(start: Point, once: Point, twice: Point, stride: float) -> Point:
    """A stride of 1 lands on ``twice``."""
    return (1 - stride) ** 2 * start + 2 * stride * (1 - stride) * once + stride**2 * twice
