"""Time every feature beside its peer, and print the results as Markdown."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Bench, Figure, JobError, Python, Row

MODULES = (
    *("call", "count", "genome", "pools", "somatic", "families"),
    *("cohort", "join", "accuracy", "genotype", "freq", "coverage", "site_freq", "haplotypes"),
)
TIMING_HEADER = (
    *("Feature", "Input", "Interface", "CPU s", "Wall s", "Peak MB"),
    *("Peer or floor", "Its CPU s", "Its wall s", "Its MB", "CPU ratio", "Wall ratio"),
)
FIGURE_HEADER = ("Feature", "Input", "Measure", "allelic", "Peer", "Target")
# So that no timed job is the one that first turns a module into bytecode.
IMPORT_EVERYTHING = """
import importlib, pkgutil, allelic, numba, pysam.bcftools, scipy.optimize, scipy.stats
numba.njit(lambda: 0)()
for module in pkgutil.walk_packages(allelic.__path__, "allelic."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", action="extend", choices=MODULES, metavar="NAME",
                        help=f"run some of: {', '.join(MODULES)}")  # fmt: skip
    parser.add_argument("--cases", nargs="+", action="extend", type=Path, default=[], metavar="DIR",
                        help="case folders of reads; the first gets every feature")  # fmt: skip
    parser.add_argument("--work", type=Path, metavar="DIR", help="keep generated inputs here")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check that it runs")
    parser.add_argument("--reuse-peers", action="store_true",
                        help="for tuning: peer times from an earlier run in --work")  # fmt: skip
    return parser.parse_args()


def ratio(ours: float, theirs: float) -> str:
    if ours <= theirs:
        return f"{theirs / max(ours, 1e-6):,.1f}x less"
    return f"{ours / max(theirs, 1e-6):,.1f}x more"


def cells(result: Row | Figure) -> list[str]:
    if isinstance(result, Figure):
        return [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in result]
    ours = result.cost
    written = [*result[:3], f"{ours.cpu:.2f}", f"{ours.wall:.2f}", f"{ours.memory:.0f}"]
    if result.peer is None:
        return written + [""] * (len(TIMING_HEADER) - len(written))
    name, theirs = result.peer
    written += [name, f"{theirs.cpu:.2f}", f"{theirs.wall:.2f}", f"{theirs.memory:.0f}"]
    return [*written, ratio(ours.cpu, theirs.cpu), ratio(ours.wall, theirs.wall)]


def line(texts: Iterable[str]) -> str:
    return "| " + " | ".join(text.replace("|", r"\|") for text in texts) + " |"


def print_header(names: Sequence[str]) -> None:
    print(f"\n{line(names)}\n|{'---|' * len(names)}", flush=True)


def run(bench: Bench, modules: Iterable[str]) -> int:
    """Print timings as they come, then the other figures. Returns how many modules failed."""
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    bench.measure(Python(IMPORT_EVERYTHING))
    print_header(TIMING_HEADER)
    figures, failures = [], 0
    for name in modules:
        try:
            for result in import_module(f"benchmarks.{name}").rows(bench):
                if isinstance(result, Figure):
                    figures.append(result)
                else:
                    print(line(cells(result)), flush=True)
        except JobError as error:
            print(f"{name} stopped at: {error}", file=sys.stderr)
            failures += 1
    if figures:
        print_header(FIGURE_HEADER)
        print("\n".join(line(cells(figure)) for figure in figures))
    return failures


def main() -> int:
    args = parse()
    with tempfile.TemporaryDirectory(prefix="allelic-benchmark-") as temporary:
        work = (args.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=work) as scratch:
            cases = tuple(case.resolve() for case in args.cases)
            bench = Bench(work, Path(scratch), cases, args.quick, args.reuse_peers)
            return run(bench, args.only or MODULES)


if __name__ == "__main__":
    sys.exit(main())
