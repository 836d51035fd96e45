"""Tables of parameters. Each is declared once, with its prior and its bounds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from allelic.jit.compiled import Array, row_type

_DIGITS = 4


class Parameter(NamedTuple):
    prior: ArrayLike  # what is assumed before any read is seen; it also gives the shape
    lowest: float
    highest: float


class Parameters:
    """A type of row. Kernels index an array of them, and an M-step updates every row at once."""

    def __init__(self, **parameters: Parameter) -> None:
        self.declared = parameters
        self.dtype = row_type(**{name: ("f8", np.shape(p.prior)) for name, p in parameters.items()})

    def priors(self, count: int) -> Array:
        rows = np.zeros(count, self.dtype)
        for name, parameter in self.declared.items():
            rows[name] = parameter.prior
        return rows

    def tidy(self, rows: Array) -> None:
        """Keep values in bounds, and round them, so that a saved model is the model used."""
        for name, parameter in self.declared.items():
            values = rows[name].clip(parameter.lowest, parameter.highest)
            scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(values)))
            rows[name] = np.rint(values * scale) / scale
