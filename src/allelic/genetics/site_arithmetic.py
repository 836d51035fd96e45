"""Arithmetic in a form that the compiler can turn into vector instructions."""

import math
from typing import Any

import numpy as np

from allelic.genetics.genotypes import Floats
from allelic.jit.compiled import helper
from allelic.jit.native import intrinsic

_MANTISSA_BITS = 52
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic
def _add_in_any_order(_: Any, left: Any, right: Any) -> Any:
    """Addition that the compiler may regroup, which lets a sum use vector instructions."""
    return left(left, right), lambda _, builder, __, terms: builder.fadd(*terms, flags=["reassoc"])


@helper
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total = _add_in_any_order(total, left[index] * right[index])
    return total


@helper
def log(value: float) -> float:
    """The logarithm of a normal positive number, to 1e-12. A call to C's would stop vectorising."""
    bits = np.float64(value).view(np.int64)
    exponent = bits - _ROOT_HALF_BITS >> _MANTISSA_BITS
    near_one = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    series = 0.0
    for odd in range(13, 0, -2):  # ln x = 2 atanh((x - 1) / (x + 1))
        series = series * (ratio * ratio) + 2 / odd
    return float(np.int32(exponent) * math.log(2) + ratio * series)
