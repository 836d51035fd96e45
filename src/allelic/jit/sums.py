"""Sums that the compiler may regroup, which lets them use vector instructions."""

import numba

from allelic.jit.compiled import Array


@numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
