"""Compiling kernels before they are called, in several processes at once.

Numba compiles one function at a time in a process. So each of these takes the next kernel that no
other has locked, and leaves its code in the cache.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from allelic.jit import cache
from allelic.jit.signatures import listed

_MOST_PROCESSES = 6  # each takes 400 MB, and the slowest kernel alone is a fifth of the work
_WORTH_A_PROCESS = 4  # kernels


def missing(jobs: Sequence[str], folder: Path | None = None, *, portable: bool = False) -> int:
    """How many of the jobs' kernels a run would not find, or are not in that one folder."""
    paths = (
        [entries.path_in(folder, signature, portable=portable)]
        if folder
        else entries.paths_of(signature)
        for entries, signature in ((kernel._cache, signature) for kernel, signature in listed(jobs))
    )
    return sum(not any(map(Path.exists, each)) for each in paths)


def compile_into(
    folder: Path, jobs: Sequence[str], processes: int, *, portable: bool = False
) -> None:
    environment = os.environ | ({"NUMBA_CPU_NAME": cache.PORTABLE} if portable else {})
    words = [sys.executable, "-P", "-m", __name__, str(folder), *jobs]
    quiet = subprocess.DEVNULL  # what fails there is met again, and named, by whoever needs it
    for process in [
        subprocess.Popen(words, env=environment, stdin=quiet, stdout=quiet, stderr=quiet)
        for _ in range(min(processes, _MOST_PROCESSES))
    ]:
        process.wait()


def compile_for_run(job: str, processes: int) -> None:
    if processes > 1 and missing([job]) >= _WORTH_A_PROCESS:
        compile_into(cache.cache_folder(), [job], processes)


if __name__ == "__main__":
    for kernel, signature in listed(sys.argv[2:]):
        cache.compile_unless_taken(kernel, signature, Path(sys.argv[1]))
