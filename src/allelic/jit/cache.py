"""The cache of the kernels' machine code. It is built on private parts of Numba.

Each entry is one file with a checksum, so a damaged one is compiled again and none is ever half
read. Only compiling takes a lock.
"""

import fcntl
import hashlib
import logging
import os
import pickle
import re
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import caching, event, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from allelic.errors import AllelicError

_PACKAGE = Path(__file__).parents[1]
INSTALLED = _PACKAGE / "jit" / "__pycache__"  # where code that was compiled ahead serves every user
PORTABLE = "generic"  # LLVM's name for any processor of a family
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SEEN = set(llvm.Linkage) - {llvm.Linkage.internal, llvm.Linkage.private}  # from outside a module
_SECONDS_TO_WAIT = 30.0  # for another process; the slowest kernel compiles in about a third of it
_SECONDS_BETWEEN_TRIES = 0.05
_gave_up_waiting = threading.Event()
_announcers: list[Callable[[], object]] = []


def unsupported(library: str, version: str) -> AllelicError:
    return AllelicError(
        f"{library} {version} is not built as allelic expects; install allelic again with its "
        "dependencies, so that it gets a release that it supports"
    )


def use_cache(dispatcher: Any) -> None:
    """Make a Numba function keep its machine code in our cache."""
    private = (dispatcher, "_cache"), (_Cache, "_index_key"), (_Cache._impl_class, "rebuild")
    if not all(hasattr(owner, name) for owner, name in private):
        raise unsupported("Numba", numba.__version__)
    dispatcher._cache = entries = _Cache(dispatcher.py_func, dispatcher.targetctx)
    load_or_compile = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        """When many runs start on an empty cache, one compiles and the others load its work."""
        with global_compiler_lock:
            if any(os.access(path, os.R_OK) for path in entries.paths_of(signature)):
                return load_or_compile(signature)
            _announce()
            with _turn(entries.path_in(cache_folder(), signature).with_suffix(".lock")):
                return load_or_compile(signature)

    dispatcher.compile = compile_once


def compile_unless_taken(dispatcher: Any, signature: Any, folder: Path) -> None:
    """Leave a kernel's code in a folder, unless it is there or another process is at it."""
    path = dispatcher._cache.path_in(folder, signature)
    if path.exists():
        return
    with path.with_suffix(".lock").open("w") as lock:
        if _try_lock(lock.fileno()) and not path.exists():
            dispatcher.typingctx.refresh()
            dispatcher._cache.write(path, signature, dispatcher._compiler.compile(signature, None))


def on_first_compile(announce: Callable[[], object]) -> None:
    """Call ``announce`` once, if and when a kernel turns out not to be in the cache."""
    _announcers[:] = [announce]


def _announce() -> None:
    while _announcers:
        _announcers.pop()()


class _CompileListener(event.Listener):  # type: ignore[misc]
    on_start = on_end = staticmethod(lambda _: _announce())


event.register("numba:compile", _CompileListener())


@contextmanager
def _turn(lock: Path) -> Iterator[None]:
    """Wait for the lock, but not for ever: its holder may have been stopped."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    with ExitStack() as stack:
        with suppress(OSError):  # the disk may be full, and some network file systems have no locks
            file = stack.enter_context(lock.open("w"))
            while not (_try_lock(file.fileno()) or _gave_up_waiting.is_set()):
                time.sleep(_SECONDS_BETWEEN_TRIES)
                if time.monotonic() > deadline:
                    _gave_up_waiting.set()
        yield


def _try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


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
    """A hash of a module and of all the package's modules that it imports.

    Numba's own cache misses a change to a helper in another file, and runs stale code.
    """
    text = source.read_bytes()
    imported = re.findall(rb"^from allelic\.([\w.]+) import", text, re.MULTILINE)
    paths = (_PACKAGE / f"{name.decode().replace('.', '/')}.py" for name in imported)
    return hashlib.sha256(text + b"".join(map(_source_digest, filter(Path.exists, paths)))).digest()


@cache
def _warn_unsaved(reason: str | None) -> None:
    logging.getLogger("allelic").warning(
        "allelic: cannot save compiled code in %s (%s), so the next run compiles too; "
        "make room there, or set NUMBA_CACHE_DIR to another folder",
        cache_folder(),
        reason,
    )


def _sound_payload(path: Path) -> bytes:
    """An entry's content, or nothing if it is absent or damaged."""
    try:
        entry = path.read_bytes()
    except OSError:
        return b""
    checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return payload if hashlib.sha256(payload).digest() == checksum else b""


def _only_to_run(code: tuple[Any, ...]) -> tuple[Any, ...]:
    """Numba also keeps the bitcode, to inline it elsewhere, and parsing that is most of a load.

    No compiled code calls a kernel, so a module that only names its symbols will do.
    """
    (name, kind, (machine_code, bitcode)), *rest = code
    module = llvm.parse_bitcode(bitcode)
    symbols = chain(module.functions, module.global_variables)
    names = {each.name for each in symbols if each.linkage in _SEEN and not each.is_declaration}
    stubs = llvm.parse_assembly("".join(f'@"{each}" = global i8 0\n' for each in sorted(names)))
    return (name, kind, (machine_code, stubs.as_bitcode())), *rest


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Numba wants a place for its own files, though it is never asked to write one."""

    def ensure_cache_path(self) -> None:
        pass


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]  # noqa: N801
        _locator_classes = (_Locator,)

    def __init__(self, function: Any, context: Any) -> None:
        super().__init__(function)
        self._context = context
        self._source = _source_digest(Path(function.__code__.co_filename))

    def path_in(self, folder: Path, signature: Any, *, portable: bool = False) -> Path:
        """An entry's name holds all that its code depends on, so no other's is ever opened."""
        _, (system, *processor), code = self._index_key(signature, self._context.codegen())
        key = signature, system, [PORTABLE, ""] if portable else processor, code
        identity = repr((key, numba.__version__, numba.config.BOUNDSCHECK)).encode()
        digest = hashlib.sha256(self._source + identity).hexdigest()[:24]
        return folder / f"{self._impl.filename_base}.{digest}.nbc"

    def paths_of(self, signature: Any) -> Iterator[Path]:
        """Where its code may be, that for this very processor first."""
        for portable in (False, True):
            for folder in (cache_folder(), INSTALLED):
                yield self.path_in(folder, signature, portable=portable)

    def load_overload(self, signature: Any, context: Any) -> Any:
        payload = next(filter(None, map(_sound_payload, self.paths_of(signature))), None)
        if payload is None:
            return None
        saved_signature, code = pickle.loads(payload)
        # Numba would first load its whole compiler, and SciPy: a third of a small run's time.
        rtsys.initialize(context)
        return self._impl.rebuild(context, code) if saved_signature == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            self.write(self.path_in(cache_folder(), signature), signature, compiled)

    def write(self, path: Path, signature: Any, compiled: Any) -> None:
        payload = serialize.dumps((signature, _only_to_run(self._impl.reduce(compiled))))
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
        except OSError as error:
            _warn_unsaved(error.strerror)
            with suppress(OSError):
                draft.unlink()
