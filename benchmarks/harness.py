"""What a benchmark module needs. Each has one function, which yields rows and figures::

def rows(bench: Bench) -> Iterator[Row | Figure]:
    size = bench.size(10_000_000, quick=10_000)
    table = bench.generated(f"counts-{size}.tsv", lambda path: write_counts(path, size))
    out = bench.scratch / "calls.tsv"
    copy = bench.peer("Polars copy", Python(f"copy('{table}')", setup="from x import copy"))
    yield bench.row("genotype", f"{size:,} rows", allelic("genotype", table, "-o", out), copy)
    yield bench.row("genotype", f"{size:,} rows", library("genotype", table, output=out), copy)
    yield Figure("genotype", "variants-only", "SNVs found", 220, target="at least 218")
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Shell(NamedTuple):
    """A command line, timed from start to exit with all its processes."""

    line: str


class Python(NamedTuple):
    """Statements timed in a fresh interpreter, after an untimed ``setup`` such as imports."""

    code: str
    setup: str = ""


Job = Shell | Python


class Cost(NamedTuple):
    cpu: float  # seconds, user and system
    wall: float  # seconds
    memory: float  # peak resident MB of the largest process

    def times(self, factor: float) -> "Cost":
        """The cost of a job this many times as long, for a peer that is too slow to run whole."""
        return Cost(self.cpu * factor, self.wall * factor, self.memory)


class Peer(NamedTuple):
    name: str
    cost: Cost


class Row(NamedTuple):
    """One timing."""

    feature: str
    input: str
    interface: str
    cost: Cost
    peer: Peer | None = None


class Figure(NamedTuple):
    """One measure that is not a timing, such as a count of errors."""

    feature: str
    input: str
    measure: str
    value: object
    peer: object = ""
    target: str = ""


def shell(*words: object) -> Shell:
    return Shell(shlex.join(map(str, words)))


def pipe(*commands: Shell) -> Shell:
    return Shell(" | ".join(command.line for command in commands))


def allelic(*words: object) -> Shell:
    """An ``allelic`` command."""
    return shell(sys.executable, "-m", "allelic", *words)


def library(function: str, *args: object, **options: object) -> Python:
    """A call of ``allelic.<function>``, imported beforehand. Paths are passed as text."""
    written = [repr(_plain(arg)) for arg in args]
    written += [f"{name}={_plain(value)!r}" for name, value in options.items()]
    return Python(f"{function}({', '.join(written)})", setup=f"from allelic import {function}")


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


@dataclass
class Bench:
    """One run of the benchmark."""

    work: Path  # keeps generated inputs
    scratch: Path  # takes outputs, and is removed after the run
    cases: tuple[Path, ...] = ()
    quick: bool = False
    reuse_peers: bool = False
    _peer_costs: dict[Job, Cost] = field(default_factory=dict)

    def size(self, full: int, *, quick: int) -> int:
        return quick if self.quick else full

    def generated(self, name: str, make: Callable[[Path], object]) -> Path:
        """The input file or folder of this name, which ``make(path)`` writes if it is missing."""
        path, finished = self.work / name, self.work / f"{name}.finished"
        if not (finished.exists() and path.exists()):
            print(f"making {name}", file=sys.stderr)
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            finished.touch()
        return path

    def measure(self, job: Job, *, repeats: int = 1, env: Mapping[str, str] = {}) -> Cost:
        """Run a job, discarding what it prints. Of several repeats, the fastest counts."""
        result = self.scratch / "cost.json"
        kind = "shell" if isinstance(job, Shell) else "python"
        costs = []
        for _ in range(repeats):
            finished = subprocess.run(
                [sys.executable, "-P", ROOT / "benchmarks" / "stopwatch.py", result, kind, *job],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                env={**os.environ, **self._environment(), **env},
            )
            if finished.returncode:
                raise JobError(f"{job[0]}\n{finished.stderr[-2000:]}")
            costs.append(Cost(*json.loads(result.read_text())))
        return min(costs, key=lambda cost: cost.wall)

    def _environment(self) -> dict[str, str]:
        """Jobs load cached bytecode, as after an ordinary install, whatever the shell says."""
        return {
            "PYTHONPATH": str(ROOT),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(self.work / "bytecode"),
        }

    def peer(self, name: str, job: Job, *, repeats: int = 1) -> Peer:
        """Time a peer or a floor, once a run however many rows stand beside it."""
        store = self.work / "peers.json"
        stored = json.loads(store.read_text()) if store.exists() else {}
        key = "\n".join(job).replace(str(self.scratch), "")
        if job not in self._peer_costs:
            if self.reuse_peers and key in stored:
                return Peer(f"{name} (earlier run)", Cost(*stored[key]))
            self._peer_costs[job] = stored[key] = self.measure(job, repeats=repeats)
            store.write_text(json.dumps(stored))
        return Peer(name, self._peer_costs[job])

    def warm_row(self, feature: str, input: str, job: Job, peer: Peer | None = None) -> Row:
        """Time a job twice, since the first run may have kernels to compile."""
        return self.row(feature, input, job, peer, repeats=2)

    def row(
        self, feature: str, input: str, job: Job, peer: Peer | None = None, *, repeats: int = 1
    ) -> Row:
        """Time one of our own jobs."""
        interface = "command" if isinstance(job, Shell) else "library"
        return Row(feature, input, interface, self.measure(job, repeats=repeats), peer)


class JobError(Exception):
    """A timed job failed."""
