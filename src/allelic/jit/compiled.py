"""The decorators behind every Numba loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from allelic.jit.cache import use_cache

Array = NDArray[Any]
Row = Any  # one element of a structured array; kernels read its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use a function that Python calls. It is cached and releases the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        use_cache(dispatcher)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate or return a new array.

    Without reference counting, passing it a tuple of arrays costs nothing.
    """
    compile_ = numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return cast(Function, compile_(function))


def subroutine(function: Function) -> Function:
    """A helper that has so many callers that copying it into each would slow compiling."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def view(function: Function) -> Function:
    """A one-line helper that returns a slice of an array."""
    return cast(Function, numba.njit(inline="always")(function))


def row_type(**fields: Any) -> np.dtype[np.void]:
    """The type of a structured array, from its fields' names and NumPy types."""
    return np.dtype(list(fields.items()), align=True)


def in_numpy(function: Function) -> Function:
    """A helper as it was written, so that Python can apply the same formula to whole arrays."""
    return cast(Function, getattr(function, "py_func", function))
