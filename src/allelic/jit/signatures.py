"""The types that each kernel is called with, so that it can be compiled before it is.

``kernels.json`` lists them by job, in the order of use. A test keeps it true.
"""

import inspect
import json
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types

LIST = Path(__file__).with_name("kernels.json")

# A scalar's name; "dtype dimensions layout mutability" for an array; or a list for a tuple, which
# starts with its class or with "". A row's dtype and a class are named as module:name.
Spelling = str | list["Spelling"]


def _named(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(import_module(f"allelic.{module}"), attribute)


def name_of(module: str, attribute: str) -> str:
    return f"{module.removeprefix('allelic.')}:{attribute}"


def _home_of(dtype: np.dtype[Any]) -> str:
    """The name under which a module defines a type of row, or a table of parameters that has it."""
    for name, module in sorted(sys.modules.items()):
        for attribute, value in vars(module).items() if name.startswith("allelic.") else ():
            own = getattr(value, "dtype", value)
            is_same = (
                isinstance(own, np.dtype) and own == dtype and not isinstance(value, np.ndarray)
            )
            if is_same and f"\n{attribute} = " in inspect.getsource(module):
                return name_of(name, attribute)
    raise LookupError(f"no module defines {dtype}")


def spelled(kind: Any) -> Spelling:
    if isinstance(kind, types.Array):
        is_row = isinstance(kind.dtype, types.Record)
        dtype = _home_of(kind.dtype.dtype) if is_row else str(kind.dtype)
        return f"{dtype} {kind.ndim} {kind.layout} {'rw' if kind.mutable else 'r'}"
    if isinstance(kind, types.BaseTuple):
        owner = getattr(kind, "instance_class", None)
        return [name_of(owner.__module__, owner.__name__) if owner else "", *map(spelled, kind)]
    return str(kind)


def _parsed(spelling: Spelling) -> Any:
    if isinstance(spelling, list):
        owner, *parts = spelling
        return types.BaseTuple.from_types(
            [*map(_parsed, parts)], _named(str(owner)) if owner else None
        )
    dtype, *shape = spelling.split()
    kind = numba.from_dtype(np.dtype(_named(dtype) if ":" in dtype else dtype))
    return types.Array(kind, int(shape[0]), shape[1], readonly=shape[2] == "r") if shape else kind


def jobs() -> list[str]:
    return list(json.loads(LIST.read_text()))


def listed(wanted: Sequence[str]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """The kernels of some jobs, each with the types of its arguments."""
    entries = json.loads(LIST.read_text())
    for job in wanted:
        for name, *arguments in entries[job]:
            yield _named(name), tuple(map(_parsed, arguments))
