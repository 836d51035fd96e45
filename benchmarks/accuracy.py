"""Errors against each case's truth, beside bcftools', and whether GQ means what it says."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from allelic.simulate import Case
from benchmarks import cases
from benchmarks.harness import Bench, Figure, Row
from benchmarks.score import CALLS, Score, confident_truth, score

MEASURE = "errors, SNV / indel"
QUALITY_CUTS = (0, 5, 10, 15, 20, 30, 40, 60, 80)
MOST_VARIANTS = 20_000  # a larger case is there for timing, and is too slow to score at each cut
GQ_BANDS = (0, 10, 20, 30, 40, 1000)
FEWEST_ERRORS = 10  # stated or seen, for a band to be judged
REAL_SHORT_READS = ("novaseq-chr21", "hiseq-chr20", "hiseq-chr3a", "hiseq-chr3b")
TARGETS = {
    "real short reads": "17 / 20",
    "lowdepth-chr20": "66 / 34",
    "sim30": "28 / 33",
    "sim10": "520 / 165",
    "hifi-chr20": "1 / 2",
    "ont-chr20": "2 / 4",
}


def rows(bench: Bench) -> Iterator[Row | Figure]:
    out, ours, theirs = bench.scratch / "calls.vcf.gz", {}, {}
    for case in cases.given(bench) or _simulated(bench):
        if not case.truth.exists() or len(confident_truth(case)) > MOST_VARIANTS:
            continue
        name = case.folder.name
        bench.measure(cases.our_call(case, out))
        result = score(case, out)
        ours[name], theirs[name] = (
            result.errors(),
            _at_each_cut(case, cases.peer_call(bench, case)[1]),
        )
        yield _figure(name, ours[name], theirs[name])
        yield from _calibration(name, result)
    if ours.keys() >= set(REAL_SHORT_READS):
        sums = (
            np.sum([side[name] for name in REAL_SHORT_READS], axis=0) for side in (ours, theirs)
        )
        yield _figure("real short reads", *sums)


def _simulated(bench: Bench) -> list[Case]:
    short = [cases.simulated(bench, f"{n}x", length=2_000_000, depth=n, seed=4) for n in (30, 10)]
    return short + cases.long_reads(bench)


def _at_each_cut(case: Case, calls: Path) -> np.ndarray:
    """Errors as [cuts, kinds]."""
    return np.array([score(case, calls, least_quality=cut).errors() for cut in QUALITY_CUTS])


def _figure(name: str, ours: tuple[int, ...], theirs: np.ndarray) -> Figure:
    peer = "{} / {} ({} at its best QUAL cuts)".format(*theirs.min(axis=0), cases.BCFTOOLS)
    target = f"at most {TARGETS[name]}" if name in TARGETS else ""
    return Figure("call", name, MEASURE, "{} / {}".format(*ours), peer, target)


def _calibration(name: str, result: Score) -> Iterator[Figure]:
    calls = [
        (variant.genotype_quality, wrong)
        for wrong, variants in enumerate(result)
        for variant in variants
        if variant.side == CALLS
    ]
    qualities, wrong = np.array(calls).reshape(-1, 2).T
    for low, high in pairwise(GQ_BANDS):
        band = (low <= qualities) & (qualities < high)
        stated, seen = np.sum(10 ** (qualities[band] / -10)), wrong[band].sum()
        if max(stated, seen) >= FEWEST_ERRORS:
            span = f"{low} or more" if high == GQ_BANDS[-1] else f"{low} to {high - 1}"
            measure = f"wrong genotypes among {band.sum():,} calls of GQ {span}"
            value = f"{seen} seen, {stated:.1f} stated"
            yield Figure("call", name, measure, value, target="within a factor of 2")
