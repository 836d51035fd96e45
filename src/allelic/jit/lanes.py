"""Sixteen float32 values that kernels add and multiply as one, so as many reads align at once."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from allelic.jit.compiled import Array
from allelic.jit.native import element_pointer, intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def full_of_lanes(shape: int | tuple[int, ...], value: float) -> Array:
    """An array with a last axis of lanes, none of whose rows lies across two lines of the cache."""
    size = int(np.prod(shape)) * LANES
    room = np.full(size + LANES, value, np.float32)
    first = -room.ctypes.data // room.itemsize % LANES
    return room[first : first + size].reshape(*np.atleast_1d(shape), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    first = builder.mul(index, index.type(LANES))
    pointer = element_pointer(context, builder, kind, array, first, LANES)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """``array[index]`` of a float32 array whose shape is (n, LANES)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *arguments), align=4)

    return _LANES(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _VECTOR(ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _LANES(types.float32), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _LANES(_LANES, _LANES), generate

    def implement(left: Any, right: Any) -> Any:
        def lane_by_lane(left: Any, right: Any) -> Any:
            return apply(left, right)

        return lane_by_lane if left == right == _LANES else None

    overload(operation)(implement)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
