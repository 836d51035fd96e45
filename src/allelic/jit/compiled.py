"""The decorators behind every Numba loop, and the cache of their machine code."""

import fcntl
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Array = NDArray[Any]
Row = Any  # one element of a structured array; kernels read its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use a function that Python calls. It is cached and releases the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = _Cache(function)
        dispatcher.compile = _one_process_at_a_time(function)(dispatcher.compile)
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


def on_first_compile(announce: Callable[[], object]) -> None:
    """Call ``announce`` once, if and when a kernel turns out not to be in the cache."""

    once = cache(announce)

    class Listener(event.Listener):  # type: ignore[misc]
        on_start = on_end = staticmethod(lambda _: once())

    event.register("numba:compile", Listener())


@contextmanager
def _one_process_at_a_time(function: Callable[..., Any]) -> Iterator[None]:
    """When many runs start on an empty cache, one compiles and the others load its work."""
    name = f"{function.__module__}.{function.__name__}.lock"
    with global_compiler_lock, (cache_folder() / name).open("w") as lock:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@cache
def cache_folder() -> Path:
    """The first writable place of: NUMBA_CACHE_DIR, the user's cache, the temporary folder."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    installation = hashlib.sha256(bytes(_PACKAGE)).hexdigest()[:12]
    name = f"allelic-{os.getuid()}-{installation}"
    for root in (numba.config.CACHE_DIR, user_cache, tempfile.gettempdir()):
        folder = Path(root, name)
        try:
            if root and not root.startswith("~"):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Cached code is executed, so it must not come from another user's folder.
                if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                    return folder
        except OSError:
            continue
    return Path(tempfile.mkdtemp(prefix="allelic-"))


@cache
def _source_digest(source: Path) -> bytes:
    """A hash of a module and of all the package's modules that it imports."""
    text = source.read_bytes()
    imported = re.findall(rb"^from allelic\.([\w.]+) import", text, re.MULTILINE)
    paths = (_PACKAGE / f"{name.decode().replace('.', '/')}.py" for name in imported)
    return hashlib.sha256(text + b"".join(map(_source_digest, filter(Path.exists, paths)))).digest()


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Numba's own locators miss a change to a helper in another file, and run stale code."""

    def get_cache_path(self) -> str:
        return str(cache_folder() / ("checked" if numba.config.BOUNDSCHECK else "fast"))

    def get_disambiguator(self) -> str:
        # In the file's name, so that another release's entry is never even opened.
        return _source_digest(Path(self._py_file)).hex()[:16]


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]  # noqa: N801
        _locator_classes = (_Locator,)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load its whole compiler, and SciPy: a third of a small run's time.
        rtsys.initialize(context)
        return self._load_overload(signature, context)
