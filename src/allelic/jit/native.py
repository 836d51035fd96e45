"""What kernels need and Numba lacks: loads from byte buffers, and calls into loaded libraries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

from allelic.jit.compiled import Array

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic

# An index of this type cannot count from the end, which spares a test in a kernel's inner loop.
unsigned: Callable[[int], int] = np.uint64  # type: ignore[assignment]

_C_TYPES = {"pointer": types.intp, "size": types.intp, "int": types.int32, "void": types.void}


def c_functions(library: str) -> Callable[..., Callable[..., int]]:
    """Load a shared library, and return ``declare(name, result, *arguments)`` for its functions.

    Kernels link to them by name, so unlike ctypes pointers they do not prevent caching.
    """
    binding.load_library_permanently(library)

    def declare(name: str, result: str, *arguments: str) -> Any:
        return types.ExternalFunction(name, _C_TYPES[result](*(_C_TYPES[a] for a in arguments)))

    return declare


def element_pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    """Code for the address of ``array[at : at + count]``, which honours NUMBA_BOUNDSCHECK."""
    fields = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        for index in (at, builder.add(at, at.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    return builder.gep(fields.data, [at])


def _loader(stored: Any) -> Callable[[Array, int], int]:
    def load(_: Any, data: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array, offset = arguments
            pointer = element_pointer(context, builder, data, array, offset, stored.bitwidth // 8)
            pointer = builder.bitcast(pointer, ir.IntType(stored.bitwidth).as_pointer())
            return context.cast(builder, builder.load(pointer, align=1), stored, types.int64)

        return types.int64(data, types.intp), generate

    return intrinsic(load)


# Little-endian integers at any byte offset, widened to int64.
load_u8 = _loader(types.uint8)
load_u16 = _loader(types.uint16)
load_u32 = _loader(types.uint32)
load_i32 = _loader(types.int32)
load_i64 = _loader(types.int64)


@intrinsic
def address(_: Any, array: Any) -> Any:
    """Where an array's data starts in memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.ptrtoint(data, cgutils.intp_t)

    return types.intp(array), generate


@intrinsic
def copy_memory(_: Any, target: Any, source: Any, size: Any) -> Any:
    """C's memmove, between two addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        to, origin = (builder.inttoptr(value, cgutils.voidptr_t) for value in arguments[:2])
        cgutils.raw_memmove(builder, to, origin, arguments[2], 1)

    return types.void(types.intp, types.intp, types.intp), generate


@intrinsic
def swap_bytes(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bswap(arguments[0])

    return types.int64(types.int64), generate


@intrinsic
def leading_zeros(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def prefetch(_: Any, data: Any, at: Any) -> Any:
    """Start to bring ``data[at]`` into the cache. Any ``at`` is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(data)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [pointer, for_reading, to_keep, as_data])

    return types.void(data, types.intp), generate
