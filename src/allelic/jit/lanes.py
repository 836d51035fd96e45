"""Sixteen numbers that kernels add and multiply as one: as many reads, or explanations, at once."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from allelic.jit.compiled import Array
from allelic.jit.native import element_pointer, intrinsic

LANES = 16
_CACHE_LINE = 64  # bytes


def full_of_lanes(shape: int | tuple[int, ...], value: np.float32 | float) -> Array:
    """An array of that value's type with a last axis of lanes, aligned to the cache's lines."""
    size = int(np.prod(shape)) * LANES
    room = np.full(size + LANES, value)
    first = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[first : first + size].reshape(*np.atleast_1d(shape), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, each: Any) -> None:
        super().__init__(f"lanes of {each}")
        self.each = each


def _vector(kind: _Lanes) -> Any:
    return ir.VectorType(ir.FloatType() if kind.each == types.float32 else ir.DoubleType(), LANES)


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind)))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    first = builder.mul(index, index.type(LANES))
    pointer = element_pointer(context, builder, kind, array, first, LANES)
    return builder.bitcast(pointer, _vector(_Lanes(kind.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """``array[index]`` of an array whose shape is (n, LANES)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *arguments), align=4)

    return _Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.intp, _Lanes(array.dtype)), generate


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One float32 or float64 in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector(signature.return_type)(ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _Lanes(value)(value), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return left(left, left), generate

    def implement(left: Any, right: Any) -> Any:
        def lane_by_lane(left: Any, right: Any) -> Any:
            return apply(left, right)

        return lane_by_lane if left == right and isinstance(left, _Lanes) else None

    overload(operation)(implement)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
