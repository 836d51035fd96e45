"""The libdeflate inside the ``deflate`` package, for kernels to call."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import CDLL, c_void_p

import deflate

from allelic.jit.cache import unsupported
from allelic.jit.native import c_functions

try:
    _PATH = deflate._deflate.__file__
    _library = CDLL(_PATH)
    _library.libdeflate_alloc_decompressor.restype = c_void_p
except AttributeError as error:
    raise unsupported("deflate", deflate.__version__) from error

gunzip = c_functions(_PATH)(
    "libdeflate_gzip_decompress", "int", "pointer", "pointer", "size", "pointer", "size", "pointer"
)


@contextmanager
def decompressor() -> Iterator[int]:
    """The state that ``gunzip`` needs, for one thread."""
    state = _library.libdeflate_alloc_decompressor()
    try:
        yield state
    finally:
        _library.libdeflate_free_decompressor(c_void_p(state))
