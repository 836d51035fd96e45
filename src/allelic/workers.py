"""Running one function over many shards, on threads or on a cluster, with results in order."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar

from allelic.errors import AllelicError, UsageError

Job = TypeVar("Job")
Shard = TypeVar("Shard")
Result = TypeVar("Result")

_AHEAD_PER_WORKER = 3  # bounds the finished shards that wait in memory for a slow one
_AHEAD_ELSEWHERE = 256
_CONNECT_SECONDS = 10


class Executor(Protocol):
    """A ``concurrent.futures`` executor or a Dask client."""

    def submit(self, function: Any, /, *arguments: Any) -> Any: ...


def usable_cores() -> int:
    """The cores that this process may run on, which a cluster's scheduler may have narrowed."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise UsageError("--threads must be 1 or more")
    return min(asked or usable_cores(), 4 * usable_cores())


class Threads:
    """Work runs off the main thread even on one core, so that Ctrl-C is never kept waiting."""

    def __init__(self, count: int | None) -> None:
        self.count = thread_count(count)
        self._pool = ThreadPoolExecutor(self.count)

    def __enter__(self) -> "Threads":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def run(self, work: Callable[[], Result]) -> Result:
        return self._pool.submit(work).result()

    def map(
        self, function: Callable[[Job, Shard], Result], job: Job, shards: Iterable[Shard]
    ) -> Iterator[Result]:
        return _in_order(self._pool, function, job, shards, _AHEAD_PER_WORKER * self.count)


def map_shards(
    function: Callable[[Job, Shard], Result],
    job: Job,
    shards: Sequence[Shard],
    *,
    on: Threads | Executor,
    progress: Callable[[int, int], object] | None,
) -> Iterator[Result]:
    """Each shard's result, in order. ``progress`` hears of one once the caller has used it."""
    run = on.map if isinstance(on, Threads) else partial(_map_on, on)
    for done, result in enumerate(run(function, job, shards), 1):
        yield result
        if progress:
            progress(done, len(shards))


def _map_on(
    executor: Executor, function: Callable[[Job, Shard], Result], job: Job, shards: Iterable[Shard]
) -> Iterator[Result]:
    """Like ``Threads.map``, on the caller's executor."""
    if hasattr(executor, "scheduler_info"):
        # As a task's result, the job reaches each Dask worker once, and survives a worker's death.
        job = executor.submit(pickle.loads, pickle.dumps(job))
    return _in_order(executor, function, job, shards, _AHEAD_ELSEWHERE)


@contextmanager
def dask_client(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise AllelicError("--scheduler needs Dask: install allelic with its dask extra") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise AllelicError(f"cannot reach a Dask scheduler at {address}") from error
    with client:
        yield client


def _in_order(
    executor: Executor, function: Any, job: object, shards: Iterable[object], ahead: int
) -> Iterator[Any]:
    futures = (executor.submit(function, job, shard) for shard in shards)
    pending = deque(islice(futures, ahead))
    try:
        while pending:
            result = pending[0].result()
            pending.popleft()
            pending.extend(islice(futures, 1))
            yield result
    finally:
        for future in pending:
            future.cancel()
